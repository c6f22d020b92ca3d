"""Write out the loops whose rounds can be counted, where they are short or where that fixes a frame's index.

    $L1: ld.f32 %f, [%p];                       ld.f32 %f1, [%p];
         fma.rn.f32 %s, %f, %f, %s;             fma.rn.f32 %s1, %f1, %f1, %s;
         add.u64 %p, %p, 4;              ->     ld.f32 %f2, [%p+4];
         setp.ne.u64 %more, %p, %end;           fma.rn.f32 %s2, %f2, %f2, %s1;
         @%more bra $L1;

The function is run on what is known of its integers, and each block is written down as it is met. So an inner
loop may have another length in each round of an outer one, which `unroll-frame` cannot follow. Sound because
every path keeps its instructions in their order, and a branch goes only where its outcome is known. A site is
a loop.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ptxlab.passes.analyses import sums
from ptxlab.passes.analyses.control import tidy_up
from ptxlab.passes.analyses.sums import Evaluator, Frame, State, Sum, meet
from ptxlab.passes.analyses.trip_counts import MOST_GROWTH, MOST_ROUNDS, can_repeat
from ptxlab.passes.driver import emit, webs
from ptxlab.passes.driver.cleanup import clean_up
from ptxlab.passes.driver.deadcode import pinned
from ptxlab.passes.driver.forwarding import Forwarder
from ptxlab.passes.driver.program import Program, draft
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Address, Body, Function, Instruction, Label, Name, Statement, Targets, isa
from ptxlab.ptx.flow.blocks import basic_blocks
from ptxlab.ptx.flow.body import renamed
from ptxlab.ptx.flow.liveness import Liveness
from ptxlab.ptx.flow.loops import loop_bodies

SHORT = 300  # instructions in all rounds together, of a loop that is written out for its own sake
_EFFORT = 200_000  # instructions that trials may run in one function


def run(program: Program, report: Report) -> None:
    for body in program:
        if not report.room or not loop_bodies(basic_blocks(body)):
            continue
        if not _is_reducible(flow := Forwarder(body)):
            report.skip("a loop of the function has two ways in", body.header.name, body.header.line)
            continue
        new, trace = _Walk(flow, flow.loops).function()
        wanted = sorted(trace.unrolled, key=flow.dominance.rank.__getitem__)
        if len(wanted) > report.room:
            new, trace = _Walk(flow, wanted[: report.room]).function()
        for header, reason in trace.kept.items():
            line = next((i.line for i in flow.blocks[header].instructions), 0)
            report.skip(reason, body.header.name, line)
        if wanted:
            report.change(min(len(wanted), report.room))
            tidy_up(new)
            webs.separate(new)
            clean_up(new)
            program.adopt(body, new)


def _is_reducible(flow: Forwarder) -> bool:
    rank = flow.dominance.rank
    back = ((n, to) for n in rank for to in flow.blocks[n].successors if rank[to] <= rank[n])
    return all(flow.dominance.dominates(to, number) for number, to in back)


@dataclass
class _Trace:
    """The code that stands for some blocks, and what is known on each way out of them."""

    code: list[Statement] = field(default_factory=list)
    leaving: dict[int, State] = field(default_factory=dict)  # by the block that comes next
    size: int = 0  # of the instructions that will not fold away
    avoided: set[int] = field(default_factory=set)  # blocks that a branch was known not to go to
    fixed: set[int] = field(default_factory=set)  # the places of accesses to a known slot of a frame
    indexed: set[int] = field(default_factory=set)  # and of the others
    unrolled: set[int] = field(default_factory=set)  # loops, by their headers
    kept: dict[int, str] = field(default_factory=dict)  # the other loops, with the reason

    def extend(self, part: _Trace) -> None:
        """Take over all but the ways out."""
        self.code += part.code
        self.size += part.size
        self.avoided |= part.avoided
        self.fixed |= part.fixed
        self.indexed |= part.indexed
        self.unrolled |= part.unrolled
        self.kept |= part.kept


def _arrive(states: dict[int, State], block: int, state: State) -> None:
    states[block] = meet(states[block], state) if block in states else state


def _selected(selp: Instruction, state: State) -> Instruction:
    target, if_true, if_false, condition = selp.operands
    if not (choice := state.get(str(condition))) or choice.terms:
        return selp
    return emit.op(f"mov.{selp.modifiers[-1]}", target, if_true if choice.offset else if_false, like=selp)


class _Names(NamedTuple):
    """The label of each block in one copy of the code, and that copy's own `.param` variables."""

    labels: Mapping[int, str]
    variables: Mapping[str, str]
    is_copy: bool


