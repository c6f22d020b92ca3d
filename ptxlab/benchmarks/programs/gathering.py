"""The files that a program's build and run need, under names that say nothing of this machine."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ptxlab.benchmarks import sources
from ptxlab.benchmarks.programs.scanning import Scanned
from ptxlab.errors import UsageError

# Options whose value is a folder of headers, and those whose value is a file that is included.
_SEARCHED, _FORCED = ("-I", "-isystem", "-iquote", "-idirafter"), ("-include", "-imacros")
_JOINED = re.compile(f"({'|'.join((*_SEARCHED, *_FORCED, '-D', '-U'))})(.*)", re.DOTALL)
# What is installed there is part of the machine, as the compiler is.
_INSTALLED = Path("/usr/include"), Path("/usr/lib"), Path("/usr/local"), Path("/dev"), Path("/proc")

# A word of a command. A file in it is a Path, after the text that comes before it.
Word = str | tuple[str, Path]


def normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _existing(name: str, bases: Sequence[Path]) -> Path | None:
    found = (normal(base / os.path.expanduser(name)) for base in bases)  # noqa: PTH111 (any text may come here)
    return next((path for path in found if name and os.path.exists(path)), None)  # noqa: PTH110


def _is_installed(path: Path, bases: Sequence[Path]) -> bool:
    return any(path.is_relative_to(place) and not bases[-1].is_relative_to(place) for place in _INSTALLED)


def flag_words(flags: Sequence[str], bases: Sequence[Path]) -> Iterator[Word]:
    """With each option joined to its value, and each path looked for in `bases`."""
    remaining = iter(flags)
    for flag in remaining:
        option, value = found.groups() if (found := _JOINED.fullmatch(flag)) else ("", flag)
        value = value or next(remaining, "")
        if option and not value:
            raise UsageError(f"the flag {option} needs a value")
        path = None if option in ("-D", "-U") or value.startswith("-") else _existing(value, bases)
        if path and not _is_installed(path, bases) and (option or path.is_file()):
            yield option, path
        else:
            yield option + value


def files_below(folder: Path) -> list[Path]:
    """Hidden folders, results folders and CMake's trial programs are left out."""
    found = []
    for parent, folders, names in os.walk(folder):
        if "ptxlab.json" in names and Path(parent) != folder:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith(".") and name != "CMakeFiles"]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.is_file())


class Gatherer:
    """Each file hangs on an anchor: the program's folder `home`, or a place outside that an option names."""

    def __init__(self, home: Path, flags: Sequence[Word]) -> None:
        self.home = home
        self.searched = [word[1] for word in flags if isinstance(word, tuple) and word[0] in _SEARCHED]
        self.forced = [word[1] for word in flags if isinstance(word, tuple) and word[0] in _FORCED]
        self._scanned: dict[Path, Scanned] = {}
        self._reach: dict[Path, set[Path]] = {home: {home}}  # the folders of each anchor's files
        self._followed: set[Path] = set()
        self._contents: dict[Path, bytes] = {}
        self._bytes = 0

    def scan(self, path: Path) -> Scanned:
        if path not in self._scanned:
            self._scanned[path] = Scanned(path, sources.read(path))
        return self._scanned[path]

    def locate(self, name: str, includer: Path) -> tuple[Path, Path] | None:
        """The file that an #include means, and the folder in which it was found."""
        places = [includer.parent, *self.searched]
        found = ((normal(place / name), place) for place in places if not name.startswith("/"))
        return next(((path, place) for path, place in found if os.path.isfile(path)), None)  # noqa: PTH113

    def add_code(self, paths: Iterable[Path]) -> None:
        """With all that they include, whatever the conditions, and the data files that they name."""
        pending = [(path, path.parent) for path in paths]
        while pending:
            path, anchor = pending.pop()
            self._add(path, anchor)
            if path in self._followed:
                continue
            self._followed.add(path)
            scanned = self.scan(path)
            for name in scanned.includes:
                if found := self.locate(name, path):
                    pending.append((found[0], anchor if found[1] == path.parent else found[1]))
            for name in sorted(scanned.strings - set(scanned.includes)):
                data = normal(self.home / name)
                if not name.startswith("/") and _is_data(data):
                    self._add(data, self.home)

    def add_data(self, path: Path) -> None:
        for file in files_below(path) if path.is_dir() else [path]:
            self._add(file, path if path.is_dir() else path.parent)

    def arguments(self, arguments: Sequence[str], bases: Sequence[Path]) -> list[Word]:
        """Adds the files that the arguments name, as a whole or after `=`."""
        return [self._argument(argument, bases) for argument in arguments]

    def _argument(self, argument: str, bases: Sequence[Path]) -> Word:
        option, sign, value = argument.partition("=")
        for before, name in (("", argument), (option + sign, value)):
            path = _existing(name, bases)
            if not path or _is_installed(path, bases) or self.home.is_relative_to(path):
                continue
            # A word may match a file by chance, so it stays as it is wherever the file can keep its name.
            place = normal(self.home / name)
            is_plain = not name.startswith(("/", "~")) and place.is_relative_to(self.home)
            if not is_plain or (place != path and place.exists()):
                self.add_data(path)
                return before, path
            for file in files_below(path) if path.is_dir() else [path]:
                self._add(place / file.relative_to(path), self.home, origin=file)
            break
        return argument

    def _add(self, path: Path, anchor: Path, origin: Path | None = None) -> None:
        is_near = anchor.is_relative_to(self.home) or self.home.is_relative_to(anchor)
        self._reach.setdefault(self.home if is_near else anchor, set()).update((anchor, path.parent))
        if path not in self._contents:
            self._bytes += (origin or path).stat().st_size
            if self._bytes > sources.MAX_BYTES:
                raise UsageError(f"{path} takes its program's files beyond {sources.MAX_BYTES >> 20} MB")
            self._contents[path] = sources.read(origin or path)

    @property
    def paths(self) -> list[Path]:
        return list(self._contents)

    def layout(self) -> Layout:
        own, *others = (Path(os.path.commonpath(list(folders))) for folders in self._reach.values())
        return Layout(self.home, [own, *sorted(others, key=lambda root: len(root.parts))], self._contents)


def _is_data(path: Path) -> bool:
    """A usage message often holds the name of the program's own binary, which may lie beside the source."""
    if not os.path.isfile(path):  # noqa: PTH113 (a string in a program may be any text)
        return False
    with path.open("rb") as file:
        return file.read(4) != b"\x7fELF"


class Layout:
    """The first of `roots` is the root of the stored files, and each other a folder `outside-N` in it."""

    def __init__(self, home: Path, roots: list[Path], contents: dict[Path, bytes]) -> None:
        self._roots = roots
        self.folder = self.name(home)
        self.files = {self.name(path): content for path, content in sorted(contents.items())}

    def name(self, path: Path) -> str:
        for number, root in enumerate(self._roots):
            if path.is_relative_to(root):
                return (Path(f"outside-{number}" if number else "") / path.relative_to(root)).as_posix()
        return "outside-0"  # a folder of which nothing is used

    def relative(self, path: Path) -> str:
        """As seen from the program's folder."""
        name = os.path.relpath(f"/{self.name(path)}", f"/{self.folder}")
        return f"./{name}" if name.startswith("-") else name

    def words(self, words: Iterable[Word]) -> tuple[str, ...]:
        return tuple(word if isinstance(word, str) else word[0] + self.relative(word[1]) for word in words)
