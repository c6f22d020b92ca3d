"""The protocol that every compiler stands behind."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from msgspec import structs

from ptxlab import paths
from ptxlab.errors import CompileError, RowError, Unsupported
from ptxlab.files import digest, stamp
from ptxlab.modes import Aggregates, Level
from ptxlab.ptx import Module
from ptxlab.signature import CType, Parameter, Signature
from ptxlab.toolchains import limits, names, targets, tools
from ptxlab.toolchains.cxx import headers
from ptxlab.toolchains.debuginfo import Entry, cxx_signature, takes_an_object
from ptxlab.toolchains.languages import SOURCES, SUFFIXES, Language
from ptxlab.toolchains.modes import Modes

_PACKING = re.compile(r"(?:__attribute__\s*\([^;{]*|gnu::)\b_*packed|[Pp]ragma\W+pack|-fpack-struct")
# An `asm` with an empty template only restrains the optimiser, and holds no PTX.
_INLINE_PTX = re.compile(r'\b_*asm_*\b(?!\s*(?:_*volatile_*\s*)?\(\s*""\s*[:)])')
_DEVICE_FUNCTION = {Language.CXX: 'extern "C"', Language.CUDA: 'extern "C" __device__'}
_MAKING_A_KERNEL = {
    Language.C: "mark a function KERNEL",
    Language.CXX: "mark a function KERNEL, and instantiate it if it is a template",
    Language.CUDA: "mark a function __global__, and launch or instantiate it if it is a template",
    Language.IR: "define a function as ptx_kernel",
    Language.PTX: "define an .entry",
}


@dataclass(frozen=True)
class Source:
    """The suffix of `path` gives the language."""

    path: Path
    defines: Mapping[str, object] = field(default_factory=dict)
    arch: str = "sm_90"  # what the code will be assembled for
    flags: tuple[str, ...] = ()  # the user's own, for every compiler, which runs in the folder of `path`

    @property
    def language(self) -> Language:
        return SUFFIXES.get(self.path.suffix.lower(), Language.C)


@dataclass(frozen=True)
class Identity:
    """`label` gives the compiler, its version and its route. `fingerprint` changes when it is rebuilt."""

    label: str
    fingerprint: str


@dataclass(frozen=True)
class Code:
    """A linked module, ready for the passes and the assembler."""

    module: Module
    kernels: tuple[str, ...]
    signatures: Mapping[str, Signature]
    aggregates_effective: Aggregates
    detail: str = ""
    commands: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()  # code in the module that was not compiled from the source
    noinline: frozenset[str] = frozenset()  # the functions that the source marks so
    warnings: str = ""  # what the compiler said, though it succeeded
    compiler: str = ""  # who made the code, where the toolchain's own label does not say it all


@dataclass(frozen=True)
class Output:
    """PTX on its way to becoming `Code`."""

    module: Module
    commands: tuple[str, ...]
    warnings: str = ""
    libraries: tuple[str, ...] = ()


@dataclass(frozen=True)
class Description:
    """What a compiler's front end knows of a source's functions."""

    signatures: Mapping[str, Signature]
    kernels: tuple[str, ...]  # in source order; in C++, by name
    noinline: frozenset[str]
    constructs: bool = False  # whether a variable has a constructor to run before the program starts
    natural: bool = False  # whether each of its types, unless packed, is aligned as its widest scalar is

    @classmethod
    def of_cxx(
        cls, functions: Mapping[str, Entry], kernels: Collection[str], constructs: bool
    ) -> Description:
        """From the debug information of functions, by symbol. `noreturn` stands for noinline."""
        signatures = {
            symbol: cxx_signature(function, symbol)
            for symbol, function in functions.items()
            if symbol in kernels or not (names.is_standard(symbol) or takes_an_object(function))
        }
        noinline = frozenset(symbol for symbol, function in functions.items() if function.noreturn)
        return cls(signatures, tuple(sorted(kernels, key=names.demangled)), noinline, constructs)

    def with_parameters(self, changed: Callable[[Parameter], Parameter]) -> Description:
        signatures = {
            name: Signature(name, tuple(map(changed, s.parameters)), s.result and changed(s.result))
            for name, s in self.signatures.items()
        }
        return replace(self, signatures=signatures)


@dataclass(frozen=True)
class Toolchain(ABC):
    """A compiler under a name. `path` is its program, where not the usual one, and `flags` come last."""

    name: str
    path: Path | None = None
    flags: tuple[str, ...] = ()
    languages: ClassVar[frozenset[Language]] = SOURCES

    @abstractmethod
    def identify(self) -> Identity:
        """Raises MissingTool where the compiler is not installed."""

    @abstractmethod
    def unit(self, source: Source, scratch: Path) -> Unit: ...

    @cached_property
    def identity(self) -> Identity:
        """With the flags and the files that they name, such as a plugin that is being worked on."""
        own = self.identify()
        named = [flag.rpartition("=")[2] for flag in self.flags]
        stamps = [stamp(name) for name in named if Path(name).is_file()]
        return replace(own, fingerprint=digest(own.fingerprint, self.flags, stamps))

    @contextmanager
    def open(self, source: Source) -> Iterator[Unit]:
        if source.language not in self.languages:
            takers = {Language.IR: "llc or clang", Language.PTX: "ptx"}.get(source.language, "gcc or clang")
            raise Unsupported(f"{self.name} does not read {source.language}: use the toolchain {takers}")
        with tools.scratch() as scratch:
            yield self.unit(source, scratch)

    def compile(self, source: Source, opt: str = "O2", aggregates: str = "default") -> Code:
        with self.open(source) as unit:
            return unit.compile(opt, aggregates)


class Unit(ABC):
    """One source in one compiler's hands. Its variants share whatever work they have in common."""

    known_limits: limits.Limits  # those of this route alone

    def __init__(self, toolchain: Toolchain, source: Source, scratch: Path) -> None:
        self.toolchain, self.source, self.scratch = toolchain, source, scratch
        self.target = targets.target(source.arch)
        self.extra_includes: set[Path] = set()  # inputs that no compiler's list of dependencies has
        self.runs: dict[tuple[tuple[str | Path, ...], str], tools.Finished | RowError] = {}

    @abstractmethod
    def translate(self, opt: Level) -> Output:
        """The compiler's own PTX, not linked."""

    @abstractmethod
    def build(self, opt: Level, aggregates: Aggregates) -> tuple[Output, Modes]:
        """The linked PTX, and the modes that its kernels' aggregates got."""

    @abstractmethod
    def preprocess(self) -> str: ...

    @abstractmethod
    def describe(self, epilogue: str = "") -> Description:
        """Of the source followed by `epilogue`. An alignment that the compiler does not volunteer is 0."""

    def intermediate(self, opt: Level, aggregates: Aggregates) -> str:
        """The code as it stands between the optimiser and the back end."""
        raise Unsupported(f"{self.toolchain.identity.label} does not show its intermediate code")

    def compile(self, opt: str, aggregates: str) -> Code:
        try:
            kernels = tuple(kernel.name for kernel in self.kernels)
            # In CUDA these pragmas are the host code's.
            if self.source.language != Language.CUDA and limits.may_hold_pragmas(self._own_text):
                limits.check_pragmas(self.preprocess(), (*self.source.flags, *self.toolchain.flags))
            output, modes = self.build(Level(opt), Aggregates(aggregates))
        except CompileError as error:
            limits.check(f"{error}\n{self._own_text}", {**limits.EVERYWHERE, **self.known_limits})
            raise
        limits.check(output.warnings, limits.IGNORED)
        module = targets.versioned(output.module)
        if _INLINE_PTX.search(self._own_text):
            module = targets.admitting_inline_ptx(module, self.source.arch)
        signatures = self.description.signatures
        if self.source.language.is_cxx:  # whose host code and headers are described too
            present = {re.split(r"(?:_(?=\$_))?\$", function.name)[0] for function in module.functions}
            signatures = {name: s for name, s in signatures.items() if name in present or name in kernels}
        return Code(
            module, kernels, signatures, modes.effective, modes.detail, output.commands,
            output.libraries, self.description.noinline, tools.without_scratch(output.warnings).strip(),
        )  # fmt: skip

    @cached_property
    def _own_text(self) -> str:
        """All that the user wrote: the source, its headers, its macros and the toolchain's flags."""
        read = {self.source.path, *(p for p in self._dependencies() if paths.INCLUDE not in p.parents)}
        texts = [path.read_text(errors="replace").replace("\\\n", "") for path in read if path.is_file()]
        return "\n".join([*texts, *self.user_flags, *self.toolchain.flags])

    @cached_property
    def description(self) -> Description:
        """With every alignment. Debug information does not say what is packed, so where any may be, ask."""
        first, is_cxx = self.describe(), self.source.language.is_cxx
        if is_cxx and _PACKING.search(self._own_text):
            first = first.with_parameters(_without_alignment)
        # Many of the types that C++ functions take cannot be named from outside them.
        signatures = [first.signatures[name] for name in (first.kernels if is_cxx else first.signatures)]
        uses = [p for s in signatures for p in (*s.parameters, s.result) if p and not p.align]
        types = {t.name: t for t in map(_aligned, uses) if t.is_aggregate and t.name and t.size}
        if not types:
            return first
        known = {name: _widest_scalar(type) for name, type in types.items()}
        if not first.natural or not all(known.values()) or "pack" in self._own_text:
            known = self._alignments(sorted(types))

        def complete(parameter: Parameter) -> Parameter:
            return structs.replace(parameter, align=parameter.align or known.get(_aligned(parameter).name, 0))

        return first.with_parameters(complete)

    def _alignments(self, types: list[str]) -> dict[str, int]:
        """From a second run of the compiler."""
        asked = ", ".join(f"char (*a{n})[__alignof__({name})]" for n, name in enumerate(types))
        head = _DEVICE_FUNCTION.get(self.source.language, "")
        described = self.describe(f"{head} void ptxlab_alignments({asked}) {{}}\n")
        answers = described.signatures["ptxlab_alignments"]
        return {name: _aligned(p).count for name, p in zip(types, answers.parameters, strict=True)}

    @cached_property
    def kernels(self) -> list[Signature]:
        if not self.description.kernels:
            raise CompileError(
                f"{self.source.path.name} has no kernel: {_MAKING_A_KERNEL[self.source.language]}"
            )
        if self.source.language == Language.CXX and self.description.constructs:
            raise Unsupported(
                "nothing runs the constructor of a global variable on the device: make it constexpr"
            )
        return [self.description.signatures[name] for name in self.description.kernels]

    @property
    def included(self) -> str:
        """A line of C that stands for the source."""
        return f'#include "{self.source.path.name}"\n'

    @property
    def user_flags(self) -> list[str]:
        """The benchmark's own. They come before the level, so that a row has the one it is named for."""
        return [*self.source.flags, *(f"-D{name}={value}" for name, value in self.source.defines.items())]

    @property
    def dependency_flags(self) -> list[str | Path]:
        """C++ reads hundreds of the host's headers. The compiler that they came with stands for them."""
        return ["-MMD" if self.source.language.is_cxx else "-MD", "-MF", self.scratch / "includes.d"]

    def includes(self) -> list[Path]:
        """The files that the code so far depends on."""
        host = [headers.host_compiler()] if self.source.language.is_cxx else []
        return [*self._dependencies(), *sorted(self.extra_includes), *host]

    def _dependencies(self) -> list[Path]:
        """The files that the commands with `dependency_flags` have read."""
        listing = self.scratch / "includes.d"
        text = listing.read_text().replace("\\\n", " ").partition(": ")[2] if listing.exists() else ""
        files = (re.sub(r"\\([ #])", r"\1", word) for word in re.findall(r"(?:\\ |\S)+", text))
        return [self.source.path.parent / name.replace("$$", "$") for name in files]

    def run(self, command: tools.Command, stdin: str = "") -> tools.Finished:
        """Run a compiler beside the source, so that its messages and `__FILE__` are the same anywhere.

        Each command runs once, so the variants share their results, and a compiler that hangs does so once.
        """
        key = tuple(command), stdin
        if key not in self.runs:
            try:
                self.runs[key] = tools.run(command, self.source.path.parent, stdin)
            except RowError as error:
                self.runs[key] = error
        if isinstance(result := self.runs[key], RowError):
            raise result
        return result

    def shown(self, command: tools.Command) -> str:
        def local(word: str | Path) -> str | Path:
            return word.name if isinstance(word, Path) and word.parent == self.scratch else word

        return tools.shown([local(word) for word in command])


def _without_alignment(parameter: Parameter) -> Parameter:
    """What was worked out from the members of a C++ aggregate holds only where it is not packed."""
    return structs.replace(parameter, align=0) if _aligned(parameter).is_aggregate else parameter


def _widest_scalar(type: CType) -> int:
    """Its size, or 0 if the type holds a scalar that may be aligned otherwise."""
    if type.is_aggregate:
        widths = [_widest_scalar(member.type) for member in type.members]
        return max(widths, default=1) if all(widths) else 0
    if type.kind == "array" and type.element:
        return _widest_scalar(type.element)
    return type.size if type.kind not in ("complex", "opaque") and type.size in (1, 2, 4, 8) else 0


def _aligned(parameter: Parameter) -> CType:
    """The type whose alignment a parameter records: its own, or the one that it points to."""
    return parameter.type.element or parameter.type
