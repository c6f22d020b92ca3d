"""Static counts over PTX. docs/columns.md defines each."""

from collections import Counter
from typing import Any

from ptxlab.ptx import collector, isa, symbols
from ptxlab.ptx.body import Body
from ptxlab.ptx.flow import loop_headers
from ptxlab.ptx.liveness import Liveness
from ptxlab.ptx.tree import Function, Module, Variable
from ptxlab.ptx.types import MEMORY_SPACES

Metrics = dict[str, int]

WIDTHS = (1, 2, 4, 8, 16, 32)
COLUMNS = (
    "ptx_instructions",
    *(f"ptx_{name}" for name in isa.CLASSES),
    *(f"{space}_accesses" for space in ("generic", *MEMORY_SPACES)),
    *(f"accesses_{8 * width}bit" for width in WIDTHS),
    *("ptx_local_bytes", "ptx_param_bytes", "calls", "branches", "loops", "predicated"),
    *("virtual_regs", "max_live_regs", "max_live_words"),
)
_PEAKS = ("max_live_regs", "max_live_words")


def parameter_offsets(parameters: list[Variable]) -> tuple[list[int], int]:
    """Where each parameter starts in the block that holds them all, and the size of that block."""
    offsets, end = [], 0
    for parameter in parameters:
        offsets.append(-(-end // parameter.alignment) * parameter.alignment)
        end = offsets[-1] + parameter.size
    return offsets, end


@collector.paused()
def function_metrics(function: Function) -> Metrics:
    """The counts of one function's own body."""
    counts: Counter[str] = Counter()
    body = Body.of(function)
    for instruction in body.instructions():
        counts["ptx_instructions"] += 1
        counts[f"ptx_{isa.class_of(instruction)}"] += 1
        counts["predicated"] += instruction.guard is not None
        if instruction.opcode in isa.ACCESSES:
            counts[f"{isa.space(instruction)}_accesses"] += 1
            counts[f"accesses_{8 * isa.width(instruction)}bit"] += 1
        counts["calls"] += instruction.opcode == "call"
        counts["branches"] += instruction.opcode in isa.BRANCHES
    declared = [statement for statement in function.statements() if isinstance(statement, Variable)]
    for variable in (*function.results, *function.params, *declared):
        copies = 1 if variable.count is None else variable.count
        counts["virtual_regs"] += copies * (variable.space == "reg")
        counts["ptx_local_bytes"] += copies * variable.size * (variable.space == "local")
    # Up to ISA 1.3 a kernel declares its parameters in its body.
    old_style = function.is_kernel and not function.params and not counts["calls"]
    parameters = declared if old_style else function.params
    counts["ptx_param_bytes"] = parameter_offsets([p for p in parameters if p.space == "param"])[1]
    liveness = Liveness(body)
    counts["loops"] = len(loop_headers(liveness.blocks))
    counts["max_live_regs"], counts["max_live_words"] = liveness.pressure()
    return {column: counts[column] for column in COLUMNS}


class ModuleMetrics:
    """The counts of a module's functions, each computed once."""

    def __init__(self, module: Module) -> None:
        self.functions = {function.name: function_metrics(function) for function in module.functions}
        self._kinds = {function.name: function.kind for function in module.functions}
        self._graph = symbols.references(module)

    def with_callees(self, name: str) -> Metrics:
        """A function's counts plus those of each function that it can reach, however often it calls it."""
        parts = [self.functions[n] for n in symbols.reachable(self._graph, [name]) if n in self.functions]
        total = {c: (max if c in _PEAKS else sum)(part[c] for part in parts) for c in COLUMNS}
        return total | {"ptx_param_bytes": self.functions[name]["ptx_param_bytes"]}

    def records(self) -> list[dict[str, Any]]:
        """Each function's name, kind (`entry` or `func`) and counts; a kernel's `with_callees` too."""
        return [
            {"name": name, "kind": kind, **self.functions[name]}
            | ({"with_callees": self.with_callees(name)} if kind == "entry" else {})
            for name, kind in self._kinds.items()
        ]
