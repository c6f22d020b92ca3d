"""How often a nest of loops goes round, by running it on what is known.

The answer only guides unrolling, so a wrong one costs a chance and no correctness.
"""

from ptxlab.passes.analyses.control import is_branch
from ptxlab.passes.driver.forwarding import Forwarder
from ptxlab.ptx import Directive, Function, Instruction, Targets, isa

MOST_ROUNDS = 64
MOST_GROWTH = 4000  # instructions that unrolling may write, before any are folded away
_MOST_BLOCKS = 4000  # run in one nest; more than that could not be unrolled anyway


def can_repeat(flow: Forwarder, members: set[int]) -> bool:
    """Tables of labels and prototypes would need copies of their own."""
    return not any(
        isinstance(statement, Function | Targets)
        or (isinstance(statement, Instruction) and statement.opcode == "brx")
        or (isinstance(statement, Directive) and "nounroll" in statement.text)
        for number in members
        for statement in flow.body.code[flow.blocks[number].start : flow.blocks[number].stop]
    )


class Rounds:
    """`counts` has the most times in a row that each header runs, for the loops that are seen to end."""

    def __init__(self, flow: Forwarder, header: int) -> None:
        self.flow, self.counts = flow, dict[int, int]()
        self._known = flow.entering(header)
        self._changing = flow.written_in(flow.loops[header])
        self._fuel = _MOST_BLOCKS
        self._endless: set[int] = set()
        self._run_loop(header)
        self.counts = {header: count for header, count in self.counts.items() if header not in self._endless}

    def _run_loop(self, header: int) -> int | None:
        """The block that a loop leaves to, if it is known to."""
        flow, members = self.flow, self.flow.loops[header]
        for rounds in range(1, MOST_ROUNDS + 2):
            number, counted = header, False
            while self._fuel > 0 and header not in self._endless:
                inner = number != header and number in flow.loops
                following = self._run_loop(number) if inner else self._run_block(number)
                inside = [n for n in flow.blocks[number].successors if n in members]
                counted |= (
                    following is not None and not inner and len(inside) < len(flow.blocks[number].successors)
                )
                if following is None:
                    following = inside[0] if len(inside) == 1 and not inner else self._skip(header, number)
                if following not in members:
                    self.counts[header] = max(rounds, self.counts.get(header, 0))
                    return following
                if (number := following) == header:
                    break
            if not counted:  # no way out was even decided
                break
        self._endless.add(header)
        return None

    def _run_block(self, number: int) -> int | None:
        """The block that follows, if that is known."""
        self._fuel -= 1
        block, known = self.flow.blocks[number], self._known
        for instruction in block.instructions:
            result = None if instruction.guard else self.flow.result(instruction, known)
            for name in isa.writes(instruction):
                known.pop(name, None)
                if result and result.base not in self._changing:
                    known[name] = result
        if len(block.successors) == 1:
            return block.successors[0]
        if len(block.successors) != 2 or not is_branch(branch := block.instructions[-1]):
            return None
        condition = known.get(str(branch.guard))
        return block.successors[bool(condition.offset) == branch.negated] if condition else None

    def _skip(self, header: int, number: int) -> int:
        """The next block that every round passes. What the others assign is no longer known."""
        flow, members, rank = self.flow, self.flow.loops[header], self.flow.dominance.rank
        latches = [p for p in flow.blocks[header].predecessors if p in members]
        passed = flow.loops[number] if number != header and number in flow.loops else set()
        later = [n for n in members - passed if rank[n] > rank[number]]
        certain = [n for n in later if all(flow.dominance.dominates(n, latch) for latch in latches)]
        following = min(certain, key=rank.__getitem__, default=header)
        skipped = [n for n in later if following == header or rank[n] < rank[following]]
        for name in flow.written_in([*passed, *skipped]):
            self._known.pop(name, None)
        return following
