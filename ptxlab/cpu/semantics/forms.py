"""The vocabulary of the opcode tables.

A value is a one-dimensional array with an element for each thread, or with one element that all threads
share. Nothing changes a value in place, so registers may hold the same array.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ptxlab.ptx.types import TYPE_BYTES

Array = np.ndarray
Function = Callable[..., Array]
Computation = Callable[..., Array | tuple[Array, ...]]  # a function that may have several results, or none

UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
SIGNED = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}

# How each PTX type is held. What NumPy has no type for is held as its bits.
DTYPES: dict[str, np.dtype] = {
    **{type: UNSIGNED[size] for type, size in TYPE_BYTES.items() if size in UNSIGNED},
    **{type: SIGNED[TYPE_BYTES[type]] for type in ("s8", "s16", "s32", "s64")},
    **{type: np.dtype(f"f{TYPE_BYTES[type]}") for type in ("f16", "f32", "f64")},
    "pred": np.dtype(bool),
}

BITS = ("b16", "b32", "b64")
INTEGERS = ("u16", "u32", "u64", "s16", "s32", "s64")
HALVES = ("f16", "bf16", "f16x2", "bf16x2")
FLOATS = ("f32", "f64", *HALVES)
SCALARS = (*BITS, *INTEGERS, "f32", "f64")

# The carry flag, as a register that no program can name.
CARRY = "<carry>"


class Refusal(Exception):
    """Something in an instruction that the executor does not implement. The decoder adds the line."""


@dataclass(frozen=True, slots=True)
class Form:
    """What one mnemonic computes: `function` takes values of the `sources` types and gives the `results`.

    Several results come as a tuple, for operands such as `p|q`. The carry flag is an extra last source if
    `carry_in` is set, and an extra last result if `carry_out` is.
    """

    function: Computation
    results: tuple[str, ...]
    sources: tuple[str, ...]
    carry_in: bool = False
    carry_out: bool = False


class Modifiers:
    """An instruction's modifiers. Its builder takes those it implements, and `finish` refuses the rest."""

    def __init__(self, opcode: str, modifiers: Iterable[str], operands: int = 0) -> None:
        self.opcode, self.left, self.operands = opcode, list(modifiers), operands

    def take(self, *choices: str) -> str:
        """The first modifier that is among `choices`, or an empty string."""
        for modifier in self.left:
            if modifier in choices:
                self.left.remove(modifier)
                return modifier
        return ""

    def need(self, *choices: str) -> str:
        if not (found := self.take(*choices)):
            given = f", not .{' or .'.join(self.left)}" if self.left else ""
            raise Refusal(f"{self.opcode} needs one of .{' .'.join(choices)}{given}")
        return found

    def finish(self) -> None:
        if self.left:
            raise Refusal(f"the modifier .{self.left[0]} of {self.opcode} is not implemented")


Builder = Callable[[Modifiers], Form]


class Table(dict[str, Builder]):
    """Builders by opcode."""

    def opcodes(self, names: str) -> Callable[[Builder], Builder]:
        def register(builder: Builder) -> Builder:
            self.update(dict.fromkeys(names.split(), builder))
            return builder

        return register


def uniform(function: Computation, type: str, count: int) -> Form:
    """A form whose result and `count` sources have one type."""
    return Form(function, (type,), (type,) * count)


def bits_of(type: str) -> int:
    return 8 * DTYPES[type].itemsize


def unsigned(value: Array) -> Array:
    return value.view(UNSIGNED[value.itemsize])


def unpack(value: Array, count: int) -> list[Array]:
    """The `count` equal pieces of each element, the lowest first."""
    pieces = np.ascontiguousarray(value).view(UNSIGNED[value.itemsize // count])
    return [pieces[index::count] for index in range(count)]


def pack(*pieces: Array) -> Array:
    """The reverse of `unpack`."""
    size = pieces[0].itemsize
    whole = np.empty((max(piece.size for piece in pieces), len(pieces)), UNSIGNED[size])
    for index, piece in enumerate(pieces):
        whole[:, index] = unsigned(piece)
    return whole.reshape(-1).view(UNSIGNED[size * len(pieces)])


def paired(function: Function, half: str) -> Function:
    """`function` of values of the type `half`, applied to both halves of packed ones."""

    def both(*values: Array) -> Array:
        halves = zip(*(unpack(value, 2) for value in values), strict=True)
        return pack(*(function(*(piece.view(DTYPES[half]) for piece in pieces)) for pieces in halves))

    return both
