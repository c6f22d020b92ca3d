"""The static counts of PTX files, for `ptxlab metrics`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ptxlab import ptx
from ptxlab.diagnose.inputs import Code, naming
from ptxlab.display.document import Document, Heading, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.display.names import short_names
from ptxlab.passes.analyses import soft_stack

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
_SOFT = "soft_stack_bytes"
_LEGEND = "generic, global, shared and local count memory accesses in the text. --json gives every metric."


@dataclass(frozen=True, repr=False)
class Counts(Document):
    """`files` has the records of `ModuleMetrics` for each file."""

    files: list[tuple[str, list[dict[str, object]]]]

    @classmethod
    def of(cls, subjects: Iterable[Code]) -> "Counts":
        files = []
        for code in subjects:
            module = code.whole
            with naming(code.label):
                records = ptx.ModuleMetrics(module).records()
                if any(variable.name == soft_stack.POINTERS for variable in module.variables):
                    frames = {f.name: soft_stack.soft_stack_bytes(f) for f in module.functions}
                    records = [record | {_SOFT: frames[str(record["name"])]} for record in records]
            files.append((code.label, records))
        return cls(files)

    def records(self) -> list[dict[str, object]]:
        return [{"file": path, **record} for path, records in self.files for record in records]

    def parts(self) -> Iterator[Part]:
        for path, records in self.files:
            yield Heading(path)
            yield _table(records) if records else Paragraph("No function has a body.")
        yield Paragraph([(_LEGEND, "faint")])


def _table(records: list[dict[str, object]]) -> Grid:
    own = [record for record in records if not record.get("runtime")]
    short = short_names(str(record["name"]) for record in own)
    shown = _SHOWN | ({_SOFT: "soft\nstack"} if _SOFT in records[0] else {})
    rows: list[list[Text]] = []
    for record in own:
        name, total = short[str(record["name"])], record.get("with_callees")
        label: Text = [(name, "strong"), (" (kernel)", "faint")] if total else name
        rows.append([label, *(str(record[column]) for column in shown)])
        if isinstance(total, dict) and total["ptx_instructions"] != record["ptx_instructions"]:
            rows.append(["  with callees", *(str(total.get(column, "")) for column in shown)])
        if runtime := record.get("runtime_ptx_instructions"):
            rows.append(
                [[("  and in the runtime", "faint")], str(runtime), *("" for _ in range(len(shown) - 1))]
            )
    return Grid("<" + ">" * len(shown), rows, ["function", *shown.values()])
