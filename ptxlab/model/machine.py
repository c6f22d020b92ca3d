"""A kernel's machine code as functions of basic blocks, with the schedule that ptxas encoded in it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ptxlab.ptx.flow.blocks import BasicBlock
from ptxlab.toolchains.sass.cubin import INSTRUCTION_BYTES
from ptxlab.toolchains.sass.sections import OWN_ROUTINES, Section

_INSTRUCTION = re.compile(r"\t(@\S+ )?([A-Z0-9_]+)(\S*) ?(.*);")
_INDIRECT = frozenset({"BRX", "BRXU", "JMX", "JMXU"})
_LEAVING = frozenset({"EXIT", "RET", "BPT", *_INDIRECT})
# Since sm_70, bits 105 to 121 of an instruction tell the scheduler when the warp may go on.
_CONTROL_SHIFT = 105 - 96
NO_SCOREBOARD = 7


@dataclass(slots=True)
class Instruction:
    """`stall` is the cycles until the warp's next instruction. An instruction of unknown duration holds a
    scoreboard until it `writes` its result and one until it `reads` its operands; `awaits` is a mask of them.
    """

    opcode: str
    modifiers: tuple[str, ...]
    operands: str
    guarded: bool
    line: int
    stall: int
    writes: int
    reads: int
    awaits: int

    @property
    def target(self) -> str:
        return self.operands.rpartition(" ")[2]

    @property
    def is_branch(self) -> bool:
        """ptxas writes some far branches as calls of a label."""
        return self.opcode == "BRA" or self.callee.startswith(".")

    @property
    def callee(self) -> str:
        return self.target if self.opcode == "CALL" else ""


@dataclass
class Function:
    """`blocks` index into `code`, and the first of them is the entry."""

    name: str
    code: list[Instruction]
    blocks: list[BasicBlock]

    @property
    def is_own_routine(self) -> bool:
        """Whether ptxas added it, so that no PTX stands for it."""
        return self.name.startswith(OWN_ROUTINES)

    def instructions(self, block: BasicBlock) -> list[Instruction]:
        return self.code[block.start : block.stop]


def functions(kernel: str, sections: Iterable[Section]) -> list[Function]:
    """The kernel first, and then every function that it might call."""
    wanted = [section for section in sections if section.name == kernel or not section.is_kernel]
    wanted.sort(key=lambda section: section.name != kernel)
    return [function for section in wanted for function in _functions(section)]


def _functions(section: Section) -> Iterator[Function]:
    last_words = np.frombuffer(section.text, "<u4").reshape(-1, INSTRUCTION_BYTES // 4)[:, -1]
    controls = (last_words >> _CONTROL_SHIFT).tolist()
    code: list[Instruction] = []
    labels: dict[str, int] = {}
    starts: dict[int, str] = {}
    for text in section.listing.splitlines():
        index = len(code)
        if text.startswith("\t"):
            control = controls[index]
            schedule = control & 15, control >> 5 & 7, control >> 8 & 7, control >> 11 & 63
            code.append(Instruction(*_parsed(text), section.lines[index], *schedule))
        elif text.startswith("."):
            labels[text[:-1]] = index
        else:
            labels[text[:-1]] = index
            starts[index] = text[:-1] if index else section.name
    for start, stop in pairwise([*starts, len(code)]):
        own = {label: index - start for label, index in labels.items() if start <= index < stop}
        yield Function(starts[start], code[start:stop], _blocks(code[start:stop], own))


@lru_cache(maxsize=1 << 14)
def _parsed(text: str) -> tuple[str, tuple[str, ...], str, bool]:
    found = _INSTRUCTION.fullmatch(text)
    assert found, text
    return found[2], tuple(found[3].split(".")[1:]), found[4], bool(found[1])


def _blocks(code: list[Instruction], labels: dict[str, int]) -> list[BasicBlock]:
    after_jumps = (
        index + 1
        for index, instruction in enumerate(code)
        if instruction.is_branch or instruction.opcode in _LEAVING
    )
    edges = sorted({0, len(code), *labels.values(), *after_jumps})
    # An empty block comes first, since nothing may branch to the entry.
    blocks = [BasicBlock(0, 0, successors=[1]), *(BasicBlock(*span) for span in pairwise(edges))]
    number_at = {block.start: number for number, block in enumerate(blocks)}
    indirect = []
    for number, block in enumerate(blocks[1:], 1):
        last = code[block.stop - 1]
        if last.is_branch and last.target in labels:
            block.successors.append(number_at[labels[last.target]])
        elif last.opcode in _INDIRECT:
            indirect.append(number)
        is_conditional = last.guarded or (last.opcode == "BRA" and "," in last.operands)
        if (not (last.is_branch or last.opcode in _LEAVING) or is_conditional) and block.stop in number_at:
            block.successors.append(number + 1)
    # The table of an indirect branch is not in the listing, so it may lead to any later block.
    for number in indirect:
        blocks[number].successors += range(number + 1, len(blocks) - 1)
    for number, block in enumerate(blocks):
        block.successors = list(dict.fromkeys(block.successors))
        for successor in block.successors:
            blocks[successor].predecessors.append(number)
    return blocks
