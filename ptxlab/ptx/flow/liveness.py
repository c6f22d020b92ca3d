"""Which registers hold a value that may still be read."""

from collections.abc import Iterable, Iterator

from ptxlab.ptx import isa
from ptxlab.ptx.flow.blocks import BasicBlock, basic_blocks, reverse_postorder
from ptxlab.ptx.flow.body import Body

_Effect = tuple[list[str], list[str], list[str]]  # what an instruction reads, may write, and overwrites


class Liveness:
    """Liveness at block boundaries. A set of registers is an integer with bit `index[name]` for each.

    Most registers live and die in one block. Those that cross a boundary get the low bits, so that the
    sets kept for each block stay short in a long function.
    """

    def __init__(self, body: Body, blocks: list[BasicBlock] | None = None) -> None:
        self.blocks = blocks or basic_blocks(body)
        self.registers = body.registers()
        self._order = reverse_postorder(self.blocks)
        self._effects = [
            [(isa.reads(i), isa.writes(i), isa.overwrites(i)) for i in block.instructions]
            for block in self.blocks
        ]
        summaries = [_summary(effects) for effects in self._effects]
        results = [variable.name for variable in body.header.results]
        incoming = (name for names in (results, *(used for used, _ in summaries)) for name in names)
        self._crossing = dict.fromkeys(name for name in incoming if name in self.registers)
        self.index = {name: number for number, name in enumerate(self._crossing | self.registers)}
        self._arguments = self._crossing_bits(variable.name for variable in body.header.params)
        returned = self.bits(results)
        self.live_in = [0] * len(self.blocks)
        self.live_out = [returned if _may_return(block) else 0 for block in self.blocks]
        self._solve([(self.bits(used), self._crossing_bits(killed)) for used, killed in summaries])

    def _solve(self, summaries: list[tuple[int, int]]) -> None:
        changed = True
        while changed:
            changed = False
            for number in reversed(self._order):
                live = self.live_out[number]
                for successor in self.blocks[number].successors:
                    live |= self.live_in[successor]
                self.live_out[number] = live
                used, killed = summaries[number]
                live = used | (live & ~killed)
                changed |= live != self.live_in[number]
                self.live_in[number] = live

    def bits(self, names: Iterable[str]) -> int:
        """The set of the registers among `names`."""
        bits, index = 0, self.index
        for name in names:
            if name in index:
                bits |= 1 << index[name]
        return bits

    def _crossing_bits(self, names: Iterable[str]) -> int:
        return self.bits(name for name in names if name in self._crossing)

    def pressure(self) -> tuple[int, int]:
        """The most registers live at once, and the most 32-bit words that live registers fill.

        A register counts only where it may have been assigned, so a guarded first write does not make it
        live all the way up to the entry. Predicates count as registers and fill no words.
        """
        words = {name: -(-variable.size // 4) for name, variable in self.registers.items()}
        classes = [
            (size, self.bits(name for name in self._crossing if words[name] == size))
            for size in {words[name] for name in self._crossing}
        ]
        written = [
            self._crossing_bits(n for _, writes, _ in block for n in writes) for block in self._effects
        ]
        most = most_words = 0
        for number, assigned in self._assigned(written).items():
            leaving = self.live_out[number] & (assigned | written[number])
            count = leaving.bit_count()
            filled = sum(size * (leaving & members).bit_count() for size, members in classes)
            most, most_words = max(most, count), max(most_words, filled)
            for born, dead in self._changes(number, assigned, leaving):
                count += len(born) - len(dead)
                filled += sum(map(words.__getitem__, born)) - sum(map(words.__getitem__, dead))
                most, most_words = max(most, count), max(most_words, filled)
        return most, most_words

    def _changes(self, number: int, assigned: int, leaving: int) -> Iterator[tuple[list[str], list[str]]]:
        """Walking a block backwards, the registers that each instruction adds to the count and takes off."""
        effects, index = self._effects[number], self.index
        # The position of the instruction that first gives each register a value; -1 is before the block.
        first = {
            name: len(effects) for reads, writes, _ in effects for name in reads + writes if name in index
        }
        for position in reversed(range(len(effects))):
            for name in effects[position][1]:
                if name in first:
                    first[name] = position
        crossing = [name for name in first if name in self._crossing]
        first.update((name, -1) for name in crossing if assigned >> index[name] & 1)
        live = {name for name in crossing if leaving >> index[name] & 1}
        for position in reversed(range(len(effects))):
            reads, writes, overwrites = effects[position]
            born, dead = [], []
            for name in writes:
                if name in live and (name in overwrites or first[name] == position):
                    live.remove(name)
                    dead.append(name)
            for name in reads:
                if name not in live and first.get(name, position) < position:
                    live.add(name)
                    born.append(name)
            yield born, dead

    def _assigned(self, written: list[int]) -> dict[int, int]:
        """For each reachable block, the registers live on entry that some path to it assigns."""
        before = dict.fromkeys(self._order, 0) | {0: self._arguments}
        changed = True
        while changed:
            changed = False
            for number in self._order:
                for successor in self.blocks[number].successors:
                    merged = before[successor] | (before[number] | written[number]) & self.live_in[successor]
                    changed |= merged != before[successor]
                    before[successor] = merged
        return before


def _summary(effects: list[_Effect]) -> tuple[list[str], set[str]]:
    """The names that a block reads before it overwrites them, and those that it overwrites."""
    used: list[str] = []
    killed: set[str] = set()
    for reads, _, overwrites in effects:
        used += [name for name in reads if name not in killed]
        killed.update(overwrites)
    return used, killed


def _may_return(block: BasicBlock) -> bool:
    return not block.successors or any(last.opcode == "ret" for last in block.instructions[-1:])
