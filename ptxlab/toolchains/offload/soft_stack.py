"""How much of GCC's soft stack a function takes.

In OpenMP code a frame lies in global memory, so that the lanes of a warp can share it. Each warp's stack
pointer is a slot of the shared array `__nvptx_stacks`, which a function lowers on entry.
"""

from ptxlab.ptx import Address, Function, Instruction, Name, Number

_SLOTS = "__nvptx_stacks"


def frame_bytes(function: Function) -> int:
    """The furthest below the incoming stack pointer that the function reaches by constant steps."""
    slots, depths, deepest = {_SLOTS}, dict[str, int](), 0
    for instruction in function.statements():
        if not isinstance(instruction, Instruction) or not instruction.operands:
            continue
        target, *sources = instruction.operands
        if not isinstance(target, Name):
            continue
        depth = None
        match instruction.opcode, sources:
            case "ld", [Address(Name(base))] if base in slots:
                depth = 0
            case ("add" | "sub") as opcode, [Name(base), Number() as step] if base in depths:
                depth = depths[base] + (int(step.value) if opcode == "sub" else -int(step.value))
            case ("mov", [Name(base)]) | ("and", [Name(base), Number()]) if base in depths:
                depth = depths[base]
        is_slot = any(isinstance(source, Name) and source.name in slots for source in sources)
        slots = slots | {target.name} if is_slot else slots - {target.name}
        depths.pop(target.name, None)
        if depth is not None:
            depths[target.name], deepest = depth, max(deepest, depth)
    return deepest
