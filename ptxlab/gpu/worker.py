"""The process that talks to the driver, and the parent's handle on it.

A kernel's fault ruins the whole process that launched it, and only a kill ends a kernel that hangs. So jobs
run in a child, which is replaced after either. It is a fresh interpreter that never imports the parent's main
module, and therefore works from a notebook and from a script with no `__main__` guard.
"""

from __future__ import annotations

import atexit
import fcntl
import os
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar, cast

from ptxlab.errors import Error, Timeout
from ptxlab.gpu.records import Card, DeviceLost, GpuError, NoGpu, WorkerDied

T = TypeVar("T")

# The JIT's disk cache would hide its time, and lazy loading would move it into the first launch.
DRIVER_ENVIRONMENT = {"CUDA_CACHE_DISABLE": "1", "CUDA_MODULE_LOADING": "EAGER"}
# Seconds for a step on the host: starting the driver, making a case, or compiling a module.
HOST_TIMEOUT = 300.0
_SERVE = "import sys; from ptxlab.gpu.worker import serve; serve(int(sys.argv[1]))"


class _Process:
    """A worker that the kernel kills, with all that it has started, when `_lifeline` closes.

    That happens however the parent ends, and whether the worker is in the driver or holds Python's lock.
    """

    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        watched, self._lifeline = Pipe(duplex=False)
        with theirs, watched:
            # In a session of its own, Ctrl-C reaches only the parent, which then ends the worker.
            self.child = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE, str(theirs.fileno())],
                env=os.environ | DRIVER_ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno(), watched.fileno()],
                start_new_session=True,
            )
            fcntl.fcntl(watched, fcntl.F_SETOWN, -self.child.pid)
            fcntl.fcntl(watched, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)

    def let_go(self) -> None:
        self.pipe.close()
        self._lifeline.close()

    def kill(self) -> None:
        self.let_go()
        self.child.kill()
        self.child.wait()


class Worker:
    """Runs one job at a time. `culprit` is whom the last job had named when it ended."""

    def __init__(self) -> None:
        self._running: tuple[_Process, Card] | None = None
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self._kill)

    def _forget(self) -> None:
        """A fork must neither use its parent's worker nor keep it alive."""
        if self._running:
            self._running[0].let_go()
        self.lock, self._running = threading.RLock(), None
        self.culprit: int | None = None

    def card(self) -> Card:
        with self.lock:
            return self._started()[1]

    def call(self, job: Callable[..., T], *arguments: object) -> T:
        """The result of `job(context, announce, *arguments)` in the worker."""
        with self.lock:
            self.culprit = None
            process, _ = self._started()
            try:
                process.pipe.send((job, arguments))
                answer = self._await(process)
            except BaseException:
                self._kill()
                raise
            if isinstance(answer, DeviceLost | GpuError):
                self._kill()
            if isinstance(answer, Error):
                raise answer
            return cast(T, answer)

    def stop(self) -> None:
        with self.lock:
            self._kill()

    def _started(self) -> tuple[_Process, Card]:
        if self._running and self._running[0].child.poll() is None:
            return self._running
        self._kill()
        process = _Process()
        try:
            greeting = self._await(process)
            if isinstance(greeting, Error):
                raise greeting
        except BaseException as error:
            process.kill()
            if isinstance(error, Error):
                raise NoGpu(f"no GPU: {error}") from None
            raise
        self._running = process, cast(Card, greeting)
        return self._running

    def _await(self, process: _Process) -> object:
        """Follow the worker's announcements, holding it to each one's time, until its answer arrives."""
        doing, seconds = "starting", HOST_TIMEOUT
        while process.pipe.poll(seconds):
            try:
                finished, message = process.pipe.recv()
            except (EOFError, ConnectionError):
                raise WorkerDied(
                    f"the GPU worker died with status {process.child.wait()} while {doing}"
                ) from None
            if finished:
                return message
            doing, allowed, self.culprit = message
            seconds = allowed or HOST_TIMEOUT
        raise Timeout(f"{doing} took more than {seconds:g} s")

    def _kill(self) -> None:
        if self._running:
            (process, _), self._running = self._running, None
            process.kill()


def serve(descriptor: int) -> None:
    """The worker's main loop. It greets with its Card, then answers each job with a result or an Error."""
    from ptxlab.gpu.context import Context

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


WORKER = Worker()
