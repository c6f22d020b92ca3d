"""Integer instructions on known operands.

A `Known` is a number, or a register plus a number. That is enough to follow a pointer through a frame and to
count the rounds of a loop.
"""

import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ptxlab.ptx import Instruction
from ptxlab.ptx.types import INTEGER_TYPES, TYPE_BYTES


class Known(NamedTuple):
    base: str  # empty for a number
    offset: int = 0


_ON_NUMBERS: dict[tuple[str, ...], Callable[..., int]] = {
    ("and",): operator.and_,
    ("or",): operator.or_,
    ("xor",): operator.xor,
    ("not",): operator.invert,
    ("neg",): operator.neg,
    ("min",): min,
    ("max",): max,
    ("mul", "lo"): operator.mul,
    ("mad", "lo"): lambda a, b, c: a * b + c,
}
_ORDERS = {
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{"lo": operator.lt, "ls": operator.le, "hi": operator.gt, "hs": operator.ge},
}


def read_as(number: int, type: str) -> int:
    bits = 8 * TYPE_BYTES[type]
    number %= 1 << bits
    return number - (1 << bits) if type[0] == "s" and number >> bits - 1 else number


def fold(instruction: Instruction, sources: Sequence[Known]) -> Known | None:
    """An instruction's one result, or None. A predicate is the number 0 or 1; offsets come back signed."""
    *form, type = (instruction.opcode, *instruction.modifiers)
    if type not in INTEGER_TYPES or not sources:
        return None
    if form[0] == "setp":
        return _comparison(form, type, sources)
    result = _affine(form, sources)
    if result is None and not any(source.base for source in sources):
        number = _arithmetic(form, type, [source.offset for source in sources])
        result = None if number is None else Known("", number)
    if result is None:
        return None
    bits = 8 * TYPE_BYTES[form[1] if form[0] == "cvt" else type] * (2 if "wide" in form else 1)
    return Known(result.base, read_as(result.offset, f"s{bits}"))


def _affine(form: list[str], sources: Sequence[Known]) -> Known | None:
    first, last = sources[0], sources[-1]
    if form == ["mov"]:
        return first
    if form == ["add"] and not (first.base and last.base):
        return Known(first.base or last.base, first.offset + last.offset)
    if form == ["sub"] and last.base in ("", first.base):
        return Known("" if last.base else first.base, first.offset - last.offset)
    if form == ["selp"] and not last.base:
        return first if last.offset else sources[1]
    return None


def _arithmetic(form: list[str], type: str, raw: list[int]) -> int | None:
    numbers = [read_as(number, type) for number in raw]
    if function := _ON_NUMBERS.get(tuple(form)):
        return function(*numbers)
    if form in (["shl"], ["shr"]):
        count = min(read_as(raw[1], "u32"), 64)
        return numbers[0] << count if form == ["shl"] else numbers[0] >> count
    if form == ["mul", "wide"] and TYPE_BYTES[type] in (2, 4):
        return numbers[0] * numbers[1]
    if form[0] == "cvt" and len(form) == 2 and form[1] in INTEGER_TYPES:
        return numbers[0]
    return None


def _comparison(form: list[str], type: str, sources: Sequence[Known]) -> Known | None:
    if len(form) != 2 or form[1] not in _ORDERS or len(sources) != 2:
        return None
    a, b = sources
    if a.base != b.base or (a.base and form[1] not in ("eq", "ne")):
        return None
    return Known("", int(_ORDERS[form[1]](read_as(a.offset, type), read_as(b.offset, type))))
