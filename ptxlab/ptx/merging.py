"""GCC's image of a program as one module, for the CPU executor and for reading.

This is not how the driver links it. ptxas gives merged code other registers, so no SASS may come from it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from ptxlab.ptx import images
from ptxlab.ptx.flow import symbols
from ptxlab.ptx.syntax.parser import parse
from ptxlab.ptx.syntax.tree import Comment, Directive, Function, Module, Statement, Variable

# GCC writes such a comment before each declaration and definition.
_MARKER = re.compile(r"^// BEGIN (GLOBAL )?(FUNCTION|VAR) (DEF|DECL): (\S+)$", re.MULTILINE)
_NAME = re.compile(r"(?<![.%\w$])[A-Za-z_$][\w$]*")
_LINE_INFORMATION = re.compile(r"^[ \t]*\.(?:loc|file)\b.*", re.MULTILINE)
_HEADER = (".version", ".target", ".address_size")


def first_lines(texts: Sequence[str]) -> list[int]:
    """The line on which each module starts, where one line stands between two."""
    return list(accumulate((text.count("\n") + 1 for text in texts[:-1]), initial=1))


def merged(image: Sequence[str], source: str = "<ptx>") -> Module:
    """The user's module, with the runtime's variables and those of its functions that can be reached.

    Each node's `line` is counted as for `first_lines`. A runtime module's private name
    gets the suffix `$m` and the module's number where another module has that name too.
    """
    own = parse(image[0], source)
    if not image[1:]:
        return own
    names = {item.name for item in own.items if isinstance(item, Function | Variable)}
    texts = _reachable_parts(_with_distinct_names(image[1:], names), names)
    modules = [own]
    modules += [
        parse("\n" * (first - 1) + t, source) for first, t in zip(first_lines(image)[1:], texts, strict=True)
    ]
    chosen: dict[str, Function | Variable] = {}
    for item in (item for module in modules for item in module.items):
        if isinstance(item, Function | Variable) and _strength(item) > _strength(chosen.get(item.name)):
            chosen[item.name] = item
    functions = [item for item in chosen.values() if isinstance(item, Function)]
    target = max(modules, key=lambda module: module.arch).directive(".target") or ""
    users = {id(item) for item in own.items}
    version = ".".join(map(str, max(module.version for module in modules)))
    return Module(
        [
            Directive(".version", version),
            Directive(".target", target),
            Directive(".address_size", "64"),
            images.mark(name for name, item in chosen.items() if id(item) not in users),
            *(replace(function, body=None) for function in functions if not function.is_kernel),
            *_in_order({name: item for name, item in chosen.items() if isinstance(item, Variable)}),
            *(function for function in functions if function.body is not None),
            *(item for item in own.items if _is_trailing(item)),
            *(i for m in modules[1:] for i in m.items if isinstance(i, Directive) and i.name == ".alias"),
        ]
    )


def _with_distinct_names(modules: Sequence[str], taken: set[str]) -> list[str]:
    markers = [_MARKER.findall(module) for module in modules]
    owners = Counter([*taken, *(name for found in markers for name in {name for *_, name in found})])
    renamed = []
    for number, (module, found) in enumerate(zip(modules, markers, strict=True), 1):
        clashing = {name for is_global, _, _, name in found if not is_global and owners[name] > 1}
        pattern = rf"(?:{'|'.join(map(re.escape, clashing))})(?![\w$])"
        renamed.append(re.sub(rf"(?<![.%\w$]){pattern}", rf"\g<0>$m{number}", module) if clashing else module)
    return renamed


def _reachable_parts(modules: list[str], roots: set[str]) -> list[str]:
    """The modules with blank lines for the functions that nothing can reach, which are most of their text."""
    parts = [list(_parts(module)) for module in modules]
    functions: dict[str, str] = {}
    for name, text in (part for module in parts for part in module):
        functions[name] = functions.get(name, "") + text
    pending, reached = {"", *roots}, set()
    while pending:
        reached.add(name := pending.pop())
        pending |= (set(_NAME.findall(functions.get(name, ""))) & functions.keys()) - reached
    return [
        "".join(
            _LINE_INFORMATION.sub("", text) if name in reached else "\n" * text.count("\n")
            for name, text in module
        )
        for module in parts
    ]


def _parts(module: str) -> Iterator[tuple[str, str]]:
    """A module's text in pieces, each with its function's name, or with none if the host may ask for it."""
    markers = list(_MARKER.finditer(module))
    starts = [*(marker.start() for marker in markers), len(module)]
    yield "", module[: starts[0]]
    for marker, end in zip(markers, starts[1:], strict=True):
        text = module[marker.start() : end]
        is_optional = marker[2] == "FUNCTION" and ".entry" not in text and ".alias" not in text
        yield marker[4] if is_optional else "", text


def _strength(item: Function | Variable | None) -> int:
    """A definition replaces a weak one, and either replaces a declaration."""
    if item is None:
        return 0
    if item.body is None if isinstance(item, Function) else item.linkage == "extern":
        return 1
    return 2 if item.linkage in ("weak", "common") else 3


def _in_order(variables: dict[str, Variable]) -> Iterator[Variable]:
    """Each variable after those whose address it starts with, as far as cycles allow."""
    left = dict(variables)
    while left:
        ready = [name for name, v in left.items() if symbols.referenced(v).isdisjoint(left.keys() - {name})]
        yield from [left.pop(name) for name in ready or list(left)]


def _is_trailing(item: Statement) -> bool:
    is_header = isinstance(item, Directive) and item.name in _HEADER
    return not is_header and not isinstance(item, Function | Variable | Comment)
