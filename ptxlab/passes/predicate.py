"""Turn short conditional regions into predicated instructions.

        @%p bra $L1;
        add.u32 %r1, %r1, 1;     ->     @!%p add.u32 %r1, %r1, 1;
        st.u32 [%a], %r1;               @!%p st.u32 [%a], %r1;
    $L1:

Each side is one block with no other way in, and both lead to the same place; nested regions go from the
inside out. Sound where a side leaves the condition alone and has no call and nothing that threads meet at.
A site is a conditional branch that closes no loop.
"""

from dataclasses import replace

from ptxlab.passes.analyses.control import is_branch, tidy_up
from ptxlab.passes.driver import emit
from ptxlab.passes.driver.deadcode import pinned
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report
from ptxlab.passes.driver.rewrite import Matches, rewrite_sites
from ptxlab.ptx import Body, Instruction, Label, Statement, isa
from ptxlab.ptx.flow.blocks import BasicBlock, basic_blocks, reverse_postorder

LONGEST = 12  # instructions on one side; every thread then pays for both sides


def run(program: Program, report: Report) -> None:
    rewrite_sites(program, report, _branches, after=tidy_up, repeat=True)


def _branches(body: Body) -> Matches:
    blocks, fixed = basic_blocks(body), pinned(body.code)
    rank = {number: position for position, number in enumerate(reverse_postorder(blocks))}
    for number in rank:
        block = blocks[number]
        if len(block.successors) != 2 or not is_branch(branch := block.instructions[-1]):
            continue
        if any(rank[successor] <= rank[number] for successor in block.successors):
            continue
        region = _region(blocks, number)
        reason = _obstacle(blocks, region[0], branch, fixed) if region else "it leads to no simple region"
        if reason or not region:
            yield block.stop - 1, reason
            continue
        sides, join = region
        edits: dict[int, list[Statement]] = {}
        code: list[Statement] = []
        for side in sides:
            negated = branch.negated == (side == block.successors[0])
            for at in range(blocks[side].start, blocks[side].stop):
                code += _guarded(body, body.code[at], str(branch.guard), negated)
                edits[at] = []
        if join != number + 1:
            label = body.code[blocks[join].start]
            assert isinstance(label, Label)
            code.append(emit.op("bra", label.name))
        yield block.stop - 1, edits | {block.stop - 1: code}


def _region(blocks: list[BasicBlock], number: int) -> tuple[list[int], int] | None:
    """The sides of a triangle or a diamond that starts at a block, and where they meet."""
    taken, untaken = blocks[number].successors
    after = {
        side: blocks[side].successors[0]
        for side in (untaken, taken)
        if blocks[side].predecessors == [number] and len(blocks[side].successors) == 1
    }
    for side, other in ((untaken, taken), (taken, untaken)):
        if after.get(side) == other:
            return [side], other
    return ([untaken, taken], after[taken]) if len(after) == 2 and after[taken] == after[untaken] else None


def _obstacle(blocks: list[BasicBlock], sides: list[int], branch: Instruction, fixed: set[int]) -> str:
    for side in (blocks[number] for number in sides):
        instructions = [instruction for instruction in side.instructions if not is_branch(instruction)]
        for instruction in instructions:
            if instruction.opcode == "call":
                return "the region has a call"
            if isa.class_of(instruction) == "sync":
                return "threads meet in the region"
            if not (
                isa.computes(instruction)
                or instruction.opcode in isa.ACCESSES
                or instruction.opcode in isa.EXITS
            ):
                return f"the region has {instruction.opcode}"
            if isa.space(instruction) == "param" and instruction.opcode == "st":
                return "the region sets an argument or a result"
            if branch.guard in isa.writes(instruction):
                return "the region changes its own condition"
        if len(instructions) > LONGEST:
            return "the region is too long"
        if not fixed.isdisjoint(range(side.start, side.stop)):
            return "the region has a work-around of GCC's"
    return ""


def _guarded(body: Body, statement: Statement, guard: str, negated: bool) -> list[Statement]:
    if isinstance(statement, Label) or is_branch(statement):
        return []
    if not isinstance(statement, Instruction):
        return [statement]
    if statement.guard is None:
        return [replace(statement, guard=guard, negated=negated)]
    code: list[Statement] = []
    terms = []
    for name, inverse in ((guard, negated), (statement.guard, statement.negated)):
        terms.append(emit.register(body, "pred", "%p") if inverse else name)
        if inverse:
            code.append(emit.op("not.pred", terms[-1], name))
    both = emit.register(body, "pred", "%p")
    return [*code, emit.op("and.pred", both, *terms), replace(statement, guard=both, negated=False)]
