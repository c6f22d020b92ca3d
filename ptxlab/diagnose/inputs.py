"""The forms in which the reading tools take PTX."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from ptxlab import ptx
from ptxlab.errors import UsageError
from ptxlab.ptx import images
from ptxlab.ptx.reading import read_text

FROM_THE_DRIVER = frozenset({"vprintf", "malloc", "free", "__assertfail"})

Input = ptx.Module | str | os.PathLike[str]


@dataclass(frozen=True)
class Code:
    """PTX as it was given, and what to call it."""

    text: str
    label: str

    @classmethod
    def of(cls, subject: Input | Code, label: str = "<ptx>") -> Code:
        """`label` is for a module or a text. A file goes by its path."""
        if isinstance(subject, Code):
            return subject
        if isinstance(subject, ptx.Module) or (isinstance(subject, str) and is_text(subject)):
            return cls(str(subject), label)
        return cls(read_text(subject), os.fspath(subject))

    @classmethod
    def of_row(cls, folder: str, selector: str) -> Code:
        from ptxlab.diagnose.diff.selection import select
        from ptxlab.results.folder import Folder
        from ptxlab.results.records import KEY

        stored = Folder.open(folder)
        keys = [dict(zip(KEY, row.key, strict=True)) for row in stored.rows]
        row = stored.rows[keys.index(dict(select(keys, selector)))]
        return cls(stored.ptx(row), row.name)

    @cached_property
    def whole(self) -> ptx.Module:
        """With the runtime, if this is an image."""
        return ptx.parse(self.text, self.label)

    @cached_property
    def modules(self) -> tuple[str, ...]:
        return images.split(self.text) if images.is_image(self.text) else (self.text.replace("\0", " "),)

    @cached_property
    def own(self) -> ptx.Module:
        """Without the runtime."""
        return (
            ptx.parse(self.modules[0], self.label) if self.modules[1:] else images.without_runtime(self.whole)
        )

    @property
    def is_complete(self) -> bool:
        """False for GCC's code without its runtime's separate modules, which is not what the driver links."""
        needed = (prototype.name for prototype in self.whole.prototypes if prototype.linkage == "extern")
        return bool(self.modules[1:]) or not (images.merged_in(self.whole) or set(needed) - FROM_THE_DRIVER)


def from_words(words: Sequence[str]) -> list[Code]:
    """What a command line names: files, or a results folder and some of its rows."""
    first, *rest = words
    if not os.path.isdir(first):  # noqa: PTH112 - Path would raise on a word too long for a name
        return [Code(read_text(word), word) for word in words]
    if not rest:
        raise UsageError(f"{first} is a folder; after a results folder, name a row such as lookup/gcc")
    return [Code.of_row(first, selector) for selector in rest]


def is_text(subject: str) -> bool:
    """Whether a string is a module itself rather than the name of a file."""
    return (".version" in subject or ".entry" in subject or ".func" in subject) and (
        "\n" in subject.strip() or "{" in subject
    )


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put a module's name on the errors of analyses, which know only lines."""
    try:
        yield
    except ptx.Error as error:
        raise ptx.Error(f"{label}: {error}") from None
