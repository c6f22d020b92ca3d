"""Give generic loads, stores and atomics the state space that they are proved to be in, across calls too.

    cvta.local.u64 %frame, %ar;         mov.u64 %local_1, %ar;
    add.u64 %r2, %frame, %r1;    ->     add.u64 %local_2, %local_1, %r1;
    ld.f32 %f, [%r2];                   ld.local.f32 %f, [%local_2];

Sound because the host can give a kernel none but global addresses, and every other kind starts at a `cvta`.
An address loaded from memory is global if the program stores no other kind. A function that is called with
addresses in different spaces is copied for each. A site is an access.
"""

from collections import defaultdict
from dataclasses import replace

from ptxlab.passes.analyses.contexts import InContext, in_context
from ptxlab.passes.analyses.pointers import Pointers
from ptxlab.passes.analyses.values import LARGE, LOADED, NUMBER, Value
from ptxlab.passes.driver import calling, spaces
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.ptx import Body, Instruction, Statement
from ptxlab.ptx.flow import symbols

CLONING_DEPTH = 4  # copies of a function call for copies of its callees; this bounds the growth
MOST_CLONES = 4
LARGEST_CLONE = 2000  # statements


def run(program: Program, report: Report) -> None:
    found = in_context(program)
    for _ in range(CLONING_DEPTH):
        if not _clone(program, found):
            break
        found = in_context(program)
    for name, context in found.items():
        pointers, proved = context.pointers, {}
        for at, access, address in spaces.generic_accesses(pointers):
            value = pointers.of(address)
            space = _usable_space(pointers, value, pointers.body)
            if not (space and spaces.exists_in(access, space)):
                report.skip(_why(pointers, value, access), name, access.line)
            elif report.take():
                proved[at] = space
        spaces.specialise(program, pointers, proved)


def _usable_space(pointers: Pointers, value: Value, user: Body) -> str | None:
    """In a device function, `ld.param` reads that function's own parameters."""
    space = pointers.space(value)
    return None if space == "param" and not user.header.is_kernel else space


def _why(pointers: Pointers, value: Value, access: Instruction) -> str:
    space, origins = pointers.space(value), pointers.blurred(value).origins
    if space == "param" and not pointers.body.header.is_kernel:
        return "only a kernel can name the space of its parameters"
    if space:
        return f"PTX has no such {access.opcode} in .{space}"
    if origins & (LOADED | LARGE) or origins == NUMBER:
        return "the address comes from memory or from unknown code"
    return "the address may be in several spaces"


def _clone(program: Program, found: dict[str, InContext]) -> bool:
    """Send calls that disagree about the spaces of their arguments to different copies of the callee."""
    groups: dict[str, dict[tuple[str | None, ...], list[tuple[Body, int]]]] = defaultdict(dict)
    used = {
        name: [slot for slot, effect in context.effects.summary().effects.items() if effect.extent != (0, 0)]
        for name, context in found.items()
    }
    for context in found.values():
        pointers = context.pointers
        for at, call in program.calls(pointers.body).items():
            if callee := program.callee(call):
                passed = pointers.passed(call)
                key = tuple(
                    _usable_space(pointers, passed[slot], callee) if slot in passed else None
                    for slot in used[call.target]
                )
                groups[call.target].setdefault(key, []).append((pointers.body, at))
    exposed = program.exposed()
    graph = program.call_graph()
    edits: dict[str, dict[int, list[Statement]]] = defaultdict(dict)
    for name, by_key in groups.items():
        body = program.bodies[name]
        proved = [sites for key, sites in by_key.items() if any(key)]
        if name not in exposed and len(proved) == len(by_key):
            proved = proved[1:]  # the original serves one group
        if not proved or len(body.code) > LARGEST_CLONE or not calling.is_copyable(body):
            continue
        if name in symbols.reachable(graph, graph[name]):
            continue
        for sites in proved[:MOST_CLONES]:
            clone = program.clone(body).header.name
            for caller, at in sites:
                call = replace(program.calls(caller)[at], target=clone)
                edits[caller.header.name][at] = [replace(caller.instruction(at), operands=call.operands())]
    for name, changes in edits.items():
        program.edit(program.bodies[name], changes)
    return bool(edits)
