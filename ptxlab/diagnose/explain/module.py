"""A whole module, explained."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ptxlab.diagnose.explain import findings, offloading, registers
from ptxlab.diagnose.explain.conventions import Convention, convention
from ptxlab.diagnose.explain.listing import Annotated, Annotator
from ptxlab.diagnose.explain.registers import Allocation, Registers
from ptxlab.diagnose.inputs import Code
from ptxlab.diagnose.offload import region_figures, target_regions
from ptxlab.display.document import Document, Heading, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.display.names import short_names
from ptxlab.display.producer import Producer, producer
from ptxlab.passes.analyses.traffic import traffic
from ptxlab.ptx import Body, Function, ModuleMetrics, Variable
from ptxlab.ptx.syntax import highlight

_SYMBOL = re.compile(r"(?:_Z|__omp_offloading_)[\w$]+")
_REGISTER_COLUMNS = (
    "function",
    "virtual",
    "used",
    "live at once",
    "live, 32-bit words",
    "physical",
    "stack",
    "spills",
)
_REGION_COLUMNS = ("kernel", "its body", "instructions", "in the runtime", "soft stack")
_ABOUT_REGIONS = (
    "Each target region is a kernel. Instructions are those in the text of the user's functions that it can "
    "reach, and of the runtime's, which are not listed below. The soft stack is in bytes."
)
_ABOUT_ORIGINS = (
    "Each source line stands above the PTX that came from it, and ⇒ marks the SASS that ptxas made of an "
    "instruction. ptxas merges, repeats and moves instructions, so many have none of their own."
)
_ABOUT_REGISTERS = (
    "Virtual registers are only names, and their number says nothing of the cost. Live ones hold a value "
    "that is still needed, which is a rough guide. Physical ones are the 32-bit registers that ptxas gives "
    "each thread after its own optimisations, and they limit how many threads run at once. Stack and "
    "spills are bytes of local memory for each thread."
)


@dataclass(frozen=True)
class FunctionExplanation:
    name: str
    is_kernel: bool
    convention: Convention
    findings: tuple[str, ...]
    registers: Registers
    listing: tuple[Annotated, ...]


@dataclass(frozen=True)
class Origins:
    """For the lines of a row's PTX, the source that each came from and the machine code that it became."""

    source: Mapping[int, str]
    sass: Mapping[int, Sequence[str]]
    lack: str


@dataclass(frozen=True, repr=False)
class ModuleExplanation(Document):
    """`arch` is what ptxas was asked about, and `no_physical` why it left some counts out.

    `regions` has the cells of a table of an offload program's target regions.
    """

    source: str
    producer: Producer
    preamble: Sequence[Annotated]
    functions: Sequence[FunctionExplanation]
    short: Mapping[str, str]
    arch: str | None
    no_physical: str
    regions: Sequence[list[Text]] = ()
    origins: Origins | None = None

    def parts(self) -> Iterator[Part]:
        yield Heading(self.source)
        mangled = any(map(_SYMBOL.match, self.short))
        shortened = " Mangled names are shown as in the source." if mangled else ""
        yield Paragraph(
            f"Written by {self.producer.description}. PTX is a portable assembly language: ptxas, or the "
            f"driver, compiles it again into the GPU's machine code (SASS).{shortened}"
        )
        if self.origins and self.origins.sass:
            yield Paragraph(_ABOUT_ORIGINS)
        if self.origins and self.origins.lack:
            yield Paragraph([(self.origins.lack, "note")])
        if self.regions:
            yield Heading("Target regions")
            yield Grid("<<>>>", self.regions, _REGION_COLUMNS)
            yield Paragraph(_ABOUT_REGIONS)
        yield self._listing(self.preamble, None)
        said: set[str] = set()
        for function in self.functions:
            yield Heading(f"{'Kernel' if function.is_kernel else 'Function'} {self.short[function.name]}")
            if function.convention.summary not in said:
                said.add(function.convention.summary)
                yield Paragraph(function.convention.summary)
            yield self._listing(function.listing, self.origins)
        if noted := [[self.short[f.name], self._plain(text)] for f in self.functions for text in f.findings]:
            yield Heading("Worth a look")
            yield Grid("<<", noted)
        if self.functions:
            yield from self._registers()

    def _plain(self, text: str) -> str:
        """`text` with mangled names cut down; Numba's run to hundreds of characters."""

        def short(match: re.Match[str]) -> str:
            symbol, found, position = match[0].rpartition("_param_")
            if found and symbol in self.short:
                return self.short[symbol] + found + position
            return "NumbaEnv" if "NumbaEnv" in match[0] else self.short.get(match[0], match[0])

        return _SYMBOL.sub(short, text)

    def _listing(self, lines: Sequence[Annotated], origins: Origins | None) -> Grid:
        rows: list[list[Text]] = []
        origins, shown = origins or Origins({}, {}, ""), ""
        for line in lines:
            if (source := origins.source.get(line.line, shown)) != shown:
                rows.append(["", [(shown := source, "strong")]])
            code = highlight.spans(self._plain(line.code))
            rows.append([[(str(line.line or ""), "faint")], code, self._plain(line.meaning)])
            # A function's prologue goes by the line after its first, and is shown under its name.
            made = origins.sass.get(line.line + 1 if line is lines[0] else line.line, ())
            is_its_own = line is lines[0] or line.line != lines[0].line + 1
            rows += [["", [(f"      ⇒ {text}", "faint")]] for text in made if is_its_own]
            rows += [[[("↳", "note")], [(self._plain(note), "note")]] for note in line.notes]
        return Grid("><<", rows, listing=True)

    def _registers(self) -> Iterator[Part]:
        rows: list[list[Text]] = []
        for function in self.functions:
            counts = function.registers
            figures = (counts.declared, counts.used, counts.live, counts.live_words)
            mark = "" if function.is_kernel else "*"
            physical = "-" if counts.physical is None else f"{counts.physical}{mark}"
            local = ["-" if size is None else str(size) for size in (counts.stack_bytes, counts.spill_bytes)]
            rows.append([self.short[function.name], *map(str, figures), [(physical, "strong")], *local])
        yield Heading("Registers")
        counted = [function for function in self.functions if function.registers.physical is not None]
        if any(not function.is_kernel for function in counted):
            rows.append([[("* in a kernel that does nothing but call this function", "faint")]])
        yield Grid("<>>>>>>>", rows, _REGISTER_COLUMNS)
        remarks = [
            _ABOUT_REGISTERS,
            f"These are for {self.arch}, with callees." if counted else "",
            self.no_physical,
        ]
        yield Paragraph(" ".join(filter(None, remarks)))


