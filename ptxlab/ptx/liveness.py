"""Which registers hold a value that may still be read."""

from collections.abc import Iterable, Iterator

from ptxlab.ptx import isa
from ptxlab.ptx.body import Body
from ptxlab.ptx.flow import BasicBlock, basic_blocks, reverse_postorder
from ptxlab.ptx.tree import Instruction


class Liveness:
    """Liveness at block boundaries. A set of registers is an integer with bit `index[name]` for each."""

    def __init__(self, body: Body, blocks: list[BasicBlock] | None = None) -> None:
        self.blocks = blocks or basic_blocks(body)
        self.registers = body.registers()
        self.index = {name: number for number, name in enumerate(self.registers)}
        self._arguments = self.bits(variable.name for variable in body.header.params)
        self._order = reverse_postorder(self.blocks)
        results = self.bits(variable.name for variable in body.header.results)
        self.live_in = [0] * len(self.blocks)
        self.live_out = [0 if block.successors else results for block in self.blocks]
        used, killed = [], []
        for number, block in enumerate(self.blocks):
            use: set[str] = set()
            kill: set[str] = set()
            for instruction in block.instructions:
                use.update(name for name in isa.reads(instruction) if name not in kill)
                kill.update(isa.overwrites(instruction))
                if instruction.opcode == "ret":
                    self.live_out[number] = results
            used.append(self.bits(use))
            killed.append(self.bits(kill))
        changed = True
        while changed:
            changed = False
            for number in reversed(self._order):
                live = self.live_out[number]
                for successor in self.blocks[number].successors:
                    live |= self.live_in[successor]
                self.live_out[number] = live
                live = used[number] | (live & ~killed[number])
                changed |= live != self.live_in[number]
                self.live_in[number] = live

    def bits(self, names: Iterable[str]) -> int:
        """The set of the registers among `names`."""
        bits, index = 0, self.index
        for name in names:
            if name in index:
                bits |= 1 << index[name]
        return bits

    def after(self, number: int) -> Iterator[tuple[Instruction, int]]:
        """A block's instructions from last to first, each with the set that is live after it."""
        live = self.live_out[number]
        for instruction in reversed(self.blocks[number].instructions):
            yield instruction, live
            live = live & ~self.bits(isa.overwrites(instruction)) | self.bits(isa.reads(instruction))

    def pressure(self) -> tuple[int, int]:
        """The most registers live at once, and the most 32-bit words that live registers fill.

        A register counts only where it may have been assigned, so a guarded first write does not make it
        live all the way up to the entry.
        """
        by_words: dict[int, list[str]] = {}
        for name, variable in self.registers.items():
            by_words.setdefault(-(-variable.size // 4), []).append(name)
        classes = [(words, self.bits(members)) for words, members in by_words.items() if words]
        most = most_words = 0
        for number, assigned in self._assigned().items():
            points = [(Instruction(""), self.live_in[number]), *reversed(list(self.after(number)))]
            for instruction, live in points:
                assigned |= self.bits(isa.writes(instruction))
                live &= assigned
                most = max(most, live.bit_count())
                most_words = max(
                    most_words, sum(words * (live & bits).bit_count() for words, bits in classes)
                )
        return most, most_words

    def _assigned(self) -> dict[int, int]:
        """For each reachable block, the registers that some path to it assigns."""
        written = [self.bits(n for i in block.instructions for n in isa.writes(i)) for block in self.blocks]
        before = dict.fromkeys(self._order, self._arguments)
        changed = True
        while changed:
            changed = False
            for number in self._order:
                for successor in self.blocks[number].successors:
                    merged = before[successor] | before[number] | written[number]
                    changed |= merged != before[successor]
                    before[successor] = merged
        return before
