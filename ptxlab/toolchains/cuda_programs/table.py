"""What the runtime must know of a row's device code to serve a binary that was built without it."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from ptxlab.ptx import Function, Module
from ptxlab.signature import Signature
from ptxlab.toolchains.modes import is_by_address
from ptxlab.toolchains.names import demangled

_LAMBDA_NUMBER = re.compile(r"(?<=#)\d+(?=\})")


class Launchable(Struct, frozen=True):
    """`by_address` has the positions of the arguments that the PTX takes through a pointer, as GCC's does."""

    signature: Signature
    by_address: tuple[int, ...]


class Names(Struct, frozen=True):
    """One file's kernels and variables: from its compiler's name for each, to that in the row's PTX."""

    kernels: dict[str, str]
    variables: dict[str, str]


class Table(Struct, frozen=True):
    """`units` goes by a file's place in the program. With `margins`, memory has room for stray reads."""

    units: dict[int, Names]
    kernels: dict[str, Launchable]
    prints: bool  # whether any kernel can
    margins: bool = False

    @classmethod
    def of(cls, units: Mapping[int, Names], signatures: Iterable[Signature], module: Module) -> Table:
        kernels = {s.name: _launchable(s, module.function(s.name)) for s in signatures}
        return cls(dict(units), kernels, any(function.name == "vprintf" for function in module.prototypes))


def _launchable(signature: Signature, kernel: Function) -> Launchable:
    pairs = enumerate(zip(signature.parameters, kernel.params, strict=True))
    return Launchable(
        signature, tuple(n for n, (own, declared) in pairs if is_by_address(own.type, declared))
    )


def matched(host: Collection[str], device: Collection[str]) -> dict[str, str]:
    """The device's symbol for each of the host's, which another compiler may have mangled otherwise.

    Compilers give a function's lambdas different numbers, but in the same order. Equal names are therefore
    trusted only where the two sides do not have the same count of a kind.
    """
    theirs, found = _by_kind(device), dict[str, str]()
    for kind, names in _by_kind(host).items():
        if len(names) == len(theirs[kind]):
            found |= dict(zip(names, theirs[kind], strict=True))
        else:
            found |= {name: name for name in names if name in device}
    return found


def _by_kind(symbols: Iterable[str]) -> defaultdict[str, list[str]]:
    """Those whose names in the source differ only in their lambdas' numbers, in the order of these."""
    # What follows a `$` stands for a suffix such as GCC's `.lto_priv.0`.
    spelled = {symbol: demangled(re.sub(r"\$(?!_\d).*", "", symbol)) for symbol in symbols}
    kinds = defaultdict(list)
    for symbol in sorted(spelled, key=lambda s: (list(map(int, _LAMBDA_NUMBER.findall(spelled[s]))), s)):
        kinds[_LAMBDA_NUMBER.sub("", spelled[symbol])].append(symbol)
    return kinds
