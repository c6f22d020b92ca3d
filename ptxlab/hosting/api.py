"""How a library's entry points are written in Python.

A method with the name of a C function serves it, and its `_v2`. Each parameter gets one 64-bit word, or the
low half if it is annotated `Int` or `Unsigned`. Returning nothing means success; `Refused` gives an error.
"""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING, ClassVar, NewType

from ptxlab.errors import Error, RowError, Unsupported
from ptxlab.hosting.channel import Callback, Gone, Request

if TYPE_CHECKING:
    from ptxlab.hosting.session import Session

Int = NewType("Int", int)
Unsigned = NewType("Unsigned", int)

_NARROWINGS: dict[str, Callable[[int], int]] = {
    "Int": lambda word: (word + 2**31) % 2**32 - 2**31,
    "Unsigned": lambda word: word % 2**32,
}


class Code(IntEnum):
    """The driver's statuses, by their names after CUDA_ERROR_."""

    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    INVALID_DEVICE = 101
    INVALID_CONTEXT = 201
    INVALID_PTX = 218
    FILE_NOT_FOUND = 301
    INVALID_HANDLE = 400
    NOT_FOUND = 500
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    LAUNCH_FAILED = 719
    NOT_SUPPORTED = 801
    UNKNOWN = 999


class Refused(Exception):
    """A call ends with this status. That is the program's business, and no failure of the run."""

    def __init__(self, code: Code) -> None:
        super().__init__(code)
        self.code = code


class Api:
    """One process's view of a library. `files` are the library's names, its soname first."""

    files: ClassVar[tuple[str, ...]]
    prefix: ClassVar[str]

    def __init__(self, session: Session) -> None:
        self.session, self.host = session, session.host
        self.thread = 0  # the one whose call is being served

    @classmethod
    def entry_points(cls) -> list[str]:
        return [name for name in dir(cls) if name.startswith(cls.prefix)]

    @classmethod
    def lacking(cls) -> Iterable[str]:
        """More names for the library to export, so that a program which calls one is told which it was."""
        return ()

    def serve(self, request: Request) -> None:
        self.thread = request.thread
        try:
            result = self._call(request)
        except Refused as refusal:
            result = refusal.code
        except Gone:
            raise
        except Error as error:
            result = self.session.fail(error if isinstance(error, RowError) else RowError(str(error)))
        except Exception:
            result = self.session.fail(
                RowError(f"ptxlab failed in {request.name}:\n{traceback.format_exc()}")
            )
        if isinstance(result, Callback):
            self.host.reply(Code.SUCCESS, result)
        else:
            self.host.reply(result or Code.SUCCESS)

    def _call(self, request: Request) -> int | Callback | None:
        method = getattr(type(self), request.name, None) if request.name.startswith(self.prefix) else None
        if method is None:
            raise Unsupported(f"the program calls {request.name}, which ptxlab's stand-in for CUDA lacks")
        words = zip(_narrowings(method), request.arguments, strict=False)
        return method(self, *(narrow(word) for narrow, word in words))


@cache
def _narrowings(method: Callable[..., object]) -> list[Callable[[int], int]]:
    _, *parameters = inspect.signature(method).parameters.values()
    names = (getattr(p.annotation, "__name__", p.annotation) for p in parameters)
    return [_NARROWINGS.get(name, int) for name in names]
