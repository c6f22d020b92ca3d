"""What a source file says about the program around it, found without a compiler."""

from __future__ import annotations

import codecs
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ptxlab.errors import UsageError
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.offload.languages import Model

_FORTRAN = (".f", ".for", ".ftn", ".f90", ".f95", ".f03", ".f08")
SOURCE_SUFFIXES = {
    ".c": Language.C,
    ".cu": Language.CUDA,
    **dict.fromkeys((".cpp", ".cc", ".cxx", ".c++"), Language.CXX),
    **dict.fromkeys(_FORTRAN, Language.FORTRAN),
}
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inc", ".inl", ".tpp", ".def")

_STRING = r'"(?:\\.|[^"\\\n])*"'
_STRING_OR_COMMENT = re.compile(rf"({_STRING}|'(?:\\.|[^'\\\n])')|//[^\n]*|/\*.*?\*/", re.DOTALL)
_INCLUDE = re.compile(r"""(?im)^[ \t]*#?[ \t]*include[ \t]*["'<]([^"'>\n]+)["'>]""")
_CONDITIONAL = re.compile(r"[ \t]*#[ \t]*(ifdef|ifndef|if|elif|else|endif)\b(.*)")
_MAIN = re.compile(r"(?<![\w.>:])main\s*\((?:[^()]|\([^()]*\))*\)\s*(?:noexcept\s*)?(?:->\s*int\s*)?[{\w]")
_NAMED_PROGRAM = re.compile(r"(?im)^\s*program\s+\w+")
# A main program may go without its first statement, and nothing else then ends the file.
_FORTRAN_UNIT = re.compile(r"(?i)\s*(?:[\w()*=, ]*\s)?(?:(?:sub)?module|subroutine|function|block\s*data)\b")
_SIGNS = {
    Model.OPENMP: re.compile(r"(?i)(?:pragma\W+|[!c*]\$|\[\[\s*)omp\b\W*(?:directive\W*)?target\b"),
    Model.OPENACC: re.compile(r"(?i)(?:pragma\W+|[!c*]\$)acc\s"),
    Model.CUDA: re.compile(r"\b__global__\b"),
}
_SINGLE_IN_C = re.compile(r"\b(?:float[234]?|_Float(?:16|32)|_*half2?)\b")
# A declaration whose kind is not one of the usual ways to ask for eight bytes.
_SINGLE_IN_FORTRAN = re.compile(
    r"(?im)^\s*(?:real|complex)\b(?!\s*(?:\*\s*(?:8|16)|\(\s*(?:kind\s*=\s*)?(?:8|dp|real64|c_double)\s*\)))"
)
_LOOKS_LIKE_CXX = re.compile(r"\b(?:std::|template\s*<|namespace\s|class\s+\w+\s*[:{])|include\s*<\w+>")


@dataclass(frozen=True)
class Macros:
    """`given` are defined by the flags. Any of `possible` may be defined by the time that it is tested."""

    given: frozenset[str] = frozenset()
    possible: frozenset[str] = frozenset()

    def defined(self, name: str) -> bool | None:
        if name in self.given:
            return True
        return None if name in self.possible or name.startswith("_") else False

    def holds(self, condition: str) -> bool | None:
        """The value of an #if that only asks which macros are defined, or None where that is open."""
        plain = re.sub(r"\bdefined\s*\(\s*(\w+)\s*\)", r"defined \1", condition)
        if "(" in plain:
            return None
        choices = [[self._term(term) for term in choice.split("&&")] for choice in plain.split("||")]
        if any(all(choice) for choice in choices):
            return True
        return False if all(False in choice for choice in choices) else None

    def _term(self, term: str) -> bool | None:
        found = re.fullmatch(r"\s*(!?)\s*(defined\s+)?(\w+)\s*", term)
        if not found:
            return None
        negated, asks, name = found.groups()
        value = bool(int(name)) if name.isdecimal() else self.defined(name)
        if value is None or (value and not asks and not name.isdecimal()):
            return None
        return value != bool(negated)


