"""What a function's names mean, and its operands as rows of the engine's registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

from ptxlab.cpu.engine import arithmetic
from ptxlab.cpu.engine.code import GAP, ROW, WARP, Code
from ptxlab.cpu.engine.special import Special
from ptxlab.cpu.image import Image, literal, padded_size, parameter_regions
from ptxlab.cpu.memory import WINDOWS, Region
from ptxlab.cpu.native.records import Words
from ptxlab.cpu.semantics.forms import CARRY, DTYPES, SIGNED, UNSIGNED, Refusal, bits_of
from ptxlab.ptx import Address, Apply, Body, Group, Name, Number, Operand, Operation, Variable, isa
from ptxlab.ptx.syntax.operands import constant
from ptxlab.ptx.types import TYPE_BYTES, aligned

Operands = tuple[Operand, ...]
Draft = dict[str, int | Sequence[int]]  # the fields of an Op
Arithmetic = Callable[[int, int, int, int], int]

SINK = Name("_")
_COMPONENTS = (".x", ".y", ".z", ".w")
_COLOURS = dict(zip((".r", ".g", ".b", ".a"), _COMPONENTS, strict=True))
_VARIANTS: dict[Arithmetic, int] = {
    operation: number for number, operation in enumerate(arithmetic.OPERATIONS)
}
_SIGNS = {"+": arithmetic.add, "-": arithmetic.subtract}

# The machine that the special registers describe has one multiprocessor.
_FIXED = {"WARP_SZ": WARP, "%nwarpid": 64, "%smid": 0, "%nsmid": 1, "%gridid": 1}
_BY_AXIS = (Special.TID, Special.NTID, Special.CTAID, Special.NCTAID)
_SPECIAL = {
    **{
        f"%{kind.name.lower()}": (kind, 0)
        for kind in Special
        if kind < Special.CLOCK and kind not in _BY_AXIS
    },
    **{f"%{kind.name.lower()}.{name}": (kind, axis) for kind in _BY_AXIS for axis, name in enumerate("xyz")},
    **dict.fromkeys(["%clock", "%clock64", "%globaltimer", "%globaltimer_lo"], (Special.CLOCK, 0)),
    **dict.fromkeys(["%clock_hi", "%globaltimer_hi"], (Special.CLOCK, 32)),
}


def spare_bits(type: str) -> int:
    return 64 - bits_of(type)


@lru_cache(maxsize=1 << 12)
def _immediate(operand: Operand, value: int | float, type: str) -> int:
    return int(literal(operand, value, type).view(SIGNED[DTYPES[type].itemsize])[0])


class Constants(dict[int, Words]):
    """A row for each constant of a module."""

    def __missing__(self, value: int) -> Words:
        row = self[value] = Words.holding([(value + 2**63) % 2**64 - 2**63] * WARP)
        return row


def _whole_parameters(body: Body, variables: dict[str, Variable]) -> set[str]:
    """The parameters of calls that are only ever stored whole and loaded, and so can live in registers."""
    found = {name for name, v in variables.items() if v.space == "param" and v.size in UNSIGNED}
    for instruction in body.instructions() if found else ():
        if instruction.opcode == "call" or found.isdisjoint(named := isa.mentions(instruction)):
            continue
        address = isa.address(instruction) if instruction.opcode in ("ld", "st") else None
        if address and address.base and not address.offset and instruction.modifiers[:-1] == ("param",):
            variable, width = variables.get(address.base.name), isa.width(instruction)
            if variable and (
                width == variable.size or (width < variable.size and instruction.opcode == "ld")
            ):
                named.remove(variable.name)
        found.difference_update(named)
    return found


class Scope:
    """The registers and the frame of one function, and the ops of the instruction that is being decoded.

    `reads` and `writes` have a bit for each row that this instruction uses. `afterwards` are ops that go
    behind its own.
    """

    def __init__(self, body: Body, image: Image, constants: Constants) -> None:
        self.image, self.name, self.is_kernel = image, body.header.name, body.header.is_kernel
        self.kernel_parameters = parameter_regions(body.header) if self.is_kernel else {}
        self.variables = {v.name: v for v in body.header.formals if not self.is_kernel} | body.variables
        self.passed = _whole_parameters(body, self.variables)
        self.types = {CARRY: "pred"}  # of the scalar registers
        self.rows = {"": 0}
        self.framed: dict[str, Region] = {}
        self.span = self.size = self.reads = self.writes = 0
        self.ops: list[Draft] = []
        self.afterwards: list[tuple[int, str]] = []
        self._constants = constants
        for name, variable in self.variables.items():
            if (variable.space, variable.type) == ("reg", "b128"):  # held as its two halves
                variable = self.variables[name] = replace(variable, type="b64", vector=2)
            if variable.space == "reg" and variable.type in DTYPES:
                for suffix in _COMPONENTS[: variable.vector] if variable.vector > 1 else ("",):
                    self.types[name + suffix] = variable.type
            elif variable.space in ("local", "param") and name not in self.passed:
                self._frame(variable)

    def _frame(self, variable: Variable) -> None:
        """Place a variable at its declared alignment and at no better one, as ptxas may."""
        alignment, size = variable.alignment, padded_size(variable)
        offset = aligned(self.size, alignment)
        if alignment < isa.WIDEST_ACCESS // 2 and offset % (2 * alignment) == 0:
            offset += alignment
        start = aligned(self.span + GAP, max(GAP, alignment)) + offset % isa.WIDEST_ACCESS
        self.framed[variable.name] = Region(
            variable.name, start, size, "local", offset, is_parameter=variable.space == "param"
        )
        self.span, self.size = start + size, offset + size

    def emit(self, code: Code, operands: Sequence[int] = (), **fields: int) -> Draft:
        op: Draft = {"code": code, "operands": operands, **fields}
        self.ops.append(op)
        return op

    def compute(self, operation: Arithmetic, result: int, *sources: int, spare: int = 0) -> int:
        """Emit a computation, with zero for the sources that are left out, and give its result."""
        zeros = [self.constant(0) for _ in range(3 - len(sources))]
        self.emit(Code.COMPUTE, (result, *sources, *zeros), variant=_VARIANTS[operation], spare=spare)
        return result

    def finish(self) -> list[Draft]:
        """The ops of the instruction. A result is extended to a wider register as its type's sign says."""
        for row, type in self.afterwards:
            extend = arithmetic.extend_signed if DTYPES[type].kind == "i" else arithmetic.extend_unsigned
            self.compute(extend, row, row, spare=spare_bits(type))
        ops, self.ops, self.afterwards = self.ops, [], []
        return ops

    def constant(self, value: int) -> int:
        return -self._constants[value].address

    def row(self, key: str) -> int:
        return ROW * self.rows.setdefault(key, len(self.rows))

    def temporary(self) -> int:
        """A row for the result of the next op, which lasts to the end of the instruction."""
        return self.row(f"<{len(self.ops)}>")

    def read(self, key: str) -> int:
        self.reads |= 1 << (row := self.row(key)) // ROW
        return row

    def write(self, key: str) -> int:
        self.writes |= 1 << (row := self.row(key)) // ROW
        return row

    def register(self, operand: Operand) -> str | None:
        """The key of this operand's row, if it is a scalar register."""
        if not isinstance(operand, Name):
            return None
        key = operand.name + _COLOURS.get(operand.suffix, operand.suffix) if operand.suffix else operand.name
        if key in self.types:
            return key
        if (variable := self.variables.get(operand.name)) and variable.space == "reg":
            raise Refusal(f"the operand {operand}, of `{variable.declarator()}`, is not implemented here")
        return None

    def symbol(self, name: str) -> Region | int:
        """A variable in memory, or the address of a function."""
        if name in self.framed:
            return self.framed[name]
        if name in self.kernel_parameters:
            return self.kernel_parameters[name]
        if name in self.variables:
            return self.image.variable(self.variables[name], self.name)
        return self.image.symbol(name, self.name)

    def elements(self, operand: Operand) -> Operands:
        """The elements of a vector, be it a list or a register. A scalar is its own only element."""
        if isinstance(operand, Group) and operand.bracket == "{":
            return operand.items
        variable = (
            self.variables.get(operand.name) if isinstance(operand, Name) and not operand.suffix else None
        )
        if variable and variable.space == "reg" and variable.vector > 1:
            return tuple(Name(variable.name, suffix) for suffix in _COMPONENTS[: variable.vector])
        return (operand,)

    def _is_wider(self, key: str, type: str) -> bool:
        """A register may be wider than the type that an instruction gives it, but no narrower."""
        held, wanted = DTYPES[self.types[key]], DTYPES[type]
        if held.itemsize < wanted.itemsize or (held.kind == "b") != (wanted.kind == "b"):
            raise Refusal(f"the register {key} cannot hold a .{type}")
        return held.itemsize > wanted.itemsize

    def source(self, operand: Operand, type: str) -> int:
        if key := self.register(operand):
            self._is_wider(key, type)
            return self.read(key)
        if (value := constant(operand)) is not None:
            return self.constant(_immediate(operand, value, type))
        match operand:
            case Name() if str(operand) in _FIXED:
                return self.constant(_FIXED[str(operand)])
            case Name() if special := _SPECIAL.get(str(operand)):
                return self.special(*special)
            case Name(name, ""):
                return self.address_of(name)
            case Operation("!", (inner,)):
                flag = self.source(inner, type)
                return self.compute(arithmetic.differ, self.temporary(), flag, self.constant(-1))
            case Operation("+" | "-" as sign, (left, right)) if DTYPES[type].kind in "iu":
                a, b = self.source(left, type), self.source(right, type)
                return self.compute(_SIGNS[sign], self.temporary(), a, b)
            case Apply(Name(name), Address(None, index)):
                declared = self.variables.get(name) or self.image.declared.get(name)
                if isinstance(declared, Variable):
                    offset = Number(str(index * TYPE_BYTES[declared.type]))
                    return self.source(Operation("+", (Name(name), offset)), type)
        raise Refusal(f"the operand {operand} is not implemented")

    def special(self, kind: Special, offset: int = 0) -> int:
        self.emit(Code.SPECIAL, (result := self.temporary(),), variant=kind, offset=offset)
        return result

    def address_of(self, name: str) -> int:
        """The address of a function, or of a variable in its own state space."""
        found = self.symbol(name)
        if name in self.framed:
            return self.special(Special.FRAME, self.framed[name].start - WINDOWS["local"])
        return self.constant(found if isinstance(found, int) else found.address(generic=False))

    def target(self, operand: Operand, type: str, extended: bool = False) -> int:
        """The row for a result, which may come `extended` to a whole word already."""
        if (key := self.register(operand)) is None:
            if operand == SINK:
                return 0
            raise Refusal(f"{operand} is not a declared register")
        if self._is_wider(key, type) and not extended:
            self.afterwards.append((self.row(key), type))
        return self.write(key)

    def targets(self, operand: Operand, types: tuple[str, ...]) -> list[int]:
        """Two rows, for `d` or `d|p`."""
        parts = operand.items if isinstance(operand, Operation) and operand.operator == "|" else (operand,)
        if len(parts) > len(types):
            raise Refusal(f"there is no second result for {operand}")
        return [*map(self.target, parts, types), 0][:2]


def expect_operands(operands: Operands, *counts: int) -> None:
    if len(operands) not in counts:
        raise Refusal(
            f"{len(operands)} operands are not implemented here, only {' or '.join(map(str, counts))}"
        )
