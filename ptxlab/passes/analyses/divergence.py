"""Which of a kernel's registers may differ between the lanes of a warp.

This is an estimate, for choosing between two forms that are both right. Nothing may rely on it to be sound.
"""

from collections.abc import Iterator

from ptxlab.ptx import Body, Instruction, isa
from ptxlab.ptx.flow.blocks import postorder
from ptxlab.ptx.flow.liveness import Liveness

_OWN_TO_A_LANE = ("%tid", "%laneid")


def varying(kernel: Body) -> set[str]:
    """Values that come from the lane's number, and those that depend on which way a lane has branched."""
    liveness, found = Liveness(kernel), set(_OWN_TO_A_LANE)
    forks = {number for number, block in enumerate(liveness.blocks) if len(block.successors) > 1}
    while True:
        known = len(found)
        for instruction in kernel.instructions():
            if _is_source(kernel, instruction) or not found.isdisjoint(isa.reads(instruction)):
                found.update(isa.writes(instruction))
        for fork in sorted(forks):
            if any(not found.isdisjoint(isa.reads(i)) for i in liveness.blocks[fork].instructions[-1:]):
                forks.remove(fork)
                found.update(_merged_after(liveness, fork))
        if len(found) == known:
            return found


def _is_source(kernel: Body, instruction: Instruction) -> bool:
    """An atomic's old value, a call's result, or what a thread has kept in its frame."""
    if instruction.opcode == "ld" and (address := isa.address(instruction)):
        own = kernel.variables.get(str(address.base))
        return isa.space(instruction) == "local" or bool(own and own.space == "param")
    return instruction.opcode in ("atom", "call")


def _merged_after(liveness: Liveness, fork: int) -> Iterator[str]:
    """The registers that one way out of a block writes, and that are live where another way leads."""
    blocks = liveness.blocks
    ways = [
        set(postorder(start, lambda number: blocks[number].successors if number != fork else ()))
        for start in blocks[fork].successors
    ]
    for way in ways:
        live = 0
        for number in way:
            live |= liveness.live_in[number]
        for number in set().union(*ways) - way:
            written = (name for i in blocks[number].instructions for name in isa.writes(i))
            yield from (name for name in written if live & liveness.bits([name]))
