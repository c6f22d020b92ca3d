"""A benchmark's files as a value, so that what is hashed, compiled, stored and sent away is the same."""

from __future__ import annotations

import ast
import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path, PurePosixPath

from ptxlab.errors import UsageError
from ptxlab.files import digest
from ptxlab.toolchains import tools

CASE = "case.py"
# Inputs are meant to come from a seed, and every results folder gets a copy of these files.
MAX_BYTES = 64 << 20
_C_SUFFIXES = (".c", ".h", ".inc", ".def")
_INCLUDE = re.compile(rb'^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)"', re.MULTILINE)


@dataclass(frozen=True)
class Sources:
    """`files` by their paths below a common root; `kernel` is the C file's."""

    files: dict[str, bytes]
    kernel: str

    @classmethod
    def gather(cls, kernel: Path, with_case: bool) -> Sources:
        """The C file, the Python beside it, and whatever files these name, however indirectly."""
        folder = kernel.parent
        beside = [folder / CASE, folder / "device.py", *sorted(folder.glob("*.h"))] if with_case else []
        pending, found = [kernel, *beside], dict[Path, bytes]()
        while pending:
            path = Path(os.path.normpath(pending.pop(0)))
            if path in found or not os.path.isfile(path):  # noqa: PTH113 (a string in a case.py may be any text)
                continue
            if path.stat().st_size + sum(map(len, found.values())) > MAX_BYTES:
                raise UsageError(f"{path} takes its benchmark's files beyond {MAX_BYTES >> 20} MB")
            found[path] = read(path)
            names = _named_by_python(found[path]) if path.suffix == ".py" else _included(found[path])
            pending += [path.parent / name for name in names if not name.startswith("/")]
        root = os.path.commonpath([path.parent for path in found])
        files = {path.relative_to(root).as_posix(): content for path, content in sorted(found.items())}
        return cls(files, kernel.relative_to(root).as_posix())

    @property
    def case(self) -> str | None:
        name = str(PurePosixPath(self.kernel).with_name(CASE))
        return name if name in self.files else None

    @cached_property
    def digest(self) -> str:
        return digest(self.kernel, *chain(*sorted(self.files.items())))

    @cached_property
    def case_digest(self) -> str:
        """Of all but the C, whose part in a result is the PTX made from it."""
        return digest(
            *chain(*sorted(item for item in self.files.items() if not item[0].endswith(_C_SUFFIXES)))
        )

    @contextmanager
    def unpacked(self) -> Iterator[Path]:
        with tools.scratch() as root:
            for name, content in self.files.items():
                Path(root, name).parent.mkdir(parents=True, exist_ok=True)
                Path(root, name).write_bytes(content)
            yield root


def read(path: Path) -> bytes:
    """A file, and if it is source code, the same whichever line ends and byte-order mark an editor chose."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    if path.suffix.lower() not in (*_C_SUFFIXES, ".py"):
        return content
    if b"\0" in content:
        raise UsageError(f"{path} holds NUL bytes, as UTF-16 does; save it as UTF-8")
    return b"".join(line + b"\n" for line in content.removeprefix(codecs.BOM_UTF8).rstrip().splitlines())


def _included(content: bytes) -> list[str]:
    return [os.fsdecode(name) for name in _INCLUDE.findall(content)]


def _named_by_python(content: bytes) -> Iterator[str]:
    """Each string, in case it is a data file's name, and the file of each import."""
    with suppress(SyntaxError, ValueError):  # running it will say so
        for node in ast.walk(ast.parse(content)):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield node.value
            elif isinstance(node, ast.Import):
                yield from (f"{alias.name}.py" for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield f"{node.module}.py"
