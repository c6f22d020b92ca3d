"""A whole module, explained."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ptxlab.diagnose.explain import findings, registers
from ptxlab.diagnose.explain.conventions import Convention, convention
from ptxlab.diagnose.explain.listing import Annotated, Annotator
from ptxlab.diagnose.explain.producer import Producer, producer
from ptxlab.diagnose.explain.registers import Registers
from ptxlab.display.document import Document, Heading, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.display.names import short_names
from ptxlab.passes.analyses.traffic import traffic
from ptxlab.ptx import Body, Function, Module, Variable, function_metrics
from ptxlab.ptx.syntax import highlight

_SYMBOL = re.compile(r"_Z[\w$]+")
_REGISTER_COLUMNS = ("function", "virtual", "used", "live at once", "live, 32-bit words", "physical")
_ABOUT_REGISTERS = (
    "Virtual registers are only names, and their number says nothing of the cost. Live ones hold a value "
    "that is still needed, which is a rough guide. Physical ones are the 32-bit registers that ptxas gives "
    "each thread after its own optimisations, and they limit how many threads run at once."
)


@dataclass(frozen=True)
class FunctionExplanation:
    name: str
    is_kernel: bool
    convention: Convention
    findings: tuple[str, ...]
    registers: Registers
    listing: tuple[Annotated, ...]


@dataclass(frozen=True, repr=False)
class ModuleExplanation(Document):
    """`arch` is what ptxas was asked about, and `no_physical` why it left some counts out."""

    source: str
    producer: Producer
    preamble: Sequence[Annotated]
    functions: Sequence[FunctionExplanation]
    short: Mapping[str, str]
    arch: str | None
    no_physical: str

    def parts(self) -> Iterator[Part]:
        yield Heading(self.source)
        mangled = any(map(_SYMBOL.match, self.short))
        shortened = " Mangled names are shown as in the source." if mangled else ""
        yield Paragraph(
            f"Written by {self.producer.description}. PTX is a portable assembly language: ptxas, or the "
            f"driver, compiles it again into the GPU's machine code (SASS).{shortened}"
        )
        yield self._listing(self.preamble)
        said: set[str] = set()
        for function in self.functions:
            yield Heading(f"{'Kernel' if function.is_kernel else 'Function'} {self.short[function.name]}")
            if function.convention.summary not in said:
                said.add(function.convention.summary)
                yield Paragraph(function.convention.summary)
            yield self._listing(function.listing)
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

    def _listing(self, lines: Sequence[Annotated]) -> Grid:
        rows: list[list[Text]] = []
        for line in lines:
            code = highlight.spans(self._plain(line.code))
            rows.append([[(str(line.line or ""), "faint")], code, self._plain(line.meaning)])
            rows += [[[("↳", "note")], [(self._plain(note), "note")]] for note in line.notes]
        return Grid("><<", rows, listing=True)

    def _registers(self) -> Iterator[Part]:
        rows: list[list[Text]] = []
        for function in self.functions:
            counts = function.registers
            figures = (counts.declared, counts.used, counts.live, counts.live_words)
            mark = "" if function.is_kernel else "*"
            physical = "-" if counts.physical is None else f"{counts.physical}{mark}"
            rows.append([self.short[function.name], *map(str, figures), [(physical, "strong")]])
        yield Heading("Registers")
        counted = [function for function in self.functions if function.registers.physical is not None]
        if any(not function.is_kernel for function in counted):
            rows.append([[("* in a kernel that does nothing but call this function", "faint")]])
        yield Grid("<>>>>>", rows, _REGISTER_COLUMNS)
        remarks = [
            _ABOUT_REGISTERS,
            f"These are for {self.arch}, with callees." if counted else "",
            self.no_physical,
        ]
        yield Paragraph(" ".join(filter(None, remarks)))


def explain_module(module: Module, source: str, arch: str | None) -> ModuleExplanation:
    """Without an `arch`, ptxas is not run."""
    functions, origin = module.functions, producer(module)
    defined = {function.name for function in functions}
    annotator = Annotator({item.name for item in module.items if isinstance(item, Function | Variable)})
    outside = [item for item in module.items if not isinstance(item, Function) or item.name not in defined]
    preamble = list(annotator.statements(outside))
    bodies = [Body.of(function) for function in functions]
    metrics = [function_metrics(function) for function in functions]
    traffics = traffic(module)
    handed_locals = set().union(*(own.given_locals for own in traffics.values()))
    physical, reason = registers.physical(module, arch) if arch and functions else ({}, "")
    explained = []
    for function, body, counts in zip(functions, bodies, metrics, strict=True):
        own = traffics[function.name]
        called = convention(function, own, origin.family, (function.name, 0) in handed_locals)
        copies = list(findings.copies(body, own, origin.family))
        spare, examples = registers.unused(function, body)
        declared = counts["virtual_regs"]
        explained.append(
            FunctionExplanation(
                function.name,
                function.is_kernel,
                called,
                (*(f"Line {line}: {text}" for line, text in copies), *findings.unused(spare, examples)),
                Registers(
                    declared, declared - spare, counts["max_live_regs"], counts["max_live_words"],
                    physical.get(function.name),
                ),
                tuple(annotator.function(function, called.roles, dict(copies))),
            )
        )  # fmt: skip
    short = short_names(function.name for function in (*functions, *module.prototypes))
    return ModuleExplanation(source, origin, preamble, explained, short, arch, reason)
