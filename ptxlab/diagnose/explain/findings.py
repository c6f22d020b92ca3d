"""What is worth a reader's attention in a function."""

from collections.abc import Iterator

from ptxlab.diagnose.explain.registers import Allocation
from ptxlab.display.words import counted
from ptxlab.passes.analyses.traffic import Copy, Traffic
from ptxlab.ptx import Body, isa

_WHY_COPIED = (
    "Every thread makes its own copy. Compilers do this when an aggregate is written, has its address taken, "
    "is indexed at run time or is passed on by value."
)


def copies(body: Body, traffic: Traffic, family: str) -> Iterator[tuple[int, str]]:
    """The line and the description of each copy of a parameter to local memory."""
    parameters = {parameter.name: parameter for parameter in body.header.params}
    for copy in traffic.copies:
        parameter, first = parameters[copy.parameter], copy.instructions[0]
        how = _how(copy)
        if copy.through_pointer:
            # Only GCC passes an aggregate as a pointer, and one value read through a pointer is no copy.
            if family != "gcc" or (len(copy.instructions) == 1 and first.opcode == "st"):
                continue
            what = f"What {parameter.name} points to"
        elif parameter.shape:
            what = f"{parameter.name} ({parameter.size} bytes)"
        else:
            yield first.line, f"{parameter.name} is stored in local memory, in {copy.local}."
            continue
        yield first.line, f"{what} is copied to local memory, into {copy.local}, by {how}. {_WHY_COPIED}"


def _how(copy: Copy) -> str:
    if any(instruction.opcode == "call" for instruction in copy.instructions):
        return "a call"
    size, count = sum(map(isa.width, copy.instructions)), len(copy.instructions)
    stores = f"{counted(count, 'store')} of {counted(size, 'byte')}{' in all' if count > 1 else ''}"
    return f"a loop with {stores}" if copy.in_loop else stores


def spills(allocation: Allocation) -> Iterator[str]:
    stack = f"{counted(allocation.stack_bytes, 'byte')} of stack" if allocation.stack_bytes else ""
    if allocation.spill_bytes and allocation.physical:
        where = f", in {stack} for each thread" if stack else ""
        yield (
            f"ptxas spills {counted(allocation.spill_bytes, 'byte')} to local memory{where}: more values are "
            "live than it has registers for, or than it can keep across a call. The PTX does not show this."
        )
    elif stack:
        yield f"Each thread keeps {stack} in local memory after ptxas. None of it is spills."


def unused(count: int, examples: list[str]) -> Iterator[str]:
    if count:
        shown = [*examples, "..."] if count > len(examples) else examples
        named = f" ({', '.join(shown)})" if examples else ""
        subject = "1 register is" if count == 1 else f"{count} registers are"
        yield f"{subject} declared but unused{named}, which costs nothing."
