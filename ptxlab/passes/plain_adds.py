"""Write GCC's three-operand video additions as two plain ones.

    vadd.u32.u32.u32.add %r, %a, %b, %c;    ->     add.u32 %t, %a, %b;  add.u32 %r, %t, %c;

ptxas emulates the video form. Sound without saturation and without byte selectors, where
the low 32 bits are those of the plain sum. A site is a `vadd` or `vsub`.
"""

from ptxlab.passes.driver import emit
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Instruction, Name, Statement


def run(program: Program, report: Report) -> None:
    for body in program:
        edits: dict[int, list[Statement]] = {}
        for at, video in enumerate(body.code):
            if not isinstance(video, Instruction) or video.opcode not in ("vadd", "vsub"):
                continue
            if video.modifiers[3:] != ("add",) or any(
                isinstance(o, Name) and o.suffix for o in video.operands
            ):
                report.skip("it does more than add three words", body.header.name, video.line)
                continue
            target, a, b, c = video.operands
            partial = emit.register(body, "b32")
            edits[at] = [
                emit.op(f"{video.opcode[1:]}.u32", partial, a, b, like=video),
                emit.op("add.u32", target, partial, c, like=video),
            ]
        program.edit(body, edits)
        report.change(len(edits))
