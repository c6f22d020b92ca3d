"""How a program is built, run and judged, and the program.toml that says so."""

from __future__ import annotations

import os
import re
import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from ptxlab.errors import UsageError, choose
from ptxlab.toolchains.offload.languages import Model, TranslationUnit

FILE = "program.toml"
# The limit on a run for programs that set none, as a lone file cannot.
SECONDS_VARIABLE = "PTXLAB_PROGRAM_SECONDS"
# The tolerances of a program that uses single precision anywhere. A sum of many floats depends on its order.
SINGLE_PRECISION = {"rtol": 1e-4, "atol": 1e-6}


class Expect(StrEnum):
    OUTPUT = "output"
    EXIT = "exit"


class ProgramSettings(Struct, frozen=True, omit_defaults=True):
    """`folder` is where the program is built and run, below the root of its sources.

    `units` are in the order of compilation. `ignore` holds patterns for lines that are not compared.
    `count_args` replaces `time_args` for the counts and the prediction.
    """

    units: tuple[TranslationUnit, ...]
    model: Model
    folder: str = "."
    args: tuple[str, ...] = ()
    time_args: tuple[str, ...] = ()
    expect: Expect = Expect.OUTPUT
    rtol: float = 1e-9
    atol: float = 1e-12
    ignore: tuple[str, ...] = ()
    seconds: float = 60.0
    output_bytes: int = 16 << 20
    count_args: tuple[str, ...] | None = None


Seconds = Annotated[float, Meta(gt=0, le=1e6)]
Words = str | tuple[str | int | float, ...]


class Written(Struct, frozen=True):
    """A program.toml. Whatever it leaves out is guessed, or has the default of ProgramSettings."""

    description: str = ""
    tags: str | tuple[str, ...] = ()
    sources: str | tuple[str, ...] = ()
    data: str | tuple[str, ...] = ()
    model: str | None = None
    flags: Words = ()
    args: Words = ()
    time_args: Words | None = None
    count_args: Words | None = None
    expect: str | None = None
    ignore: str | tuple[str, ...] = ()
    rtol: Annotated[float, Meta(ge=0, lt=1)] | None = None
    atol: Annotated[float, Meta(ge=0, le=1e300)] | None = None
    seconds: Seconds | None = None
    output_bytes: Annotated[int, Meta(gt=0)] | None = None


_TEXTS, _WORDS = "a string or a list of strings", "a string as for a shell, or a list of words"
_WANTED = {
    "description": "a string", "tags": _TEXTS, "sources": _TEXTS, "data": _TEXTS, "ignore": _TEXTS,
    "model": f"one of {', '.join(Model)}", "expect": f"one of {', '.join(Expect)}",
    "flags": _WORDS, "args": _WORDS, "time_args": _WORDS, "count_args": _WORDS,
    "rtol": "a number from 0 to below 1", "atol": "a number that is not negative",
    "seconds": "a positive number", "output_bytes": "a positive whole number",
}  # fmt: skip


def file_in(folder: Path) -> Path | None:
    return next((path for path in sorted(folder.iterdir()) if path.name.casefold() == FILE), None)


def load(path: Path) -> Written:
    try:
        document = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
        given = {choose("key", key.replace("-", "_"), _WANTED): value for key, value in document.items()}
        if len(given) < len(document):
            raise UsageError("a key is given twice, in different spellings")
        for key, value in given.items():
            _check(key, value)
        return msgspec.convert(given, Written)
    except (OSError, ValueError, msgspec.DecodeError, UsageError) as error:
        raise UsageError(f"{path}: {error}") from None


def _check(key: str, value: object) -> None:
    try:
        written = msgspec.convert({key: value}, Written)
    except msgspec.ValidationError:
        raise UsageError(f"{key} must be {_WANTED[key]}, not {value!r}") from None
    try:
        for given in (written.flags, written.args, written.time_args or (), written.count_args or ()):
            words(given)
        for pattern in listed(written.ignore):
            re.compile(pattern)
    except (ValueError, re.error) as error:
        raise UsageError(f"{key} cannot be read: {error}") from None
    if written.model is not None:
        choose("model", written.model, map(str, Model))
    if written.expect is not None:
        choose("expectation", written.expect, map(str, Expect))


def seconds_from_environment() -> dict[str, float]:
    typed = os.environ.get(SECONDS_VARIABLE)
    try:
        return {"seconds": msgspec.convert(typed, Seconds, strict=False)} if typed else {}
    except msgspec.ValidationError:
        raise UsageError(f"{SECONDS_VARIABLE} must be {_WANTED['seconds']}, not {typed!r}") from None


def words(given: Words) -> tuple[str, ...]:
    return tuple(shlex.split(given) if isinstance(given, str) else map(str, given))


def listed(given: str | tuple[str, ...]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given
