"""The walk that applies a pass's pattern, keeps its account, and stops at its limit."""

from collections.abc import Callable, Iterator

from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report, Site
from ptxlab.ptx import Body, Instruction, Statement

# What a pattern makes of an instruction: its replacement, the reason why it stays, or None if it is no site.
# A replacement that reaches further than the instruction has a list of statements for each place.
Match = list[Statement] | dict[int, list[Statement]] | str | None
Matches = Iterator[tuple[int, Match]]  # each after the place of its instruction


def rewrite(program: Program, report: Report, pattern: Callable[[Body, Instruction], Match]) -> None:
    """Offer each instruction to a pattern."""
    rewrite_sites(program, report, lambda body: ((at, pattern(body, i)) for at, i in body.numbered()))


def rewrite_sites(
    program: Program,
    report: Report,
    sites: Callable[[Body], Matches],
    after: Callable[[Body], object] | None = None,
    repeat: bool = False,
) -> None:
    """Apply what a pattern that analyses a whole function finds there. Its edits must not overlap.

    `after` tidies a function that has changed. With `repeat`, the pattern then gets it again, and only what
    it leaves in the end is reported. An edit makes the program forget what it knew of that function.
    """
    for body in program:
        while True:
            edits, skipped = _gather(body, report, sites(body))
            program.edit(body, edits)
            if edits and after:
                after(body)
            if not (edits and repeat):
                report.skipped += skipped
                break


def _gather(body: Body, report: Report, matches: Matches) -> tuple[dict[int, list[Statement]], list[Site]]:
    edits: dict[int, list[Statement]] = {}
    skipped = []
    while report.room and (found := next(matches, None)):
        at, match = found
        if isinstance(match, str):
            skipped.append(Site(match, body.header.name, body.instruction(at).line))
        elif match is not None:
            edits |= match if isinstance(match, dict) else {at: match}
            report.change()
    return edits, skipped
