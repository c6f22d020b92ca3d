"""The errors that ptxlab means to raise."""

from collections.abc import Iterable
from difflib import get_close_matches

from ptxlab.ptx.errors import Error

__all__ = [
    "CompileError",
    "Error",
    "Fault",
    "RowError",
    "Timeout",
    "Unsupported",
    "UsageError",
    "Wrong",
    "choose",
]


class UsageError(Error):
    """A wrong call: nothing was done."""


class RowError(Error):
    """A failure that costs one row of the results, which then has this `status`."""

    status: str


class Unsupported(RowError):
    """A tool cannot do what was asked, which is no fault of the code."""

    status = "unsupported"


class CompileError(RowError):
    """A benchmark could not be turned into something to launch."""

    status = "compile-error"


class Wrong(RowError):
    """A kernel's output differs from what its case expects."""

    status = "wrong"


class Fault(RowError):
    """A kernel did something illegal."""

    status = "fault"


class Timeout(RowError):
    """A kernel or a tool did not finish."""

    status = "timeout"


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