def explain_module(code: Code, arch: str | None) -> ModuleExplanation:
    """Without an `arch`, ptxas is not run."""
    module = code.own
    functions, origin = module.functions, producer(module)
    defined = {function.name for function in functions}
    annotator = Annotator({item.name for item in module.items if isinstance(item, Function | Variable)})
    outside = [item for item in module.items if not isinstance(item, Function) or item.name not in defined]
    preamble = list(annotator.statements(outside))
    bodies = [Body.of(function) for function in functions]
    metrics, regions = ModuleMetrics(code.whole), target_regions(module)
    traffics = traffic(module)
    handed_locals = set().union(*(own.given_locals for own in traffics.values()))
    physical: dict[str, Allocation] = {}
    reason = "ptxas was not run, so physical registers, stack and spills are not known."
    if arch and functions:
        physical, reason = registers.allocations(code, bool(regions), arch)
    explained = []
    for function, body in zip(functions, bodies, strict=True):
        own, counts = traffics[function.name], metrics.functions[function.name]
        allocation = physical.get(function.name, Allocation())
        called = convention(function, own, origin.family, (function.name, 0) in handed_locals)
        copies = list(findings.copies(body, own, origin.family))
        spare, examples = registers.unused(function, body)
        declared = counts["virtual_regs"]
        noted = [*findings.spills(allocation), *offloading.findings(body)]
        noted += [*(f"Line {line}: {text}" for line, text in copies), *findings.unused(spare, examples)]
        idioms = offloading.idioms(body, origin.family == "gcc")
        explained.append(
            FunctionExplanation(
                function.name,
                function.is_kernel,
                called,
                tuple(noted),
                Registers(
                    declared, declared - spare, counts["max_live_regs"], counts["max_live_words"],
                    **vars(allocation),
                ),
                tuple(annotator.function(function, called.roles, dict(copies), idioms)),
            )
        )  # fmt: skip
    short = short_names(function.name for function in (*functions, *module.prototypes))
    table: list[list[Text]] = []
    for region in regions:
        figures = region_figures(code.whole, metrics, region.kernel)
        sizes = (
            figures[name] for name in ("ptx_instructions", "runtime_ptx_instructions", "soft_stack_bytes")
        )
        table.append(
            [short[region.kernel], ", ".join(short[f.name] for f in region.body[1:]), *map(str, sizes)]
        )
    return ModuleExplanation(code.label, origin, preamble, explained, short, arch, reason, table)