class Scanned:
    """A source or a header."""

    def __init__(self, path: Path, content: bytes) -> None:
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise UsageError(f"{path} is in UTF-16, which compilers do not read; save it as UTF-8")
        self.path = path
        self._raw = os.fsdecode(b"\n".join(content.removeprefix(codecs.BOM_UTF8).splitlines()))

    @cached_property
    def language(self) -> Language | None:
        """`.C` is C++ to compilers, and C to a system that writes every name in capitals."""
        if self.path.suffix == ".C" and _LOOKS_LIKE_CXX.search(self._raw):
            return Language.CXX
        return SOURCE_SUFFIXES.get(self.path.suffix.lower())

    @cached_property
    def text(self) -> str:
        """Without comments, and with continued lines joined."""
        if self.language is Language.FORTRAN:
            fixed_form = self.path.suffix.lower() in _FORTRAN[:3]
            return re.sub(
                r"(?im)^(?:[c*]|\s*!)(?!\$).*" if fixed_form else r"(?m)^\s*!(?!\$).*", "", self._raw
            )
        return _STRING_OR_COMMENT.sub(lambda found: found[1] or " ", self._raw.replace("\\\n", ""))

    @property
    def includes(self) -> list[str]:
        return _INCLUDE.findall(self.text)

    @property
    def defines(self) -> list[str]:
        return re.findall(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)", self.text)

    @property
    def strings(self) -> set[str]:
        """Each short string, in case it is a data file's name."""
        return {found[1] for found in re.findall(r"""(["'])([^"'\n]{1,200})\1""", self.text)}

    @property
    def modules(self) -> set[str]:
        """The Fortran modules that it defines."""
        return set(re.findall(r"(?m)^\s*module\s+(\w+)\s*(?:[!;].*)?$", self.text.lower()))

    @property
    def used_modules(self) -> set[str]:
        uses = r"(?m)^\s*(?:use\b\s*(?:,\s*non_intrinsic\s*)?(?:::)?|submodule\s*\()\s*(\w+)"
        return set(re.findall(uses, self.text.lower())) - self.modules

    def under(self, macros: Macros) -> Compiled:
        return Compiled(self.language, "\n".join(_live_lines(self.text, macros)))


@dataclass(frozen=True)
class Compiled:
    """The part of a file that the flags do not turn off."""

    language: Language | None
    text: str

    @property
    def includes(self) -> list[str]:
        return _INCLUDE.findall(self.text)

    @property
    def has_main(self) -> bool:
        if self.language is not Language.FORTRAN:
            return bool(_MAIN.search(re.sub(_STRING, '""', self.text)))
        statements = [line for line in self.text.splitlines() if line.strip() and line.strip()[0] not in "#!"]
        if not statements or _NAMED_PROGRAM.search(self.text):
            return bool(statements)
        ending = re.fullmatch(r"(?i)\s*end\s*(program\s*)?(?:!.*)?", statements[-1])
        if not ending:
            return False
        after_a_unit = re.search(r"(?im)^\s*end\s*(?:module|subroutine|function)\b", self.text)
        return bool(ending[1] or after_a_unit or not _FORTRAN_UNIT.match(statements[0]))

    @property
    def has_single_precision(self) -> bool:
        signs = _SINGLE_IN_FORTRAN if self.language is Language.FORTRAN else _SINGLE_IN_C
        return bool(signs.search(re.sub(_STRING, '""', self.text)))

    @property
    def models(self) -> set[Model]:
        return {model for model, sign in _SIGNS.items() if sign.search(self.text)}


def _live_lines(text: str, macros: Macros) -> Iterator[str]:
    # For each open #if: whether this branch may be taken, and whether one so far surely is.
    nested: list[tuple[bool, bool]] = []
    for line in text.splitlines():
        found = _CONDITIONAL.match(line)
        if not found:
            if all(live for live, _ in nested):
                yield line
            continue
        word, rest = found.groups()
        settled = not word.startswith("if") and bool(nested) and nested.pop()[1]
        if word != "endif":
            value = macros.holds(
                {"ifdef": f"defined {rest}", "ifndef": f"!defined {rest}", "else": "1"}.get(word, rest)
            )
            nested.append((not settled and value is not False, settled or value is True))
