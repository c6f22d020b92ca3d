"""GCC's soft stack: frames in global memory, which a team's other threads can reach.

Each warp has one, and a word of `__nvptx_stacks` in shared memory points to its top. A function starts with

    ld.shared.u64 %sspprev, [%sspslot];
    sub.u64 %frame, %sspprev, 48;
    sub.u64 %stack, %frame, 0;          room for the variable arguments of its calls
    st.shared.u64 [%sspslot], %stack;   unless it calls nothing
"""

from dataclasses import dataclass

from ptxlab.ptx import Body, Function, Instruction, isa
from ptxlab.ptx.syntax.operands import constant

POINTERS = "__nvptx_stacks"
ALIGNMENT = 8  # of the top of a stack, in a simd loop too, where each lane has a small one of its own

_CALLERS_TOP = "%sspprev"


@dataclass(frozen=True)
class Frame:
    """One prologue. `load` is the place of its load, and `steps` has those of the arithmetic after that."""

    register: str
    size: int
    callers_top: str
    slot: str  # the register with the address of the warp's word of `POINTERS`
    load: int
    steps: tuple[int, ...]
    outgoing: int

    def sets_top(self, instruction: Instruction) -> bool:
        return instruction.mnemonic == "st.shared.u64" and str(instruction.operands[0]) == f"[{self.slot}]"


def makes_frame(instruction: Instruction) -> bool:
    """Whether this is one of a prologue's two subtractions."""
    if instruction.opcode != "sub":
        return False
    target, source = map(str, instruction.operands[:2])
    return source.startswith(_CALLERS_TOP) or (target.startswith("%stack") and source.startswith("%frame"))


def frames(body: Body) -> list[Frame]:
    """A function's own frame, and one for each callee that was inlined. Register names play no part."""
    code, found = body.numbered(), []
    slots: set[str] = set()
    for position, (at, instruction) in enumerate(code):
        address = isa.address(instruction)
        if instruction.mnemonic == "ld.shared.u64" and address and str(address.base) in slots:
            top = str(instruction.operands[0])
            found += _frame(top, str(address.base), at, code[position + 1 : position + 4])
        sources = isa.reads(instruction) if instruction.opcode in ("mov", "add", "mad") else []
        if POINTERS in sources or not slots.isdisjoint(sources):
            slots.update(isa.writes(instruction))
        elif slots:
            slots.difference_update(isa.overwrites(instruction))
    return found


def intact_frames(body: Body) -> list[Frame]:
    """Those that nothing can address but through their `register`, as is true of all that GCC writes."""
    return [
        frame
        for frame in frames(body)
        if all(
            at in (frame.load, frame.steps[0]) or frame.sets_top(instruction)
            for at, instruction in body.numbered()
            if frame.callers_top in isa.mentions(instruction)
        )
    ]


def _frame(top: str, slot: str, load: int, following: list[tuple[int, Instruction]]) -> list[Frame]:
    if not following or (size := _lowered(following[0][1], top)) is None:
        return []
    register, steps, outgoing = str(following[0][1].operands[0]), [following[0][0]], 0
    for at, instruction in following[1:]:
        if instruction.opcode == "and" and list(map(str, instruction.operands[:2])) == [register, register]:
            steps.append(at)
            continue
        if (below := _lowered(instruction, register)) is not None:
            steps.append(at)
            outgoing = below
        break
    return [Frame(register, size, top, slot, load, tuple(steps), outgoing)]


def _lowered(instruction: Instruction, source: str) -> int | None:
    if instruction.mnemonic != "sub.u64" or str(instruction.operands[1]) != source:
        return None
    return distance if isinstance(distance := constant(instruction.operands[2]), int) else None


def soft_stack_bytes(function: Function) -> int:
    """What a function takes from the soft stack, apart from `alloca` and from its callees."""
    if not any(POINTERS in isa.mentions(instruction) for instruction in function.instructions()):
        return 0
    return sum(frame.size + frame.outgoing for frame in frames(Body.of(function)))
