"""The static counts of PTX files, for `ptxlab metrics`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ptxlab import ptx
from ptxlab.diagnose.inputs import naming
from ptxlab.display.document import Document, Heading, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.display.names import short_names

# What fits 100 columns, with the headings.
_SHOWN = {
    "ptx_instructions": "instrs",
    "generic_accesses": "generic",
    "global_accesses": "global",
    "shared_accesses": "shared",
    "local_accesses": "local",
    "ptx_local_bytes": "local\nbytes",
    "ptx_param_bytes": "param\nbytes",
    "calls": "calls",
    "loops": "loops",
    "virtual_regs": "virtual\nregs",
    "max_live_regs": "live\nregs",
}
_LEGEND = "generic, global, shared and local count memory accesses in the text. --json gives every metric."


@dataclass(frozen=True, repr=False)
class Counts(Document):
    """`files` has the records of `ModuleMetrics` for each file."""

    files: list[tuple[str, list[dict[str, object]]]]

    @classmethod
    def of(cls, paths: Iterable[str]) -> "Counts":
        files = []
        for path in paths:
            module = ptx.read(path)
            with naming(path):
                files.append((path, ptx.ModuleMetrics(module).records()))
        return cls(files)

    def records(self) -> list[dict[str, object]]:
        return [{"file": path, **record} for path, records in self.files for record in records]

    def parts(self) -> Iterator[Part]:
        for path, records in self.files:
            yield Heading(path)
            yield _table(records) if records else Paragraph("No function has a body.")
        yield Paragraph([(_LEGEND, "faint")])


def _table(records: list[dict[str, object]]) -> Grid:
    short = short_names(str(record["name"]) for record in records)
    rows: list[list[Text]] = []
    for record in records:
        name, total = short[str(record["name"])], record.get("with_callees")
        label: Text = [(name, "strong"), (" (kernel)", "faint")] if total else name
        rows.append([label, *(str(record[column]) for column in _SHOWN)])
        if isinstance(total, dict) and total["ptx_instructions"] != record["ptx_instructions"]:
            rows.append(["  with callees", *(str(total[column]) for column in _SHOWN)])
    return Grid("<" + ">" * len(_SHOWN), rows, ["function", *_SHOWN.values()])
