"""The process that talks to the driver, and the parent's handle on it.

A kernel's fault ruins the whole process that launched it, and only a kill ends a kernel that hangs. So jobs
run in a child, which is replaced after either. It is a fresh interpreter that never imports the parent's main
module, and therefore works from a notebook and from a script with no `__main__` guard.
"""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from ptxlab.errors import Error, Timeout
from ptxlab.gpu.records import Card, DeviceLost, GpuError, NoGpu

T = TypeVar("T")

# The JIT's disk cache would hide its time, and lazy loading would move it into the first launch.
DRIVER_ENVIRONMENT = {"CUDA_CACHE_DISABLE": "1", "CUDA_MODULE_LOADING": "EAGER"}
# Seconds for a step on the host: starting the driver, making a case, or compiling a module.
HOST_TIMEOUT = 300.0
_ORPHAN_POLL = 0.2
_SERVE = "import sys; from ptxlab.gpu.worker import serve; serve(*map(int, sys.argv[1:]))"


class Worker:
    """Runs one job at a time. `culprit` is whom the last job had named when it ended."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._kill)

    def _forget(self) -> None:
        self.lock = threading.RLock()
        self.culprit: int | None = None
        self._running: tuple[subprocess.Popen[bytes], Connection, Card] | None = None

    def card(self) -> Card:
        with self.lock:
            return self._started()[2]

    def call(self, job: Callable[..., T], *arguments: object) -> T:
        """The result of `job(context, announce, *arguments)` in the worker."""
        with self.lock:
            self.culprit = None
            process, pipe, _ = self._started()
            try:
                pipe.send((job, arguments))
                outcome = self._await(process, pipe)
            except BaseException:
                self._kill()
                raise
            if isinstance(outcome, DeviceLost | GpuError):
                self._kill()
            if isinstance(outcome, Error):
                raise outcome
            return outcome

    def stop(self) -> None:
        with self.lock:
            self._kill()

    def _started(self) -> tuple[subprocess.Popen[bytes], Connection, Card]:
        if self._running and self._running[0].poll() is None:
            return self._running
        self._kill()
        pipe, theirs = Pipe()
        with theirs:
            # In a session of its own, Ctrl-C reaches only the parent, which then ends the worker.
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, str(theirs.fileno()), str(os.getpid())],
                env=os.environ | DRIVER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            greeting = self._await(process, pipe)
            if isinstance(greeting, Error):
                raise greeting
        except BaseException as error:
            _end(process, pipe)
            if isinstance(error, Error):
                raise NoGpu(f"no GPU: {error}") from None
            raise
        self._running = process, pipe, greeting
        return self._running

    def _await(self, process: subprocess.Popen[bytes], pipe: Connection) -> Any:
        """Follow the worker's announcements, holding it to each one's time, until its outcome arrives."""
        doing, seconds = "starting", HOST_TIMEOUT
        while pipe.poll(seconds):
            try:
                finished, message = pipe.recv()
            except (EOFError, ConnectionError):
                raise DeviceLost(f"the GPU worker died with status {process.wait()} while {doing}") from None
            if finished:
                return message
            doing, allowed, self.culprit = message
            seconds = allowed or HOST_TIMEOUT
        raise Timeout(f"{doing} took more than {seconds:g} s")

    def _kill(self) -> None:
        if self._running:
            (process, pipe, _), self._running = self._running, None
            _end(process, pipe)


def _end(process: subprocess.Popen[bytes], pipe: Connection) -> None:
    process.kill()
    process.wait()
    pipe.close()


def serve(descriptor: int, parent: int) -> None:
    """The worker's main loop. It greets with its Card, then answers each job with a result or an Error."""
    from ptxlab.gpu.context import Context

    threading.Thread(target=_die_with, args=[parent], daemon=True).start()
    pipe = Connection(descriptor)

    def announce(doing: str, seconds: float | None = None, culprit: int | None = None) -> None:
        pipe.send((False, (doing, seconds, culprit)))

    try:
        context = _attempt(Context)
        pipe.send((True, context if isinstance(context, Error) else context.card))
        while True:
            job, arguments = pipe.recv()
            pipe.send((True, _attempt(job, context, announce, *arguments)))
    except (EOFError, ConnectionError):
        os._exit(0)


def _attempt(function: Callable[..., T], *arguments: object) -> T | Error:
    try:
        return function(*arguments)
    except Error as error:
        return error
    except MemoryError:
        return GpuError("the host ran out of memory; lower the case's size")
    except Exception:
        return GpuError(f"the GPU worker failed:\n{traceback.format_exc()}")


def _die_with(parent: int) -> None:
    """The main thread may be waiting for a kernel that never ends, and would not see the pipe close."""
    while os.getppid() == parent:
        time.sleep(_ORPHAN_POLL)
    os._exit(1)


WORKER = Worker()
