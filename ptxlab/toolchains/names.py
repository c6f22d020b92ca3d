"""C++ kernels' names, as entries have them and as their source does."""

import ctypes
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache

from ptxlab.errors import Unsupported

# The namespaces that no source names. NVRTC makes up the second for static functions.
_UNNAMED = re.compile(r"\(anonymous namespace\)::|\b_INTERNAL_\w+::")
# The demangler gives a function that is a template's argument its parameters: `&(relu(float))`.
_FUNCTION_ARGUMENT = re.compile(r"&\(([\w:]+)\([^()]*\)\)")


@cache
def demangled(symbol: str) -> str:
    """`void scale<float>(float*, int)` for `_Z5scaleIfEvPT_i`. A name that is not mangled stays as it is."""
    if not symbol.startswith("_Z"):
        return symbol
    library = ctypes.CDLL("libstdc++.so.6")
    demangle = library["__cxa_demangle"]
    demangle.restype = ctypes.POINTER(ctypes.c_char)
    if not (found := demangle(symbol.encode(), None, None, ctypes.byref(ctypes.c_int()))):
        return symbol
    text = ctypes.string_at(found).decode()
    library.free(found)
    return _FUNCTION_ARGUMENT.sub(r"&\1", _UNNAMED.sub("", text))


def source_name(entry: str) -> str:
    """A kernel as a launch names it: `blas::scale<float>` for `_ZN4blas5scaleIfEEvPT_i`."""
    text, depth = demangled(entry), 0
    for index in reversed(range(len(text) if text.endswith(")") else 0)):
        depth += {")": 1, "(": -1}.get(text[index], 0)
        if not depth:
            return _without_result(text[:index])
    return text


def _without_result(text: str) -> str:
    """A template's name comes after its result, which may be `std::enable_if<true, void>::type`."""
    depth = 0
    for index in reversed(range(len(text))):
        depth += {">": 1, ")": 1, "<": -1, "(": -1}.get(text[index], 0)
        if not depth and text[index] == " ":
            return text[index + 1 :]
    return text


def plain_name(entry: str) -> str:
    """The identifier alone: `scale`."""
    return source_name(entry).partition("<")[0].rpartition("::")[2]


def kernels_named(typed: str, entries: Collection[str]) -> list[str]:
    """The entries that a user may mean by `typed`, which can leave out what is not needed to tell them apart.

    From the fullest: the entry's own name, `blas::scale<float>(float*, int)`, `blas::scale<float>`, and
    `blas::scale`, each also without its namespaces.
    """
    if typed in entries:
        return [typed]
    wanted = _compact(typed)

    def spellings(entry: str) -> list[str]:
        name, whole = source_name(entry), demangled(entry)
        return [_compact(text) for text in (whole[whole.index(name) :], name, name.partition("<")[0])]

    exact = [entry for entry in entries if wanted in spellings(entry)[:2]]
    return exact or [e for e in entries if any(f"::{s}".endswith(f"::{wanted}") for s in spellings(e))]


def _compact(name: str) -> str:
    """Without spaces and integers' suffixes, and with `unsigned` and `half` spelled one way."""
    name = re.sub(r"\b(\d+)[uUlL]+\b", r"\1", name).replace("unsigned int", "unsigned")
    return "".join(re.sub(r"\b__(?=half|nv_bfloat)", "", name).split())


def template_instances(entries: Iterable[str]) -> list[str]:
    """The names of the kernels that come from templates, which something must ask a compiler for."""
    return [name for name in map(source_name, entries) if name.endswith(">")]


def identifiers(entries: Iterable[str]) -> set[str]:
    return {word for entry in entries for word in re.findall(r"\w+", demangled(entry))}


def is_standard(symbol: str) -> bool:
    """Whether a function is the standard library's."""
    return bool(re.match(r"_ZZ?N?K?(?:S[tabsiod]|9__gnu_cxx)", symbol))


def renamed_as(text: str, entries: Collection[str]) -> str:
    """PTX in which each of `entries` has that very name, where its compiler mangled it another way."""
    defined = set(re.findall(r"\.(?:entry|func)\s+(_Z[\w$]+)", text)) - set(entries)
    new_names = {}
    for entry in (entry for entry in entries if not re.search(rf"\s{re.escape(entry)}\s*\(", text)):
        alike = [name for name in defined if source_name(name) == source_name(entry)]
        same = alike if len(alike) == 1 else [name for name in alike if demangled(name) == demangled(entry)]
        if len(same) != 1:
            raise Unsupported(f"this compiler's PTX has no one kernel that answers to {demangled(entry)}")
        new_names[same[0]] = entry
    return renamed(text, new_names)


def renamed(text: str, new_names: Mapping[str, str]) -> str:
    """PTX with other names for some functions, and for their parameters where those are named after them."""
    changed = "|".join(re.escape(old) for old, new in new_names.items() if old != new)
    if not changed:
        return text
    return re.sub(rf"(?<![\w$.%])({changed})(?=_param_\d|[^\w$.])", lambda old: new_names[old[1]], text)
