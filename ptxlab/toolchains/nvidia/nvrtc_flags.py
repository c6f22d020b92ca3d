"""A benchmark's flags, which are written for GCC and clang, sorted out for NVRTC."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_WITH_A_VALUE = re.compile(r"(-[DUI]|-isystem|-iquote|-idirafter|-include)(.*)", re.DOTALL)
# The level, warnings, debug information and the standard, none of which NVRTC's code depends on.
_IDLE = re.compile(r"-O\w*|-W.*|-w|-g\w*|-std=.*|-pedantic|-l\w+|-pthread|-fopenmp")


@dataclass
class Flags:
    directives: list[str] = field(default_factory=list)  # lines for the top of the source
    includes: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)


def sorted_out(flags: Sequence[str]) -> Flags:
    found, words = Flags(), iter(flags)
    for word in words:
        if not (match := _WITH_A_VALUE.fullmatch(word)):
            if not _IDLE.fullmatch(word):
                found.others.append("--use_fast_math" if word == "-ffast-math" else word)
            continue
        option, value = match[1], match[2] or next(words, "")
        name, equals, meaning = value.partition("=")
        if option == "-D":
            found.directives.append(f"#define {name} {meaning if equals else 1}")
        elif option == "-U":
            found.directives.append(f"#undef {name}")
        elif option == "-include":
            found.directives.append(f'#include "{value}"')
        else:
            found.includes += ["-I", value]
    return found
