"""The protocol that every compiler stands behind."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ptxlab.errors import CompileError, RowError
from ptxlab.files import digest, stamp
from ptxlab.modes import Aggregates
from ptxlab.ptx import Module
from ptxlab.signature import CType, Parameter, Signature
from ptxlab.toolchains import tools
from ptxlab.toolchains.modes import Modes

# The newest `.target` that every supported compiler knows. The assembler's architecture is another matter.
TARGET = "sm_80"
# Every row declares at least this, so that the same inline PTX assembles whichever compiler passed it on.
_VERSION = (7, 8)
# Kernel parameters beyond 4 KB came with PTX 8.1.
_SMALL_PARAMS_BYTES, _LARGE_PARAMS_VERSION = 4096, (8, 1)
OPT_LEVELS = ("O0", "O1", "O2", "O3", "Os")
AGGREGATE_MODES = tuple(Aggregates)


@dataclass(frozen=True)
class Source:
    path: Path
    defines: Mapping[str, object] = field(default_factory=dict)
    arch: str = "sm_90"  # what the code will be assembled for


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
    libraries: tuple[str, ...] = ()  # code in the module that is not this compiler's work
    noinline: frozenset[str] = frozenset()  # the functions that the source marks so
    warnings: str = ""  # what the compiler said, though it succeeded


@dataclass(frozen=True)
class Linked:
    module: Module
    libraries: tuple[str, ...]


@dataclass(frozen=True)
class Description:
    """What a compiler's front end knows of a source's functions."""

    signatures: Mapping[str, Signature]
    kernels: tuple[str, ...]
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

    def __init__(self, toolchain: Toolchain, source: Source, scratch: Path) -> None:
        self.toolchain, self.source, self.scratch = toolchain, source, scratch
        self.extra_includes: set[Path] = set()  # inputs that no compiler's list of dependencies has
        self._failures: dict[object, RowError] = {}

    @abstractmethod
    def compile(self, opt: str, aggregates: str) -> Code: ...

    @abstractmethod
    def translate(self, opt: str) -> tuple[Module, tuple[str, ...]]:
        """The compiler's own PTX, not linked, and the commands that made it."""

    @abstractmethod
    def describe(self, epilogue: str = "") -> Description:
        """Of the source followed by `epilogue`. An alignment that the compiler does not volunteer is 0."""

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
            return replace(parameter, align=parameter.align or known.get(_aligned(parameter).name, 0))

        signatures = {
            name: Signature(name, tuple(map(complete, s.parameters)), s.result and complete(s.result))
            for name, s in first.signatures.items()
        }
        return replace(first, signatures=signatures)

    @property
    def signature(self) -> Signature:
        """The kernel's."""
        names = self.description.kernels
        if len(names) != 1:
            found = f"has {len(names)} kernels ({', '.join(names)})" if names else "has no kernel"
            raise CompileError(f"{self.source.path.name} {found}: mark exactly one function KERNEL")
        return self.description.signatures[names[0]]

    def compiled(self, linked: Linked, modes: Modes, commands: Iterable[str]) -> Code:
        known, kernel = self.description, linked.module.function(self.signature.name)
        end = 0
        for parameter in kernel.params:
            end += -end % parameter.alignment + parameter.size
        module = linked.module.requiring(_LARGE_PARAMS_VERSION if end > _SMALL_PARAMS_BYTES else _VERSION)
        return Code(
            module, (kernel.name,), known.signatures, Aggregates(modes.effective), modes.detail,
            tuple(commands), linked.libraries, known.noinline,
        )  # fmt: skip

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
        """The files that the commands with `dependency_flags` have read."""
        listing = self.scratch / "includes.d"
        text = listing.read_text().replace("\\\n", " ").partition(": ")[2] if listing.exists() else ""
        names = (re.sub(r"\\([ #])", r"\1", word) for word in re.findall(r"(?:\\ |\S)+", text))
        return [
            *(self.source.path.parent / n.replace("$$", "$") for n in names),
            *sorted(self.extra_includes),
        ]

    def run(self, command: tools.Command, stdin: str = "") -> str:
        """Run a compiler beside the source, so that its messages and `__FILE__` are the same anywhere."""
        key = tuple(command), stdin
        if key in self._failures:  # a compiler that hangs should do so once, not once for each mode
            raise self._failures[key]
        try:
            return tools.run(command, self.source.path.parent, stdin).stdout
        except RowError as error:
            self._failures[key] = error
            raise

    def shown(self, command: tools.Command) -> str:
        def local(word: str | Path) -> str | Path:
            return word.name if isinstance(word, Path) and word.parent == self.scratch else word

        return tools.shown([local(word) for word in command])


def _aligned(parameter: Parameter) -> CType:
    """The type whose alignment a parameter records: its own, or the one that it points to."""
    return parameter.type.element or parameter.type
