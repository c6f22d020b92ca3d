"""How a library's entry points are written in Python.

A method with the name of a C function serves it, and its `_v2`. Each parameter gets one 64-bit word, or the
low half if it is annotated `Int` or `Unsigned`. Returning nothing means success; `Refused` gives an error.
"""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Callable, Iterable
from functools import cache
from typing import ClassVar, NewType

from ptxlab.errors import Error, RowError, Unsupported
from ptxlab.hosting.channel import Callback, Gone, Request
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.session import Session

Int = NewType("Int", int)
Unsigned = NewType("Unsigned", int)

_NARROWINGS: dict[str, Callable[[int], int]] = {
    "Int": lambda word: (word + 2**31) % 2**32 - 2**31,
    "Unsigned": lambda word: word % 2**32,
}


class Api:
    """One process's view of a library. `files` are the library's names, its soname first."""

    files: ClassVar[tuple[str, ...]]
    prefix: ClassVar[str | tuple[str, ...]]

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
            result = self.call(request)
        except Refused as refusal:
            result = refusal.code
        except Gone:
            raise
        except Error as error:
            result = self.session.fail(error)
        except Exception:
            result = self.session.fail(
                RowError(f"ptxlab failed in {request.name}:\n{traceback.format_exc()}")
            )
        if isinstance(result, Callback):
            self.host.reply(Code.SUCCESS, result)
        else:
            self.host.reply(result or Code.SUCCESS)

    def call(self, request: Request) -> int | Callback | None:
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
