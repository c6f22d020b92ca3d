"""Clean up: forward copies and constants, fold offsets into addresses, and drop what is dead.

    mov.u64 %r23, %ar0;
    add.u64 %r24, %r23, 16;      ->     ld.f32 %f, [%ar0+20];
    ld.f32 %f, [%r24+4];

ptxas does the same, so this levels the PTX counts and prepares for other passes. Sound because a register
stands in for another only if nothing can have assigned it since, and no access that may be global or shared
goes. A site is an instruction that is changed or dropped, or a function that is.
"""

from ptxlab.passes.analyses.control import tidy
from ptxlab.passes.driver.deadcode import pinned, sweep
from ptxlab.passes.driver.forwarding import Forwarder
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Instruction, isa
from ptxlab.ptx.flow.blocks import basic_blocks, reverse_postorder


def run(program: Program, report: Report) -> None:
    for body in program:
        if sites := simplify(body):
            program.edit(body)
            report.change(sites)
    unused = program.unused()
    program.remove(unused)
    report.change(len(unused))


def simplify(body: Body) -> int:
    """Change a body in place, and return the number of sites."""
    before = list(body.instructions())
    body.code = Forwarder(body).run()
    _drop_unreachable(body)
    body.code = tidy(body.code)
    sweep(body)
    unchanged = {id(instruction) for instruction in body.instructions()}
    return sum(id(instruction) not in unchanged for instruction in before)


def _drop_unreachable(body: Body) -> None:
    """Also drops an assignment that its own block repeats before any use."""
    blocks, kept = basic_blocks(body), pinned(body.code)
    reached = set(reverse_postorder(blocks))
    dead: set[int] = set()
    for number, block in enumerate(blocks):
        doomed: set[str] = set()
        for at in reversed(range(block.start, block.stop)):
            instruction = body.code[at]
            if not isinstance(instruction, Instruction):
                continue
            written = isa.writes(instruction)
            if number not in reached or (
                written and doomed.issuperset(written) and isa.is_pure(instruction) and at not in kept
            ):
                dead.add(at)
            else:
                doomed.update(isa.overwrites(instruction))
                doomed.difference_update(isa.reads(instruction))
    body.code = [statement for at, statement in enumerate(body.code) if at not in dead]
