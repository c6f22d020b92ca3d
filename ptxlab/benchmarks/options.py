"""What a user says about a source beside naming it."""

from __future__ import annotations

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from ptxlab.errors import UsageError


@dataclass(frozen=True)
class Options:
    """`flags` go to every compiler. The others are for whole programs."""

    flags: tuple[str, ...] = ()
    args: tuple[str, ...] | None = None
    expect: str | None = None
    time_args: tuple[str, ...] | None = None

    @classmethod
    def typed(
        cls, flags: object = None, args: object = None, expect: object = None, time_args: object = None
    ) -> Options:
        """`flags` and the arguments are each a text as for a shell, or a list of words."""
        return cls(
            _words("flags", flags) or (),
            _words("args", args),
            None if expect is None else str(expect),
            _words("time-args", time_args),
        )


def _words(what: str, given: object) -> tuple[str, ...] | None:
    if given is None:
        return None
    try:
        return (
            tuple(map(str, given))
            if isinstance(given, Iterable) and not isinstance(given, str)
            else tuple(shlex.split(str(given)))
        )
    except ValueError as error:
        raise UsageError(f"the {what} cannot be split into words: {error}") from None
