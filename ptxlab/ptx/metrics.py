"""Static counts over PTX. docs/columns.md defines each."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, fields

from ptxlab.ptx import collector, images, isa
from ptxlab.ptx.flow import symbols
from ptxlab.ptx.flow.body import Body
from ptxlab.ptx.flow.liveness import Liveness
from ptxlab.ptx.flow.loops import loop_bodies
from ptxlab.ptx.syntax.tree import Function, Module, Variable, parameter_offsets

Metrics = dict[str, int]


@dataclass(frozen=True)
class PtxMetrics:
    ptx_instructions: int
    ptx_arithmetic: int
    ptx_logic: int
    ptx_compare: int
    ptx_move: int
    ptx_convert: int
    ptx_memory: int
    ptx_control: int
    ptx_sync: int
    ptx_tensor: int
    ptx_other: int
    generic_accesses: int
    global_accesses: int
    shared_accesses: int
    local_accesses: int
    param_accesses: int
    const_accesses: int
    accesses_8bit: int
    accesses_16bit: int
    accesses_32bit: int
    accesses_64bit: int
    accesses_128bit: int
    accesses_256bit: int
    ptx_local_bytes: int
    ptx_param_bytes: int
    calls: int
    branches: int
    loops: int
    predicated: int
    virtual_regs: int
    max_live_regs: int
    max_live_words: int


COLUMNS = tuple(field.name for field in fields(PtxMetrics))
_PEAKS = ("max_live_regs", "max_live_words")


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
    for variable in (*function.formals, *declared):
        copies = 1 if variable.count is None else variable.count
        if variable.space == "reg":
            counts["virtual_regs"] += copies
        elif variable.space == "local":
            counts["ptx_local_bytes"] += copies * variable.size
    # Up to ISA 1.3 a kernel declares its parameters in its body.
    old_style = function.is_kernel and not function.params and not counts["calls"]
    parameters = declared if old_style else function.params
    counts["ptx_param_bytes"] = parameter_offsets([p for p in parameters if p.space == "param"])[1]
    liveness = Liveness(body)
    counts["loops"] = len(loop_bodies(liveness.blocks))
    counts["max_live_regs"], counts["max_live_words"] = liveness.pressure()
    return {column: counts[column] for column in COLUMNS}


class ModuleMetrics:
    """The counts of a module's functions, each computed once. `runtime` names the runtime's."""

    @collector.paused()
    def __init__(self, module: Module) -> None:
        self.functions = {function.name: function_metrics(function) for function in module.functions}
        self.runtime = images.runtime_names(module)
        self._kinds = {function.name: function.kind for function in module.functions}
        self._graph = symbols.references(module)

    def reached_by(self, *names: str) -> set[str]:
        """Some functions, and those that they call or take the address of."""
        return symbols.reachable(self._graph, names) & self.functions.keys()

    def with_callees(self, name: str) -> Metrics:
        """A function's counts plus those of each of the user's that it reaches, however often it calls it."""
        return vars(self._total([name], self.reached_by(name) - self.runtime | {name}))

    def runtime_instructions(self, *names: str) -> int:
        return sum(
            self.functions[name]["ptx_instructions"] for name in self.reached_by(*names) & self.runtime
        )

    def of_kernels(self, *names: str) -> PtxMetrics:
        """The counts of some kernels and all that they can reach. A function that they share counts once."""
        return self._total(names, self.reached_by(*names))

    def _total(self, kernels: Collection[str], functions: Collection[str]) -> PtxMetrics:
        parts = [self.functions[name] for name in functions]
        total = {c: (max if c in _PEAKS else sum)(part[c] for part in parts) for c in COLUMNS}
        total["ptx_param_bytes"] = max(self.functions[name]["ptx_param_bytes"] for name in kernels)
        return PtxMetrics(**total)

    def records(self) -> list[dict[str, object]]:
        """Each function's name, kind (`entry` or `func`) and counts; a kernel's `with_callees` too.

        Where there is a runtime, `runtime` marks its functions, and kernels have `runtime_ptx_instructions`.
        """
        records = []
        for name, kind in self._kinds.items():
            record: dict[str, object] = {"name": name, "kind": kind, **self.functions[name]}
            if self.runtime:
                record["runtime"] = name in self.runtime
            if kind == "entry":
                record["with_callees"] = self.with_callees(name)
            if kind == "entry" and self.runtime:
                record["runtime_ptx_instructions"] = self.runtime_instructions(name)
            records.append(record)
        return records
