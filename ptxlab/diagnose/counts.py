"""The static counts of PTX files, for `ptxlab metrics`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from ptxlab import ptx
from ptxlab.analysis.document import Cell, Document, Heading, Paragraph, Part, Table
from ptxlab.analysis.names import short_names
from ptxlab.diagnose.inputs import naming

# What fits 100 columns: each heading has two lines.
_SHOWN = {
    "ptx_instructions": ("", "instrs"),
    "generic_accesses": ("", "generic"),
    "global_accesses": ("", "global"),
    "shared_accesses": ("", "shared"),
    "local_accesses": ("", "local"),
    "ptx_local_bytes": ("local", "bytes"),
    "ptx_param_bytes": ("param", "bytes"),
    "calls": ("", "calls"),
    "loops": ("", "loops"),
    "virtual_regs": ("virtual", "regs"),
    "max_live_regs": ("live", "regs"),
}
_LEGEND = "generic, global, shared and local count memory accesses in the text. --json gives every metric."


@dataclass(frozen=True, repr=False)
class Counts(Document):
    """`files` has the records of `ModuleMetrics` for each file."""

    files: list[tuple[str, list[dict[str, Any]]]]

    @classmethod
    def of(cls, paths: Iterable[str]) -> "Counts":
        files = []
        for path in paths:
            module = ptx.read(path)
            with naming(path):
                files.append((path, ptx.ModuleMetrics(module).records()))
        return cls(files)

    def records(self) -> list[dict[str, Any]]:
        return [{"file": path, **record} for path, records in self.files for record in records]

    def parts(self) -> Iterator[Part]:
        for path, records in self.files:
            yield Heading(path)
            yield _table(records) if records else Paragraph("No function has a body.")
        yield Paragraph([(_LEGEND, "faint")])


def _table(records: list[dict[str, Any]]) -> Table:
    short = short_names(record["name"] for record in records)
    upper, lower = zip(("", "function"), *_SHOWN.values(), strict=True)
    rows: list[list[Cell]] = [[[(word, "faint")] for word in lower]]
    for record in records:
        total = record.get("with_callees")
        name = [(short[record["name"]], "strong" if total else ""), (" (kernel)" * bool(total), "faint")]
        rows.append([name, *(str(record[column]) for column in _SHOWN)])
        if total and total["ptx_instructions"] != record["ptx_instructions"]:
            rows.append(["  with callees", *(str(total[column]) for column in _SHOWN)])
    return Table("<" + ">" * len(_SHOWN), rows, upper)
