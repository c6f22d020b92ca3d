"""What is worth a reader's attention in a function."""

from collections.abc import Iterator

from ptxlab.diagnose.explain.traffic import Traffic
from ptxlab.ptx import Body, Instruction, isa
from ptxlab.ptx.flow import blocks as flow

_WHY_COPIED = (
    "Every thread makes its own copy. Compilers do this when an aggregate is written, has its address taken, "
    "is indexed at run time or is passed on by value."
)


def copies(body: Body, traffic: Traffic, family: str) -> Iterator[tuple[int, str]]:
    """The line and the description of each copy of a parameter to local memory."""
    parameters = {parameter.name: parameter for parameter in body.header.params}
    repeated = _in_loops(body) if traffic.copies else set()
    for copy in traffic.copies:
        parameter, first = parameters[copy.parameter], copy.instructions[0]
        how = _how(copy.instructions, repeated)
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


def _how(instructions: list[Instruction], repeated: set[int]) -> str:
    if any(instruction.opcode == "call" for instruction in instructions):
        return "a call"
    size, count = sum(map(isa.width, instructions)), len(instructions)
    stores = f"{count} store{'s' * (count > 1)} of {size} byte{'s' * (size > 1)}" + " in all" * (count > 1)
    return f"a loop with {stores}" if all(id(i) in repeated for i in instructions) else stores


def _in_loops(body: Body) -> set[int]:
    """The `id` of each instruction that stands between a loop's header and the last branch back to it."""
    blocks = flow.basic_blocks(body)
    headers, end, found = flow.loop_headers(blocks), -1, set[int]()
    for number, block in enumerate(blocks):
        if number in headers:
            end = max(end, *block.predecessors)
        if number <= end:
            found.update(map(id, block.instructions))
    return found


def unused(count: int, examples: list[str]) -> Iterator[str]:
    if count:
        named = f" ({', '.join(examples)}{', ...' * (count > len(examples))})" * bool(examples)
        subject = "1 register is" if count == 1 else f"{count} registers are"
        yield f"{subject} declared but unused{named}, which costs nothing."
