"""Putting into words what the engine has found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ptxlab.cpu.engine import ordering
from ptxlab.cpu.engine.code import WARP, Code, Op, Space
from ptxlab.cpu.engine.frames import MAX_HELD_BYTES
from ptxlab.cpu.engine.state import BARRIERS, MOST_HAZARDS, Danger, Finding, Machine, Mark, Request
from ptxlab.cpu.hazards import Access, Faulted, Hazard, HazardFault, HazardKind, Index, Refused, Stopped
from ptxlab.cpu.machine import Found, frames, nearest, strands, warps
from ptxlab.cpu.memory import WINDOWS, gap_at
from ptxlab.cpu.native.records import Words
from ptxlab.cpu.program import Program

_VERBS = {
    Code.LOAD: "load",
    Code.STORE: "store",
    Code.UPDATE: "update",
    Code.BARRIER: "barrier",
    Code.CALL: "call",
}
StoppedT = TypeVar("StoppedT", bound=Stopped)


def _index(number: int, shape: Words) -> Index:
    return tuple(map(int, np.unravel_index(number, [shape[axis] for axis in range(3)], order="F")))


@dataclass(frozen=True)
class Reporter:
    m: Machine
    program: Program

    def error(self, kind: type[StoppedT], lane: int, reason: str) -> StoppedT:
        """About a lane of the current warp and op. A function of the driver's blames its caller."""
        m, program = self.m, self.program
        ops = [m.op, *(frame.context.call for frame in frames(m.frame) if frame.caller)]
        site = program.site(ops[1] if m.op.code == Code.SYSTEM else m.op)
        thread, block = _index(m.warp.index * WARP + lane, m.shape), _index(m.warp.block.number, m.grid)
        error = kind(f"{site}, thread {thread} of block {block}: {reason}")
        error.site, error.reason = site, reason
        error.calls = tuple(program.owner(op).function.name for op in reversed(ops))
        return error

    def failure(self, request: int) -> Stopped:
        m, lane = self.m, self.m.lane
        if request == Request.HAZARD:
            hazard = self._hazard(m.findings.after(MOST_HAZARDS))
            lane = ordering.thread_of(m.findings.after(MOST_HAZARDS).second) % WARP
            error = self.error(HazardFault, lane, str(hazard))
            error.hazard, error.args = hazard, (str(hazard),)
            return error
        if request == Request.OUT_OF_MEMORY:
            reason = f"the CPU executor would need over {MAX_HELD_BYTES >> 30} GB for the threads' calls"
            return self.error(Refused, lane, reason)
        if request == Request.STOPPED and (
            refusal := self.program.owner(m.op).refusals.get(m.op.instruction)
        ):
            return self.error(Refused, lane, f"the CPU executor cannot run this: {refusal}")
        return self.error(Faulted, lane, self._reason(request))

    def _reason(self, request: int) -> str:
        m, op = self.m, self.m.op
        match request:
            case Request.BAD_ACCESS:
                size = op.count * (64 - op.spare) // 8
                return self.diagnosis(m.value, size, _VERBS[Code(op.code)], Space(op.space).name.lower())
            case Request.BAD_PADDING if region := self._nearest(m.value):
                return f"an update past the end of {region.name} is out of bounds: it has {region.size} bytes"
            case Request.BAD_INDEX:
                return f"index {m.value} is beyond the {op.count} targets"
            case Request.BAD_BARRIER:
                return f"barriers are numbered below {BARRIERS}, and count threads in multiples of {WARP}"
            case Request.NOT_A_MEMBER:
                return "the thread is not in its own member mask"
            case Request.STACK_OVERFLOW:
                depth = m.frame.context.depth + (op.code == Code.CALL)
                return f"the stack overflows, at {m.value} bytes in {depth} nested calls"
            case Request.DEADLOCK:
                waiting = (strand for warp in warps(m) for strand in strands(warp.waiting))
                lines = sorted({self.program.instruction(strand.op).line for strand in waiting})
                where = f" (threads wait at lines {', '.join(map(str, lines))})" if len(lines) > 1 else ""
                return f"this barrier can never complete: the threads that it waits for do not come{where}"
        return "trap" if self.program.instruction(op).opcode == "trap" else "cvta.param outside a kernel"

    def _nearest(self, address: int) -> Found | None:
        return nearest(self.m, self.program.image.memory, address)

    def diagnosis(self, address: int, size: int, verb: str, space: str) -> str:
        """Why an access to a generic address is illegal."""
        what, region = f"{size}-byte {verb}", self._nearest(address)
        reach = gap_at(address) // 2
        if region is None or address - region.start >= region.size:
            region = self._nearest(address + reach)
        if region and (offset := address - region.start) < region.size + reach:
            where = f"{what} at byte {offset} of {region.name}"
            if space not in ("generic", region.space) and not (region.is_parameter and space == "param"):
                return f"{where}: it is in .{region.space}, not in .{space}"
            if not 0 <= offset <= region.size - size:
                return f"{where} is out of bounds: it has {region.size} bytes"
            if verb != "load" and (region.read_only or (verb == "update" and region.space == "local")):
                return f"{where}: it is {region.read_only or 'local memory, which has no atomics'}"
            return f"{where} is misaligned"
        given = (address - WINDOWS[space]) % 2**64
        nothing = f"{what} at the {space} address {given:#x} is out of bounds: nothing is there"
        if space in ("generic", "global") and self.program.image.memory.addresses.has_passed(address):
            return f"{nothing}, perhaps because it has been freed"
        # The address as another space would read it, and as it was before a cvta of the wrong space.
        for shift in {a - b for a in WINDOWS.values() for b in WINDOWS.values()}:
            region = self._nearest(address + shift)
            if region and region.start <= address + shift < region.start + region.size:
                return (
                    f"{what} through a {space} address that does not match its state space: it was made "
                    f"from that of {region.name} in .{region.space}; a cvta is missing or wrong"
                )
        return nothing

    def _access(self, mark: Mark) -> Access:
        op: Op = ordering.op_of(mark)
        thread, block = (
            _index(ordering.thread_of(mark), self.m.shape),
            _index(ordering.block_of(mark), self.m.grid),
        )
        return Access(_VERBS[Code(op.code)], thread, block, self.program.site(op))

    def _hazard(self, finding: Finding) -> Hazard:
        kind = HazardKind[Danger(finding.danger).name]
        marks = (finding.second,) if kind is HazardKind.UNSET_SHARED else (finding.first, finding.second)
        name = self.program.image.memory.text(finding.name)
        return Hazard(kind, name, finding.offset, tuple(map(self._access, marks)))

    def hazards(self) -> tuple[Hazard, ...]:
        return tuple(self._hazard(self.m.findings.after(index)) for index in range(self.m.finding_count))
