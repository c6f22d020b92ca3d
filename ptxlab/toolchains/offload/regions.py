"""One name for a target region, whichever compiler made a kernel of it: `solve:42`."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ptxlab.toolchains.names import demangled, source_name

_CLANG = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+)_l(\d+)(?:_\d+)?")
_FORTRAN = re.compile(r"__(\w+)_MOD_(\w+)")


class Region(NamedTuple):
    """`line` is that of the directive."""

    function: str
    line: int

    def __str__(self) -> str:
        return f"{self.function}:{self.line}"


def of_clang(entry: str) -> Region | None:
    found = _CLANG.fullmatch(entry)
    return found and Region(function_name(found[1]), int(found[2]))


def fortran_name(symbol: str) -> str:
    if found := _FORTRAN.fullmatch(symbol):
        return f"{found[1]}::{found[2]}"
    return "main" if symbol == "MAIN__" else symbol.removesuffix("_")


def function_name(symbol: str) -> str:
    """As the source has it. A lambda goes by the function around it, since clang's entries say no more."""
    text = re.sub(r"\[abi:\w+\]", "", demangled(symbol))
    text = re.sub(r"\{lambda\([^{}]*\)#\d+\}|\$_\d+", "lambda", text)
    around, inside, _ = text.partition("::lambda::operator()")
    return source_name(re.sub(r"\)(?: const| volatile| &+)+$", ")", around if inside else text))


def named(regions: Mapping[str, Region]) -> dict[str, str]:
    """Each entry by its region's name, in their order. The second of one name is `name#2`."""
    seen: Counter[Region] = Counter()
    entries = {}
    for entry, region in sorted(regions.items(), key=lambda item: (item[1].line, item[1].function, item[0])):
        seen[region] += 1
        entries[f"{region}#{seen[region]}" if seen[region] > 1 else str(region)] = entry
    return entries
