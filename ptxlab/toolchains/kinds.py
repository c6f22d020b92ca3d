"""The kinds of toolchain, and which toolchain a name means. The package offers these names as its own."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import RowError, UsageError, choose
from ptxlab.modes import Aggregates, Level
from ptxlab.toolchains import config, tools
from ptxlab.toolchains.base import Code, Source, Toolchain
from ptxlab.toolchains.files.given import AsWritten, GivenFile
from ptxlab.toolchains.gcc.offload import OffloadGcc
from ptxlab.toolchains.gcc.standalone import PROGRAM, StandaloneGcc
from ptxlab.toolchains.languages import SUFFIXES, Language
from ptxlab.toolchains.llvm import clang
from ptxlab.toolchains.llvm.clang import Clang
from ptxlab.toolchains.llvm.llc import Llc
from ptxlab.toolchains.names import kernels_named, source_name
from ptxlab.toolchains.nvidia.nvrtc import Nvrtc
from ptxlab.toolchains.targets import OLDEST_ARCH

__all__ = [
    "AGGREGATE_MODES", "KINDS", "OLDEST_ARCH", "OPT_LEVELS", "SUFFIXES", "Code", "Language", "Source",
    "Toolchain", "configured", "define", "kernels_named", "resolve", "source_name", "usual",
]  # fmt: skip

OPT_LEVELS, AGGREGATE_MODES = tuple(map(str, Level)), tuple(Aggregates)
KINDS: dict[str, type[Toolchain]] = {
    "gcc": OffloadGcc,
    "gcc-standalone": StandaloneGcc,
    "clang": Clang,
    "llc": Llc,
    "nvrtc": Nvrtc,
}


def usual(suffix: str) -> list[str]:
    """The toolchains that a source with this suffix gets when the user names none."""
    language = SUFFIXES[suffix.lower()]
    if language == Language.IR:
        return ["llc" if tools.is_installed("llc") else "clang"]
    return ["ptx"] if language == Language.PTX else ["gcc", "clang"]


def resolve(name: str, named: Mapping[str, Toolchain] | None = None, base: Path = Path()) -> Toolchain:
    """The toolchain that a user means by `name`: one of `named`, a `configured` one, or a kind.

    A path from `base` to a file of PTX or LLVM IR is a toolchain too, named after the file.
    """
    known = {"ptx": AsWritten("ptx"), **configured(), **(named or {})}
    if name not in known and SUFFIXES.get(Path(name).suffix.lower()) in (Language.IR, Language.PTX):
        return GivenFile.read(base / Path(name).expanduser())
    chosen = _choose("toolchain", name, [*known, *KINDS])
    return known.get(chosen) or _create(chosen, chosen)


def define(name: str, entry: object, base: Path) -> Toolchain:
    """A named toolchain from its table in a TOML file in the folder `base`."""
    kind, path, flags = config.settings(name, entry, base)
    return _create(name, _choose("toolchain kind", kind, list(KINDS)), path, flags)


def configured() -> dict[str, Toolchain]:
    """The toolchains that `make gcc` has built, and those in ptxlab.toml files."""
    built = sorted(paths.built_compilers().glob("*"))
    found: dict[str, Toolchain] = {link.name: StandaloneGcc(link.name, link) for link in built}
    for file in config.files():
        try:
            found |= {name: define(name, entry, file.parent) for name, entry in config.tables(file).items()}
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from None
    return found


def _choose(what: str, typed: str, known: list[str]) -> str:
    release = re.fullmatch(r"clang@(\d+)(\.\d+)*", typed.strip().casefold())
    if release and int(release[1]) < clang.OLDEST:
        raise UsageError(f"{typed}: the oldest clang that ptxlab can drive is {clang.OLDEST}")
    return release[0] if release else choose(what, typed, dict.fromkeys([*known, *clang.RELEASES]))


def _create(name: str, kind: str, path: Path | None = None, flags: tuple[str, ...] = ()) -> Toolchain:
    kind, _, release = kind.partition("@")
    if release:
        return Clang(name, path, flags, release)
    if kind == "gcc" and _is_standalone(path):
        return StandaloneGcc(name, path, flags)
    return KINDS[kind](name, path, flags)


def _is_standalone(path: Path | None) -> bool:
    """The kind `gcc` takes its path's route. Without a path it offloads, unless only the other is there."""
    with suppress(RowError):  # a missing compiler is reported by its rows
        if path and path.is_dir():
            return (path / "bin" / PROGRAM).exists() or not (path / "bin" / "gcc").exists()
        if path:
            return tools.run([path, "-dumpmachine"]).stdout.startswith("nvptx")
        return not OffloadGcc.installed() and bool(StandaloneGcc("").driver)
    return False
