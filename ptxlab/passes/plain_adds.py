"""Write GCC's three-operand video additions as two plain ones.

    vadd.u32.u32.u32.add %r, %a, %b, %c;    ->     add.u32 %t, %a, %b;  add.u32 %r, %t, %c;

ptxas emulates the video form. Sound without saturation and without byte selectors, where
the low 32 bits are those of the plain sum. A site is a `vadd` or `vsub`.
"""

from ptxlab.passes.driver import emit
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Match, rewrite
from ptxlab.ptx import Body, Instruction, Name


def run(program: Program, report: Report) -> None:
    rewrite(program, report, _two_additions)


def _two_additions(body: Body, video: Instruction) -> Match:
    if video.opcode not in ("vadd", "vsub"):
        return None
    if video.modifiers[3:] != ("add",) or any(isinstance(o, Name) and o.suffix for o in video.operands):
        return "it does more than add three words"
    target, a, b, c = video.operands
    partial = emit.register(body, "b32")
    return [
        emit.op(f"{video.opcode[1:]}.u32", partial, a, b, like=video),
        emit.op("add.u32", target, partial, c, like=video),
    ]
