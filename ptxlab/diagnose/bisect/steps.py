"""The lines of steps that a bisection walks: releases of a compiler, and the sites of ptxlab's passes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ptxlab import passes
from ptxlab.diagnose.subject import Subject
from ptxlab.errors import UsageError
from ptxlab.results.records import Result
from ptxlab.toolchains import Toolchain, conda
from ptxlab.toolchains.llvm.clang import NEWEST, OLDEST, Clang

UP_TO_THE_STEP = "Each build runs the optional passes up to the step's."


@dataclass(frozen=True)
class Step:
    """`name` says what this step adds to the one before, and `how` is the option that builds it."""

    name: str
    toolchain: Toolchain
    sites: int | None = None
    how: str = ""
    is_cheap: bool = False  # then it is built whether or not the search needs it


@dataclass(frozen=True)
class Line:
    across: str
    steps: Sequence[Step]
    remark: str = ""  # how to read the steps
    shows_code: bool = False  # whether neighbours differ so little that their diff is worth showing


def releases(subject: Subject, first: str | int | None, last: str | int | None) -> Line:
    """Each release gets the row's own flags. Those that are installed are all tried."""
    own = subject.toolchain
    if not isinstance(own, Clang):
        raise UsageError(
            f"ptxlab installs releases of clang alone, and {subject.name} is not clang's; "
            "list your own toolchains with --among"
        )
    oldest, newest = _major(first, OLDEST), _major(last, NEWEST)
    if oldest >= newest:
        raise UsageError(f"clang {oldest} does not come before clang {newest}")
    usual = Clang("clang", flags=own.flags)
    steps = []
    for major in range(oldest, newest + 1):
        name = f"clang@{major}"
        if major == usual.major:
            steps.append(Step(name, replace(usual, name=name), is_cheap=True))
        else:
            release = Clang(name, flags=own.flags, release=str(major))
            steps.append(Step(name, release, is_cheap=f"clang-{major}" in conda.installed()))
    return Line("releases", steps)


def among(found: Sequence[Toolchain]) -> Line:
    if len(found) < 2:
        raise UsageError("--among needs two toolchains or more, the oldest first")
    return Line("releases", [Step(toolchain.name, toolchain) for toolchain in found])


def sites(subject: Subject) -> Line:
    chain = subject.variant.passes
    if not passes.expand(chain):
        raise UsageError(f"{subject.name} has no passes of ptxlab's; name a row that has, such as …/all")
    whole = subject.evaluate(metric="status")
    if not whole.reports:
        raise UsageError(f"{subject.name} does not get through its passes: {headline(whole)}")
    runs = [(report.name, report.changed) for report in whole.reports]
    # A pass that a chain repeats has one report, so there only the count names a site.
    if len(passes.expand(chain)) > len(runs):
        runs = [(chain, sum(count for _, count in runs))]
    names = ["no site", *(f"site {n + 1} of {name}" for name, count in runs for n in range(count))]
    if len(names) == 1:
        raise UsageError(f"{chain} changes nothing in {subject.name}")
    steps = [Step(name, subject.toolchain, limit, f"sites={limit}") for limit, name in enumerate(names)]
    return Line(f"the sites of {chain}", steps, shows_code=True)


def headline(result: Result) -> str:
    return ": ".join(filter(None, [str(result.status), result.detail.partition("\n")[0]]))


def _major(typed: str | int | None, usual: int) -> int:
    text = str(usual if typed is None else typed).strip().casefold().removeprefix("clang").lstrip("@-")
    if not text.isdecimal() or int(text) < OLDEST:
        raise UsageError(f"a release is a number from {OLDEST} on, such as 19 or clang@19, not {typed!r}")
    return int(text)
