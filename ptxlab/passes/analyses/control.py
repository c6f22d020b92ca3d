"""Control flow as the passes need it: dominance, tidy branches, and liveness that scales."""

from dataclasses import replace

from ptxlab.ptx import Body, Comment, Directive, Function, Instruction, Label, Statement, Targets, isa
from ptxlab.ptx.flow.blocks import BasicBlock, basic_blocks, reverse_postorder
from ptxlab.ptx.flow.liveness import Liveness


class Dominance:
    """Dominators of the reachable blocks, by Cooper, Harvey and Kennedy's iteration."""

    def __init__(self, blocks: list[BasicBlock]) -> None:
        self.order = reverse_postorder(blocks)
        self.rank = rank = {number: position for position, number in enumerate(self.order)}
        self.parent = parent = {0: 0}
        changed = True
        while changed:
            changed = False
            for number in self.order[1:]:
                # Latest first: the walk up the tree then never passes a block twice.
                known = sorted(
                    (p for p in blocks[number].predecessors if p in parent), key=lambda p: -rank[p]
                )
                common = known[0]
                for other in known[1:]:
                    while common != other:
                        common, other = (
                            (parent[common], other) if rank[common] > rank[other] else (common, parent[other])
                        )
                changed |= parent.get(number) != common
                parent[number] = common
        self._size = size = dict.fromkeys(self.order, 1)
        for number in reversed(self.order[1:]):
            size[parent[number]] += size[number]
        self._start, free = {0: 0}, {0: 1}
        for number in self.order[1:]:
            self._start[number] = free[parent[number]]
            free[parent[number]] += size[number]
            free[number] = self._start[number] + 1

    def dominates(self, a: int, b: int) -> bool:
        return 0 <= self._start[b] - self._start[a] < self._size[a]


def natural_loops(blocks: list[BasicBlock], dominance: Dominance) -> dict[int, set[int]]:
    """The blocks of each loop that has one way in, by its header, outer loops before those inside them."""
    loops = {}
    for header in dominance.order:
        pending = [
            p for p in blocks[header].predecessors if p in dominance.rank and dominance.dominates(header, p)
        ]
        if pending:
            loops[header] = members = {header}
            while pending:
                if (number := pending.pop()) not in members and number in dominance.rank:
                    members.add(number)
                    pending += blocks[number].predecessors
    return loops


def crossing_liveness(body: Body) -> Liveness:
    """Liveness of only the registers that some block reads before it assigns them. No other is ever live."""
    blocks = basic_blocks(body)
    crossing: set[str] = set()
    for block in blocks:
        assigned: set[str] = set()
        for instruction in block.instructions:
            crossing.update(name for name in isa.reads(instruction) if name not in assigned)
            assigned.update(isa.overwrites(instruction))
    return Liveness(
        replace(body, variables={n: v for n, v in body.variables.items() if n in crossing}), blocks
    )


def is_branch(statement: Statement | None) -> bool:
    return isinstance(statement, Instruction) and statement.opcode == "bra"


def tidy(code: list[Statement]) -> list[Statement]:
    """Code without branches to the next instruction, and without labels that nothing names."""
    kept: list[Statement] = []
    following: set[str] = set()
    for statement in reversed(code):
        if isinstance(statement, Label):
            following.add(statement.name)
        elif isinstance(statement, Instruction):
            if statement.opcode == "bra" and str(statement.operands[-1]) in following:
                continue
            following = set()
        kept.append(statement)
    named: set[str] = set()
    for statement in kept:
        if isinstance(statement, Targets):
            named.update(statement.names)
        elif isinstance(statement, Instruction) and statement.opcode in (*isa.BRANCHES, "call"):
            named.add(str(statement.operands[-1]))
    code, needs_label = [], False
    for statement in kept:
        if not isinstance(statement, Label) or needs_label or statement.name in named:
            code.append(statement)
        if not isinstance(statement, Comment | Directive):
            needs_label = isinstance(statement, Function | Targets)
    return code[::-1]
