"""Comparing what two runs of a program printed.

Text is compared word by word, so spacing and blank lines do not count. Whole numbers must be equal, and other
numbers equal within the program's tolerance. A mark stands where a clock's reading was left out.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest

from ptxlab.benchmarks.programs.settings import ProgramSettings

# The first stands for numbers, and the second for any words, such as a date's.
NUMBERS, WORDS = "<clock>", "<any>"
_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|(?:nan|inf(?:inity)?)\b)"
_HEXADECIMAL = r"0x[0-9a-f]+|(?=\d*[a-f])[0-9a-f]{8,}\b"
_TOKEN = re.compile(rf"{NUMBERS}|{WORDS}|{_HEXADECIMAL}|{_NUMBER}|[^\W\d]\w*|\S", re.IGNORECASE)
_IS_NUMBER = re.compile(rf"(?!{_HEXADECIMAL}){_NUMBER}", re.IGNORECASE)
_DATE = re.compile(r"\d\d:\d\d|\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\b20\d\d[01]\d[0-3]\d\b")
# Rounding may move the last printed digit by one. That is excused from the fourth significant digit on.
_COARSEST_ROUNDING = 1e-3
_SHOWN = 100


def lines_of(text: str, settings: ProgramSettings) -> list[str]:
    """Those that are compared."""
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if line and not any(re.search(each, line) for each in settings.ignore)]


def difference(expected: str, printed: str, settings: ProgramSettings) -> str | None:
    """The first line on which two outputs differ, in words. `expected` may hold marks."""
    for want, got in zip_longest(lines_of(expected, settings), lines_of(printed, settings)):
        if want is None or got is None:
            return f"the line {_shown(want or got)} is {'missing' if want else 'one too many'}"
        if want != got and not _matches(_TOKEN.findall(want), _TOKEN.findall(got), settings):
            start = _first_difference(want, got, settings)
            return f"it printed {_shown(got, start)} in place of {_shown(want, start)}"
    return None


def masked(text: str, others: Sequence[str], settings: ProgramSettings) -> str:
    """With a mark for whatever is not the same in all the other outputs, which have as many lines."""
    versions = zip(*(lines_of(each, settings) for each in (text, *others)), strict=True)
    return "".join(f"{_masked_line(line, rest, settings)}\n" for line, *rest in versions)


def unexplained(early: str, late: str, shift_s: float, settings: ProgramSettings) -> str | None:
    """A line that differs between two runs whose clocks are `shift_s` apart, and shows no date or time."""
    for one, other in zip(lines_of(early, settings), lines_of(late, settings), strict=True):
        if one != other and not _DATE.search(one):
            pairs = zip_longest(_TOKEN.findall(one), _TOKEN.findall(other), fillvalue="")
            if not all(_same(a, b, settings) or _is_shifted(a, b, shift_s) for a, b in pairs):
                return _shown(one)
    return None


@dataclass(frozen=True)
class Printed:
    """A program's steady output, which another row's can be held to. `idle` says why it proves nothing."""

    text: str
    settings: ProgramSettings
    idle: str = ""

    def difference(self, reference: Printed, /) -> str | None:
        return difference(reference.text, self.text, self.settings)


def _masked_line(line: str, others: Sequence[str], settings: ProgramSettings) -> str:
    if all(other == line for other in others):
        return line
    tokens, marks = _TOKEN.findall(line), dict[int, str]()
    for other in others:
        for own, theirs in _changes(tokens, _TOKEN.findall(other), settings):
            are_numbers = all(map(_is_numeric, [*(tokens[index] for index in own), *theirs]))
            for index in own:
                marks[index] = NUMBERS if are_numbers and marks.get(index) != WORDS else WORDS
    replacements = (marks.get(index, token) for index, token in enumerate(tokens))
    return _TOKEN.sub(lambda _: next(replacements), line)


def _changes(
    own: list[str], other: list[str], settings: ProgramSettings
) -> Iterator[tuple[range, list[str]]]:
    """The places in `own` that differ, with what stands there in `other`."""
    if len(own) == len(other):
        differing = (n for n, pair in enumerate(zip(own, other, strict=True)) if not _same(*pair, settings))
        yield from ((range(index, index + 1), [other[index]]) for index in differing)
        return
    for kind, start, end, first, last in SequenceMatcher(None, own, other, autojunk=False).get_opcodes():
        if kind != "equal":  # what is only added falls to the word before it
            yield range(start, end) or range(max(start - 1, 0), max(start, 1)), other[first:last]


def _matches(want: list[str], got: list[str], settings: ProgramSettings) -> bool:
    """A mark takes any count of its kind, since numbers that outgrow their columns run together."""
    reached = {0}
    for token in want:
        if token == WORDS:
            reached = set(range(min(reached), len(got) + 1))
        elif token == NUMBERS:
            for place in list(reached):
                while place < len(got) and _is_numeric(got[place]):
                    reached.add(place := place + 1)
        else:
            reached = {
                place + 1 for place in reached if place < len(got) and _same(token, got[place], settings)
            }
        if not reached:
            return False
    return len(got) in reached


def _is_numeric(token: str) -> bool:
    """Fortran fills a field that is too narrow with stars."""
    return token in (NUMBERS, "*", ".") or _value(token) is not None


def _value(token: str) -> float | None:
    return float(token.lower().replace("d", "e")) if _IS_NUMBER.fullmatch(token) else None


def _same(one: str, other: str, settings: ProgramSettings) -> bool:
    if one == other:
        return True
    a, b = _value(one), _value(other)
    if a is None or b is None:
        return False
    if not (math.isfinite(a) and math.isfinite(b)):
        return a == b or (math.isnan(a) and math.isnan(b))
    if all(token.lstrip("+-").isdigit() for token in (one, other)):
        return int(one) == int(other)
    size, digit = max(abs(a), abs(b)), min(_last_digit(one), _last_digit(other))
    rounding = digit * 1.001 if digit <= size * _COARSEST_ROUNDING else 0
    return abs(a - b) <= settings.rtol * size + settings.atol + rounding


def _last_digit(number: str) -> float:
    """What one unit of it is worth."""
    digits, _, exponent = number.lower().replace("d", "e").partition("e")
    return float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}")


def _is_shifted(early: str, late: str, shift_s: float) -> bool:
    """Whether these are readings of the two clocks, in seconds or in a thousandth of another such unit."""
    a, b = _value(early), _value(late)
    units = (1, 1e3, 1e6, 1e9)
    return (
        a is not None and b is not None and any(math.isclose(b - a, shift_s * u, rel_tol=1e-3) for u in units)
    )


def _first_difference(want: str, got: str, settings: ProgramSettings) -> int:
    pairs = zip(_TOKEN.finditer(want), _TOKEN.finditer(got), strict=False)
    return next((b.start() for a, b in pairs if not _same(a[0], b[0], settings)), 0)


def _shown(line: str | None, around: int = 0) -> str:
    line, start = line or "", max(around - _SHOWN // 2, 0) if len(line or "") > _SHOWN else 0
    return repr(
        ("…" if start else "") + line[start : start + _SHOWN] + ("…" if len(line) > start + _SHOWN else "")
    )
