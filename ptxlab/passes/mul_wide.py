"""Scale an index with `mul.wide`, where GCC extends it first and multiplies by shifting and adding.

    cvt.s64.s32 %r2, %i;
    shl.b64 %r3, %r2, 6;
    add.u64 %r4, %r3, %r2;       ->     mul.wide.s32 %r5, %i, 260;
    shl.b64 %r5, %r4, 2;

ptxas folds that and the addition of the base into one `IMAD.WIDE`, and does not find it by itself. The same
shifts and additions in 32 bits become `mul.lo`. Sound because both sides are the same product modulo the
width. A site is a product.
"""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ptxlab.passes.driver import emit
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.folding import read_as
from ptxlab.passes.driver.forwarding import Forwarder
from ptxlab.passes.driver.program import Program, draft
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Instruction, Name, Operand, Statement, isa
from ptxlab.ptx.syntax.operands import constant
from ptxlab.ptx.types import INTEGER_TYPES, TYPE_BYTES

_NARROW = 4


class Scaled(NamedTuple):
    """`factor * base + offset`. The base has 32 bits, or 64 that only ever hold an extended 32."""

    base: str  # empty for a number
    factor: int
    offset: int = 0


def run(program: Program, report: Report) -> None:
    for body in program:
        if any(instruction.opcode in ("shl", "mul") for instruction in body.instructions()):
            products = _Products(draft(body))
            if not products.edits:
                continue
            # A product that only feeds a later one dies, so the sites are known only once all are written.
            sites = products.apply(products.edits)
            if len(sites) > report.room:
                products, sites = _Products(draft(body)), sites[: report.room]
                products.apply(sites)
            program.adopt(body, products.body)
            report.change(len(sites))


def _extension(instruction: Instruction) -> str:
    """The 32-bit type that holds an instruction's result, if that is an extension."""
    modifiers = instruction.modifiers
    if not isinstance(instruction.operands[0], Name):
        return ""
    converts = instruction.opcode == "cvt" and len(modifiers) == 2 and modifiers[0] in ("s64", "u64")
    if (converts or instruction.opcode == "ld") and modifiers[-1] in ("s8", "s16", "s32", "u8", "u16", "u32"):
        return f"{modifiers[-1][0]}32"
    return ""


