"""What the threads of a warp compute together.

Each function takes the mask of the threads that take part and then the sources, all as one row of 32 for
each warp. Its results broadcast to that shape.
"""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics.forms import Array, Form, Function, Modifiers, Table

TABLE = Table()

WARP = 32
LANES = np.arange(WARP, dtype=np.int32)
LANE_BITS = np.uint32(1) << LANES.astype(np.uint32)

_REDUCTIONS: dict[str, np.ufunc] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def ballot(flags: Array) -> Array:
    return (flags * LANE_BITS).sum(axis=-1, dtype=np.uint32, keepdims=True)


def _all(present: Array, flags: Array) -> Array:
    return np.logical_and.reduce(flags | ~present, axis=1, keepdims=True)


_VOTES: dict[str, Function] = {
    "all": _all,
    "any": lambda present, flags: ~_all(present, ~flags),
    "uni": lambda present, flags: _all(present, flags) | _all(present, ~flags),
    "ballot": lambda present, flags: ballot(present & flags),
}


def _first(present: Array, values: Array) -> Array:
    return np.take_along_axis(values, present.argmax(axis=1)[:, None], axis=1)


@TABLE.opcodes("shfl")
def _shuffle(m: Modifiers) -> Form:
    mode, type = m.need("up", "down", "bfly", "idx"), m.need("b32")

    def compute(present: Array, value: Array, b: Array, c: Array) -> tuple[Array, Array]:
        b, segment = b & 31, c >> 8 & 31
        first = LANES & segment
        bound = first | c & 31 & ~segment
        source = {"up": LANES - b, "down": LANES + b, "bfly": LANES ^ b, "idx": first | b & ~segment}[mode]
        valid = source >= bound if mode == "up" else source <= bound
        return np.take_along_axis(value, np.where(valid, source, LANES), axis=1), valid

    return Form(compute, (type, "pred"), (type, "s32", "s32"))


@TABLE.opcodes("vote")
def _vote(m: Modifiers) -> Form:
    mode = m.need(*_VOTES)
    return Form(_VOTES[mode], (m.need("b32" if mode == "ballot" else "pred"),), ("pred",))


@TABLE.opcodes("match")
def _match(m: Modifiers) -> Form:
    def each(present: Array, value: Array) -> Array:
        return ballot((value[:, :, None] == value[:, None, :]) & present[:, None, :])[:, :, 0]

    def every(present: Array, value: Array) -> tuple[Array, Array]:
        same = _all(present, value == _first(present, value))
        return ballot(present) * same, same

    sources = (m.need("b32", "b64"),)
    if m.need("any", "all") == "any":
        return Form(each, ("b32",), sources)
    return Form(every, ("b32", "pred"), sources)


@TABLE.opcodes("redux")
def _reduce(m: Modifiers) -> Form:
    function, type = _REDUCTIONS[m.need(*_REDUCTIONS)], m.need("u32", "s32", "b32")

    def compute(present: Array, value: Array) -> Array:
        neutral = np.zeros(1, value.dtype) if function.identity == 0 else _first(present, value)
        return function.reduce(np.where(present, value, neutral), axis=1, dtype=value.dtype, keepdims=True)

    return Form(compute, (type,), (type,))


@TABLE.opcodes("activemask")
def _active_mask(m: Modifiers) -> Form:
    return Form(ballot, (m.need("b32"),), ())


@TABLE.opcodes("bar")
def _converge(m: Modifiers) -> Form:
    m.need("warp")
    return Form(lambda present: (), (), ())
