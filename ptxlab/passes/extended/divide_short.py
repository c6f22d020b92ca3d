"""Divide a 16-bit number by a constant with one 32-bit multiplication. GCC divides `char` and `short` so.

    div.u16 %q, %n, 13;          ->     cvt.u32.u16 %t, %n;
                                        mul.hi.u32 %u, %t, 330382100;
                                        cvt.u16.u32 %q, %u;

ptxas makes a call of the division. Sound because the factor, 2^32 / 13 rounded up, errs by less than 1 / 13
on any such dividend. A site is a division or a remainder.
"""

from ptxlab.passes.driver import emit
from ptxlab.passes.driver.folding import read_as
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Match, rewrite
from ptxlab.ptx import Body, Instruction, Name, Operand, Statement
from ptxlab.ptx.syntax.operands import constant


def run(program: Program, report: Report) -> None:
    rewrite(program, report, _multiplication)


def _multiplication(body: Body, division: Instruction) -> Match:
    if division.opcode not in ("div", "rem") or division.modifiers not in (("u16",), ("s16",)):
        return None
    (type,), (target, dividend, last) = division.modifiers, division.operands
    if not isinstance(divisor := constant(last), int):
        return "the divisor is not a literal"
    if abs(divisor := read_as(divisor, type)) < 2:
        return None
    code: list[Statement] = []

    def step(mnemonic: str, *sources: Operand | int) -> Name:
        code.append(emit.op(mnemonic, result := Name(emit.register(body, "b32")), *sources))
        return result

    wide = step(f"cvt.{type[0]}32.{type}", dividend)
    if type == "u16":
        result = step("mul.hi.u32", wide, (1 << 32) // divisor + 1)
    else:  # the product rounds down, so a negative quotient is one too low
        result = step("mul.hi.s32", step("shl.b32", wide, 1), (1 << 31) // abs(divisor) + 1)
        result = step("add.s32", result, step("shr.u32", wide, 31))
    if division.opcode == "rem":
        result = step("mad.lo.s32", result, -abs(divisor), wide)
    elif divisor < 0:
        result = step("neg.s32", result)
    return [*code, emit.op("cvt.u16.u32", target, result, like=division)]
