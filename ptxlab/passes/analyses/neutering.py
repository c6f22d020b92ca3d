"""OpenACC's neutering: all threads start at once, and all but one branch around code that is for that one.

    @%other_workers bra.uni $L1;
    @%other_lanes bra $L2;
    ...                                   only lane 0 of worker 0 comes here

The others then get its results by a shuffle, or through `__oacc_bcast` and a barrier.
"""

from ptxlab.ptx import Body, Instruction, isa

_BUFFER = "[__oacc_bcast]"
_AXES = {"%tid.x": "vector lane", "%tid.y": "worker"}


def idle_predicates(body: Body) -> dict[str, str]:
    """The predicates that are true in all but the first worker or vector lane, and which of the two it is."""
    only = {name: next(iter(found.values())) for name, found in body.definitions().items() if len(found) == 1}
    axes = {
        name: _AXES[source]
        for name, move in only.items()
        if move.opcode == "mov" and not move.guard and (source := str(move.operands[1])) in _AXES
    }
    return {
        name: axes[str(test.operands[1])]
        for name, test in only.items()
        if test.mnemonic == "setp.ne.u32" and not test.guard
        if str(test.operands[1]) in axes and str(test.operands[2]) == "0"
    }


def as_seen_by_the_first(instruction: Instruction) -> tuple[str, str] | None:
    """A step of a broadcast, as a copy: its target and its source. Both are empty for a mere barrier."""
    operands = tuple(map(str, instruction.operands))
    if instruction.guard:
        return None
    if instruction.opcode in ("bar", "barrier") and not isa.has_result(instruction):
        return "", ""
    if instruction.opcode == "shfl" and "idx" in instruction.modifiers and operands[2:3] == ("0",):
        return operands[0], operands[1]
    if instruction.mnemonic in ("st.shared.u32", "ld.shared.u32") and _BUFFER in operands:
        return operands[0], operands[1]
    return None
