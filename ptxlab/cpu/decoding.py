"""A function as a table of ops, in the order in which diverged threads should run.

The engine always runs the earliest op, so threads that part meet again at the first one they share. The
order of the text would not do: compilers put rare paths after the return. The table follows the control
flow instead, with each loop's blocks together and closed by a latch through which its back edges lead.
"""

from __future__ import annotations

from collections.abc import Callable
from math import inf

import numpy as np

from ptxlab.cpu.counts import TALLIED, Kind
from ptxlab.cpu.engine import code
from ptxlab.cpu.engine.code import ROW, Code, Op, Tally, Trait
from ptxlab.cpu.image import Image
from ptxlab.cpu.instructions import accesses, calls, computations, synchronisation
from ptxlab.cpu.instructions.idioms import FENCES, Idioms
from ptxlab.cpu.native.primitives import lanes
from ptxlab.cpu.native.records import Words, size_of
from ptxlab.cpu.scope import Constants, Draft, Operands, Scope, expect_operands
from ptxlab.cpu.semantics.forms import Modifiers, Refusal
from ptxlab.ptx import Body, Function, Instruction, Label, Name, isa
from ptxlab.ptx.flow import blocks as flow
from ptxlab.ptx.flow.loops import loop_bodies

_BUILDERS: dict[str, Callable[[Modifiers, Scope, Operands], None]] = {
    "mov": computations.move,
    **dict.fromkeys(["ld", "ldu", "st"], accesses.load_or_store),
    **dict.fromkeys(["atom", "red"], accesses.atomic),
    "cvta": accesses.convert_address,
    "isspacep": accesses.is_in_space,
    "createpolicy": accesses.create_policy,
    "alloca": accesses.allocate,
    "stacksave": accesses.save_stack,
    "stackrestore": accesses.restore_stack,
    **dict.fromkeys(FENCES, accesses.fence),
    **dict.fromkeys(["prefetch", "prefetchu", "nanosleep"], accesses.no_effect),
    **dict.fromkeys(["bar", "barrier"], synchronisation.barrier),
    **dict.fromkeys(synchronisation.COLLECTIVES, synchronisation.collective),
}
_ENDINGS = {"bra": Code.BRANCH, "ret": Code.RETURN, "exit": Code.EXIT, "trap": Code.STOP}
# What an op costs the executor, in the watchdog's steps. Any other costs one.
_STEPS: dict[int, int] = {
    **dict.fromkeys([Code.LOAD, Code.STORE, Code.CALL, Code.FENCE, Code.ALLOCATE, Code.TABLE], 8),
    **dict.fromkeys([Code.UPDATE, Code.BARRIER, Code.COLLECTIVE], 16),
    Code.SYSTEM: 1000,
}
_NO_INSTRUCTION = Instruction("")
# A basic block, or the latch of the loop that a block heads.
_Node = tuple[int, bool]


