"""The `%%ptxlab` cell magic, which `%load_ext ptxlab` installs."""

import argparse
import shlex
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, NoReturn

from ptxlab.analysis.document import Cell, Document, Heading, Paragraph, Part, Table
from ptxlab.diagnose.explain.listing import plain_listing
from ptxlab.errors import Error, UsageError
from ptxlab.pipeline.api import build
from ptxlab.ptx import parse
from ptxlab.ptx.syntax import highlight
from ptxlab.results.folder import KEY, Folder, Row

# `#line` makes a compiler's messages count from the top of the cell, whose first line is the magic's.
_PRELUDE = '#include <ptxlab.h>\n#line 2 "cell"\n'
_METRICS = (
    "aggregates_effective", "ptx_instructions", "ptx_local_bytes", "generic_accesses", "loops",
    "virtual_regs", "max_live_regs", "sass_instructions", "registers", "stack_bytes", "spill_bytes",
)  # fmt: skip


@dataclass(frozen=True, repr=False)
class Variants(Document):
    """One kernel's variants side by side: a column for each of `rows`, above its listing."""

    rows: Sequence[Row]
    listings: Sequence[str]

    def parts(self) -> Iterator[Part]:
        varying = [c for c in KEY if c == "toolchain" or len({row[c] for row in self.rows}) > 1]
        labels = [" ".join(str(row[column]) for column in varying) for row in self.rows]
        figures: list[list[Cell]] = [
            [name, *("-" if row.get(name) is None else str(row[name]) for row in self.rows)]
            for name in ("compiler", "status", *_METRICS)
            if any(row.get(name) is not None for row in self.rows)
        ]
        yield Table("<" + ">" * len(labels), figures, ("", *labels))
        for label, row in zip(labels, self.rows, strict=True):
            if row["status"] != "ok":
                yield Heading(f"{label}: {row['status']}")
                yield Table("<", [[[(line, "removed")]] for line in row["detail"].splitlines()], listing=True)
            elif row.get("aggregates_effective", row["aggregates"]) != row["aggregates"]:
                yield Paragraph([(f"{label}: {row['detail']}", "note")])
        built = {label: text.splitlines() for label, text in zip(labels, self.listings, strict=True) if text}
        lines = zip_longest(*built.values(), fillvalue="")
        cells = [[highlight.spans(line.expandtabs(2)) for line in row] for row in lines]
        if built:
            yield Table("<" * len(built), cells, list(built), listing=True)


class _Options(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__("%%ptxlab", add_help=False)
        for option in ("toolchain", "aggregates", "opt", "passes", "arch", "name"):
            self.add_argument(f"--{option}")
        self.add_argument("--sass", action="store_true")

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")


def load_ipython_extension(shell: Any) -> None:
    def magic(line: str, cell: str) -> Variants | None:
        """Compile a cell of C with each compiler, and show the metrics and the PTX side by side.

        --toolchain, --aggregates, --opt, --passes, --arch   as for `ptxlab build`; commas separate choices
        --sass        show the machine code in place of PTX
        --name NAME   keep the results in a variable
        """
        try:
            return _run(line, cell, shell.user_ns)
        except Error as error:
            print(error, file=sys.stderr)
            return None

    shell.register_magic_function(magic, "cell", "ptxlab")


def _run(line: str, cell: str, variables: dict[str, Any]) -> Variants:
    parser = _Options()
    try:
        options = parser.parse_args(shlex.split(line))
    except ValueError as error:  # an unclosed quotation mark
        parser.error(str(error))
    with tempfile.TemporaryDirectory(prefix="ptxlab-") as scratch:
        source = Path(scratch, "cell.c")
        source.write_text(_PRELUDE + cell, encoding="utf-8")
        lab = build(
            source, toolchains=options.toolchain, aggregates=options.aggregates or "default", opt=options.opt,
            passes=options.passes, arch=options.arch,
        )  # fmt: skip
    if options.name:
        variables[options.name] = lab
    return Variants(lab.folder.rows, [_listing(lab.folder, row, options.sass) for row in lab.folder.rows])


def _listing(folder: Folder, row: Row, sass: bool) -> str:
    if sass:
        return folder.sass(row) if "sass_file" in row else ""
    return plain_listing(parse(folder.ptx(row))) if "ptx_file" in row else ""
