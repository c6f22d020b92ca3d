"""Functions decoded once into blocks of steps, ranked in the order in which diverged threads should run.

The scheduler always runs the lowest rank, so threads that part meet again at the first block they share.
The order of the text would not do: compilers put rare paths after the return. Ranks follow the control
flow instead, with each loop's blocks together and closed by a latch through which its back edges lead.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from math import inf

from ptxlab.cpu import meetings, system
from ptxlab.cpu.calls import CallSite
from ptxlab.cpu.image import Image
from ptxlab.cpu.scope import Scope, expect_operands
from ptxlab.cpu.semantics.forms import Modifiers, Refusal
from ptxlab.cpu.steps import guard_of, step_of
from ptxlab.cpu.threads import Reader, Step
from ptxlab.errors import Unsupported
from ptxlab.ptx import Body, Function, Instruction, Label, Name, isa
from ptxlab.ptx.flow import blocks as flow
from ptxlab.ptx.syntax.operands import names

_CONTROL = frozenset({"bra", "brx", "call", "ret", "exit", "trap"})
_ENDINGS = _CONTROL | meetings.OPCODES
# Signs that a loop waits for another thread.
_POLLING = frozenset({"volatile", "relaxed", "acquire", "cas", "exch", "nanosleep"})
# What an instruction costs the executor, in steps. A step is an addition by one thread, or by few.
_STEPS = {
    **dict.fromkeys(["ld", "st", "fma", "div", "rem", "cvt"], 4),
    **dict.fromkeys(["call", "bar", "barrier"], 30),
    **dict.fromkeys(["atom", "red", "shfl", "vote", "match", "redux", "activemask"], 150),
}
_FUSED_STEPS = 30
_DIRECTED = frozenset({"rz", "rm", "rp"})
_FRACTION_STEPS = 2000  # f64 arithmetic in those modes takes the threads one by one


@dataclass(slots=True, eq=False, repr=False)
class Block:
    """Steps, and then an `ending`: a control opcode, `meet`, `latch`, or `next` for none.

    Threads for which `guard` fails skip the ending and go to `next`.
    """

    instructions: list[Instruction] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    ending: str = "next"
    guard: Reader | None = None
    next: Block = field(init=False)
    targets: list[Block] = field(default_factory=list)
    selector: Reader | None = None  # of brx
    site: CallSite | None = None
    meeting: meetings.Meeting | None = None
    polls: bool = False  # of a latch: its loop may be waiting for another thread
    rank: int = 0
    work: int = 1
    executions: int = 0  # by threads


def _work(instruction: Instruction) -> int:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if "f64" in modifiers and opcode != "cvt" and not _DIRECTED.isdisjoint(modifiers):
        return _FRACTION_STEPS
    return _FUSED_STEPS if opcode == "fma" and "f64" in modifiers else _STEPS.get(opcode, 1)


def _loops(graph: list[flow.BasicBlock], rank: dict[int, int]) -> dict[int, set[int]]:
    """The blocks of each loop, by its header."""
    loops = {}
    for header in sorted(flow.loop_headers(graph), key=rank.__getitem__):
        inside, pending = {header}, [header]
        while pending:
            new = {p for p in graph[pending.pop()].predecessors if rank.get(p, -1) > rank[header]} - inside
            inside |= new
            pending += new
        loops[header] = inside
    return loops


class Routine:
    """A decoded function."""

    def __init__(self, function: Function, image: Image) -> None:
        self.function, self.body = function, Body.of(function)
        self.scope = scope = Scope(self.body, image)
        self.poison, self.lasting, self.span, self.size = scope.poison, scope.lasting, scope.span, scope.size
        self.regions = list(scope.framed.values())
        self.blocks = self._decode(flow.basic_blocks(self.body))
        self.entry = self.blocks[0]
        if function.body is None:
            self.entry.steps.append(system.body(function, scope))
        for result in function.results:
            self._keep(result.name)

    def _keep(self, name: str) -> None:
        """Make a register last that is read by no step, but by a call or a return."""
        self.lasting.update(self.poison.keys() & map(str, self.scope.elements(Name(name))))

    def _decode(self, graph: list[flow.BasicBlock]) -> list[Block]:
        rank = {number: place for place, number in enumerate(flow.reverse_postorder(graph))}
        loops = _loops(graph, rank)
        chains = [self._chain(basic.instructions) for basic in graph]
        end = Block(ending="ret")
        latches = {header: Block(ending="latch") for header in loops}

        def order(number: int, *last: float) -> tuple[float, ...]:
            around = (rank[header] for header, inside in loops.items() if number in inside)
            return (*around, *last)

        def edge(source: int, target: int) -> Block:
            if target == len(graph):
                return end
            return latches[target] if rank.get(target, inf) <= rank.get(source, -1) else chains[target][0]

        labels = {
            statement.name: number
            for number, basic in enumerate(graph)
            for statement in self.body.code[basic.start : basic.stop]
            if isinstance(statement, Label)
        }
        tables = flow.branch_tables(self.body)
        for number, chain in enumerate(chains):
            last = chain[-1]
            if number + 1 in graph[number].successors or number + 1 == len(graph):
                last.next = edge(number, number + 1)
            if last.ending in isa.BRANCHES:
                named = str(last.instructions[-1].operands[-1])
                last.targets = [edge(number, labels[label]) for label in tables.get(named, [named])]
        ordered = [(order(number, place), chains[number]) for number, place in rank.items()]
        for header, latch in latches.items():
            latch.next = chains[header][0]
            inside = (instruction for number in loops[header] for instruction in graph[number].instructions)
            latch.polls = any(not _POLLING.isdisjoint((i.opcode, *i.modifiers)) for i in inside)
            ordered.append((order(header, inf), [latch]))
        blocks = [*(block for _, chain in sorted(ordered, key=lambda pair: pair[0]) for block in chain), end]
        for place, block in enumerate(blocks):
            block.rank = place
        return blocks

    def _chain(self, instructions: list[Instruction]) -> list[Block]:
        """A basic block, cut after each call and each meeting."""
        chain, scope = [block := Block()], self.scope
        scope.written = set()
        for instruction in instructions:
            if block.ending != "next":
                block.next = Block()
                block = block.next
                chain.append(block)
                scope.written = set()
            block.instructions.append(instruction)
            block.work += _work(instruction)
            try:
                if instruction.opcode in _ENDINGS:
                    self._end(block, instruction)
                else:
                    block.steps.append(step_of(instruction, scope))
            except Refusal as refusal:
                raise Unsupported(
                    f"the CPU executor cannot run PTX line {instruction.line}, `{instruction}`: {refusal}"
                ) from None
        return chain

    def _end(self, block: Block, instruction: Instruction) -> None:
        scope, opcode, operands = self.scope, instruction.opcode, instruction.operands
        block.guard = guard_of(instruction, scope)
        scope.written = set()  # the threads may part before the ending reads its operands
        if opcode in meetings.OPCODES:
            block.ending, block.meeting = "meet", meetings.decode(instruction, scope)
            return
        block.ending, m = opcode, Modifiers(opcode, instruction.modifiers)
        m.take("uni")
        if opcode == "brx":
            m.need("idx")
            expect_operands(operands, 2)
            block.selector = scope.reader(operands[0], "u32")
        elif opcode == "call":
            call = isa.Call.of(instruction)
            block.site = CallSite(call, scope, scope.reader(Name(call.target), "u64"))
            for name in (name for argument in call.arguments for name in names(argument)):
                self._keep(name.name)
        m.finish()


def decode(image: Image) -> dict[str, Routine]:
    """The kernel, and each function that it can reach, as far as they are defined."""
    # Decoding a function appends those that it names to the list.
    return {f.name: Routine(f, image) for f in image.functions if f.body is not None or system.supplies(f)}
