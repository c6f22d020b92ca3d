"""The user's source line of each instruction, from the line information in a module."""

from __future__ import annotations

import os
import posixpath
import re
from bisect import bisect
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import NamedTuple

from ptxlab import paths
from ptxlab.ptx import Comment, Directive, Function, Instruction, Module
from ptxlab.ptx.flow import symbols
from ptxlab.toolchains.names import source_name

_STRING = re.compile(r'"((?:\\.|[^"\\])*)"')
_NAME = re.compile(r"[A-Za-z_]\w*")
_CALLED = re.compile(r"\b(?!(?:if|for|while|switch|return|sizeof)\b)(\w+)\s*\(")
_ESCAPE = re.compile(rb"\\+([0-3][0-7]{2})|\\(.)")
_LOCATION = re.compile(r"(\d+)\s+(\d+)(?:.*inlined_at\s+(\d+)\s+(\d+))?")
# After each .loc, clang lists the calls that it inlined: `// a.h:4:1 @[ kernel.c:11:8 ]`.
_INLINED_AT = re.compile(r"@\[ (.+?):(\d+)(?::\d+)?(?= @\[| \])")
_TARGET = re.compile(r"(?i)\bomp\s+target\b")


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
        steps = list(reader.walk(function))
        if known := [step.place for step in steps if step.place]:
            start = _definition(function, known[-1], texts) or known[0]
            found |= dict(_at_their_calls(steps, start, texts))
            found[function.line + 1] = start
    # The kernel of one of GCC's OpenMP regions only calls the runtime, with the function that has the body.
    starts = {function.name: found.get(function.line + 1) for function in module.functions}
    defined = {function.name: function for function in module.functions}
    for kernel in module.kernels:
        if not (body := defined.get(f"{kernel.name}$impl")):
            continue
        place = starts[body.name] or _directive(body, starts, texts)
        for function in (kernel, body):
            if place and not starts[function.name]:
                found |= dict.fromkeys([function.line + 1, *(i.line for i in function.instructions())], place)
    return found


def _directive(body: Function, starts: Mapping[str, Place | None], texts: Texts) -> Place | None:
    """For a body without lines: the last `target` before the code that its teams run."""
    inner = (starts.get(name) for name in symbols.referenced(body) if "_omp_fn" in name)
    if not (first := min(filter(None, inner), default=None)):
        return None
    before = (n for n in range(first.line, 0, -1) if _TARGET.search(texts[first.file][n - 1]))
    return Place(first.file, next(before, first.line))


def keyed(module: Module) -> Callable[[int], int]:
    """From a line that ptxas names to its key in `places`: a prologue's is its function's second line."""
    instructions = {0, *(i.line for function in module.functions for i in function.instructions())}
    starts = sorted(function.line for function in module.functions)
    return lambda line: line if line in instructions else starts[max(bisect(starts, line) - 1, 0)] + 1


class _Step(NamedTuple):
    """An instruction's line, the user's last place before it, and any text of a header that it is from."""

    line: int
    place: Place | None
    helper: str


def _at_their_calls(steps: list[_Step], start: Place, texts: Texts) -> Iterator[tuple[int, Place]]:
    """Where a compiler does not say at which line it inlined a helper, the nearest that calls it is taken."""
    runs = [list(run) for _, run in groupby(steps, lambda step: (step.place, bool(step.helper)))]
    ends = dict(sorted(step.place for step in steps if step.place))
    for run, following in zip_longest(runs, runs[1:]):
        file, first = place = run[0].place or start
        if names := set(_NAME.findall(" ".join(step.helper for step in run))):
            after = following[0].place if following else None
            last = ends.get(file, first)
            is_ahead = after and after.file == file and after.line > first
            nearest = range(after.line, first, -1) if after and is_ahead else range(first + 1, last + 1)
            calling = (
                n for n in (first, *nearest) if names.intersection(_CALLED.findall(texts[file][n - 1]))
            )
            place = Place(file, next(calling, first))
        yield from ((step.line, place) for step in run)


@cache
def _header(path: str) -> list[str]:
    """The lines of one of ptxlab's own headers, or none for another file."""
    is_own = Path(os.path.normpath(path)).is_relative_to(paths.INCLUDE) and Path(path).is_file()
    return Path(path).read_text().splitlines() if is_own else []


class _Reader:
    def __init__(self, module: Module, texts: Texts, home: str) -> None:
        statements = [*module.items, *(s for function in module.functions for s in function.statements())]
        listed = (s.text for s in statements if isinstance(s, Directive) and s.name == ".file")
        self._paths = {text.split()[0]: _path(text) for text in listed}
        self._own = cache(lambda path: _own_file(path, texts, home))
        self._texts = texts

    def walk(self, function: Function) -> Iterator[_Step]:
        place, is_settled, helper = None, True, ""
        for statement in function.statements():
            if isinstance(statement, Instruction):
                yield _Step(statement.line, place, "" if is_settled else helper)
            elif isinstance(statement, Directive) and statement.name == ".loc":
                found = _LOCATION.match(statement.text)
                assert found
                frames = [(self._paths.get(found[n], ""), found[n + 1]) for n in (1, 3) if found[n]]
                own = self._first_own(frames)
                place, is_settled = own or place, bool(own)
                helper = "".join(_header(frames[0][0])[int(found[2]) - 1 : int(found[2])])
            elif isinstance(statement, Comment) and not is_settled:
                frames = [(self._whole(path), line) for path, line in _INLINED_AT.findall(statement.text)]
                own = self._first_own(frames)
                place, is_settled = own or place, bool(own)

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
    if os.path.exists(path):  # noqa: PTH110 - Path would raise on a name that is too long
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
