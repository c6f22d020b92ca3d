"""The walk that applies a pass's pattern, keeps its account, and stops at its limit."""

from collections.abc import Callable

from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Instruction, Statement

# What a pattern makes of an instruction: its replacement, the reason why it stays, or None if it is no site.
Match = list[Statement] | str | None


def rewrite(program: Program, report: Report, pattern: Callable[[Body, Instruction], Match]) -> None:
    """Offer each instruction to a pattern. An edit makes the program forget what it knew of that function."""
    for body in program:
        edits = {}
        for at, instruction in body.numbered():
            match = pattern(body, instruction) if report.room else None
            if isinstance(match, str):
                report.skip(match, body.header.name, instruction.line)
            elif match is not None:
                edits[at] = match
                report.change()
        program.edit(body, edits)
