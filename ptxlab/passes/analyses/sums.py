"""Integer registers as sums of unknown values, for a walk through the code in the order in which it runs.

A symbol names one value, and not the register that held it, so no assignment can make a sum stale.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from ptxlab.passes.driver.folding import Known, fold, read_as
from ptxlab.ptx import Address, Body, Instruction, Name, Number, Operand, isa
from ptxlab.ptx.types import INTEGER_TYPES, TYPE_BYTES


class Frame(NamedTuple):
    """The address of a `.local` variable, within that space or as a generic one."""

    name: str
    generic: bool


Symbol = int | Frame


class Sum(NamedTuple):
    """Symbols, each with its factor, and a number. A predicate that is known is the number 0 or 1."""

    terms: frozenset[tuple[Symbol, int]]
    offset: int = 0

    @property
    def frame(self) -> Frame | None:
        """The frame in which this is a fixed place."""
        symbol, factor = next(iter(self.terms)) if len(self.terms) == 1 else (0, 0)
        return symbol if factor == 1 and isinstance(symbol, Frame) else None


State = dict[str, Sum]  # by register
_MOST_TERMS = 6
_LARGEST_FRAME = 1 << 19  # bytes of local memory that a thread can have


def number(value: int) -> Sum:
    return Sum(frozenset(), value)


def _single(symbol: Symbol, offset: int = 0) -> Sum:
    return Sum(frozenset({(symbol, 1)}), offset)


def meet(a: State, b: State) -> State:
    """What holds on both of two ways."""
    return {name: value for name, value in a.items() if b.get(name) == value}


class Evaluator:
    def __init__(self, body: Body) -> None:
        self.registers = {
            name: register
            for name, register in body.registers().items()
            if register.vector == 1 and (register.type in INTEGER_TYPES or register.type == "pred")
        }
        self._frames = {name for name, variable in body.variables.items() if variable.space == "local"}
        self._serial = count()

    def value(self, operand: Operand, state: State) -> Sum | None:
        """A register of which nothing is known gets a symbol. None for anything but an integer."""
        if isinstance(operand, Number):
            return number(operand.value) if isinstance(operand.value, int) else None
        if isinstance(operand, Address):
            base = operand.base and self.value(operand.base, state)
            return base._replace(offset=base.offset + operand.offset) if base else None
        if not isinstance(operand, Name) or operand.suffix:
            return None
        if operand.name in self._frames:
            return _single(Frame(operand.name, False))
        if operand.name in self.registers and operand.name not in state:
            state[operand.name] = _single(next(self._serial))
        return state.get(operand.name)

    def result(self, instruction: Instruction, state: State) -> Sum | None:
        """What an instruction assigns, if it runs."""
        target = self.registers.get(str(instruction.operands[0])) if isa.computes(instruction) else None
        if target is None:
            return None
        sources = [value for operand in instruction.operands[1:] if (value := self.value(operand, state))]
        if len(sources) < len(instruction.operands) - 1:
            return None
        *form, type = (instruction.opcode, *instruction.modifiers)
        if type == "pred":
            return _logic(form, sources)
        if type not in INTEGER_TYPES:
            return None
        if form[0] == "setp":
            return _comparison(instruction, *sources) if len(sources) == 2 else None
        if form[0] == "cvt" and form[1:] not in ([f"u{8 * target.size}"], [f"s{8 * target.size}"]):
            return None
        parts = _linear(form, sources)
        if parts is None and not any(source.terms for source in sources):
            found = _arithmetic(instruction, [source.offset for source in sources])
            parts = None if found is None else [(number(found), 1)]
        return None if parts is None else _total(parts, f"s{8 * target.size}")


def _total(parts: Iterable[tuple[Sum, int]], type: str) -> Sum | None:
    factors: Counter[Symbol] = Counter()
    offset = 0
    for part, times in parts:
        offset += part.offset * times
        for symbol, factor in part.terms:
            factors[symbol] += factor * times
    terms = frozenset((symbol, kept) for symbol, factor in factors.items() if (kept := read_as(factor, type)))
    return Sum(terms, read_as(offset, type)) if len(terms) <= _MOST_TERMS else None


def _linear(form: list[str], sources: list[Sum]) -> list[tuple[Sum, int]] | None:
    """A result as multiples of other sums."""
    match form, sources:
        case ["mov"], [a]:
            return [(a, 1)]
        case ["add" | "sub" as opcode], [a, b]:
            return [(a, 1), (b, 1 if opcode == "add" else -1)]
        case ["neg"], [a]:
            return [(a, -1)]
        case ["not"], [a]:
            return [(a, -1), (number(1), -1)]
        case ["shl"], [a, b] if not b.terms:
            return [(a, 1 << min(read_as(b.offset, "u32"), 64))]
        case ["mul" | "mad", "lo"], [a, b, *rest] if not (a.terms and b.terms):
            return [(a, b.offset) if a.terms else (b, a.offset), *((addend, 1) for addend in rest)]
        case ["selp"], [a, b, choice] if not choice.terms:
            return [(a if choice.offset else b, 1)]
        case ((["cvta", "local"] | ["cvta", "to", "local"]), [a]) if a.frame and a.frame.generic == (
            "to" in form
        ):
            return [(_single(Frame(a.frame.name, "to" not in form), a.offset), 1)]
    return None


def _arithmetic(instruction: Instruction, raw: list[int]) -> int | None:
    *form, type = (instruction.opcode, *instruction.modifiers)
    numbers, bits = [read_as(value, type) for value in raw], 8 * TYPE_BYTES[type]
    match form, numbers:
        case ["mul", "hi"], [a, b]:
            return a * b >> bits
        case ["mad", "wide"], [a, b, _]:
            return a * b + raw[2]
        case ["div" | "rem" as opcode], [a, b] if a >= 0 and b > 0:
            return a // b if opcode == "div" else a % b
    known = fold(instruction, [Known("", value) for value in raw])
    return known.offset if known else None


def _comparison(instruction: Instruction, a: Sum, b: Sum) -> Sum | None:
    """Sums of the same terms are equal or not, but have an order only where neither can wrap around."""
    if a.terms != b.terms:
        return None
    in_frame = a.frame and all(0 <= side.offset < _LARGEST_FRAME for side in (a, b))
    if a.terms and instruction.modifiers[0] not in ("eq", "ne") and not in_frame:
        return None
    known = fold(instruction, [Known("", a.offset), Known("", b.offset)])
    return number(known.offset) if known else None


def _logic(form: list[str], sources: list[Sum]) -> Sum | None:
    known = [bool(source.offset) for source in sources if not source.terms]
    if form in (["and"], ["or"]) and (deciding := form == ["or"]) in known:
        return number(int(deciding))
    if len(known) < len(sources):
        return None
    outcome = {
        "mov": all(known),
        "and": all(known),
        "or": any(known),
        "not": not any(known),
        "xor": sum(known) == 1,
    }
    return number(int(outcome[form[0]])) if form[0] in outcome else None
