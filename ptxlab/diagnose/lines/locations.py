"""The user's source line of each instruction, from the line information in a module."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from ptxlab.ptx import Comment, Directive, Function, Instruction, Module
from ptxlab.toolchains.names import source_name

_STRING = re.compile(r'"((?:\\.|[^"\\])*)"')
_ESCAPE = re.compile(rb"\\+([0-3][0-7]{2})|\\(.)")
_LOCATION = re.compile(r"(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+))?")
# After each .loc, clang lists the calls that it inlined: `// a.h:4:1 @[ kernel.c:11:8 ]`.
_INLINED_AT = re.compile(r"@\[ (.+?):(\d+)(?::\d+)?(?= @\[| \])")


class Place(NamedTuple):
    """`file` is a path among the benchmark's sources."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


Texts = Mapping[str, list[str]]  # the lines of each of a benchmark's files


def texts_of(files: Mapping[str, bytes]) -> dict[str, list[str]]:
    return {
        name: re.split(r"\r\n|\r|\n", content.decode("utf-8-sig", "replace"))
        for name, content in files.items()
    }


def places(module: Module, texts: Texts, home: str) -> dict[int, Place]:
    """By the line of each instruction. A function with no code from the user's files is left out.

    Code from any other file goes to the user's line at which it was inlined, or else to the last one before
    it. `home` is the folder among the sources in which the compiler ran.
    """
    found: dict[int, Place] = {}
    reader = _Reader(module, texts, home)
    for function in module.functions:
        own = dict(reader.walk(function))
        if known := [place for place in own.values() if place]:
            start = _definition(function, known[-1], texts) or known[0]
            found |= {line: place or start for line, place in own.items()}
            found[function.line + 1] = start  # the opening brace, which has ptxas's prologue
    return found


class _Reader:
    def __init__(self, module: Module, texts: Texts, home: str) -> None:
        statements = [*module.items, *(s for function in module.functions for s in function.statements())]
        listed = (s.text for s in statements if isinstance(s, Directive) and s.name == ".file")
        self._paths = {text.split()[0]: _path(text) for text in listed}
        self._own = cache(lambda path: _own_file(path, texts, home))
        self._texts = texts

    def walk(self, function: Function) -> Iterator[tuple[int, Place | None]]:
        place, is_settled = None, True
        for statement in function.statements():
            if isinstance(statement, Instruction):
                yield statement.line, place
            elif isinstance(statement, Directive) and statement.name == ".loc":
                found = _LOCATION.match(statement.text)
                assert found
                frames = [(self._paths.get(found[n], ""), found[n + 1]) for n in (1, 3) if found[n]]
                own = self._first_own(frames)
                place, is_settled = own or place, bool(own)
            elif isinstance(statement, Comment) and not is_settled:
                frames = [(self._whole(path), line) for path, line in _INLINED_AT.findall(statement.text)]
                place = self._first_own(frames) or place

    def _whole(self, path: str) -> str:
        """clang's comments leave out the start that a path shares with the working folder."""
        if self._own(path) and "/" not in path:
            return path
        return next((known for known in self._paths.values() if known.endswith(f"/{path}")), path)

    def _first_own(self, frames: list[tuple[str, str]]) -> Place | None:
        """Line 0 is for code that the compiler has merged from several lines."""
        for path, line in frames:
            if (file := self._own(path)) and 0 < int(line) <= len(self._texts[file]):
                return Place(file, int(line))
        return None


def _path(directive: str) -> str:
    """Some releases of clang give the folder and the name apart. Bytes beyond ASCII are in octal."""
    spelt = posixpath.join(*_STRING.findall(directive)).encode()
    return os.fsdecode(_ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 8)]), spelt))


def _own_file(path: str, texts: Texts, home: str) -> str | None:
    """The build's copy of the sources is gone, so a path that still exists is some other file."""
    if not posixpath.isabs(path):
        if (beside := posixpath.normpath(posixpath.join(home, path))) in texts:
            return beside
        tail = re.sub(r"^(?:\.\./)+", "", posixpath.normpath(path))
        fitting = [name for name in texts if name.endswith(f"/{tail}") or name == tail]
        return fitting[0] if len(fitting) == 1 else None
    with suppress(OSError):
        if os.path.exists(path):  # noqa: PTH110
            return None
    return max(
        (name for name in texts if posixpath.normpath(path).endswith(f"/{name}")), key=len, default=None
    )


def _definition(function: Function, last: Place, texts: Texts) -> Place | None:
    """GCC gives no line for what comes before the first statement, such as the copy of a parameter."""
    if "_omp_" in function.name:
        return None
    name = source_name(function.name).partition("$")[0].partition("<")[0].rpartition("::")[2]
    header = re.compile(rf"(?<![\w.>]){re.escape(name)}\s*\((?!.*\);\s*$)")
    before = range(last.line, 0, -1)
    return next((Place(last.file, n) for n in before if header.search(texts[last.file][n - 1])), None)
