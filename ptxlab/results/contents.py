"""The code and sources of a results folder, as loose files or packed into one archive."""

from __future__ import annotations

import io
import lzma
import tarfile
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from ptxlab.errors import UsageError
from ptxlab.files import stamp, write_atomically

# Compressed as a whole: a benchmark's variants are so alike that this takes a quarter of a zip file's room.
ARCHIVE = "code.tar.xz"
_FOLDERS = ("code/", "sources/")
# An archive is read into memory. Ten thousand rows of kernels take about a tenth of this.
_MAX_BYTES = 2 << 30
# Enough for the listings of several whole programs.
_WINDOW_BYTES = 32 << 20


@dataclass(frozen=True)
class Contents:
    """A name, such as `code/saxpy/0123.ptx`, means the archive's member if it has one, or else the file."""

    folder: Path

    @property
    def is_packed(self) -> bool:
        return (self.folder / ARCHIVE).exists()

    def read(self, name: str) -> bytes:
        path = self._inside(name)
        members = self._members()
        try:
            return members[name] if name in members else path.read_bytes()
        except OSError as error:
            raise UsageError(f"cannot read {self.folder / name}: {error}; build again") from None

    def add(self, files: Mapping[str, bytes]) -> None:
        members = self._members()
        changed = {
            name: content
            for name, content in files.items()
            if not (members[name] == content if name in members else self._has_loose(name, content))
        }
        if not self.is_packed:
            for name, content in changed.items():
                write_atomically(self._inside(name), content)
        elif changed:
            self._write_archive({**members, **changed})

    def remove(self, names: Collection[str]) -> None:
        members = self._members()
        if members.keys() & names:
            self._write_archive({name: members[name] for name in members.keys() - names})
        self._remove_loose(names)

    def pack(self, names: Collection[str]) -> None:
        if not self.is_packed or set(names) - self._members().keys():
            self._write_archive({name: self.read(name) for name in {*names, *self._members()}})
        self._remove_loose(names)

    def unpack(self) -> None:
        for name in self._members():
            write_atomically(self._inside(name), self.read(name))
        (self.folder / ARCHIVE).unlink(missing_ok=True)

    def _has_loose(self, name: str, content: bytes) -> bool:
        with suppress(OSError), io.FileIO(f"{self.folder}/{name}") as file:
            return file.read(len(content) + 1) == content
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

    def _members(self) -> Mapping[str, bytes]:
        path = self.folder / ARCHIVE
        try:
            return _unpacked(path.absolute(), stamp(path)) if self.is_packed else {}
        except (OSError, EOFError, ValueError, tarfile.TarError, lzma.LZMAError) as error:
            raise UsageError(f"{path} is damaged, or is not ptxlab's: {error}") from None

    def _write_archive(self, files: Mapping[str, bytes]) -> None:
        """The members carry no date or owner, so the same files always make the same archive."""
        if sum(map(len, files.values())) > _MAX_BYTES:
            raise UsageError(f"{self.folder} has over {_MAX_BYTES >> 30} GiB of code, too much to keep packed")
        packed = io.BytesIO()
        filters = [{"id": lzma.FILTER_LZMA2, "dict_size": _WINDOW_BYTES}]
        with lzma.open(packed, "wb", filters=filters) as stream, tarfile.open(fileobj=stream, mode="w") as archive:
            for name in sorted(files, key=_like_with_like):
                member = tarfile.TarInfo(name)
                member.size = len(files[name])
                archive.addfile(member, io.BytesIO(files[name]))
        write_atomically(self.folder / ARCHIVE, packed.getvalue())


def _like_with_like(name: str) -> tuple[str, str]:
    return PurePosixPath(name).suffix, name


@lru_cache(maxsize=4)
def _unpacked(path: Path, version: object) -> Mapping[str, bytes]:
    members, room = {}, _MAX_BYTES
    with lzma.open(path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
        for member in archive:
            if (room := room - member.size) < 0:
                raise ValueError("it is too large")
            if member.isfile() and (file := archive.extractfile(member)):
                members[member.name] = file.read()
        stream.read(tarfile.RECORDSIZE * 2)  # xz's checksum comes after the archive's padding
    return members
