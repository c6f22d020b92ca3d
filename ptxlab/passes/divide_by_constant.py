"""Divide by a constant with a multiplication, as GCC does on targets where it knows that division is slow.

    div.u32 %q, %n, 10;          ->     mul.hi.u32 %t, %n, 3435973837;
                                        shr.u32 %q, %t, 3;

Sound for every dividend, by the method of Granlund and Montgomery. A site is a division or a remainder.
"""

from ptxlab.passes.driver import emit
from ptxlab.passes.driver.folding import read_as
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Match, rewrite
from ptxlab.ptx import Body, Instruction, Name, Operand, Statement
from ptxlab.ptx.syntax.operands import constant

_TYPES = (("u32",), ("s32",), ("u64",), ("s64",))


def run(program: Program, report: Report) -> None:
    rewrite(program, report, _multiplication)


def _multiplication(body: Body, division: Instruction) -> Match:
    if division.opcode not in ("div", "rem") or division.modifiers not in _TYPES:
        return None
    if not isinstance(divisor := constant(division.operands[-1]), int):
        return "the divisor is not a literal"
    divisor = read_as(divisor, division.modifiers[0])
    return _Division(body, division, divisor).code if abs(divisor) > 1 else None


def _multiplier(divisor: int, bits: int, magnitude_bits: int) -> tuple[int, int]:
    """The smallest shift, and its factor, for which `n * factor >> bits + shift` is `n // divisor`."""
    shift = 0
    while True:
        factor = (1 << bits + shift) // divisor + 1
        if (factor * divisor - (1 << bits + shift)) << magnitude_bits <= 1 << bits + shift:
            return factor, shift
        shift += 1


class _Division:
    def __init__(self, body: Body, division: Instruction, divisor: int) -> None:
        self.body, self.type = body, division.modifiers[0]
        self.bits = int(self.type[1:])
        self.code: list[Statement] = []
        target, dividend, _ = division.operands
        result = (self._signed if self.type[0] == "s" else self._unsigned)(dividend, abs(divisor))
        if division.opcode == "rem":
            result = self._step(
                "sub", dividend, self._step("mul.lo", result, read_as(abs(divisor), self.type))
            )
        elif divisor < 0:
            result = self._step("neg", result)
        self.code.append(emit.op(f"mov.{self.type}", target, result, like=division))

    def _step(self, opcode: str, *sources: Operand | int, kind: str = "") -> Name:
        result = Name(emit.register(self.body, f"b{self.bits}"))
        self.code.append(emit.op(f"{opcode}.{kind or self.type[0]}{self.bits}", result, *sources))
        return result

    def _shifted(self, value: Operand, count: int) -> Operand:
        return self._step("shr", value, count) if count else value

    def _unsigned(self, dividend: Operand, divisor: int) -> Operand:
        if divisor.bit_count() == 1:
            return self._shifted(dividend, divisor.bit_length() - 1)
        factor, shift = _multiplier(divisor, self.bits, self.bits)
        high = self._step("mul.hi", dividend, read_as(factor, self.type))
        if factor < 1 << self.bits:
            return self._shifted(high, shift)
        # The factor has one bit too many, so add the dividend once more, without overflow.
        half = self._shifted(self._step("sub", dividend, high), 1)
        return self._shifted(self._step("add", half, high), shift - 1)

    def _signed(self, dividend: Operand, divisor: int) -> Operand:
        factor, shift = _multiplier(divisor, self.bits, self.bits - 1)
        high = self._step("mul.hi", dividend, read_as(factor, self.type))
        if factor >= 1 << self.bits - 1:  # it was read as negative
            high = self._step("add", high, dividend)
        return self._step(
            "add", self._shifted(high, shift), self._step("shr", dividend, self.bits - 1, kind="u")
        )
