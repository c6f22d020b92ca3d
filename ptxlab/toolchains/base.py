"""The protocol that every compiler stands behind."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from msgspec import structs

from ptxlab import paths
from ptxlab.errors import CompileError, RowError
from ptxlab.files import digest, stamp
from ptxlab.modes import Aggregates, Level
from ptxlab.ptx import Module
from ptxlab.signature import CType, Parameter, Signature
from ptxlab.toolchains import limits, targets, tools
from ptxlab.toolchains.modes import Modes


@dataclass(frozen=True)
class Source:
    """The suffix of `path` gives the language."""

    path: Path
    defines: Mapping[str, object] = field(default_factory=dict)
    arch: str = "sm_90"  # what the code will be assembled for
    flags: tuple[str, ...] = ()  # the user's own, for every compiler, which runs in the folder of `path`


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
    kernels: tuple[str, ...]  # in source order
    noinline: frozenset[str]


@dataclass(frozen=True)
class Toolchain(ABC):
    """A compiler under a name. `path` is its program, where not the usual one, and `flags` come last."""

    name: str
    path: Path | None = None
    flags: tuple[str, ...] = ()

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

    def compile(self, opt: str, aggregates: str) -> Code:
        try:
            kernels = tuple(kernel.name for kernel in self.kernels)
            if limits.may_hold_pragmas(self._own_text):
                limits.check_pragmas(self.preprocess(), self.toolchain.flags)
            output, modes = self.build(Level(opt), Aggregates(aggregates))
        except CompileError as error:
            limits.check(f"{error}\n{self._own_text}", {**limits.EVERYWHERE, **self.known_limits})
            raise
        limits.check(output.warnings, limits.IGNORED)
        module = targets.versioned(output.module)
        if re.search(r"\b_*asm_*\b", self._own_text):
            module = targets.admitting_inline_ptx(module, self.source.arch)
        return Code(
            module, kernels, self.description.signatures, modes.effective, modes.detail, output.commands,
            output.libraries, self.description.noinline, tools.without_scratch(output.warnings).strip(),
        )  # fmt: skip

    @cached_property
    def _own_text(self) -> str:
        """All that the user wrote: the source, its headers, its macros and the toolchain's flags."""
        read = {self.source.path, *(p for p in self._dependencies() if paths.INCLUDE not in p.parents)}
        texts = [path.read_text(errors="replace").replace("\\\n", "") for path in read if path.is_file()]
        return "\n".join([*texts, *self.defines, *self.toolchain.flags])

    @cached_property
    def description(self) -> Description:
        """With every alignment. Debug information does not say whether a struct is packed, so ask."""
        first = self.describe()
        uses = [p for s in first.signatures.values() for p in (*s.parameters, s.result) if p and not p.align]
        names = sorted({t.name for t in map(_aligned, uses) if t.is_aggregate and t.name and t.size})
        if not names:
            return first
        asked = ", ".join(f"char (*a{n})[__alignof__({name})]" for n, name in enumerate(names))
        answers = self.describe(f"void ptxlab_alignments({asked}) {{}}\n").signatures["ptxlab_alignments"]
        known = {name: _aligned(p).count for name, p in zip(names, answers.parameters, strict=True)}

        def complete(parameter: Parameter) -> Parameter:
            return structs.replace(parameter, align=parameter.align or known.get(_aligned(parameter).name, 0))

        signatures = {
            name: Signature(name, tuple(map(complete, s.parameters)), s.result and complete(s.result))
            for name, s in first.signatures.items()
        }
        return replace(first, signatures=signatures)

    @cached_property
    def kernels(self) -> list[Signature]:
        if not self.description.kernels:
            raise CompileError(f"{self.source.path.name} has no kernel: mark a function KERNEL")
        return [self.description.signatures[name] for name in self.description.kernels]

    @property
    def included(self) -> str:
        """A line of C that stands for the source."""
        return f'#include "{self.source.path.name}"\n'

    @property
    def defines(self) -> list[str]:
        return [f"-D{name}={value}" for name, value in self.source.defines.items()]

    @property
    def dependency_flags(self) -> list[str | Path]:
        return ["-MD", "-MF", self.scratch / "includes.d"]

    def includes(self) -> list[Path]:
        """The files that the code so far depends on."""
        return [*self._dependencies(), *sorted(self.extra_includes)]

    def _dependencies(self) -> list[Path]:
        """The files that the commands with `dependency_flags` have read."""
        listing = self.scratch / "includes.d"
        text = listing.read_text().replace("\\\n", " ").partition(": ")[2] if listing.exists() else ""
        names = (re.sub(r"\\([ #])", r"\1", word) for word in re.findall(r"(?:\\ |\S)+", text))
        return [self.source.path.parent / name.replace("$$", "$") for name in names]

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


def _aligned(parameter: Parameter) -> CType:
    """The type whose alignment a parameter records: its own, or the one that it points to."""
    return parameter.type.element or parameter.type