class _Walk:
    """Writes a function anew. Only the loops with an `allowed` header may be written out."""

    def __init__(self, flow: Forwarder, allowed: Container[int]) -> None:
        self.flow, self.allowed, self.body = flow, allowed, draft(flow.body)
        self.values, self.live = Evaluator(flow.body), Liveness(flow.body, flow.blocks)
        self.pinned, self.effort = pinned(flow.body.code), _EFFORT + len(flow.body.code)
        self.bases: dict[Frame, str] = {}
        self.met: set[int] = set()

    def function(self) -> tuple[Body, _Trace]:
        flow, blocks = self.flow, set(self.flow.dominance.order)
        trace = self._region(0, blocks, {}, self._names(_Names({}, {}, False), blocks))
        unmet = [
            s
            for n, b in enumerate(flow.blocks)
            if n not in self.met
            for s in flow.body.code[b.start : b.stop]
        ]
        if unmet and any(isinstance(statement, Function | Targets) for statement in flow.body.code):
            trace = self._checked(trace)
        entry = [
            emit.op("cvta.local.u64" if frame.generic else "mov.u64", register, frame.name)
            for frame, register in self.bases.items()
        ]
        self.body.code = [*entry, *trace.code]
        return self.body, trace

    def _checked(self, trace: _Trace) -> _Trace:
        """The function stays as it is if a table or a prototype has lost a label along with dead code."""
        labels = {statement.name for statement in trace.code if isinstance(statement, Label)}
        lost = {s.name for s in self.flow.body.code if isinstance(s, Label)} - labels
        for statement in trace.code:
            named = isa.mentions(statement) if isinstance(statement, Instruction) else ()
            if not lost.isdisjoint(statement.names if isinstance(statement, Targets) else named):
                reason = "a table of labels or a prototype lies in dead code"
                return _Trace(list(self.flow.body.code), kept=dict.fromkeys(self.flow.loops, reason))
        return trace

    def _names(self, outer: _Names, blocks: set[int]) -> _Names:
        return outer._replace(labels={**outer.labels, **{n: self.body.fresh("$L") for n in sorted(blocks)}})

    def _region(self, first: int, members: set[int], state: State, names: _Names) -> _Trace:
        """One pass through some blocks, in which an inner loop is one step. A way back to `first` leaves."""
        trace, waiting = _Trace(), {first: state}
        for number in sorted(members, key=self.flow.dominance.rank.__getitem__):
            if number not in waiting:
                continue
            if number != first:
                trace.code.append(Label(names.labels[number]))
            step = self._loop if number != first and number in self.flow.loops else self._block
            part = step(number, waiting.pop(number), names)
            trace.extend(part)
            for to, known in part.leaving.items():
                _arrive(waiting if to in members and to != first else trace.leaving, to, known)
        return trace

    def _loop(self, header: int, state: State, outer: _Names) -> _Trace:
        members = self.flow.loops[header]
        changing, names = self.flow.written_in(members), self._names(outer, members)
        steady = {name: value for name, value in state.items() if name not in changing}
        rolled = self._region(header, members, steady, names)
        rolled.code.insert(0, Label(names.labels[header]))
        rolled.leaving.pop(header, None)
        if not can_repeat(self.flow, members):
            found: _Trace | str = "it has a nounroll pragma, or an indirect call or branch"
        elif header not in self.allowed:
            found = "it is beyond the limit"
        else:
            found = self._rounds(header, dict(state), outer, rolled.indexed)
        if isinstance(found, _Trace):
            return found
        rolled.kept[header] = found
        return rolled

    def _rounds(self, header: int, state: State, outer: _Names, indexed: set[int]) -> _Trace | str:
        """A loop written out, or why it is not. As a loop, it has these `indexed` accesses."""
        flow, members, block = self.flow, self.flow.loops[header], self.flow.blocks[header]
        labels = [s for s in flow.body.code[block.start : block.stop] if isinstance(s, Label)]
        trace = _Trace([] if outer.is_copy else [*labels], unrolled={header})
        own = {
            name: variable
            for name, variable in flow.body.variables.items()
            if variable.space == "param" and flow.users[name] and flow.users[name] <= members
        }
        for _ in range(MOST_ROUNDS + 1):
            variables = {**outer.variables, **{name: self.body.declare(v) for name, v in own.items()}}
            names = self._names(_Names(outer.labels, variables, True), members)
            part = self._region(header, members, state, names)
            trace.extend(part)
            trace.code.append(Label(names.labels[header]))
            for to in part.leaving.keys() - {header}:
                _arrive(trace.leaving, to, part.leaving[to])
            if header in part.leaving and part.avoided <= members:  # no way out was even decided
                break
            fixes = not indexed.isdisjoint(trace.fixed - trace.indexed)
            if trace.size > (MOST_GROWTH if fixes else SHORT) or self.effort < 0:
                return "it would be too long"
            if header not in part.leaving:
                return trace if fixes or not trace.kept else "it holds a loop that stays"
            state = part.leaving[header]
        return f"it is not known to end within {MOST_ROUNDS} rounds"

    def _block(self, number: int, state: State, names: _Names) -> _Trace:
        block, trace, state, last = self.flow.blocks[number], _Trace(), dict(state), None
        self.met.add(number)
        self.effort -= len(block.instructions)
        for at in range(block.start, block.stop):
            if isinstance(statement := self.flow.body.code[at], Instruction):
                last = self._step(at, statement, state, trace)
                trace.code += [renamed(last, names.variables)] if last else []
            elif not (names.is_copy and isinstance(statement, Label)):
                trace.code.append(statement)
        ways = []
        if last and last.opcode == "bra":
            ways = block.successors[:1]
            trace.code[-1] = replace(last, operands=(Name(names.labels[ways[0]]),))
        elif last and last.opcode == "brx":
            ways = list(block.successors)
        if not last or last.guard or last.opcode not in isa.BRANCHES | isa.EXITS:
            runs_on = number + 1 in block.successors
            trace.code.append(emit.op("bra", names.labels[number + 1]) if runs_on else emit.op("ret"))
            ways += [number + 1] * runs_on
        trace.avoided.update(set(block.successors) - set(ways))
        for to in ways:
            alive, index = self.live.live_in[to], self.live.index
            trace.leaving[to] = {name: value for name, value in state.items() if alive >> index[name] & 1}
            if last and last.opcode == "bra" and last.guard and len(block.successors) == 2:
                trace.leaving[to][last.guard] = sums.number(int((to == ways[0]) != last.negated))
        return trace

    def _step(self, at: int, instruction: Instruction, state: State, trace: _Trace) -> Instruction | None:
        """An instruction as plain as what is known allows, or None if it does not run."""
        if (guard := state.get(instruction.guard or "")) and not guard.terms:
            if bool(guard.offset) == instruction.negated:
                return None
            instruction = replace(instruction, guard=None, negated=False)
        result = None if at in self.pinned else self.values.result(instruction, state)
        if instruction.opcode in isa.ACCESSES:
            instruction = self._access(at, instruction, state, trace)
        elif instruction.opcode == "selp":
            instruction = _selected(instruction, state)
        for name in isa.writes(instruction):
            state.pop(name, None)
        if result and not instruction.guard:
            state[str(instruction.operands[0])] = result
            if result.frame or not result.terms:
                return self._assignment(instruction, result)
        trace.size += instruction.opcode != "mov"
        return instruction

    def _access(self, at: int, access: Instruction, state: State, trace: _Trace) -> Instruction:
        address = isa.address(access)
        place = self.values.value(address, state) if address else None
        if not (place and place.frame):
            trace.indexed.add(at)
            return access
        trace.fixed.add(at)
        slot = Address(Name(self._base(place.frame)), place.offset)
        return replace(access, operands=tuple(slot if old is address else old for old in access.operands))

    def _assignment(self, old: Instruction, value: Sum) -> Instruction:
        target = self.values.registers[str(old.operands[0])]
        if value.frame and target.size == 8:
            return emit.op("add.u64", target.name, self._base(value.frame), value.offset, like=old)
        type = "pred" if target.type == "pred" else f"b{8 * target.size}"
        return (
            old
            if value.terms or type == "b8"
            else emit.op(f"mov.{type}", target.name, value.offset, like=old)
        )

    def _base(self, frame: Frame) -> str:
        if frame not in self.bases:
            self.bases[frame] = emit.register(self.body, "u64", "%base")
        return self.bases[frame]
