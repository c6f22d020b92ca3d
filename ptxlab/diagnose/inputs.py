"""The forms in which `explain` and `diff` take PTX."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ptxlab import ptx

Input = ptx.Module | str | os.PathLike[str]


def is_text(subject: str) -> bool:
    """Whether a string is a module itself rather than the name of a file."""
    return (".version" in subject or ".entry" in subject or ".func" in subject) and (
        "\n" in subject.strip() or "{" in subject
    )


def module_of(subject: Input, label: str = "<ptx>") -> tuple[ptx.Module, str]:
    """A module whose statements have line numbers, and what to call it: its path, or else `label`."""
    if isinstance(subject, ptx.Module):
        subject = str(subject)
    elif not isinstance(subject, str) or not is_text(subject):
        return ptx.read(subject), os.fspath(subject)
    return ptx.parse(subject, label), label


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Put a module's name on the errors of analyses, which know only lines."""
    try:
        yield
    except ptx.Error as error:
        raise ptx.Error(f"{label}: {error}") from None