class _Products:
    """Forms of stable registers hold everywhere; of others, until their block ends or they change."""

    def __init__(self, body: Body) -> None:
        self.body, flow = body, Forwarder(body)
        self.stable, self.registers = flow.stable, flow.registers
        self.definitions = body.definitions()
        self.extended = {name: type for name in body.variables if (type := self._extended_type(name))}
        self.always: dict[str, Scaled] = {}
        self.narrow: dict[str, str] = {}
        self.edits: dict[int, list[Statement]] = {}
        for block in (flow.blocks[number] for number in flow.dominance.order):
            self.here: dict[str, Scaled] = {}
            self.dependents: dict[str, list[str]] = defaultdict(list)
            for at, instruction in body.numbered(block.start, block.stop):
                self._visit(at, instruction)

    def apply(self, places: Iterable[int]) -> list[int]:
        """Make the edits at these places, and return the places of the products that stay."""
        edits = {at: self.edits[at] for at in places}
        for extended, narrow in self.narrow.items():  # its narrow value goes beside each definition
            for at, definition in self.definitions[extended].items():
                if definition.opcode == "cvt":
                    type = definition.modifiers[-1]
                    cut = emit.op(f"cvt.{type[0]}32.{type}", narrow, definition.operands[1], like=definition)
                    edits[at] = [cut, definition]
                else:
                    edits[at] = [definition, emit.op("cvt.u32.u64", narrow, extended, like=definition)]
        self.body.edit(edits)
        sweep(self.body)
        alive = set(map(id, self.body.code))
        return [at for at, code in self.edits.items() if id(code[0]) in alive]

    def _extended_type(self, name: str) -> str:
        register, definitions = self.registers.get(name), self.definitions.get(name, {})
        types = {_extension(definition) for definition in definitions.values()}
        return types.pop() if register and register.size == emit.WORD and len(types) == 1 else ""

    def _visit(self, at: int, instruction: Instruction) -> None:
        form = None
        if instruction.opcode in ("mov", "add", "sub", "shl", "mul") and not instruction.guard:
            form = self._form(at, instruction)
        for name in isa.writes(instruction):
            for stale in (name, *self.dependents.pop(name, ())):
                self.here.pop(stale, None)
            if form and form.base != name:
                lasting = name in self.stable and (not form.base or form.base in self.stable)
                (self.always if lasting else self.here)[name] = form
                self.dependents[form.base].append(name)

    def _of(self, operand: Operand) -> Scaled | None:
        name = str(operand)
        if name not in self.registers:
            return Scaled("", 0, number) if isinstance(number := constant(operand), int) else None
        register = self.registers[name]
        usable = name in self.extended or (register.size == _NARROW and register.type in INTEGER_TYPES)
        return self.always.get(name) or self.here.get(name) or (Scaled(name, 1) if usable else None)

    def _form(self, at: int, instruction: Instruction) -> Scaled | None:
        """The form of an instruction's result. One that is a new multiple becomes a multiplication."""
        *name, type = (instruction.opcode, *instruction.modifiers)
        sources = [form for operand in instruction.operands[1:] if (form := self._of(operand))]
        whole = (
            str(instruction.operands[0]) in self.registers and len(sources) == len(instruction.operands) - 1
        )
        if type not in INTEGER_TYPES or TYPE_BYTES[type] < _NARROW or not whole:
            return None
        a, b = sources[0], sources[-1]
        if name == ["mul", "lo"] and a[1:] == b[1:] == (1, 0) and a.base in self.extended:
            if self.extended[a.base] == self.extended.get(b.base):
                self._multiply(at, instruction, a, self._narrow(b.base))
            return None
        form = _combined(name, a, b)
        if form is None or (form.offset and form.base and TYPE_BYTES[type] == _NARROW):
            return None
        if form.base in self.extended:
            worthwhile = read_as(form.factor, self.extended[form.base]) == form.factor
        else:  # a shift, or a multiplication, is one instruction already
            worthwhile = bool(form.base) and not (a.factor == 1 and not b.base)
        if worthwhile and form.factor not in (1, a.factor, b.factor):
            self._multiply(at, instruction, form, form.factor)
        return form

    def _multiply(self, at: int, instruction: Instruction, form: Scaled, factor: str | int) -> None:
        target = instruction.operands[0]
        product = emit.register(self.body, "b64") if form.offset else target
        if form.base in self.extended:
            mnemonic, base = f"mul.wide.{self.extended[form.base]}", self._narrow(form.base)
        else:
            mnemonic, base, factor = "mul.lo.s32", form.base, read_as(form.factor, "s32")
        self.edits[at] = [emit.op(mnemonic, product, base, factor, like=instruction)]
        if form.offset:
            self.edits[at].append(
                emit.op("add.u64", target, product, read_as(form.offset, "s64"), like=instruction)
            )

    def _narrow(self, extended: str) -> str:
        definition = next(iter(self.definitions[extended].values()))
        source = str(definition.operands[1])
        unchanged = extended in self.stable and source in self.stable
        if unchanged and self.registers[source].size == TYPE_BYTES[definition.modifiers[-1]] == _NARROW:
            return source
        if extended not in self.narrow:
            self.narrow[extended] = emit.register(self.body, "b32", "%index")
        return self.narrow[extended]


def _combined(name: list[str], a: Scaled, b: Scaled) -> Scaled | None:
    if name == ["mov"]:
        return a
    if name in (["add"], ["sub"]) and len({a.base, b.base} - {""}) <= 1:
        sign = 1 if name == ["add"] else -1
        return Scaled(a.base or b.base, a.factor + sign * b.factor, a.offset + sign * b.offset)
    if name == ["shl"] and not b.base and 0 <= b.offset < 32:
        return Scaled(a.base, a.factor << b.offset, a.offset << b.offset)
    if name == ["mul", "lo"] and not b.base:
        return Scaled(a.base, read_as(a.factor * b.offset, "s64"), read_as(a.offset * b.offset, "s64"))
    return None
