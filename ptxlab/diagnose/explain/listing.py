"""A module's statements, each with what it does, and a longer note where something first turns up."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ptxlab.diagnose.explain import offloading
from ptxlab.diagnose.explain.gloss import gloss
from ptxlab.diagnose.explain.glossary import DIRECTIVES, MODIFIERS
from ptxlab.display.words import counted
from ptxlab.ptx import (
    Block,
    Comment,
    Directive,
    Function,
    Instruction,
    Label,
    Module,
    Section,
    Statement,
    Targets,
    Variable,
    isa,
)  # fmt: skip

NOTES = {
    "registers": "PTX registers are virtual: a compiler takes a new one for nearly every value, and ptxas "
    "later fits them into the GPU's real ones. %r<5> declares %r0 to %r4.",
    "local": "Local memory is each thread's private stack. It lives in the GPU's main memory, so it is far "
    "slower than registers. Arrays indexed at run time and variables whose address is taken end up here.",
    "cvta": "cvta converts addresses. Each state space has addresses of its own, and a generic address can "
    "point into any of them. cvta.to.global turns a generic pointer into a global one, so that ld.global "
    "can be used; cvta.local and the like go the other way.",
    "generic": "This access names no state space, so its address is generic: the hardware works out at run "
    "time whether it is global, shared or local, unless ptxas can tell beforehand.",
    "guard": "@%p guards an instruction: only the threads in which the predicate %p is true run it. This is "
    "how PTX writes a conditional branch too.",
    "call": "These braces enclose a call. Arguments and results travel through .param variables that exist "
    "only in this scope; ptxas usually turns them into registers.",
    "assembly": "These braces come from inline assembly in the source. They open a scope, so that the "
    "snippet can declare registers and labels of its own without a clash when it is inlined twice. They "
    "cost nothing at run time.",
    "scope": "Braces open a scope: registers and labels declared in it are its own. Inline assembly is the "
    "usual source. They cost nothing at run time.",
    "init_regs": "GCC adds this move (-minit-regs) to give a register a value on every path, which works "
    "around a fault in NVIDIA's JIT.",
}
_ASSEMBLY_MARKS = {"begin inline asm": True, "#APP": True, "end inline asm": False, "#NO_APP": False}
_INIT_MARKS = {"Start: Added by -minit-regs": True, "End: Added by -minit-regs": False}
_SHOWN_DECLARATIONS = 8  # a longer run of .reg lines is cut short; GCC writes one for each register
_LONGEST_INITIALISER = 60
_PROTOTYPE = "a function that is defined elsewhere"


@dataclass(frozen=True)
class Annotated:
    """One line of a listing. `line` is its number in the file, or 0."""

    line: int
    code: str
    meaning: str = ""
    notes: tuple[str, ...] = ()


class Annotator:
    """Gives each note once, however many functions it is asked about."""

    def __init__(self, symbols: set[str]) -> None:
        self._symbols = symbols
        self._unsaid = NOTES | offloading.NOTES
        self._own: set[str] = set()
        self._remarks: dict[int, str] = {}
        self._idioms: Mapping[int, offloading.Idiom] = {}
        self._in_assembly = self._in_init = False

    def function(
        self,
        function: Function,
        roles: Mapping[str, str],
        remarks: Mapping[int, str],
        idioms: Mapping[int, offloading.Idiom],
    ) -> Iterator[Annotated]:
        """`roles` describes parameters by name, and `remarks` and `idioms` instructions by line."""
        declared = (*function.params, *(s for s in function.statements() if isinstance(s, Variable)))
        self._own = {variable.name for variable in declared if variable.space != "reg"}
        self._remarks, self._idioms = dict(remarks), idioms
        opening = replace(function, params=[], results=[], directives=[]).header().removesuffix(" ()")
        yield Annotated(function.line, opening, DIRECTIVES[f".{function.kind}"])
        for variable in (*function.results, *function.params):
            yield Annotated(variable.line, f"    {variable.declarator()}", roles.get(variable.name, ""))
        yield from self.statements(function.directives, "    ")
        yield from self.statements(function.body or [], "  ")

    def statements(self, statements: Sequence[Statement], indent: str = "") -> Iterator[Annotated]:
        shown = (s for s in statements if not (isinstance(s, Directive) and s.name in (".loc", ".file")))
        for registers, group in groupby(shown, lambda s: isinstance(s, Variable) and s.space == "reg"):
            run = list(group)
            cut = registers and len(run) > _SHOWN_DECLARATIONS
            for statement in run[:2] if cut else run:
                yield from self._statement(statement, indent)
            if cut:
                yield Annotated(0, f"{indent}// {len(run) - 2} more .reg declarations")

    def _notes(self, **applies: object) -> tuple[str, ...]:
        return tuple(self._unsaid.pop(k) for k, wanted in applies.items() if wanted and k in self._unsaid)

    def _statement(self, statement: Statement, indent: str) -> Iterator[Annotated]:
        match statement:
            case Instruction():
                yield self._instruction(statement, indent)
            case Variable():
                notes = self._notes(registers=statement.space == "reg", local=statement.space == "local")
                yield Annotated(statement.line, indent + _declaration(statement), _variable(statement), notes)
            case Block():
                yield from self._block(statement, indent)
            case Label():
                yield Annotated(statement.line, f"{indent[2:]}{statement}")
            case Comment():
                self._in_assembly = _switched(self._in_assembly, statement.text, _ASSEMBLY_MARKS)
                self._in_init = _switched(self._in_init, statement.text, _INIT_MARKS)
            case Directive():
                yield Annotated(0, f"{indent}{statement}", DIRECTIVES.get(statement.name, ""))
            case Targets():
                yield Annotated(0, f"{indent}{statement}", DIRECTIVES[f".{statement.kind}"])
            case Section():
                yield Annotated(0, f".section {statement.name} {{ ... }}", DIRECTIVES[".section"])
            case Function():
                meaning = DIRECTIVES[".callprototype"] if statement.kind == "callprototype" else _PROTOTYPE
                meaning = offloading.runtime_call(statement.name) or meaning
                yield Annotated(statement.line, f"{indent}{statement}", meaning)

    def _block(self, block: Block, indent: str) -> Iterator[Annotated]:
        is_call = any(isinstance(s, Instruction) and s.opcode == "call" for s in block.body)
        kind = "call" if is_call else "assembly" if self._in_assembly else "scope"
        meaning = {"call": "a call's scope", "assembly": "a scope from inline assembly", "scope": "a scope"}
        yield Annotated(block.line, indent + "{", meaning[kind], self._notes(**{kind: True}))
        yield from self.statements(block.body, indent + "  ")
        yield Annotated(0, indent + "}")

    def _instruction(self, instruction: Instruction, indent: str) -> Annotated:
        notes = self._notes(
            cvta=instruction.opcode == "cvta",
            generic=instruction.opcode in isa.ACCESSES and isa.space(instruction) == "generic",
            guard=instruction.guard,
            init_regs=self._in_init,
        )
        if instruction.line in self._remarks:
            notes += (self._remarks.pop(instruction.line),)
        meaning = gloss(instruction, lambda name: name in self._own or name in self._symbols)
        if idiom := self._idioms.get(instruction.line):
            meaning, notes = f"{meaning}: {idiom.purpose}", notes + self._notes(**{idiom.note: True})
        return Annotated(instruction.line, f"{indent}{instruction}", meaning, notes)


def plain_listing(module: Module) -> str:
    """The code of the annotated listing alone, kernels first."""
    annotator = Annotator(set())
    functions = sorted(module.functions, key=lambda function: not function.is_kernel)
    listings = [
        *(annotator.function(f, {}, {}, {}) for f in functions),
        annotator.statements(module.variables),
    ]
    return "\n\n".join("\n".join(line.code for line in listing) for listing in listings).rstrip()


def _switched(state: bool, comment: str, marks: Mapping[str, bool]) -> bool:
    return next((new for mark, new in marks.items() if mark in comment), state)


def _declaration(variable: Variable) -> str:
    if variable.initialiser and len(str(variable.initialiser)) > _LONGEST_INITIALISER:
        return f"{replace(variable, initialiser=None).declarator()} = {{ ... }};"
    return str(variable)


def _variable(variable: Variable) -> str:
    if variable.space == "reg":
        count = 1 if variable.count is None else variable.count
        kind = "predicate" if variable.type == "pred" else f"{8 * variable.size}-bit register"
        return counted(count, f"virtual {kind}")
    if variable.space == "param":
        return f"{variable.size} bytes of parameter space"
    if variable.name in offloading.VARIABLES:
        return offloading.VARIABLES[variable.name]
    if "NumbaEnv" in variable.name:
        return "Numba's handle on its Python environment, which GPU code does not use"
    if variable.space == "shared" and variable.shape[:1] == (None,):
        return "shared memory whose size is given at launch"
    if not variable.size:
        return ""
    space = MODIFIERS.get(variable.space, "in constant memory").partition(":")[0]
    return f"{variable.size} bytes {space}" + (", for each thread" if variable.space == "local" else "")
