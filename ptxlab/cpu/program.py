"""Functions decoded once into blocks of steps, ranked in the order in which diverged threads should run.

The scheduler always runs the lowest rank, so threads that part meet again at the first block they share.
The order of the text would not do: compilers put rare paths after the return. Ranks follow the control
flow instead, with each loop's blocks together and closed by a latch through which its back edges lead.
"""

from __future__ import annotations

from math import inf

from ptxlab.cpu.image import Image
from ptxlab.cpu.instructions import synchronisation, system
from ptxlab.cpu.instructions.calls import CallSite
from ptxlab.cpu.instructions.steps import guard_of, step_of
from ptxlab.cpu.scope import Scope, expect_operands
from ptxlab.cpu.semantics.forms import Modifiers, Refusal
from ptxlab.cpu.threads import Block, Routine
from ptxlab.errors import Unsupported
from ptxlab.ptx import Body, Function, Instruction, Label, Name, isa
from ptxlab.ptx.flow import blocks as flow
from ptxlab.ptx.flow.loops import loop_bodies
from ptxlab.ptx.flow.symbols import reachable
from ptxlab.ptx.syntax.operands import names

_CONTROL = frozenset({"bra", "brx", "call", "ret", "exit", "trap"})
_ENDINGS = _CONTROL | synchronisation.OPCODES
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


def _work(instruction: Instruction) -> int:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    if "f64" in modifiers and opcode != "cvt" and not _DIRECTED.isdisjoint(modifiers):
        return _FRACTION_STEPS
    return _FUSED_STEPS if opcode == "fma" and "f64" in modifiers else _STEPS.get(opcode, 1)


class _Decoder:
    """Decodes one function, and adds its scope to `scopes`, those of its module."""

    def __init__(self, function: Function, image: Image, scopes: dict[str, Scope]) -> None:
        self.function, self.body, self.scopes = function, Body.of(function), scopes
        self.scope = scopes[function.name] = Scope(self.body, image)

    def routine(self) -> Routine:
        function, scope = self.function, self.scope
        blocks = self._decode(flow.basic_blocks(self.body))
        if function.body is None:
            blocks[0].steps.append(system.body(function, scope))
        for result in function.results:
            self._keep(result.name)
        regions = list(scope.framed.values())
        return Routine(
            function, self.body, blocks, scope.poison, scope.lasting, regions, scope.span, scope.size
        )

    def _keep(self, name: str) -> None:
        """Make a register last that is read by no step, but by a call or a return."""
        self.scope.lasting.update(self.scope.poison.keys() & map(str, self.scope.elements(Name(name))))

    def _decode(self, graph: list[flow.BasicBlock]) -> list[Block]:
        rank = {number: place for place, number in enumerate(flow.reverse_postorder(graph))}
        loops = loop_bodies(graph)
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
        """A basic block, cut after each call and each point of synchronisation."""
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
        if opcode in synchronisation.OPCODES:
            block.ending, block.sync = "sync", synchronisation.decode(instruction, scope)
            return
        block.ending, m = opcode, Modifiers(opcode, instruction.modifiers)
        m.take("uni")
        if opcode == "brx":
            m.need("idx")
            expect_operands(operands, 2)
            block.selector = scope.reader(operands[0], "u32")
        elif opcode == "call":
            call = isa.Call.of(instruction)
            block.selector = scope.reader(Name(call.target), "u64")
            block.linkage = CallSite(call, scope, self.scopes).linkage
            for name in (name for argument in call.arguments for name in names(argument)):
                self._keep(name.name)
        m.finish()


class Program:
    """The functions of a module that anything has referred to so far, each decoded once."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self.routines: dict[str, Routine] = {}
        self.scopes: dict[str, Scope] = {}
        self.refusals: dict[str, str] = {}  # why a function cannot be run
        self._decoded = 0

    def update(self) -> None:
        """Decode the functions that are new to the image. Each may bring in others."""
        while self._decoded < len(self.image.functions):
            function = self.image.functions[self._decoded]
            if function.body is not None or system.supplies(function):
                try:
                    self.routines[function.name] = _Decoder(function, self.image, self.scopes).routine()
                except Unsupported as error:
                    self.refusals[function.name] = str(error)
            self._decoded += 1

    def reached_from(self, kernel: str) -> list[Routine]:
        """A kernel and the functions that it can reach. Raises Unsupported if any of them cannot be run."""
        self.image.symbol(kernel, kernel)
        self.update()
        names = reachable(self.image.uses, [kernel])
        for name, refusal in self.refusals.items():
            if name in names:
                raise Unsupported(refusal)
        return [routine for name, routine in self.routines.items() if name in names]
