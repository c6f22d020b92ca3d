"""Running a program's binary among its own files, and finding what it prints whatever the clock says."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ptxlab import hosting
from ptxlab.benchmarks.programs import ProgramSettings, output
from ptxlab.benchmarks.programs.output import Printed
from ptxlab.benchmarks.sources import Sources
from ptxlab.errors import Timeout
from ptxlab.hosting import Conditions, Outcome
from ptxlab.toolchains.offload.base import BINARY

# The name of data/support/clock.c's library among a row's attachments.
CLOCK = "libptxlab-clock.so"
ON_DEVICE = {"OMP_TARGET_OFFLOAD": "mandatory", "ACC_DEVICE_TYPE": "nvidia"}
_ON_HOST = {"OMP_TARGET_OFFLOAD": "disabled", "ACC_DEVICE_TYPE": "host"}
# What takes the host this share of the limit has no chance under the executor.
HOST_SHARE = 1 / 6

_SECOND = 10**9
_ORIGIN = 1_500_000_000 * _SECOND
# This changes every field of a date, and leaves the rounding of a time in a float or a double as it was.
_SHIFT = 128 * 270_029 * _SECOND + _SECOND // 4
# Times are then hours and rates nothing, or the reverse, so each differs from a real one in some run.
_SLOW_STEP, _FAST_STEP = 4000 * _SECOND, 1000
_ADVICE = "give such lines' patterns as `ignore` in a program.toml, or use --expect exit"


@dataclass(frozen=True)
class Runnable:
    """A binary with its sources, the libraries that travel with it, and the folders of those that do not."""

    sources: Sources
    settings: ProgramSettings
    binary: bytes
    libraries: Mapping[str, bytes]
    folders: tuple[Path, ...] = ()

    @contextmanager
    def installed(
        self, args: Sequence[str], environment: Mapping[str, str]
    ) -> Iterator[tuple[list[str], Conditions]]:
        """Its command and conditions in a fresh copy of its files, since a run may change them."""
        with self.sources.unpacked() as root:
            folder, libraries = root / self.settings.folder, root / ".ptxlab-libraries"
            folder.mkdir(parents=True, exist_ok=True)
            libraries.mkdir()
            for name, content in self.libraries.items():
                (libraries / name).write_bytes(content)
            (folder / BINARY).write_bytes(self.binary)
            (folder / BINARY).chmod(0o755)
            searched = filter(None, [libraries, *self.folders, os.environ.get("LD_LIBRARY_PATH")])
            environment = {"LD_LIBRARY_PATH": os.pathsep.join(map(str, searched)), **environment}
            limits = self.settings
            yield (
                [f"./{BINARY}", *args],
                Conditions(
                    cwd=folder,
                    environment=environment,
                    seconds=limits.seconds,
                    output_bytes=limits.output_bytes,
                ),
            )


@dataclass(frozen=True)
class Reference:
    """How the host-only build ended, as an Outcome's `status`, and what it steadily printed if that is 0."""

    status: int
    printed: Printed


def reference(host_only: Runnable, args: Sequence[str], seconds: float) -> Reference:
    """A program that breaks a limit with no device is a RowError."""

    def run(environment: Mapping[str, str], limit: float) -> Outcome[None]:
        with host_only.installed(args, {**_ON_HOST, **environment}) as (command, conditions):
            return hosting.run_on_host(command, replace(conditions, seconds=min(limit, seconds)))

    start = time.monotonic()
    first = run({}, seconds)
    if isinstance(first.failure, Timeout):
        raise Timeout(
            f"built for the host alone, {first.failure}; give it a smaller problem with --args or "
            "--flags, or more `seconds` in a program.toml"
        )
    if first.failure:
        raise type(first.failure)(f"built for the host alone, {first.failure}")
    if first.status:
        idle = f"built for the host alone, it {first.ending}, so nothing says what it should print"
        return Reference(first.status, Printed("", host_only.settings, f"{idle}; use --expect exit"))
    return Reference(0, steady(first.stdout, time.monotonic() - start, run, host_only.settings))


Rerun = Callable[[Mapping[str, str], float], Outcome[object]]


def steady(first: str, took_s: float, rerun: Rerun, settings: ProgramSettings) -> Printed:
    """An output with marks for what a clock put there. `rerun` takes variables to add, and a time limit.

    Whatever changes under false clocks is left out. Two of those differ only in their origin, which changes
    no duration, so what differs between them is a date, or else a result that no run can be held to.
    """

    def under(origin: int, step: int, patience: int = 10) -> str | None:
        outcome = rerun({"LD_PRELOAD": CLOCK, "PTXLAB_CLOCK": f"{origin} {step}"}, patience * (took_s + 0.5))
        return None if outcome.failure or outcome.status else outcome.stdout

    def fits(text: str | None) -> bool:
        return text is not None and len(output.lines_of(text, settings)) == len(
            output.lines_of(first, settings)
        )

    slow = under(_ORIGIN, _SLOW_STEP)
    # Where a program does not bear the false clock, only a repeat can vouch for it.
    change = output.difference(first, rerun({}, settings.seconds).stdout if slow is None else slow, settings)
    if not change:
        return Printed(output.masked(first, [], settings), settings)
    late = under(_ORIGIN + _SHIFT, _SLOW_STEP) if fits(slow) else None
    if not (slow and late and fits(late)):
        return Printed("", settings, f"its lines change from run to run ({change}); {_ADVICE}")
    fast = under(_ORIGIN, _FAST_STEP, patience=3)
    text = output.masked(first, [slow, late, *([fast] if fast and fits(fast) else [])], settings)
    varying = output.unexplained(slow, late, _SHIFT / _SECOND, settings)
    idle = f"a line such as {varying} changes from run to run, and is no time; {_ADVICE}" if varying else ""
    return Printed(text, settings, idle)
