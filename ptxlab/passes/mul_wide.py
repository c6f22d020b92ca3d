"""Scale a 32-bit index with `mul.wide`, where GCC extends it first and then shifts and adds in 64 bits.

    cvt.s64.s32 %r2, %i;
    shl.b64 %r3, %r2, 6;
    add.u64 %r4, %r3, %r2;       ->     mul.wide.s32 %r5, %i, 260;
    shl.b64 %r5, %r4, 2;

ptxas folds that and the addition of the base into one `IMAD.WIDE`, and does not find it by itself. Sound
because both sides are the same product modulo 2**64. A site is a product.
"""

from typing import NamedTuple

from ptxlab.passes import emit
from ptxlab.passes.deadcode import sweep
from ptxlab.passes.folding import read_as
from ptxlab.passes.forwarding import Forwarder
from ptxlab.passes.program import Program
from ptxlab.passes.report import Report
from ptxlab.ptx import Body, Instruction, Operand, Statement
from ptxlab.ptx.operands import constant
from ptxlab.ptx.types import TYPE_BYTES


class Scaled(NamedTuple):
    """`factor * extended + offset`, where the 64-bit register `extended` holds a 32-bit value of `type`."""

    extended: str  # empty for a number
    type: str
    factor: int
    offset: int


def run(program: Program, report: Report) -> None:
    for body in program:
        if not any(_extension(instruction) for instruction in body.instructions()):
            continue
        products = _Products(body)
        if products.edits:
            program.edit(body, products.finished())
            sweep(body)
            report.change(sum(id(s) in products.made for s in body.code))


def _extension(instruction: Instruction) -> str:
    """The 32-bit type that holds an instruction's result, if that result has 64 bits."""
    modifiers = instruction.modifiers
    converts = instruction.opcode == "cvt" and len(modifiers) == 2 and modifiers[0] in ("s64", "u64")
    if (converts or instruction.opcode == "ld") and modifiers[-1] in ("s8", "s16", "s32", "u8", "u16", "u32"):
        return f"{modifiers[-1][0]}32"
    return ""


class _Products:
    """Follows registers that are assigned once, before all their uses, so that none can change meanwhile."""

    def __init__(self, body: Body) -> None:
        self.body, flow = body, Forwarder(body)
        self.stable, self.registers = flow.stable, flow.registers
        self.forms: dict[str, Scaled] = {}
        self.places: dict[str, int] = {}
        self.narrow: dict[str, str] = {}
        self.edits: dict[int, list[Statement]] = {}
        self.made: set[int] = set()
        for block in (flow.blocks[number] for number in flow.dominance.order):
            for at in range(block.start, block.stop):
                if isinstance(instruction := body.code[at], Instruction) and instruction.operands:
                    self._visit(at, instruction)

    def finished(self) -> dict[int, list[Statement]]:
        """The edits, and for each extended register that they use, its narrow value beside it."""
        for extended, narrow in self.narrow.items():
            at = self.places[extended]
            definition = self.body.code[at]
            assert isinstance(definition, Instruction)
            if definition.opcode == "cvt":
                type = definition.modifiers[-1]
                cut = emit.op(f"cvt.{type[0]}32.{type}", narrow, definition.operands[1], like=definition)
                self.edits[at] = [cut, definition]
            else:
                self.edits[at] = [definition, emit.op("cvt.u32.u64", narrow, extended, like=definition)]
        return self.edits

    def _visit(self, at: int, instruction: Instruction) -> None:
        target = str(instruction.operands[0])
        if target not in self.registers or self.registers[target].size != emit.WORD or instruction.guard:
            return
        if type := _extension(instruction):
            form: Scaled | None = Scaled(target, type, 1, 0)
            self.places[target] = at
        else:
            form = self._form(at, instruction)
            factors = {source.factor for o in instruction.operands[1:] if (source := self._of(o))}
            if form and form.extended and form.factor not in {1, *factors}:
                self._rewrite(at, instruction, form)
        if form and target in self.stable:
            self.forms[target] = form

    def _of(self, operand: Operand) -> Scaled | None:
        number = constant(operand)
        return Scaled("", "", 0, number) if isinstance(number, int) else self.forms.get(str(operand))

    def _form(self, at: int, instruction: Instruction) -> Scaled | None:
        *name, type = (instruction.opcode, *instruction.modifiers)
        sources = [form for operand in instruction.operands[1:] if (form := self._of(operand))]
        if (
            TYPE_BYTES.get(type) != emit.WORD
            or type[0] not in "bus"
            or len(sources) != len(instruction.operands) - 1
        ):
            return None
        a, b = sources[0], sources[-1]
        if name == ["mov"]:
            return a
        if name in (["add"], ["sub"]) and len({a.extended, b.extended} - {""}) <= 1:
            sign = 1 if name == ["add"] else -1
            return Scaled(
                a.extended or b.extended,
                a.type or b.type,
                a.factor + sign * b.factor,
                a.offset + sign * b.offset,
            )
        if name == ["shl"] and not b.extended and 0 <= b.offset < 32:
            return a._replace(factor=a.factor << b.offset, offset=a.offset << b.offset)
        if name == ["mul", "lo"] and not b.extended:
            return a._replace(factor=a.factor * b.offset, offset=a.offset * b.offset)
        if name == ["mul", "lo"] and a[1:] == b[1:] == (a.type, 1, 0):
            product = self._narrow(a), self._narrow(b)
            self._replace(
                at, [emit.op(f"mul.wide.{a.type}", instruction.operands[0], *product, like=instruction)]
            )
        return None

    def _rewrite(self, at: int, instruction: Instruction, form: Scaled) -> None:
        if read_as(form.factor, form.type) != form.factor:
            return
        target = instruction.operands[0]
        product = emit.register(self.body, "b64") if form.offset else target
        code = [emit.op(f"mul.wide.{form.type}", product, self._narrow(form), form.factor, like=instruction)]
        if form.offset:
            code.append(emit.op("add.u64", target, product, read_as(form.offset, "s64"), like=instruction))
        self._replace(at, code)

    def _replace(self, at: int, code: list[Instruction]) -> None:
        self.edits[at] = [*code]
        self.made.add(id(code[0]))

    def _narrow(self, form: Scaled) -> str:
        definition = self.body.code[self.places[form.extended]]
        assert isinstance(definition, Instruction)
        source = str(definition.operands[1])
        if source in self.stable and self.registers[source].size == TYPE_BYTES[definition.modifiers[-1]] == 4:
            return source
        if form.extended not in self.narrow:
            self.narrow[form.extended] = emit.register(self.body, "b32", "%index")
        return self.narrow[form.extended]
