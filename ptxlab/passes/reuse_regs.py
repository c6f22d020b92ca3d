"""Allocate registers by liveness, so that a dead register is used again.

    ld.f32 %r1, [%p];                   ld.f32 %r1, [%p];
    mul.f32 %r2, %r1, %r1;       ->     mul.f32 %r1, %r1, %r1;
    add.f32 %r3, %r2, %r2;              add.f32 %r1, %r1, %r1;

Linear scan within each type. Sound because two registers share a name only where the stretches of code in
which they may be live do not meet. A site is a register that is no longer needed.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, isa
from ptxlab.ptx.flow.body import renamed
from ptxlab.ptx.flow.liveness import Liveness


def run(program: Program, report: Report) -> None:
    for body in program:
        # An unknown or asynchronous instruction may use its registers after the next one has begun.
        odd = (i for i in body.instructions() if isa.class_of(i) == "other" or i.opcode in isa.ASYNCHRONOUS)
        if instruction := next(odd, None):
            report.skip(f"{instruction.opcode} may hold on to registers", body.header.name, instruction.line)
            continue
        if names := dict(islice(_allocate(body, _intervals(body)).items(), report.room)):
            body.code = [renamed(statement, names) for statement in body.code]
            body.variables = {name: v for name, v in body.variables.items() if name not in names}
            program.edit(body)
            report.change(len(names))


def _intervals(body: Body) -> dict[str, tuple[int, int]]:
    """The first and last point at which each register matters. Instruction n reads at 2n and writes after."""
    first: dict[str, int] = {}
    last: dict[str, int] = {}
    for at, instruction in body.numbered():
        for point, names in ((2 * at, isa.reads(instruction)), (2 * at + 1, isa.writes(instruction))):
            for name in names:
                first.setdefault(name, point)
                last[name] = point
    liveness = Liveness(body)
    order = list(liveness.index)
    starts = zip((2 * block.start for block in liveness.blocks), liveness.live_in, strict=True)
    for point, number in _first_sightings(list(starts)):
        first[order[number]] = min(point, first.get(order[number], point))
    ends = zip((2 * block.stop - 1 for block in liveness.blocks), liveness.live_out, strict=True)
    for point, number in _first_sightings(list(ends)[::-1]):
        last[order[number]] = max(point, last.get(order[number], point))
    registers = (name for name, variable in body.variables.items() if variable.space == "reg")
    return {name: (first[name], last[name]) for name in registers if name in first and name in last}


def _first_sightings(sets: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The point at which each bit is first seen."""
    seen = 0
    for point, members in sets:
        new = members & ~seen
        seen |= members
        while new:
            number = new.bit_length() - 1
            new ^= 1 << number
            yield point, number


def _allocate(body: Body, intervals: dict[str, tuple[int, int]]) -> dict[str, str]:
    """The register whose place each other one takes."""
    busy: dict[tuple[str, int], list[tuple[int, str]]] = defaultdict(list)  # heaps, by when each is free
    names = {}
    for name, (start, end) in sorted(intervals.items(), key=lambda item: item[1]):
        variable = body.variables[name]
        pool = busy[variable.type, variable.vector]
        if pool and pool[0][0] < start:
            names[name] = heapq.heappop(pool)[1]
        heapq.heappush(pool, (end, names.get(name, name)))
    return names
