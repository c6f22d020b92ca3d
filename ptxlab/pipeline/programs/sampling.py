"""Counting a program at a size that the CPU cannot run whole, from a sample of each launch's blocks.

A sample leaves most of a launch's results unwritten. That is harmless only where the work that follows does
not depend on them, which is tested by a further run in which every launch is undone.
"""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from ptxlab import cpu, hosting
from ptxlab.benchmarks.programs import ProgramSettings
from ptxlab.errors import Timeout
from ptxlab.hosting import Conditions, Hosting, Launched, Outcome
from ptxlab.toolchains.offload.image import DeviceImage

Launches = Sequence[Launched[cpu.Counts]]
Args = tuple[str, ...]

# Some tenths of a second.
SAMPLE_STEPS = 10_000_000
# How far the work of two runs may differ, besides so many instructions for each retry of an atomic.
_SAME_WITHIN, _RETRY_INSTRUCTIONS = 0.02, 24
_DEPENDS = "its work depends on what its kernels compute, so a sample of their blocks would not stand for it"
_NEW_HAZARD = (
    "no counts or cost{size}: that run has a hazard which the check was too small to show, so its results "
    "may be wrong. Check it with larger --args."
)


@dataclass(frozen=True)
class Counted:
    """The launches that a row's counts and cost come from. Where there are none, `refusal` says why.

    `hazards` are those that the sample has shown and the check has not.
    """

    args: Args = ()
    launches: Launches = field(default_factory=list)
    refusal: str = ""
    hazards: tuple[cpu.Hazard, ...] = ()
    timed_out: bool = False  # the check or the sample; a busy machine can cause that, so it is not cached


@dataclass(frozen=True)
class Sampler:
    """`installed` gives the command and the conditions of a run with some arguments."""

    installed: Callable[[Args], AbstractContextManager[tuple[list[str], Conditions]]]
    settings: ProgramSettings
    image: DeviceImage
    arch: str

    def counted(self, checked: Launches) -> Counted:
        """`checked` has the launches of the check, and is empty where that was too large to run."""
        settings = self.settings
        args = settings.time_args if settings.count_args is None else settings.count_args
        if checked and args == settings.args:
            return Counted(args, checked)
        if checked[1:] and (refused := self._depends(checked, settings.args, None, args)):
            return refused
        sampled = self._run(args, SAMPLE_STEPS)
        if sampled.failure:
            return _refused(args, str(sampled.failure), isinstance(sampled.failure, Timeout))
        # A program that checks its own results may well exit with another status than 0.
        if sampled.status < 0 and len(sampled.launches) < len(checked):
            return _refused(args, f"the program {sampled.ending}")
        is_untested = not checked[1:] and sampled.launches[1:] and share(sampled.launches) < 1
        if is_untested and (refused := self._depends(sampled.launches, args, SAMPLE_STEPS, args)):
            return refused
        known = {hazard.cause for hazard in hazards(checked)}
        new = tuple(hazard for hazard in hazards(sampled.launches) if hazard.cause not in known)
        if checked and new:
            return Counted(args, refusal=_NEW_HAZARD.format(size=_size(args)), hazards=new)
        return Counted(args, sampled.launches, hazards=new)

    def _run(self, args: Args, steps: int | None, undo: bool = False) -> Outcome[cpu.Counts]:
        with self.installed(args) as (command, conditions):
            options = Hosting(
                **vars(conditions),
                arch=self.arch,
                image=self.image,
                hazards_fault=False,
                sample_steps=steps,
                undo=undo,
            )
            return hosting.run(command, options)

    def _depends(self, launches: Launches, args: Args, steps: int | None, wanted: Args) -> Counted | None:
        """A refusal, unless the run that made `launches` does the same when each of them is undone."""
        undone = self._run(args, steps, undo=True)
        if not undone.failure and _is_same_work(launches, undone.launches, self.image.own.count("\n") + 1):
            return None
        return _refused(wanted, _DEPENDS, isinstance(undone.failure, Timeout))


def _refused(args: Args, reason: str, timed_out: bool = False) -> Counted:
    advice = "Give --args alone, or `count_args` in a program.toml, for a size that the CPU can run whole."
    if timed_out:
        advice = "Give it a smaller problem, or more `seconds` in a program.toml."
    return Counted(args, refusal=f"no counts or cost{_size(args)}: {reason}. {advice}", timed_out=timed_out)


def _size(args: Args) -> str:
    return f" with the arguments `{shlex.join(args)}`" if args else ""


def hazards(launches: Launches) -> tuple[cpu.Hazard, ...]:
    return sum((launch.counts for launch in launches), cpu.Counts()).hazards


def share(launches: Launches) -> float:
    """The part of the launches' instructions that was really executed."""
    counts = [launch.counts for launch in launches]
    ran = sum(own.instructions * (own.share if isinstance(own, cpu.Estimate) else 1) for own in counts)
    return ran / max(sum(own.instructions for own in counts), 1)


def _is_same_work(one: Launches, other: Launches, own_lines: int) -> bool:
    """Only the user's module counts, whose lines come first, since a runtime would drown it."""
    if [(own.kernel, own.grid, own.block) for own in one] != [
        (own.kernel, own.grid, own.block) for own in other
    ]:
        return False
    (work, atomics), (other_work, other_atomics) = _work(one, own_lines), _work(other, own_lines)
    change = sum(abs(work[line] - other_work[line]) for line in work | other_work)
    return change <= _SAME_WITHIN * work.total() + _RETRY_INSTRUCTIONS * abs(atomics - other_atomics)


def _work(launches: Launches, own_lines: int) -> tuple[Counter[int], int]:
    """The instructions and the sectors of each line, and how many atomics were issued."""
    work, atomics = Counter[int](), 0
    for profile, times in Counter(launch.counts.profile for launch in launches).items():
        assert profile
        tallies = profile.lines()[["line", "issues", "global_sectors", "atomic_depth"]].tolist()
        for line, issues, sectors, is_atomic in tallies:
            if line <= own_lines:
                work[line] += (issues + sectors) * times
                atomics += issues * times if is_atomic else 0
    return work, atomics
