"""Clean up: forward copies and constants, fold offsets into addresses, and drop what is dead.

    mov.u64 %r23, %ar0;
    add.u64 %r24, %r23, 16;      ->     ld.f32 %f, [%ar0+20];
    ld.f32 %f, [%r24+4];

ptxas does the same, so this levels the PTX counts and prepares for other passes. Sound because a register
stands in for another only if nothing can have assigned it since, and no access that may be global or shared
goes. A site is an instruction that is changed or dropped, or a function that is.
"""

from ptxlab.passes.driver.cleanup import clean_up
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx.flow import symbols


def run(program: Program, report: Report) -> None:
    for body in program:
        if sites := clean_up(body, report.room):
            program.edit(body)
            report.change(sites)
    unused = program.unused()
    callers_first = [body.header.name for body in program.callees_first()[::-1] if body.header.name in unused]
    unused -= symbols.reachable(program.call_graph(), callers_first[report.room :])
    program.remove(unused)
    report.change(len(unused))
