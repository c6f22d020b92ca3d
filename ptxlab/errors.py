"""The errors that ptxlab means to raise."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import StrEnum

from ptxlab.ptx.errors import Error

__all__ = [
    "CompileError", "Error", "Fault", "RowError", "Status", "Timeout", "Unsupported", "UsageError", "Wrong",
    "choose",
]  # fmt: skip


class Status(StrEnum):
    """What became of a row. docs/columns.md defines each."""

    OK = "ok"
    UNCHECKED = "unchecked"
    UNSUPPORTED = "unsupported"
    COMPILE_ERROR = "compile-error"
    WRONG = "wrong"
    FAULT = "fault"
    TIMEOUT = "timeout"
    ERROR = "error"

    @property
    def has_code(self) -> bool:
        """Whether the row was built and nothing speaks against it, so that its static figures count."""
        return self in (Status.OK, Status.UNCHECKED)

    @property
    def is_broken(self) -> bool:
        return not self.has_code and self is not Status.UNSUPPORTED


class UsageError(Error):
    """A wrong call: nothing was done."""


class RowError(Error):
    """A failure that costs one row of the results, which then has this `status`.

    The subclasses that set a status are verdicts on a compiler's work. Anything else, such as a bad case or
    a missing tool, is an `error`.
    """

    status = Status.ERROR


class Unsupported(RowError):
    """A known limit of a tool, which is no fault of the code."""

    status = Status.UNSUPPORTED


class CompileError(RowError):
    """A compiler or ptxas refused the code, or crashed."""

    status = Status.COMPILE_ERROR


class Wrong(RowError):
    """A kernel's output differs from what its case expects."""

    status = Status.WRONG


class Fault(RowError):
    """A kernel did something illegal."""

    status = Status.FAULT


class Timeout(RowError):
    """A kernel or a tool did not finish."""

    status = Status.TIMEOUT


def choose(what: str, typed: str, known: Iterable[str]) -> str:
    """The member of `known` that `typed` names in any letter case, or an error with the nearest match."""
    names = list(known)
    if typed in names:
        return typed
    folded = {name.casefold(): name for name in names}
    wanted = typed.strip().casefold()
    if wanted in folded:
        return folded[wanted]
    nearest = get_close_matches(wanted, folded, n=1, cutoff=0.5)
    hint = f"; did you mean {folded[nearest[0]]!r}?" if nearest else "."
    listing = f" Choose from {', '.join(names)}." if names and (len(names) <= 12 or not nearest) else ""
    raise UsageError(f"unknown {what} {typed!r}{hint}{listing}")
