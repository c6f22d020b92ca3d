"""Running a program with a row's device code on the CPU, and judging the run."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from ptxlab import cpu, hosting
from ptxlab.benchmarks.programs import Expect, output
from ptxlab.benchmarks.programs.output import Printed
from ptxlab.cpu.watchdog import LIMIT_VARIABLE
from ptxlab.errors import Fault, RowError, Status, Timeout, Unsupported, Wrong
from ptxlab.hosting import Hosting, Launched, Outcome
from ptxlab.hosting.running import TooLarge
from ptxlab.hosting.serving import NoLaunch
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.programs import running
from ptxlab.pipeline.programs.running import Reference, Runnable
from ptxlab.pipeline.programs.sampling import Counted, Sampler
from ptxlab.results.records import Failure, Stage, Unchecked
from ptxlab.toolchains.offload.image import DeviceImage

# A row keeps this much of what it printed, and a failure's message the last lines of it.
KEPT_CHARACTERS, _QUOTED_LINES, _QUOTED_WIDTH = 1 << 16, 5, 200
_MORE_TIME = "a smaller problem in --args or more `seconds` in a program.toml may help"
# The variables that steer the two runtimes.
_SETTINGS = ("OMP_", "GOMP_", "ACC_", "KMP_", "LIBOMPTARGET_", LIMIT_VARIABLE)


@dataclass(frozen=True)
class Checked:
    failure: Failure | None = None
    launches: list[Launched[cpu.Counts]] = field(default_factory=list)
    printed: str = ""
    counted: Counted = field(default_factory=Counted)


_OWN_CODE = ("pipeline/programs/*.py", "benchmarks/programs/*.py", "hosting/**/*.py")
REFERENCES = Cache[Reference]("run-reference", _OWN_CODE)
CHECKS = Cache[Checked]("run-program", (*_OWN_CODE, "cpu/**/*.py", "toolchains/offload/*.py"), ("shim/*",))


def reference(host_only: Runnable) -> Reference:
    """One that proves nothing is not kept, since a busy machine may have cut one of its runs short."""
    if found := REFERENCES.get(_key(host_only)):
        return found
    settings = host_only.settings
    made = running.reference(host_only, settings.args, settings.seconds * running.HOST_SHARE)
    return made if made.printed.idle else REFERENCES.put(_key(host_only), made)


def check(program: Runnable, text: str, arch: str, expected: Callable[[], Reference]) -> Checked:
    """A timeout is not kept, since a busy machine can cause one."""
    # The host is quick to show that a program hangs or floods by itself.
    known = expected() if program.settings.expect is Expect.OUTPUT else None
    key = *_key(program), text, arch, known
    if found := CHECKS.get(key):
        return found
    checked = _checked(program, DeviceImage.split(text), arch, expected)
    is_kept = not checked.failure or checked.failure.status not in (Status.TIMEOUT, Status.ERROR)
    return CHECKS.put(key, checked) if is_kept and not checked.counted.timed_out else checked


def _key(program: Runnable) -> tuple[object, ...]:
    variables = sorted(item for item in os.environ.items() if item[0].startswith(_SETTINGS))
    return program.sources.digest, program.settings, program.binary, *program.libraries.values(), variables


def _checked(program: Runnable, image: DeviceImage, arch: str, expected: Callable[[], Reference]) -> Checked:
    settings = program.settings
    with program.installed(settings.args, running.ON_DEVICE) as (command, conditions):
        outcome = hosting.run(command, Hosting(**vars(conditions), arch=arch, image=image, foresight=True))
    failure: Failure | None
    sampler = Sampler(partial(program.installed, environment=running.ON_DEVICE), settings, image, arch)
    if isinstance(outcome.failure, TooLarge):
        failure, sample = too_large(sampler, outcome.failure)
        return Checked(failure, counted=sample)
    if isinstance(outcome.failure, Unsupported):
        return Checked(Failure.unchecked(Unchecked.CANNOT_RUN, f"not run on the CPU: {outcome.failure}"))
    failure, printed = None, outcome.stdout
    if error := failure_of(outcome, expected):
        failure = Failure.of(Stage.CHECK, error)
    elif settings.expect is Expect.OUTPUT and not (failure := held_to(expected().printed, printed)):
        printed = output.masked(printed, [expected().printed.text], settings)
    return Checked(failure, outcome.launches, printed[:KEPT_CHARACTERS], counted(sampler, failure, outcome))


def too_large(sampler: Sampler, error: TooLarge) -> tuple[Failure, Counted]:
    """Where even a few blocks do not end in time, the kernel may as well be endless."""
    if (sample := sampler.counted([])).timed_out:
        return Failure.of(Stage.CHECK, Timeout(f"{error}; {_MORE_TIME}")), Counted()
    advice = "check it with a smaller problem, whose real size can go in --time-args"
    message = f"too large to check on the CPU: {error}; {advice}"
    return Failure.unchecked(Unchecked.CANNOT_RUN, message), replace(sample, timed_out=True)


def counted(sampler: Sampler, failure: Failure | None, outcome: Outcome[cpu.Counts]) -> Counted:
    """A row that has failed keeps the counts of its check."""
    if failure and failure.status.is_broken:
        return Counted(sampler.settings.args, outcome.launches)
    return sampler.counted(outcome.launches)


def failure_of(outcome: Outcome[object], expected: Callable[[], Reference] | None) -> RowError | None:
    """What is wrong with how a run ended. What the host-only build does too is no compiler's fault."""
    failure, said = outcome.failure, _last_words(outcome)
    if isinstance(failure, Timeout):
        return Timeout(f"{failure}; {_MORE_TIME}")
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
