"""Code that no front end of ours makes: a file of PTX or LLVM IR."""

from dataclasses import dataclass
from pathlib import Path

from ptxlab.errors import Unsupported, UsageError
from ptxlab.files import digest
from ptxlab.toolchains.base import Identity, Source, Toolchain, Unit


class AsWritten(Toolchain):
    """The toolchain of a benchmark that is PTX already."""

    def identify(self) -> Identity:
        return Identity("PTX as written", "")

    def unit(self, source: Source, scratch: Path) -> Unit:
        raise Unsupported("PTX files are not read yet")


@dataclass(frozen=True)
class GivenFile(AsWritten):
    """A file that stands beside a benchmark's source, in place of what a compiler would make of it."""

    text: str = ""

    @classmethod
    def read(cls, path: Path) -> "GivenFile":
        try:
            return cls(path.name, text=path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError as error:
            raise UsageError(f"cannot read the toolchain {path}: {error.strerror}") from None

    def identify(self) -> Identity:
        return Identity(self.name, digest(self.text))
