"""Recognising a loop that copies a kernel's parameter, as LLVM and nvcc write for a large one.

    $L1: add.s64 %from, %param, %i;  ld.param.b8 %byte, [%from];
         add.s64 %to, %frame, %i;    st.local.b8 [%to], %byte;  ...

Within a block, each address is a sum of terms. Whatever the rounds, a store puts a byte in its own place if
the two sums differ by a constant: they share their counter, or have two that move in step.
"""

from collections import Counter, defaultdict
from functools import cached_property
from typing import NamedTuple

from ptxlab.passes.analyses.control import is_branch
from ptxlab.passes.analyses.pointers import Pointers
from ptxlab.passes.analyses.values import NUMBER
from ptxlab.ptx import Body, Instruction, Operand, isa
from ptxlab.ptx.flow.blocks import BasicBlock, basic_blocks
from ptxlab.ptx.types import TYPE_BYTES

Term = str | int | tuple[int, str]  # a register on entry to the block, an origin, or one instruction's result


class Sum(NamedTuple):
    terms: tuple[Term, ...]
    offset: int


class CopyLoops:
    """`copies` has, for each such store's place, the parameter and where in the frame it would start."""

    def __init__(self, pointers: Pointers) -> None:
        self.pointers, self.blocks = pointers, basic_blocks(pointers.body)
        self.copies: dict[int, tuple[str, int]] = {}
        for number, block in enumerate(self.blocks):
            if number in block.successors:
                self._find(number)

    def _find(self, number: int) -> None:
        block = self.blocks[number]
        sums: dict[str, Sum] = {}
        loaded: dict[str, tuple[Sum, int]] = {}  # where each register was read from, and how many bytes
        for at, instruction in self.pointers.body.numbered(block.start, block.stop):
            plain = instruction.opcode in ("ld", "st") and not instruction.guard
            lanes = self._lanes(instruction, sums) if plain else []
            if instruction.opcode == "st" and lanes:
                found = {self._source(number, place, size, loaded.get(name)) for name, place, size in lanes}
                if len(found) == 1 and (source := found.pop()):
                    self.copies[at] = source
            self._step(at, instruction, sums)
            for name in isa.writes(instruction):
                loaded.pop(name, None)
            if instruction.opcode == "ld":
                loaded |= {name: (place, size) for name, place, size in lanes}

    def _lanes(self, access: Instruction, sums: dict[str, Sum]) -> list[tuple[str, Sum, int]]:
        (type, data), address = isa.lanes(access), isa.address(access)
        if not address or not address.base:
            return []
        terms, offset = self._sum(address.base, sums)
        size, offset = TYPE_BYTES[type], offset + address.offset
        return [(str(operand), Sum(terms, offset + lane * size), size) for lane, operand in enumerate(data)]

    def _sum(self, operand: Operand, sums: dict[str, Sum]) -> Sum:
        value = self.pointers.of(operand)
        if not value.step and (value.origins == NUMBER or value.origins in self.pointers.objects):
            return Sum(() if value.origins == NUMBER else (value.origins,), value.offset)
        return sums.get(str(operand)) or Sum((str(operand),), 0)

    def _step(self, at: int, instruction: Instruction, sums: dict[str, Sum]) -> None:
        adds = instruction.opcode in ("mov", "cvta") or instruction.mnemonic in ("add.s64", "add.u64")
        names = isa.mentions(instruction)
        whole = all(name in self.pointers.wide or name in self.pointers.named for name in names)
        if adds and whole and not instruction.guard:
            parts = [self._sum(source, sums) for source in instruction.operands[1:]]
            terms = tuple(term for part in parts for term in part.terms)
            sums[names[0]] = Sum(terms, sum(part.offset for part in parts))
            return
        sums |= {name: Sum(((at, name),), 0) for name in isa.writes(instruction)}

    def _source(
        self, number: int, to: Sum, size: int, read: tuple[Sum, int] | None
    ) -> tuple[str, int] | None:
        if read is None or read[1] != size:
            return None
        ours, theirs = Counter(to.terms), Counter(read[0].terms)
        pair = [*(ours - theirs).elements(), *(theirs - ours).elements()]
        if len(pair) != 2 or len(to.terms) != len(read[0].terms):
            return None
        distance = to.offset - read[0].offset
        if isinstance(pair[0], str) and isinstance(pair[1], str):
            starts = self._in_step(number, pair[0], pair[1])
            if starts is None:
                return None
            pair, distance = (
                [*starts[0].terms, *starts[1].terms],
                distance + starts[0].offset - starts[1].offset,
            )
        objects = self.pointers.objects
        frame, parameter = (objects.get(term) if isinstance(term, int) else None for term in pair)
        return (
            (parameter.name, distance)
            if frame and parameter and self.pointers.is_incoming(parameter)
            else None
        )

    def _in_step(self, number: int, a: str, b: str) -> tuple[Sum, Sum] | None:
        """Where two pointers start, if one other block sets both and each round moves both alike."""
        others = self._writers[a] - {number}
        if len(others) != 1 or self._writers[b] - {number} != others:
            return None
        moved, start = self._at_end(self.blocks[number]), self._at_end(self.blocks[others.pop()])
        steps = [moved.get(name, Sum((name,), 0)) for name in (a, b)]
        alike = steps == [Sum((a,), steps[0].offset), Sum((b,), steps[0].offset)]
        return (start[a], start[b]) if alike and len(start[a].terms) == len(start[b].terms) == 1 else None

    def _at_end(self, block: BasicBlock) -> dict[str, Sum]:
        sums: dict[str, Sum] = {}
        for at, instruction in enumerate(block.instructions):
            self._step(at, instruction, sums)
        return sums

    @cached_property
    def _writers(self) -> dict[str, set[int]]:
        writers: dict[str, set[int]] = defaultdict(set)
        for number, block in enumerate(self.blocks):
            for instruction in block.instructions:
                for name in isa.writes(instruction):
                    writers[name].add(number)
        return writers


def idle_branches(body: Body, stores: set[int]) -> list[int]:
    """The branches that close loops which do nothing but these stores."""
    blocks, found = basic_blocks(body), []
    for number, block in enumerate(blocks):
        places = range(block.start, block.stop)
        if number not in block.successors or len(block.successors) != 2 or stores.isdisjoint(places):
            continue
        rest = [
            instruction for at, instruction in body.numbered(block.start, block.stop - 1) if at not in stores
        ]
        written = {name for instruction in rest for name in isa.writes(instruction)}
        outside = (i for other in blocks if other is not block for i in other.instructions)
        unused = all(written.isdisjoint(isa.reads(instruction)) for instruction in outside)
        if unused and is_branch(body.code[places[-1]]) and all(map(isa.is_pure, rest)):
            found.append(places[-1])
    return found
