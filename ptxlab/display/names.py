"""Symbols as a reader would write them."""

import re
from collections import Counter
from collections.abc import Iterable

_MANGLED = re.compile(r"_Z(N?)[LK]?(?=\d)")
_GCC_OUTLINED = re.compile(r"([^$]+).*?(\$_omp_[a-z]+\$\d+(?:\$impl)?)")
_CLANG_OUTLINED = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(\w+)(_l\d+(?:_\w*)?)$")
_LENGTH = re.compile(r"\d{1,3}")
_NUMBA_TAG = re.compile(r"_ZN\w+?B\dv\d+B\d+")  # Numba tags each name with a serial number and its flags


def source_name(symbol: str) -> str:
    """The function's name in its source: `twice` for `_Z5twice4Pair` and for GCC's clone `twice$isra$0`.

    What a compiler made of a target region keeps its number or line: `main$_omp_fn$2`, `main_l17`.
    """
    if outlined := _GCC_OUTLINED.match(symbol) or _CLANG_OUTLINED.match(symbol):
        return source_name(outlined[1]) + outlined[2]
    mangled = _MANGLED.match(symbol)
    if not mangled:
        return symbol.partition("_$_")[0].partition("$")[0] or symbol
    name, position = "", mangled.end()
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        name = symbol[length.end() : position]
        if not mangled[1]:  # only a nested name has more than one part
            break
    return name or symbol


def short_names(symbols: Iterable[str]) -> dict[str, str]:
    """The `source_name` of each symbol, or the symbol itself where two would share one."""
    names = {symbol: source_name(symbol) for symbol in symbols}
    uses = Counter(names.values())
    return {symbol: name if uses[name] == 1 else symbol for symbol, name in names.items()}


def has_numba_name(symbol: str) -> bool:
    return bool(_NUMBA_TAG.match(symbol))
