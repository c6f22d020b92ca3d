"""Where a row's status or one of its figures changes: at which release, pass or site."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from ptxlab import toolchains
from ptxlab.diagnose.bisect import gcc, llvm, steps
from ptxlab.diagnose.bisect.outcome import STATUS, Bisection, Change, walk
from ptxlab.diagnose.bisect.steps import Line
from ptxlab.diagnose.subject import Location, Subject, metric_called
from ptxlab.errors import UsageError, choose
from ptxlab.pipeline import study as studies
from ptxlab.toolchains.gcc.abi import Gcc
from ptxlab.toolchains.llvm.clang import Clang
from ptxlab.toolchains.llvm.llc import Llc

if TYPE_CHECKING:
    from ptxlab.results.frames import Lab

__all__ = ["ACROSS", "Bisection", "Change", "bisect"]

ACROSS = ("releases", "passes", "sites")


def bisect(
    across: str,
    results: Location | Lab,
    row: str | int,
    *,
    metric: str | None = None,
    least: float | None = None,
    first: str | int | None = None,
    last: str | int | None = None,
    among: str | Iterable[str] | None = None,
    study: Location | None = None,
) -> Bisection:
    """Find where a row changes across "releases", its compiler's "passes" or the "sites" of ptxlab's passes.

        bisect("releases", "out", "modified/clang", first=19, last=22)

    `metric` is "status" or a column of figures, and `least` the smallest change in one that counts.
    Releases are clang's from `first` to `last`, or the toolchains `among`, the oldest first. Where two of
    clang's differ, the pass that makes them differ is found too.
    """
    across = choose("kind of bisection", across, ACROSS)
    if (first, last, among) != (None, None, None) and across != "releases":
        raise UsageError(f"--from, --to and --among choose releases, and mean nothing for {across}")
    if among is not None and (first, last) != (None, None):
        raise UsageError("give --among, or --from and --to, but not both")
    if least is not None and not least >= 0:
        raise UsageError(f"the least change that counts cannot be {least}")
    metric = metric and metric_called(metric, STATUS)
    subject = Subject.of(results, row, study=study)
    if across != "releases":
        return walk(subject, steps.sites(subject) if across == "sites" else _passes(subject), metric, least)
    if among is None:
        line = steps.releases(subject, first, last)
    else:
        words = ",".join([among] if isinstance(among, str) else among).split(",")
        named = studies.load(study, {}).toolchains if study else {}
        line = steps.among([toolchains.resolve(word.strip(), named) for word in words if word.strip()])
    found = walk(subject, line, metric, least)
    return replace(found, changes=[_with_its_pass(subject, found, change) for change in found.changes])


def _passes(subject: Subject) -> Line:
    if subject.benchmark.program:
        raise UsageError(
            f"{subject.name} is a whole program, whose compiler's passes also work on the host's code; "
            "bisect its releases or sites, or move the region into a kernel"
        )
    if isinstance(subject.toolchain, Llc):
        return llvm.passes_of_one_run(subject)
    if isinstance(subject.toolchain, Clang) and _is_ir(subject):
        return llvm.passes_of_one_run(subject, "-mllvm")
    if isinstance(subject.toolchain, Clang):
        return llvm.passes(subject, subject.toolchain)
    if isinstance(subject.toolchain, Gcc):
        return gcc.passes(subject)
    raise UsageError(f"only GCC and LLVM let their passes be turned off, and {subject.name} is neither's")


def _is_ir(subject: Subject) -> bool:
    return toolchains.SUFFIXES.get(subject.benchmark.suffix) is toolchains.Language.IR


def _with_its_pass(subject: Subject, found: Bisection, change: Change) -> Change:
    old, new = (found.line.steps[step].toolchain for step in (change.span.before, change.span.after))
    if change.gradual or subject.benchmark.program or not (isinstance(old, Clang) and isinstance(new, Clang)):
        return change
    if old.major > new.major or old.flags != new.flags or _is_ir(subject):  # there is no handing over
        return change
    return replace(change, within=walk(subject, llvm.relay(subject, old, new), found.metric, None))
