"""Comparisons and selections."""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics.floats import flush
from ptxlab.cpu.semantics.forms import (
    DTYPES,
    FLOATS,
    HALVES,
    SCALARS,
    Array,
    Computation,
    Form,
    Function,
    Modifiers,
    Table,
    pack,
    unpack,
)
from ptxlab.cpu.semantics.rounding import narrow, widen

TABLE = Table()

_ORDER: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
_UNSIGNED: dict[str, Function] = {
    **_ORDER,
    "lo": np.less,
    "ls": np.less_equal,
    "hi": np.greater,
    "hs": np.greater_equal,
}
_FLOAT: dict[str, Function] = {
    **_ORDER,
    "ne": lambda a, b: (a < b) | (a > b),
    "equ": lambda a, b: ~((a < b) | (a > b)),
    "neu": np.not_equal,
    "ltu": lambda a, b: ~(a >= b),
    "leu": lambda a, b: ~(a > b),
    "gtu": lambda a, b: ~(a <= b),
    "geu": lambda a, b: ~(a < b),
    "num": lambda a, b: (a == a) & (b == b),
    "nan": lambda a, b: (a != a) | (b != b),
}
_COMBINE: dict[str, Function] = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}


def _subnormal(a: Array) -> Array:
    return (np.abs(a) < np.finfo(a.dtype).tiny) & (a != 0)


_PROPERTIES: dict[str, Function] = {
    "finite": np.isfinite,
    "infinite": np.isinf,
    "number": lambda a: a == a,
    "notanumber": np.isnan,
    "normal": lambda a: np.isfinite(a) & ~_subnormal(a),  # the ISA counts the zeros as normal
    "subnormal": _subnormal,
}


def _relation(m: Modifiers, type: str) -> Function:
    """The comparison of two values of a type that is not packed."""
    relations = _FLOAT if type in FLOATS else _ORDER if type[0] == "s" else _UNSIGNED
    relation = relations[m.need(*relations)]
    if type in ("f16", "f32") and m.take("ftz"):
        return lambda a, b: relation(flush(a, type), flush(b, type))
    return (lambda a, b: relation(widen(a, type), widen(b, type))) if type == "bf16" else relation


def _outcomes(m: Modifiers, type: str) -> tuple[Computation, tuple[str, ...]]:
    """A function that gives two predicates, and its sources.

    They stand for the comparison and its opposite, or for the two halves of a packed type.
    """
    element = type.removesuffix("x2")
    relation, combine = _relation(m, element), _COMBINE.get(m.take(*_COMBINE))

    def compute(a: Array, b: Array, *c: Array) -> tuple[Array, ...]:
        if element == type:
            both = [holds := relation(a, b), ~holds]
        else:
            halves = zip(unpack(a, 2), unpack(b, 2), strict=True)
            both = [relation(x.view(DTYPES[element]), y.view(DTYPES[element])) for x, y in halves]
        return tuple(combine(holds, *c) if combine else holds for holds in both)

    return compute, (type, type, "pred") if combine else (type, type)


@TABLE.opcodes("setp")
def _set_predicate(m: Modifiers) -> Form:
    type = m.need(*SCALARS, *HALVES)
    if m.operands == 3 and not type.endswith("x2"):
        return Form(_relation(m, type), ("pred",), (type, type))
    compute, sources = _outcomes(m, type)
    return Form(compute, ("pred", "pred"), sources)


@TABLE.opcodes("set")
def _set(m: Modifiers) -> Form:
    result, type = m.need("u16", "s16", "u32", "s32", "f32", *HALVES), m.need(*SCALARS, *HALVES)
    compute, sources = _outcomes(m, type)
    packed = type.endswith("x2")
    if result in FLOATS:
        true = narrow(np.ones(1), result.removesuffix("x2"))
    else:
        true = ~np.zeros(1, np.uint16 if packed else DTYPES[result])

    def values(*operands: Array) -> Array:
        first, second = compute(*operands)
        return pack(true * first, true * second) if packed else true * first

    return Form(values, (result,), sources)


@TABLE.opcodes("selp")
def _select(m: Modifiers) -> Form:
    type = m.need(*SCALARS)
    return Form(lambda a, b, c: np.where(c, a, b), (type,), (type, type, "pred"))


@TABLE.opcodes("slct")
def _select_by_sign(m: Modifiers) -> Form:
    type, sign = m.need(*SCALARS), m.need("s32", "f32")
    ftz = sign == "f32" and m.take("ftz")
    return Form(
        lambda a, b, c: np.where((flush(c, sign) if ftz else c) >= 0, a, b), (type,), (type, type, sign)
    )


@TABLE.opcodes("testp")
def _test(m: Modifiers) -> Form:
    return Form(_PROPERTIES[m.need(*_PROPERTIES)], ("pred",), (m.need("f32", "f64"),))