class Routine:
    """A decoded function. `refusals` says why some of its instructions cannot be run, by their number.

    Instructions are numbered in the order of the text, from 1. Ops that belong to none have the number 0.
    """

    def __init__(self, function: Function, image: Image, constants: Constants, is_offload: bool) -> None:
        self.function, self.body = function, Body.of(function)
        self.scope = scope = Scope(self.body, image, constants)
        self.instructions = [_NO_INSTRUCTION, *self.body.instructions()]
        self.tallies = np.zeros((len(self.instructions), 2, len(TALLIED)), np.int64)
        self.lines = np.array([instruction.line for instruction in self.instructions])
        self.kinds = np.array([Kind.of(instruction) for instruction in self.instructions])
        self.refusals: dict[int, str] = {}
        self.calls: dict[int, calls.Ends] = {}
        self.graph = flow.basic_blocks(self.body)
        self.ends = (
            calls.callee_ends(function, scope) if not function.is_kernel else calls.Ends(scope, [], [])
        )
        self._tallies = self.tallies.ctypes.data
        self._given, self._returned = scope.writes, scope.reads
        self._idioms = Idioms(function.name, self.graph, is_offload)
        loops = loop_bodies(self.graph)
        latches = {
            header: self._idioms.of_loop(i for number in inside for i in self.graph[number].instructions)
            for header, inside in loops.items()
        }
        self._exposed: list[int] = []  # for each block, the rows that it reads before it has written them
        self._written: list[int] = []
        self._decoded = 0
        blocks = [self._block(basic) for basic in self.graph]
        if function.body is None:
            blocks[0].append(self._bare(Code.SYSTEM, traits=Trait.MEETS))
        ops = self._laid_out(blocks, loops, latches)
        self.ops, self.length = Op.table(ops), len(ops)
        unset = [ROW * row for row in lanes(self._read_before_written())]
        records = [image.memory.describe(region).address for region in scope.framed.values()]
        self._lists = Words.holding(unset), Words.holding(records)
        self.record = code.Routine.new(
            ops=self.ops.address,
            rows=len(scope.rows),
            unset=self._lists[0].address,
            unset_count=len(unset),
            regions=self._lists[1].address,
            region_count=len(records),
            span=scope.span,
            size=scope.size,
        )

    def holds(self, op: Op) -> bool:
        return self.ops.address <= op.address < self.ops.after(self.length).address

    def _bare(self, code: Code, number: int = 0, **fields: int) -> Draft:
        return {
            "code": code,
            "tally": self._tallies,
            "work": _STEPS.get(code, 1),
            "instruction": number,
            **fields,
        }

    def _block(self, basic: flow.BasicBlock) -> list[Draft]:
        scope, exposed, written = self.scope, 0, 0
        ops: list[Draft] = []
        for instruction in basic.instructions:
            self._decoded = number = self._decoded + 1
            scope.reads = scope.writes = guard = 0
            try:
                guard = scope.source(Name(instruction.guard), "pred") if instruction.guard else 0
                self._instruction(instruction, number)
            except Refusal as refusal:
                self.refusals[number] = str(refusal)
                scope.finish()
                scope.emit(Code.STOP)
            own = scope.finish()
            if extra := self._idioms.traits.get(id(instruction)):
                own[-1]["traits"] = extra | _number(own[-1], "traits")
            own[0]["counted"] = 1
            for op in own:
                op["guard"], op["negated"], op["instruction"] = guard, instruction.negated, number
                op["tally"] = self._tallies + 2 * size_of(Tally) * number
                op.setdefault("work", _STEPS.get(_number(op, "code"), 1))
            ops += own
            exposed |= (scope.reads | (self._returned if instruction.opcode == "ret" else 0)) & ~written
            written |= 0 if guard else scope.writes
        self._exposed.append(exposed)
        self._written.append(written)
        return ops

    def _instruction(self, instruction: Instruction, number: int) -> None:
        scope, opcode, operands = self.scope, instruction.opcode, instruction.operands
        if opcode not in _BUILDERS and isa.class_of(instruction) != "control":
            computations.computation(instruction, scope)
            return
        m = Modifiers(opcode, instruction.modifiers)
        if builder := _BUILDERS.get(opcode):
            builder(m, scope, operands)
        elif opcode == "brx":
            m.take("uni")
            m.need("idx")
            expect_operands(operands, 2)
            scope.emit(Code.SWITCH, (scope.source(operands[0], "u32"),))
        elif opcode == "call":
            m.take("uni")
            self.calls[number] = calls.call(instruction, scope)
        elif opcode in _ENDINGS:
            m.take("uni")
            scope.emit(_ENDINGS[opcode])
        else:
            raise Refusal(f"the opcode {opcode} is not implemented")
        m.finish()

    def _read_before_written(self) -> int:
        """The rows that are live where the function begins, other than its parameters."""
        graph, live = self.graph, list(self._exposed)
        live[-1] |= self._returned & ~self._written[-1]
        order, changed = flow.reverse_postorder(graph)[::-1], True
        while changed:
            changed = False
            for number in order:
                before = live[number]
                for successor in graph[number].successors:
                    live[number] |= live[successor] & ~self._written[number]
                changed |= live[number] != before
        return live[0] & ~self._given

    def _laid_out(
        self, blocks: list[list[Draft]], loops: dict[int, set[int]], latches: dict[int, int]
    ) -> list[Draft]:
        graph, end = self.graph, (len(self.graph), False)
        rank = {number: place for place, number in enumerate(flow.reverse_postorder(graph))}
        labels = {
            statement.name: number
            for number, basic in enumerate(graph)
            for statement in self.body.code[basic.start : basic.stop]
            if isinstance(statement, Label)
        }
        tables = flow.branch_tables(self.body)

        def order(node: _Node) -> tuple[float, ...]:
            around = (rank[header] for header, inside in loops.items() if node[0] in inside)
            return (*around, inf if node[1] else rank[node[0]])

        def edge(source: int, target: int) -> _Node:
            return target, rank.get(target, inf) <= rank[source]

        ops: list[Draft] = []
        starts: dict[_Node, int] = {}
        targets: dict[int, _Node] = {}  # of the ops that branch

        def branch(target: _Node, op: Draft | None = None) -> None:
            targets[len(ops)] = target
            ops.append(op or self._bare(Code.BRANCH))

        nodes = sorted(
            [*((number, False) for number in rank), *((header, True) for header in loops)], key=order
        )
        for node, following in zip(nodes, [*nodes[1:], end], strict=True):
            starts[node], (number, is_latch) = len(ops), node
            if is_latch:
                branch((number, False), self._bare(Code.LATCH, traits=latches[number]))
                continue
            ops += blocks[number]
            last, onward = blocks[number][-1] if blocks[number] else {}, edge(number, number + 1)
            if last.get("code") in (Code.BRANCH, Code.SWITCH):
                named = str(graph[number].instructions[-1].operands[-1])
                ways = [edge(number, labels[label]) for label in tables.get(named, [named])]
                if last["code"] == Code.SWITCH:
                    last["count"] = len(ways)
                    for way in [onward if last["guard"] else end, *ways]:
                        branch(way)
                    continue
                targets[len(ops) - 1] = ways[0]
            if onward != following and (number + 1 in graph[number].successors or onward == end):
                branch(onward)
        starts[end] = len(ops)
        for at, target in targets.items():
            ops[at]["offset"] = starts[target] - at
        return [*ops, self._bare(Code.RETURN)]


def _number(op: Draft, field: str) -> int:
    value = op.get(field, 0)
    assert isinstance(value, int)
    return value
