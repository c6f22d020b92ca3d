"""A program under limits on its time and its output, of which nothing outlives the `with` block."""

from __future__ import annotations

import fcntl
import os
import selectors
import signal
import subprocess
import termios
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from ptxlab.errors import Fault, RowError, Timeout, UsageError
from ptxlab.toolchains import tools

_READ_BYTES = 1 << 16


class Process(ExitStack):
    """With a limit on `output_bytes`, output is captured; without, the program has ptxlab's own streams.

    `ended` becomes readable when the program has ended. `failure` is the limit that ended it, if one did.
    """

    def __init__(
        self,
        command: Sequence[str],
        cwd: Path | None,
        environment: Mapping[str, str],
        inherited: Sequence[int],
        seconds: float | None,
        output_bytes: int | None,
    ) -> None:
        super().__init__()
        self.failure: RowError | None = None
        self.stdout, self.stderr = bytearray(), bytearray()
        self.output_bytes, self.has_ended = output_bytes, False
        self.ended, self._ending = os.pipe()
        self._threads: list[threading.Thread] = []
        with ExitStack() as stack:
            stack.callback(os.close, self.ended)
            stack.callback(os.close, self._ending)
            self._group = stack.enter_context(tools.process_group())
            self._child = stack.enter_context(self._start(command, cwd, environment, inherited))
            stack.callback(self._finish)
            self._threads.append(threading.Thread(target=self._await))
            if output_bytes is not None:
                self._threads.append(threading.Thread(target=self._collect, args=[output_bytes]))
            if seconds is not None:
                late = Timeout(f"the program did not finish in {seconds:g} s")
                self._threads.append(timer := threading.Timer(seconds, self.stop, [late]))
                stack.callback(timer.cancel)
            for thread in self._threads:
                thread.start()
            self.push(stack.pop_all())

    def wait(self) -> int:
        """The exit status, or minus the number of the signal that ended the program."""
        return self._child.wait()

    def stop(self, reason: RowError | None = None) -> None:
        self.failure = self.failure or reason
        with suppress(ProcessLookupError):
            os.killpg(self._group, signal.SIGKILL)
        self._child.kill()  # it may have left the group

    def flooded(self) -> None:
        self.stop(Fault(f"the program printed more than its limit of {self.output_bytes:,} bytes"))

    def _start(
        self,
        command: Sequence[str],
        cwd: Path | None,
        environment: Mapping[str, str],
        inherited: Sequence[int],
    ) -> subprocess.Popen[bytes]:
        is_captured = self.output_bytes is not None
        output = subprocess.PIPE if is_captured else None
        try:
            return subprocess.Popen(
                command,
                cwd=cwd,
                env=environment,
                stdin=subprocess.DEVNULL if is_captured else None,
                stdout=output,
                stderr=output,
                pass_fds=inherited,
                process_group=self._group,
                preexec_fn=_leave_job_control if not is_captured and os.isatty(0) else None,
            )
        except OSError as error:
            hint = f"; write ./{command[0]}" if "/" not in command[0] and Path(command[0]).is_file() else ""
            raise UsageError(f"cannot start {error.filename or command[0]}: {error.strerror}{hint}") from None

    def _await(self) -> None:
        self._child.wait()
        self.has_ended = True
        os.write(self._ending, b".")

    def _collect(self, limit: int) -> None:
        """Until the program has ended and the pipes are empty: a process that it left may hold them open."""
        assert self._child.stdout and self._child.stderr
        with selectors.DefaultSelector() as selector:
            selector.register(self._child.stdout, selectors.EVENT_READ, self.stdout)
            selector.register(self._child.stderr, selectors.EVENT_READ, self.stderr)
            selector.register(self.ended, selectors.EVENT_READ)
            while pipes := [key for key, _ in selector.select() if key.fd != self.ended]:
                for key in pipes:
                    if not (data := os.read(key.fd, _READ_BYTES)):
                        selector.unregister(key.fileobj)
                    room = limit - len(self.stdout) - len(self.stderr)
                    key.data.extend(data[:room])
                    if len(data) > room:
                        return self.flooded()

    def _finish(self) -> None:
        self.stop()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()


def _leave_job_control() -> None:
    """Outside the terminal's foreground group, a program that reads from it would otherwise be stopped."""
    with suppress(OSError):
        fcntl.ioctl(0, termios.TIOCNOTTY)
