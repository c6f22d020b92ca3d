"""Which mnemonics the engine computes itself. NumPy computes all others, as `semantics/` defines them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from ptxlab.cpu.engine import arithmetic as a
from ptxlab.cpu.engine.arithmetic import EQUAL, GREATER, LESS, UNORDERED
from ptxlab.cpu.scope import Arithmetic, spare_bits
from ptxlab.cpu.semantics.forms import BITS, DTYPES, INTEGERS, bits_of

_WHOLE = (*BITS, *INTEGERS, "u8", "s8", "pred")
_REAL = ("f32", "f64")
_ORDER = {
    "eq": EQUAL,
    "ne": LESS | GREATER,
    "lt": LESS,
    "le": LESS | EQUAL,
    "gt": GREATER,
    "ge": GREATER | EQUAL,
}
_RELATIONS = {
    **_ORDER,
    **{f"{name}u": outcomes | UNORDERED for name, outcomes in _ORDER.items()},
    **{"lo": LESS, "ls": LESS | EQUAL, "hi": GREATER, "hs": GREATER | EQUAL},
    **{"num": LESS | EQUAL | GREATER, "nan": UNORDERED},
}


@dataclass(frozen=True)
class Shortcut:
    """The instruction's sources fill the places that `constants` leaves. `set` negates a comparison."""

    operation: Arithmetic
    spare: int
    constants: Mapping[int, int] = field(default_factory=dict)
    negates: bool = False


_Entry = tuple[Arithmetic, Mapping[int, int]]


def _entries(names: str, operation: Arithmetic, constants: Mapping[int, int] = {}) -> dict[str, _Entry]:
    return dict.fromkeys(names.split(), (operation, constants))


def _ordered(compare: Arithmetic, pick: Arithmetic) -> dict[str, _Entry]:
    return {
        **{f"setp.{name}": (compare, {2: outcomes}) for name, outcomes in _RELATIONS.items()},
        **_entries("min", pick, {2: LESS}),
        **_entries("max", pick, {2: GREATER}),
        **_entries("selp", a.select),
    }


_INTEGER = {
    **_entries("add vadd vadd.add", a.add),
    **_entries("sub vsub vsub.add", a.subtract),
    **_entries("neg", a.subtract, {0: 0}),
    **_entries("mul.lo mad.lo", a.multiply),
    **_entries("abs", a.magnitude),
    **_entries("and", a.both),
    **_entries("or", a.either),
    **_entries("xor", a.differ),
    **_entries("not", a.differ, {1: -1}),
    **_entries("shl", a.shift_left),
    **_entries("shf.l.wrap", a.funnel_left),
    **_entries("shf.r.wrap", a.funnel_right),
    **_entries("prmt", a.permute),
    **_entries("popc", a.count_ones),
    **_entries("clz", a.count_leading),
    **_entries("brev", a.reverse),
}
_SIGNED = {
    **_INTEGER,
    **_ordered(a.compare_signed, a.pick_signed),
    **_entries("mul.wide mad.wide", a.wide_signed),
    **_entries("mul.hi mad.hi", a.high_signed),
    **_entries("div", a.divide_signed),
    **_entries("rem", a.remainder_signed),
    **_entries("shr", a.shift_signed),
}
_UNSIGNED = {
    **_INTEGER,
    **_ordered(a.compare_unsigned, a.pick_unsigned),
    **_entries("mul.wide mad.wide", a.wide_unsigned),
    **_entries("mul.hi mad.hi", a.high_unsigned),
    **_entries("div", a.divide_unsigned),
    **_entries("rem", a.remainder_unsigned),
    **_entries("shr", a.shift_unsigned),
    **_entries("bfe", a.field_unsigned),
    **_entries("cnot", a.compare_unsigned, {1: 0, 2: EQUAL}),
}
_PREDICATE = {name: _INTEGER[name] for name in ("and", "or", "xor", "not")}


def _float(type: str) -> dict[str, _Entry]:
    sign = 1 << bits_of(type) - 1
    return {
        **_ordered(a.compare_floats, a.pick_floats),
        **_entries("add add.rn", a.add_floats),
        **_entries("sub sub.rn", a.subtract_floats),
        **_entries("mul mul.rn", a.multiply_floats),
        **_entries("div.rn div.full", a.divide_floats),
        **_entries("rcp.rn", a.reciprocal),
        **_entries("sqrt.rn sqrt.approx", a.root),
        **_entries("fma.rn mad.rn", a.fuse),
        **_entries("neg", a.differ, {1: sign}),
        **_entries("abs", a.both, {1: sign - 1}),
        **_entries("copysign", a.copy_sign),
    }


_BY_TYPE = {
    **{type: _SIGNED if type[0] == "s" else _UNSIGNED for type in (*BITS, *INTEGERS)},
    **{type: _float(type) for type in _REAL},
    "pred": _PREDICATE,
}
_ROUNDINGS = {"rni": a.round_to_nearest, "rmi": a.round_down, "rpi": a.round_up, "rzi": a.round_to_zero}


def _conversion(mode: str, result: str, source: str) -> Shortcut | None:
    spare, result_spare = spare_bits(source), {1: spare_bits(result)}
    if source in _WHOLE and result in _WHOLE and not mode:
        narrower = min(result, source, key=bits_of)
        return Shortcut(a.extend_signed if narrower[0] == "s" else a.extend_unsigned, spare_bits(narrower))
    if source in _WHOLE and result in _REAL and mode == "rn":
        return Shortcut(a.signed_to_float if source[0] == "s" else a.unsigned_to_float, spare, result_spare)
    if source in _REAL and result in _WHOLE and mode == "rzi":
        nan = 1 << bits_of(result) - 1 if source == "f64" or bits_of(result) == 64 else 0
        convert = a.float_to_signed if result[0] == "s" else a.float_to_unsigned
        return Shortcut(convert, spare, {**result_spare, 2: nan})
    if source in _REAL and result in _REAL and mode in ("", "rn"):
        return Shortcut(a.convert_float, spare, result_spare)
    return Shortcut(_ROUNDINGS[mode], spare) if source == result in _REAL and mode in _ROUNDINGS else None


@cache
def shortcut(opcode: str, modifiers: tuple[str, ...]) -> Shortcut | None:
    """For a mnemonic that `semantics.form` accepts, with one result."""
    types = [modifier for modifier in modifiers if modifier in DTYPES]
    rest = [modifier for modifier in modifiers if modifier not in DTYPES]
    if opcode == "cvt":
        return _conversion(".".join(rest), *types) if len(types) == 2 else None
    is_set = opcode == "set" and types[0] in INTEGERS
    entry = (
        _BY_TYPE.get(types[-1], {}).get(".".join(["setp" if is_set else opcode, *rest])) if types else None
    )
    return entry and Shortcut(entry[0], spare_bits(types[-1]), entry[1], is_set)
