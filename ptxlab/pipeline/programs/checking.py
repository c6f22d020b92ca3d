"""Running a program with a row's device code on the CPU, and judging the run."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ptxlab import cpu, hosting
from ptxlab.benchmarks.programs import Expect, output
from ptxlab.benchmarks.programs.output import Printed
from ptxlab.cpu.watchdog import LIMIT_VARIABLE
from ptxlab.errors import Fault, RowError, Status, Timeout, Unsupported, Wrong
from ptxlab.hosting import Hosting, Launched, Outcome
from ptxlab.hosting.serving import NoLaunch
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.programs import running
from ptxlab.pipeline.programs.running import Reference, Runnable
from ptxlab.results.records import Failure, Stage, Unchecked
from ptxlab.toolchains.offload.image import DeviceImage

# A row keeps this much of what it printed, and a failure's message the last lines of it.
_KEPT_CHARACTERS, _QUOTED_LINES, _QUOTED_WIDTH = 1 << 16, 5, 200
# The variables that steer the two runtimes.
_SETTINGS = ("OMP_", "GOMP_", "ACC_", "KMP_", "LIBOMPTARGET_", LIMIT_VARIABLE)


@dataclass(frozen=True)
class Checked:
    """`output` is there where the row is still to be held to the others."""

    failure: Failure | None = None
    launches: list[Launched[cpu.Counts]] = field(default_factory=list)
    printed: str = ""
    output: Printed | None = None


_OWN_CODE = ("pipeline/programs/*.py", "benchmarks/programs/*.py", "hosting/**/*.py")
REFERENCES = Cache[Reference]("run-reference", _OWN_CODE)
CHECKS = Cache[Checked]("run-program", (*_OWN_CODE, "cpu/**/*.py", "toolchains/offload/*.py"), ("shim/*",))


def reference(host_only: Runnable) -> Reference:
    settings = host_only.settings
    seconds = settings.seconds * running.HOST_SHARE
    return REFERENCES.made(_key(host_only), lambda: running.reference(host_only, settings.args, seconds))


def check(program: Runnable, text: str, arch: str, expected: Callable[[], Reference] | None) -> Checked:
    """Without `expected`, rows are held to one another. A timeout is not kept: a busy machine causes one."""
    # The host is quick to show that a program hangs or floods by itself.
    known = expected() if expected and program.settings.expect is Expect.OUTPUT else None
    key = *_key(program), text, arch, known
    if found := CHECKS.get(key):
        return found
    checked = _checked(program, DeviceImage.split(text), arch, expected)
    is_kept = not checked.failure or checked.failure.status not in (Status.TIMEOUT, Status.ERROR)
    return CHECKS.put(key, checked) if is_kept else checked


def _key(program: Runnable) -> tuple[object, ...]:
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    return program.sources.digest, program.settings, program.binary, *program.libraries.values(), variables


def _checked(
    program: Runnable, image: DeviceImage, arch: str, expected: Callable[[], Reference] | None
) -> Checked:
    settings = program.settings

    def run(environment: Mapping[str, str], seconds: float) -> Outcome[cpu.Counts]:
        with program.installed(settings.args, {**running.ON_DEVICE, **environment}) as (command, conditions):
            conditions = replace(conditions, seconds=min(seconds, settings.seconds))
            return hosting.run(command, Hosting(**vars(conditions), arch=arch, image=image))

    start = time.monotonic()
    outcome = run({}, settings.seconds)
    ran = Checked(None, outcome.launches, outcome.stdout[:_KEPT_CHARACTERS])
    if isinstance(outcome.failure, Unsupported):
        return Checked(Failure.unchecked(Unchecked.CANNOT_RUN, f"not run on the CPU: {outcome.failure}"))
    if error := failure_of(outcome, expected):
        return replace(ran, failure=Failure.of(Stage.CHECK, error))
    if settings.expect is Expect.EXIT:
        return ran
    if not expected:
        own = running.steady(outcome.stdout, time.monotonic() - start, run, settings)
        own = (
            own
            if own.text or own.idle
            else replace(own, idle="the program prints nothing; use --expect exit")
        )
        return replace(ran, printed=own.text[:_KEPT_CHARACTERS], output=own)
    wanted = expected().printed
    failure = held_to(wanted, outcome.stdout)
    steady = outcome.stdout if failure else output.masked(outcome.stdout, [wanted.text], settings)
    return replace(ran, failure=failure, printed=steady[:_KEPT_CHARACTERS])


def failure_of(outcome: Outcome[object], expected: Callable[[], Reference] | None) -> RowError | None:
    """What is wrong with how a run ended. What the host-only build does too is no compiler's fault."""
    failure, said = outcome.failure, _last_words(outcome)
    if isinstance(failure, Timeout):
        return Timeout(f"{failure}; a smaller problem in --args or more `seconds` in a program.toml may help")
    if failure and not (isinstance(failure, NoLaunch) and outcome.status):
        return failure
    if not outcome.status:
        return None
    if expected and expected().status == outcome.status:
        return RowError(f"the program {outcome.ending}, as it does when built for the host alone{said}")
    return (Fault if outcome.status < 0 else Wrong)(f"{failure or f'the program {outcome.ending}'}{said}")


def held_to(expected: Printed, stdout: str) -> Failure | None:
    """Where a part of the reference's output changes from run to run, the rest must still be right."""
    if (expected.text or not expected.idle) and (
        found := output.difference(expected.text, stdout, expected.settings)
    ):
        return Failure.of(Stage.CHECK, Wrong(f"{found}, by the same source built for the host alone"))
    return Failure.unchecked(Unchecked.NO_REFERENCE, expected.idle) if expected.idle else None


def _last_words(outcome: Outcome[object]) -> str:
    lines = (outcome.stderr.strip() or outcome.stdout.strip()).splitlines()[-_QUOTED_LINES:]
    return "".join(f"\n{line[:_QUOTED_WIDTH]}" for line in lines)
