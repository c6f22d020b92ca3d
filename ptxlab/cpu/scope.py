"""What a function's names mean, and its operands as functions that read or write a group's registers."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

from ptxlab.cpu.image import Image, literal, parameter_regions
from ptxlab.cpu.memory import GAP, POISON, Region
from ptxlab.cpu.semantics.forms import CARRY, DTYPES, SIGNED, UNSIGNED, Array, Refusal
from ptxlab.cpu.special import SPECIAL
from ptxlab.cpu.threads import Group, Reader, Writer
from ptxlab.ptx import Address, Apply, Body, Name, Number, Operand, Operation, Variable
from ptxlab.ptx import Group as Listed
from ptxlab.ptx.isa import WIDEST_ACCESS
from ptxlab.ptx.syntax.operands import constant
from ptxlab.ptx.types import TYPE_BYTES, aligned

Operands = tuple[Operand, ...]

SINK = Name("_")
_COMPONENTS = (".x", ".y", ".z", ".w")
_SIGNS = {"+": np.add, "-": np.subtract}
_COLOURS = dict(zip((".r", ".g", ".b", ".a"), _COMPONENTS, strict=True))
# Library functions that reach a few bytes through the aligned word around them.
_BY_WORDS = re.compile(r"__atomic_|__sync_|libat_|(memr?chr|st[rp]n?(len|r?chr|cmp|cpy|cat))\b")


@cache
def _poison(type: str) -> Array:
    return (
        np.ones(1, bool) if type == "pred" else np.full(TYPE_BYTES[type], POISON, np.uint8).view(DTYPES[type])
    )


@lru_cache(maxsize=1 << 12)
def _immediate(operand: Operand, value: int | float, type: str) -> Reader:
    array = literal(operand, value, type)
    return lambda group: array


@lru_cache(maxsize=1 << 14)
def _register(key: str, size: int, type: str) -> Reader:
    """A register of `size` bytes holds whichever type was last written to it."""
    dtype = DTYPES[type]
    if size == dtype.itemsize:
        return lambda group: value if (value := group[key]).dtype is dtype else value.view(dtype)
    wide, narrow = UNSIGNED[size], UNSIGNED[dtype.itemsize]
    return lambda group: group[key].view(wide).astype(narrow).view(dtype)


class Scope:
    """The registers and the frame of one function.

    While a block is decoded, `written` holds the registers that it has certainly set. A register that is
    read without being there is `lasting`: its value must survive when threads part or meet.
    """

    def __init__(self, body: Body, image: Image) -> None:
        self.image, self.name, self.is_kernel = image, body.header.name, body.header.is_kernel
        self.kernel_parameters = parameter_regions(body.header) if self.is_kernel else {}
        self.variables = {v.name: v for v in (*body.header.results, *body.header.params)} | body.variables
        # Compilers make 8- and 16-bit atomics out of a load and a `cas` of the aligned word around them.
        self.works_by_words = bool(_BY_WORDS.match(self.name)) or any(
            instruction.opcode == "atom" and "cas" in instruction.modifiers
            for instruction in body.instructions()
        )
        self.poison = {CARRY: _poison("pred")}  # what each register holds before it is written
        self.written: set[str] = set()
        self.lasting: set[str] = set()
        self.framed: dict[str, Region] = {}
        self.span = self.size = 0
        for name, variable in self.variables.items():
            if (variable.space, variable.type) == ("reg", "b128"):  # held as its two halves
                variable = self.variables[name] = replace(variable, type="b64", vector=2)
            if variable.space == "reg" and variable.type in DTYPES:
                for suffix in _COMPONENTS[: variable.vector] if variable.vector > 1 else ("",):
                    self.poison[name + suffix] = _poison(variable.type)
            elif variable.space == "local" or (
                variable.space == "param" and name not in self.kernel_parameters
            ):
                self._frame(variable)

    def _frame(self, variable: Variable) -> None:
        """Place a variable at its declared alignment and at no better one, as ptxas may."""
        alignment = variable.alignment
        offset = aligned(self.size, alignment)
        if alignment < WIDEST_ACCESS // 2 and offset % (2 * alignment) == 0:
            offset += alignment
        start = aligned(self.span + GAP, max(GAP, alignment)) + offset % WIDEST_ACCESS
        self.framed[variable.name] = Region(
            variable.name, start, variable.size, "local", offset, is_parameter=variable.space == "param"
        )
        self.span, self.size = start + variable.size, offset + variable.size

    def register(self, operand: Operand) -> str | None:
        """The name under which a group holds this operand, if it is a scalar register."""
        if not isinstance(operand, Name):
            return None
        key = operand.name + _COLOURS.get(operand.suffix, operand.suffix) if operand.suffix else operand.name
        if key in self.poison:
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
        if isinstance(operand, Listed) and operand.bracket == "{":
            return operand.items
        variable = (
            self.variables.get(operand.name) if isinstance(operand, Name) and not operand.suffix else None
        )
        if variable and variable.space == "reg" and variable.vector > 1:
            return tuple(Name(variable.name, suffix) for suffix in _COMPONENTS[: variable.vector])
        return (operand,)

    def _held(self, key: str, type: str) -> int:
        """The size of a register, which may be wider than the type that an instruction gives it."""
        held, wanted = self.poison[key].dtype, DTYPES[type]
        if held.itemsize < wanted.itemsize or (held.kind == "b") != (wanted.kind == "b"):
            raise Refusal(f"the register {key} cannot hold a .{type}")
        return held.itemsize

    def reader(self, operand: Operand, type: str) -> Reader:
        if key := self.register(operand):
            if key not in self.written:
                self.lasting.add(key)
            return _register(key, self._held(key, type), type)
        if (value := constant(operand)) is not None:
            return _immediate(operand, value, type)
        return self._expression(operand, type)

    def _expression(self, operand: Operand, type: str) -> Reader:
        dtype = DTYPES[type]
        match operand:
            case Name() if special := SPECIAL.get(str(operand)):
                return lambda group: special(group).astype(dtype)
            case Name(name, ""):
                return self.address_of(name, type)
            case Operation("!", (inner,)):
                flag = self.reader(inner, type)
                return lambda group: ~flag(group)
            case Operation("+" | "-" as sign, (left, right)) if dtype.kind in "iu":
                a, b, function = self.reader(left, type), self.reader(right, type), _SIGNS[sign]
                return lambda group: function(a(group), b(group))
            case Apply(Name(name), Address(None, index)):
                declared = self.variables.get(name) or self.image.declared.get(name)
                if isinstance(declared, Variable):
                    offset = Number(str(index * TYPE_BYTES[declared.type]))
                    return self.reader(Operation("+", (Name(name), offset)), type)
        raise Refusal(f"the operand {operand} is not implemented")

    def address_of(self, name: str, type: str, generic: bool = False) -> Reader:
        """The address of a variable in its own state space, or its generic one."""
        found, dtype = self.symbol(name), DTYPES[type]
        if isinstance(found, int):
            return _immediate(SINK, found, type)
        start = found.address(generic)
        if name in self.framed:
            return lambda group: np.array([group.frame.address + start]).astype(dtype)
        return _immediate(SINK, start, type)

    def target(self, operand: Operand, type: str) -> str | None:
        """The register that takes a result as it is. None where `writer` has more to do."""
        if (key := self.register(operand)) is None:
            if operand == SINK:
                return None
            raise Refusal(f"{operand} is not a declared register")
        self.written.add(key)
        return key if self._held(key, type) == DTYPES[type].itemsize else None

    def writer(self, operand: Operand, type: str) -> Writer:
        """A value is extended to a wider register by the signedness of its type."""
        if key := self.target(operand, type):
            return lambda group, value: group.__setitem__(key, value)
        if operand == SINK:
            return lambda group, value: None
        wider = str(self.register(operand))
        integers = SIGNED if DTYPES[type].kind == "i" else UNSIGNED
        narrow, wide = integers[DTYPES[type].itemsize], integers[self.poison[wider].itemsize]

        def extend(group: Group, value: Array) -> None:
            group[wider] = value.view(narrow).astype(wide)

        return extend

    def writers(self, operand: Operand, types: tuple[str, ...]) -> list[Writer]:
        """For `d` or `d|p`."""
        parts = operand.items if isinstance(operand, Operation) and operand.operator == "|" else (operand,)
        if len(parts) > len(types):
            raise Refusal(f"there is no second result for {operand}")
        return [self.writer(part, type) for part, type in zip(parts, types, strict=False)]


def expect_operands(operands: Operands, *counts: int) -> None:
    if len(operands) not in counts:
        raise Refusal(
            f"{len(operands)} operands are not implemented here, only {' or '.join(map(str, counts))}"
        )
