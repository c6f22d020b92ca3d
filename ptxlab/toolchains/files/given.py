"""The toolchains that are no compiler: a benchmark's own PTX, and a file beside a benchmark's source."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from ptxlab.files import digest
from ptxlab.toolchains import host_signatures
from ptxlab.toolchains.base import Identity, Source, Toolchain, Unit
from ptxlab.toolchains.files.unit import File, FileUnit
from ptxlab.toolchains.languages import SOURCES, SUFFIXES, Language
from ptxlab.toolchains.llvm.clang import Clang, ir_back_end


class AsWritten(Toolchain):
    """The toolchain of a benchmark that is PTX already."""

    languages = frozenset({Language.PTX})

    def identify(self) -> Identity:
        return Identity("PTX file", "")

    def unit(self, source: Source, scratch: Path) -> Unit:
        return FileUnit(self, source, scratch, File.read(source.path))


@dataclass(frozen=True)
class GivenFile(Toolchain):
    """A file in place of what a compiler would make of the source. IR goes through clang's back end alone."""

    text: str = field(default="", repr=False)
    languages = SOURCES | {Language.IR, Language.PTX}

    @classmethod
    def read(cls, path: Path) -> "GivenFile":
        return cls(path.name, text=File.read(path).text)

    @cached_property
    def _clang(self) -> Clang:
        return Clang("clang", flags=self.flags)

    @property
    def _is_ir(self) -> bool:
        return SUFFIXES[Path(self.name).suffix.lower()] == Language.IR

    def identify(self) -> Identity:
        if self._is_ir:
            return Identity("IR file", digest(self.text, self._clang.identity.fingerprint))
        return Identity("PTX file", digest(self.text))

    def unit(self, source: Source, scratch: Path) -> Unit:
        if source.language in SOURCES:
            original = host_signatures.describing_unit(source, scratch)
        else:
            original = (self._clang if source.language == Language.IR else AsWritten("ptx")).unit(
                source, scratch
            )
        back_end = partial(ir_back_end, self._clang, optimise=False) if self._is_ir else None
        return FileUnit(self, source, scratch, File(self.name, self.text), back_end, original)
