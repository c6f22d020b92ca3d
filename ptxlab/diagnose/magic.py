"""The `%%ptxlab` cell magic, which `%load_ext ptxlab` installs."""

import argparse
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import pandas as pd

from ptxlab.diagnose.explain.listing import plain_listing
from ptxlab.display.document import Document, Heading, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.errors import Error, Status, UsageError, choose
from ptxlab.pipeline.api import build
from ptxlab.ptx import parse
from ptxlab.ptx.syntax import highlight
from ptxlab.results.frames import Lab
from ptxlab.results.records import KEY

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

# `#line` makes a compiler's messages count from the top of the cell, whose first line is the magic's.
_LINE = '#line 2 "cell"\n'
_HEADER = "#include <ptxlab.h>\n"
# What gives a cell's language away, in the order of asking. Anything else is C.
_SIGNS = {
    "ptx": r"^\s*\.(?:version|target)\s",
    "ll": r"^(?:define\b.*@|target (?:triple|datalayout) =)",
    "cu": r"\b__(?:global|device)__\b",
    "cpp": r"\b(?:template\s*<|namespace\s+\w*\s*\{|class\s+\w+\s*[:{])|\w::\w|#\s*include\s*<\w+>",
    "f90": r"(?i)^\s*end\s+program\b",
    "c": "",
}
_COMMENT_OR_STRING = re.compile(r'//.*|(?s:/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"')
_METRICS = (
    "aggregates_effective", "ptx_instructions", "ptx_local_bytes", "generic_accesses", "loops",
    "virtual_regs", "max_live_regs", "sass_instructions", "registers", "stack_bytes", "spill_bytes",
)  # fmt: skip


@dataclass(frozen=True, repr=False)
class Variants(Document):
    """One kernel's variants side by side: a column for each of `rows`, above its listing."""

    rows: Sequence[pd.Series]
    listings: Sequence[str]

    def parts(self) -> Iterator[Part]:
        varying = [c for c in KEY if c == "toolchain" or len({row[c] for row in self.rows}) > 1]
        labels = [" ".join(str(row[column]) for column in varying) for row in self.rows]
        figures: list[list[Text]] = [
            [name, *(_figure(row.get(name, "-")) for row in self.rows)]
            for name in ("compiler", "status", *_METRICS)
            if any(name in row for row in self.rows)
        ]
        yield Grid("<" + ">" * len(labels), figures, ("", *labels))
        for label, row in zip(labels, self.rows, strict=True):
            if not Status(row["status"]).has_code:
                yield from _messages(f"{label}: {row['status']}", row["detail"], "removed")
            elif row.get("aggregates_effective", row["aggregates"]) != row["aggregates"]:
                yield Paragraph([(f"{label}: {row['detail']}", "note")])
            if row.get("warnings"):
                yield from _messages(f"{label}: warnings", row["warnings"], "note")
        built = {label: text.splitlines() for label, text in zip(labels, self.listings, strict=True) if text}
        lines = zip_longest(*built.values(), fillvalue="")
        cells = [[highlight.spans(line.expandtabs(2)) for line in row] for row in lines]
        if built:
            yield Grid("<" * len(built), cells, list(built), listing=True)


def _figure(value: object) -> str:
    return f"{value:.0f}" if isinstance(value, float) else str(value)


def _messages(title: str, text: str, style: str) -> Iterator[Part]:
    yield Heading(title)
    yield Grid("<", [[[(line, style)]] for line in text.splitlines()], listing=True)


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__("%%ptxlab", add_help=False)
        for option in (
            "toolchain",
            "aggregates",
            "opt",
            "passes",
            "arch",
            "language",
            "flags",
            "args",
            "name",
        ):
            self.add_argument(f"--{option}")
        self.add_argument("--sass", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")


def load_ipython_extension(shell: "InteractiveShell") -> None:
    def magic(line: str, cell: str) -> Variants | None:
        """Compile a cell of C, C++, CUDA, LLVM IR or PTX, and show the metrics and the PTX side by side.

        --toolchain, --aggregates, --opt, --passes, --arch   as for `ptxlab build`; commas separate choices
        --flags, --args   likewise
        --language c|cpp|cu|f90|ll|ptx   where the cell's text does not give it away
        --sass        show the machine code in place of PTX
        --name NAME   keep the results in a variable
        """
        try:
            return _run(line, cell, shell.user_ns)
        except Error as error:
            print(error, file=sys.stderr)
            return None

    shell.register_magic_function(magic, "cell", "ptxlab")


def _run(line: str, cell: str, variables: dict[str, object]) -> Variants:
    parser = _Options()
    try:
        options = parser.parse_args(_joined(shlex.split(line)))
    except ValueError as error:  # an unclosed quotation mark
        parser.error(str(error))
    with tempfile.TemporaryDirectory(prefix="ptxlab-") as scratch:
        code = _COMMENT_OR_STRING.sub('""', cell)
        guess = next(suffix for suffix, sign in _SIGNS.items() if re.search(sign, code, re.MULTILINE))
        suffix = choose("language", options.language or guess, _SIGNS)
        source = Path(scratch, f"cell.{suffix}")
        source.write_text(_prelude(suffix, code) + cell, encoding="utf-8")
        lab = build(
            source, toolchains=options.toolchain, aggregates=options.aggregates or "default", opt=options.opt,
            passes=options.passes, arch=options.arch, flags=options.flags, args=options.args,
        )  # fmt: skip
    if options.name:
        variables[options.name] = lab
    rows = [row.dropna() for _, row in lab.variants.iterrows()]
    return Variants(rows, [_listing(lab, row, options.sass) for row in rows])


def _joined(words: list[str]) -> list[str]:
    """argparse would take the `-DN=4` of `--flags -DN=4` for an option of its own."""
    rest = iter(words)
    return [f"{word}={next(rest, '')}" if word in ("--flags", "--args") else word for word in rest]


def _prelude(suffix: str, code: str) -> str:
    """Kernels in C and C++ get ptxlab.h. A blank line stands for the magic's where there is no `#line`."""
    if suffix not in ("c", "cpp", "cu"):
        return "\n"
    return _LINE if suffix == "cu" or re.search(r"\bmain\s*\(", code) else _HEADER + _LINE


def _listing(lab: Lab, row: pd.Series, sass: bool) -> str:
    if sass:
        return lab.sass(row.name) if "sass_file" in row else ""
    return plain_listing(parse(lab.ptx(row.name))) if "ptx_file" in row else ""
