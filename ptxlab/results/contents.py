"""The code and sources of a results folder, as loose files or packed into one archive."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Collection, KeysView, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from ptxlab.errors import UsageError
from ptxlab.files import stamp, write_atomically

ARCHIVE = "code.zip"
_FOLDERS = ("code/", "sources/")
# Above any source or listing, and far below what would exhaust the memory.
_MAX_MEMBER_BYTES = 1 << 30


@dataclass(frozen=True)
class Contents:
    """A name, such as `code/saxpy/0123.ptx`, means the archive's member if it has one, or else the file."""

    folder: Path

    @property
    def is_packed(self) -> bool:
        return (self.folder / ARCHIVE).exists()

    def read(self, name: str) -> bytes:
        path = self._inside(name)
        try:
            if name not in self._members():
                return path.read_bytes()
            if self._archive().getinfo(name).file_size > _MAX_MEMBER_BYTES:
                raise ValueError("it is too large")
            return self._archive().read(name)
        except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise UsageError(f"cannot read {self.folder / name}: {error}; build again") from None

    def add(self, files: Mapping[str, bytes]) -> None:
        changed = {name: content for name, content in files.items() if not self._holds(name, content)}
        if not self.is_packed:
            for name, content in changed.items():
                write_atomically(self._inside(name), content)
        elif changed:
            self._write_archive(
                {name: self.read(name) for name in self._members() - changed.keys()} | changed
            )

    def remove(self, names: Collection[str]) -> None:
        if self._members() & set(names):
            self._write_archive({name: self.read(name) for name in self._members() - set(names)})
        self._remove_loose(names)

    def pack(self, names: Collection[str]) -> None:
        self._write_archive({name: self.read(name) for name in {*names, *self._members()}})
        self._remove_loose(names)

    def unpack(self) -> None:
        for name in self._members():
            write_atomically(self._inside(name), self.read(name))
        (self.folder / ARCHIVE).unlink(missing_ok=True)

    def _holds(self, name: str, content: bytes) -> bool:
        with suppress(UsageError):
            return self.read(name) == content
        return False

    def _inside(self, name: str) -> Path:
        path = (self.folder / name).resolve()
        is_ours = name.startswith(_FOLDERS) and ".." not in PurePosixPath(name).parts
        if not is_ours or not path.is_relative_to(self.folder.resolve()):
            raise UsageError(f"{self.folder} names {name}, which is outside its code and sources")
        return path

    def _remove_loose(self, names: Collection[str]) -> None:
        """With the folders that this leaves empty."""
        for name in names:
            with suppress(OSError, UsageError):
                self._inside(name).unlink()
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()

    def _members(self) -> KeysView[str]:
        return (self._archive().NameToInfo if self.is_packed else {}).keys()

    def _archive(self) -> zipfile.ZipFile:
        path = self.folder / ARCHIVE
        try:
            return _opened(path.absolute(), stamp(path))
        except (OSError, zipfile.BadZipFile) as error:
            raise UsageError(f"{path} is damaged, or is not ptxlab's: {error}") from None

    def _write_archive(self, files: Mapping[str, bytes]) -> None:
        """The members carry no date, so the same files always make the same archive."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in sorted(files.items()):
                member = zipfile.ZipInfo(name)
                member.external_attr = 0o644 << 16
                archive.writestr(member, content, zipfile.ZIP_DEFLATED)
        write_atomically(self.folder / ARCHIVE, packed.getvalue())


@lru_cache(maxsize=8)
def _opened(path: Path, version: object) -> zipfile.ZipFile:
    """In memory, since forked workers would share an open file's position."""
    return zipfile.ZipFile(io.BytesIO(path.read_bytes()))
