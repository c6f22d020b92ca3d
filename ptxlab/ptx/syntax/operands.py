"""Operands and constant expressions. They are immutable, so statements share them freely."""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar, cast


@dataclass(frozen=True, slots=True)
class Name:
    """A register, variable, label or function; `suffix` is a selector such as `.x` or `.b0`."""

    name: str
    suffix: str = ""

    def __str__(self) -> str:
        return self.name + self.suffix


@dataclass(frozen=True, slots=True)
class Number:
    """A literal as it was spelt, sign included: `0f3F800000` keeps its exact bits."""

    text: str

    def __str__(self) -> str:
        return self.text

    @property
    def value(self) -> int | float:
        digits = self.text.lower().removeprefix("-")
        sign = -1 if self.text[0] == "-" else 1
        if digits.startswith(("0f", "0d")):
            magnitude = struct.unpack(">" + digits[1], bytes.fromhex(digits[2:]))[0]
            return -magnitude if sign < 0 else magnitude
        if digits.startswith(("0x", "0b")):
            return sign * int(digits.removesuffix("u"), 0)
        if "." in digits or "e" in digits:
            return float(self.text)
        return sign * int(digits.removesuffix("u"), 8 if digits[0] == "0" else 10)


@dataclass(frozen=True, slots=True)
class Address:
    """`[base+offset]`; an absolute address has no base."""

    base: Name | None
    offset: int = 0

    def __str__(self) -> str:
        if self.base is None:
            return f"[{self.offset}]"
        return f"[{self.base}+{self.offset}]" if self.offset else f"[{self.base}]"


@dataclass(frozen=True, slots=True)
class Group:
    """`{a, b}` (a vector or an initialiser), `(a, b)` (a call's list) or `[tex, {x, y}]`."""

    bracket: str
    items: tuple[Operand, ...]

    def __str__(self) -> str:
        return self.bracket + ", ".join(map(str, self.items)) + CLOSERS[self.bracket]


@dataclass(frozen=True, slots=True)
class Operation:
    """A prefix, infix or `?:` operator: `!%p`, `%r|%p`, `table+4`, `(.u64)1`."""

    operator: str
    items: tuple[Operand, ...]

    def __str__(self) -> str:
        match self.items:
            case (only,):
                return f"{self.operator}{only}"
            case (left, right):
                return f"{left} {self.operator} {right}"
        return "{} ? {} : {}".format(*self.items)


@dataclass(frozen=True, slots=True)
class Apply:
    """`generic(table)`, the byte mask `0xff00(table)`, or the element `table[3]`."""

    head: Name | Number
    tail: Group | Address

    def __str__(self) -> str:
        return f"{self.head}{self.tail}"


Operand = Name | Number | Address | Group | Operation | Apply

AnyOperand = TypeVar("AnyOperand", bound=Operand)

CLOSERS = {"{": "}", "(": ")", "[": "]"}


def names(operand: Operand) -> Iterator[Name]:
    """Every name in an operand, left to right."""
    if isinstance(operand, Name):
        yield operand
    elif isinstance(operand, Address):
        if operand.base:
            yield operand.base
    elif isinstance(operand, Group | Operation):
        for item in operand.items:
            yield from names(item)
    elif isinstance(operand, Apply):
        if operand.head != Name("generic"):
            yield from names(operand.head)
        yield from names(operand.tail)


def rename(operand: AnyOperand, new: Mapping[str, str]) -> AnyOperand:
    """An operand of the same shape with the `new` names in place of the old."""
    result: Operand = operand
    if isinstance(operand, Name) and operand.name in new:
        result = Name(new[operand.name], operand.suffix)
    elif isinstance(operand, Address) and operand.base:
        result = Address(rename(operand.base, new), operand.offset)
    elif isinstance(operand, Group | Operation):
        result = replace(operand, items=tuple(rename(item, new) for item in operand.items))
    elif isinstance(operand, Apply):
        result = Apply(rename(operand.head, new), rename(operand.tail, new))
    return cast(AnyOperand, result)


def _divide(left: float, right: float) -> float:
    if isinstance(left + right, float):
        return left / right
    return abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)


# Operators whose result depends on PTX's signed and unsigned typing rules are left out.
_FOLDS: dict[tuple[str, int], Callable[..., int | float]] = {
    ("+", 1): operator.pos,
    ("-", 1): operator.neg,
    ("~", 1): operator.invert,
    ("!", 1): lambda value: int(not value),
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): _divide,
    ("&", 2): operator.and_,
    ("|", 2): operator.or_,
    ("^", 2): operator.xor,
    ("<<", 2): lambda value, count: (value << (count % 64)) % 2**64,
}


def constant(operand: Operand) -> int | float | None:
    """The value of a literal or of plain arithmetic on literals, else None."""
    if isinstance(operand, Number):
        return operand.value
    if isinstance(operand, Group) and operand.bracket == "(" and len(operand.items) == 1:
        return constant(operand.items[0])
    if isinstance(operand, Operation) and (fold := _FOLDS.get((operand.operator, len(operand.items)))):
        values = [constant(item) for item in operand.items]
        try:
            result = fold(*values) if None not in values else None
        except (ArithmeticError, TypeError):
            return None
        return result % 2**64 if isinstance(result, int) and abs(result) >= 2**64 else result
    return None
