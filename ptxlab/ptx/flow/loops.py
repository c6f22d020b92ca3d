"""Dominators, and the blocks that make up each loop."""

from ptxlab.ptx.flow.blocks import BasicBlock, reverse_postorder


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


def loop_bodies(blocks: list[BasicBlock], dominance: Dominance | None = None) -> dict[int, set[int]]:
    """The blocks of each loop by its header, outer loops before those inside them.

    Given the `dominance`, a loop counts only if its header is the one way in.
    """
    rank = {number: position for position, number in enumerate(reverse_postorder(blocks))}
    loops = {}
    for header, position in rank.items():
        latches = [p for p in blocks[header].predecessors if rank.get(p, -1) >= position]
        if pending := [latch for latch in latches if not dominance or dominance.dominates(header, latch)]:
            loops[header] = members = {header}
            while pending:
                if (number := pending.pop()) not in members and rank.get(number, -1) > position:
                    members.add(number)
                    pending += blocks[number].predecessors
    return loops
