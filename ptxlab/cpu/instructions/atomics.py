"""`atom` and `red`. Threads that meet at an address take effect one after another, in a fixed order."""

from __future__ import annotations

from typing import cast

import numpy as np

from ptxlab.cpu import semantics
from ptxlab.cpu.instructions.accesses import Locator, gathered, locator, space_of
from ptxlab.cpu.instructions.addressing import Access, Place
from ptxlab.cpu.scope import SINK, Operands, Scope, expect_operands
from ptxlab.cpu.semantics.floats import flush
from ptxlab.cpu.semantics.forms import BITS, FLOATS, HALVES, Array, Function, Modifiers, Refusal, unsigned
from ptxlab.cpu.threads import Group, Step
from ptxlab.ptx import Operand
from ptxlab.ptx.types import TYPE_BYTES

_ROUNDS = 8
# A .b128 value. A group holds it as two registers of 64 bits.
_PAIR = np.dtype("V16")
_WORDS = ("u32", "s32", "u64", "s64")


def _compare_and_swap(old: Array, expected: Array, new: Array) -> Array:
    return np.where(old == expected, new, old)


# The new value from the old one and the operands, and the types that each operation has.
OPERATIONS: dict[str, tuple[Function, tuple[str, ...]]] = {
    "add": (np.add, (*_WORDS, *FLOATS)),
    "min": (np.minimum, _WORDS),
    "max": (np.maximum, _WORDS),
    "and": (np.bitwise_and, BITS[1:]),
    "or": (np.bitwise_or, BITS[1:]),
    "xor": (np.bitwise_xor, BITS[1:]),
    "exch": (lambda old, b: b, (*BITS[1:], "b128")),
    "cas": (_compare_and_swap, (*BITS, "b128")),
    "inc": (lambda old, b: np.where(old >= b, 0, old + 1), ("u32",)),
    "dec": (lambda old, b: np.where((old == 0) | (old > b), b, old - 1), ("u32",)),
}


def _flushed_sum(old: Array, b: Array) -> Array:
    """What `add.f32` does to global memory, though not to shared."""
    return flush(flush(old, "f32") + flush(b, "f32"), "f32")


def _in_rounds(function: Function, words: Array, index: Array, operands: list[Array]) -> Array:
    """Each round serves the threads that would change nothing, and then one more at each address.

    After a few rounds the rest go one by one, or a crowd would take quadratic time.
    """
    seen, waiting = np.empty(index.size, words.dtype), np.arange(index.size)
    for _ in range(_ROUNDS):
        at = index[waiting]
        seen[waiting] = old = words[at]
        new = function(old, *(operand[waiting] for operand in operands)).view(words.dtype)
        changing = np.flatnonzero(new != old if words.dtype == _PAIR else unsigned(new) != unsigned(old))
        first = np.unique(at[changing], return_index=True)[1]
        words[at[changing[first]]] = new[changing[first]]
        waiting = np.delete(waiting[changing], first)
        if not waiting.size:
            break
    for lane, word in zip(waiting.tolist(), index[waiting].tolist(), strict=True):
        seen[lane] = words[word]
        own = (values[lane : lane + 1] for values in (seen, *operands))
        words[word : word + 1] = function(*own).view(words.dtype)
    return seen


def _update(function: Function, place: Place, values: list[Array]) -> Array:
    """Apply an operation for each thread, and give what each saw. Crowded addresses take a running total."""
    members, words, index, _ = place
    operands = values if members is None else [value[members] for value in values]
    words, index = words.view(operands[0].dtype), np.broadcast_to(index, operands[0].shape)
    running = np.add if function is _flushed_sum else function
    if not isinstance(running, np.ufunc):
        return _in_rounds(function, words, index, operands)
    order = np.argsort(index, kind="stable")
    starts = np.flatnonzero(np.diff(index[order])) + 1
    if np.diff(starts, prepend=0, append=index.size).max() <= starts.size // 4 + 1:
        return _in_rounds(function, words, index, operands)
    seen = np.empty(index.size, words.dtype)
    for lanes in np.split(order, starts):
        at = index[lanes[0]]
        terms = np.concatenate([words[at : at + 1], operands[0][lanes]])
        totals = running.accumulate(terms, dtype=words.dtype)
        if running is not function and any((flush(v, "f32") != v).any() for v in (terms, totals)):
            seen[lanes] = _in_rounds(function, words, index[lanes], [operands[0][lanes]])
        else:
            seen[lanes], words[at] = totals[:-1], totals[-1]
    return seen


def _on_pairs(
    function: Function, scope: Scope, result: Operand, locate: Locator, sources: list[Operand]
) -> Step:
    """`cas` and `exch` of 128 bits."""

    def halves(operand: Operand) -> Operands:
        elements = (SINK, SINK) if operand == SINK else scope.elements(operand)
        if len(elements) != 2:
            raise Refusal(f"{operand} is not a .b128 register")
        return elements

    readers = [[scope.reader(half, "u64") for half in halves(source)] for source in sources]
    writers = [scope.writer(half, "u64") for half in halves(result)]

    def step(group: Group) -> None:
        values = [
            np.stack([group.full(read(group)) for read in pair], 1).view(_PAIR)[:, 0] for pair in readers
        ]
        places = [
            (lanes, words.view(_PAIR), index >> 1, space) for lanes, words, index, space in locate(group)
        ]
        seen = gathered(group, places, [_update(function, place, values) for place in places]).view(np.uint64)
        for half, write in enumerate(writers):
            write(group, seen[half::2])

    return step


def atomic(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    space, name = space_of(m), m.need(*OPERATIONS)
    function, types = OPERATIONS[name]
    type = m.need(*types)
    if type in HALVES:
        m.need("noftz")
        function = cast(Function, semantics.form("add", (type,), 3).function)
    expect_operands(operands, 2 + (m.opcode == "atom") + (name == "cas"))
    result, address, *sources = operands if m.opcode == "atom" else (SINK, *operands)
    size = TYPE_BYTES[type]
    access = Access(space, min(size, 8), size, "update")
    locate = locator(scope, address, access)
    if type == "b128":
        return _on_pairs(function, scope, result, locate, sources)
    if name == "cas":
        access.overhang = size - 1
    in_global = _flushed_sum if type == "f32" else function
    readers, write = [scope.reader(source, type) for source in sources], scope.writer(result, type)

    def step(group: Group) -> None:
        places, values = locate(group), [group.full(read(group)) for read in readers]
        seen = [_update(in_global if place[3] == "global" else function, place, values) for place in places]
        access.check_padding()
        write(group, gathered(group, places, seen))

    return step
