"""The device code of a program's files as one module.

As under nvcc without `-rdc`, each file keeps its own copy of whatever it defines.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from msgspec import structs

from ptxlab import ptx
from ptxlab.modes import Aggregates
from ptxlab.ptx import Directive, Function, Module, Statement, Variable
from ptxlab.toolchains import targets
from ptxlab.toolchains.base import Code
from ptxlab.toolchains.cuda_programs.table import Names

_LINE_INFORMATION = re.compile(r"^[ \t]*\.(?:loc|file)\b.*\n", re.MULTILINE)
_NAME = re.compile(r"(?<![.%\w$])[A-Za-z_$][\w$]*")
SUFFIX = "$file"


def joined(units: Mapping[int, Code]) -> tuple[Code, dict[int, Names]]:
    """Also where each file's names went. One that an earlier file has taken gets `$file` and a number."""
    whole: Code | None = None
    names = {}
    for number, code in units.items():
        defined = _defined(code.module)
        taken = _defined(whole.module) if whole else {}
        new = {name: f"{name}{SUFFIX}{number}" if name in taken else name for name in defined}
        variables = (name for name, item in defined.items() if _is_addressable(item))
        names[number] = Names(
            {name: new[name] for name in code.kernels}, {name: new[name] for name in variables}
        )
        whole = _appended(whole, _renamed(code, new)) if whole else code
    assert whole
    return whole, names


def original(entry: str) -> str:
    """The name that its compiler gave a kernel of a joined module."""
    return entry.partition(SUFFIX)[0]


def unjoined(text: str, number: int) -> str:
    """A joined module's text in which one file's definitions have their own names again."""
    suffix = f"{SUFFIX}{number}"
    own = {name.removesuffix(suffix): name for name in _NAME.findall(text) if name.endswith(suffix)}
    swapped = {name: f"{name}{SUFFIX}" for name in own} | {joined: name for name, joined in own.items()}
    return _NAME.sub(lambda found: swapped.get(found[0], found[0]), text)


def _defined(module: Module) -> dict[str, Function | Variable]:
    variables = {item.name: item for item in module.variables if item.linkage != "extern"}
    return {**variables, **{function.name: function for function in module.functions}}


def _is_addressable(item: Function | Variable) -> bool:
    return isinstance(item, Variable) and item.space in ("global", "const")


def _renamed(code: Code, new: Mapping[str, str]) -> Code:
    """Without line information, whose numbers for files would be taken for the first module's."""
    text = _LINE_INFORMATION.sub("", str(code.module))
    text = _NAME.sub(lambda found: new.get(found[0], found[0]), text)
    return replace(
        code,
        module=ptx.parse(text),
        kernels=tuple(new[name] for name in code.kernels),
        signatures={new[n]: structs.replace(s, name=new[n]) for n, s in code.signatures.items() if n in new},
        noinline=frozenset(new.get(name, name) for name in code.noinline),
    )


def _appended(first: Code, second: Code) -> Code:
    modules = first.module, second.module
    declared = {item.name for item in first.module.items if isinstance(item, Function | Variable)}

    def is_new(item: Statement) -> bool:
        if isinstance(item, Function | Variable):
            return item.name not in declared
        return isinstance(item, Directive) and item.name == ".alias"

    header = {
        ".version": ".".join(map(str, max(module.version for module in modules))),
        ".target": max((module.directive(".target") or "" for module in modules), key=targets.number),
    }
    items = [
        Directive(item.name, header[item.name])
        if isinstance(item, Directive) and item.name in header
        else item
        for item in first.module.items
    ]
    is_alike = first.aggregates_effective == second.aggregates_effective
    return replace(
        first,
        module=Module([*items, *filter(is_new, second.module.items)]),
        kernels=(*first.kernels, *second.kernels),
        signatures={**first.signatures, **second.signatures},
        aggregates_effective=first.aggregates_effective if is_alike else Aggregates.COPY,
        detail="; ".join(filter(None, [first.detail, second.detail])),
        commands=(*first.commands, *second.commands),
        libraries=tuple(dict.fromkeys([*first.libraries, *second.libraries])),
        noinline=first.noinline | second.noinline,
        warnings="\n".join(filter(None, [first.warnings, second.warnings])),
    )
