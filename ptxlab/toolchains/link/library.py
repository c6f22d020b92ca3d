"""PTX from elsewhere than the compiler under study, for the linker to draw on."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from ptxlab import paths, ptx
from ptxlab.files import digest, write_atomically
from ptxlab.ptx import Function, Module, Variable
from ptxlab.ptx.flow import symbols


@dataclass(frozen=True)
class Library:
    """`origins` says, of each function that a kernel may call, who made it."""

    module: Module
    origins: Mapping[str, str]

    @cached_property
    def references(self) -> dict[str, set[str]]:
        return symbols.references(self.module)

    @property
    def version(self) -> tuple[int, int]:
        major, minor = self.module.version
        return major, minor


def declarations(module: Module) -> list[Variable | Function]:
    """What a module may leave to others. An `.extern` in shared memory is the launch's dynamic part."""
    return [
        *(v for v in module.variables if v.linkage == "extern" and v.space != "shared"),
        *module.prototypes,
    ]


def definitions(module: Module) -> list[Variable | Function]:
    return [*(v for v in module.variables if v.linkage != "extern" or v.space == "shared"), *module.functions]


def private(text: str, exported: Mapping[str, str], prefix: str) -> Module:
    """A module whose names cannot clash: each is renamed as `exported` says, or else given `prefix`."""
    module = ptx.parse(text)
    defined = {item.name for item in definitions(module) if item.linkage != "extern"}
    names = {name: exported.get(name, prefix + name) for name in defined}

    def renamed(match: re.Match[str]) -> str:
        stem, parameter, number = match[0].rpartition("_param_")
        return names[stem] + parameter + number if stem in names else names.get(match[0], match[0])

    items = ptx.parse(re.sub(r"(?<![.%\w$])[\w$]+", renamed, text)).items
    own = set(names.values())
    return Module(
        [
            replace(i, linkage=None) if isinstance(i, Function | Variable) and i.name in own else i
            for i in items
        ]
    )


def remembered(make: Callable[[], str], *key: object) -> str:
    """Text that takes a second to make and serves every variant, from the cache if it is there."""
    path = paths.cache() / "libraries" / digest(*key)
    if path.exists():
        return path.read_text(encoding="utf-8")
    text = make()
    write_atomically(path, text)
    return text
