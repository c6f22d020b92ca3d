"""Running a command, and serving the calls of each of its processes from a machine of its own."""

from __future__ import annotations

import os
import selectors
import signal
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, TypeVar

from ptxlab.errors import RowError, UsageError, Wrong
from ptxlab.hosting import shim
from ptxlab.hosting.api import Api
from ptxlab.hosting.channel import PROTOCOL, Gone, Host
from ptxlab.hosting.driver import Driver
from ptxlab.hosting.machine import Machine
from ptxlab.hosting.process import Process
from ptxlab.hosting.session import Launched, Log, Session

Result = TypeVar("Result", covariant=True)
Counted = TypeVar("Counted")

OUTPUT_BYTES = 1 << 20
# A runtime that cannot offload a region must say so, and not run it on the host. With that setting alone,
# GCC 14 leaves threads that start before the first region without a default device.
_DEFAULT_ENVIRONMENT = {"OMP_TARGET_OFFLOAD": "mandatory", "OMP_DEFAULT_DEVICE": "0"}


class NoLaunch(Wrong):
    """The program never used the device."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """How a program is run, on any machine.

    `environment` adds to ptxlab's own. With `capture`, the program has no input, and is ended if it prints
    more than `output_bytes`. `api` is the library that it gets, which is built unless `shim` names a folder
    that has it.
    """

    cwd: Path | None = None
    environment: Mapping[str, str] = field(default_factory=dict)
    seconds: float | None = None
    capture: bool = True
    output_bytes: int = OUTPUT_BYTES
    api: type[Api] = Driver
    shim: Path | None = None


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """`status` is the exit status, or minus the number of the signal that ended the program.

    `failure` is the first thing that went wrong on the device, or the limit that the program broke, or that
    it launched no kernel. A status other than 0 is no failure by itself.
    """

    status: int
    stdout: str
    stderr: str
    launches: list[Launched[Result]]
    failure: RowError | None

    @property
    def ending(self) -> str:
        """How the program ended, as the predicate of a sentence."""
        if self.status < 0:
            return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


def serve(
    command: Sequence[str | Path],
    conditions: Conditions,
    machine_for: Callable[[Process, Host], Machine[Counted]],
) -> Outcome[Counted]:
    """Raises only where the program cannot be started."""
    library = conditions.shim or shim.folder(conditions.api)
    log: Log[Counted] = Log()
    door, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    with door, theirs:
        environment = {**_DEFAULT_ENVIRONMENT, **os.environ, **conditions.environment}
        searched = filter(None, [str(library), environment.get("LD_LIBRARY_PATH")])
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(searched)
        environment["PTXLAB_DOOR"] = f"{theirs.fileno()}:{os.fstat(theirs.fileno()).st_ino}"
        with _started(command, conditions, environment, theirs.fileno()) as process:
            _answer(
                process, door, lambda host: conditions.api(Session(host, machine_for(process, host), log))
            )
    outcome = _outcome(process, log)
    if outcome.failure or outcome.launches:
        return outcome
    reason = f"the program {outcome.ending} and launched no kernel"
    if not outcome.status:
        reason += ": any target region ran on the host"
    return replace(outcome, failure=NoLaunch(reason))


def run_on_host(command: Sequence[str | Path], conditions: Conditions) -> Outcome[None]:
    """Run a program that needs no device, under the same limits."""
    with _started(command, conditions, {**os.environ, **conditions.environment}) as process:
        process.wait()
    return _outcome(process, Log())


def _started(
    command: Sequence[str | Path], conditions: Conditions, environment: Mapping[str, str], *inherited: int
) -> Process:
    if not command:
        raise UsageError("there is no program to run")
    limit = conditions.output_bytes if conditions.capture else None
    return Process(list(map(str, command)), conditions.cwd, environment, inherited, conditions.seconds, limit)


def _outcome(process: Process, log: Log[Counted]) -> Outcome[Counted]:
    stdout, stderr = (output.decode(errors="replace") for output in (process.stdout, process.stderr))
    return Outcome(process.wait(), stdout, stderr, log.launches, next(iter(log.failures), process.failure))


def _answer(process: Process, door: socket.socket, api_for: Callable[[Host], Api]) -> None:
    """One call at a time, until the program has ended."""
    with selectors.DefaultSelector() as selector, ExitStack() as connections:
        selector.register(process.ended, selectors.EVENT_READ)
        selector.register(door, selectors.EVENT_READ)
        while not process.has_ended:
            for key, _ in selector.select():
                if key.fileobj is door:
                    version, (descriptor,), _, _ = socket.recv_fds(door, 1, 1, socket.MSG_CMSG_CLOEXEC)
                    connection = connections.enter_context(socket.socket(fileno=descriptor))
                    if version[0] != PROTOCOL:
                        return process.stop(
                            RowError("the program was built by another ptxlab; build it again")
                        )
                    selector.register(connection, selectors.EVENT_READ, api_for(Host(connection)))
                elif api := key.data:
                    try:
                        api.serve(api.host.request())
                    except Gone:
                        selector.unregister(key.fileobj)
                        assert isinstance(key.fileobj, socket.socket)
                        key.fileobj.close()
