"""Accesses that mean more than their qualifiers say.

GCC writes a volatile or atomic load or store as a plain one, beside a `membar` if it has an ordering.
Compilers and libraries also reach a few bytes through the aligned word around them.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise, takewhile

from ptxlab.cpu.engine.code import Trait
from ptxlab.ptx import Instruction, isa
from ptxlab.ptx.flow.blocks import BasicBlock

_BY_WORDS = re.compile(r"__atomic_|__sync_|libat_|(memr?chr|st[rp]n?(len|r?chr|cmp|cpy|cat))\b")
FENCES = ("membar", "fence")
_STRONG = frozenset({"volatile", "relaxed", "acquire"})
_BARRIERS = ("bar", "barrier")
_EFFECTS = frozenset({"st", "red", "call", *_BARRIERS})
_BROADCAST = "__oacc_bcast"


def _is_visible(instruction: Instruction) -> bool:
    """Whether it accesses what other threads may."""
    return instruction.opcode in isa.ACCESSES and isa.space(instruction) in ("generic", "global", "shared")


def _base(access: Instruction) -> str:
    address = isa.address(access)
    return address.base.name if address and address.base else ""


class Idioms:
    """`traits` has what to add to an access, by its `id`."""

    def __init__(self, name: str, graph: list[BasicBlock], is_offload: bool) -> None:
        self.traits: defaultdict[int, int] = defaultdict(int)
        accesses = []
        for block in graph:
            events = [
                i for i in block.instructions if i.opcode in FENCES or i.opcode == "call" or _is_visible(i)
            ]
            accesses += events
            for first, second in pairwise(events):
                if first.opcode in FENCES and second.opcode == "st":
                    self.traits[id(second)] |= Trait.STRONG
                elif first.opcode == "ld" and second.opcode in FENCES:
                    self.traits[id(first)] |= Trait.STRONG
        self._excuse_broadcast([instruction for block in graph for instruction in block.instructions])
        swapped = {_base(i) for i in accesses if i.opcode == "atom" and "cas" in i.modifiers}
        in_library = bool(_BY_WORDS.match(name))
        for access in accesses:
            if access.opcode == "ld" and (in_library or swapped):
                if len(isa.lanes(access)[1]) == 1:
                    self.traits[id(access)] |= Trait.OVERHANGS
                if in_library or _base(access) in swapped:  # the guess with which a loop of `cas` begins
                    self.traits[id(access)] |= Trait.PEEKS
            elif is_offload and access.opcode in ("atom", "red"):  # the runtimes' locks have no fence
                self.traits[id(access)] |= Trait.RELEASES

    def _excuse_broadcast(self, instructions: list[Instruction]) -> None:
        """An OpenACC worker routine begins by filling GCC's broadcast buffer, with no barrier after its
        caller's workers have read it. No program can mend that race, and GCC's own tests pass with it."""
        broadcasts = False
        for instruction in takewhile(
            lambda i: "warp" in i.modifiers or i.opcode not in _BARRIERS, instructions
        ):
            broadcasts |= instruction.opcode == "cvta" and _BROADCAST in isa.mentions(instruction)
            if broadcasts and instruction.opcode == "st":
                self.traits[id(instruction)] |= Trait.OVERTAKES

    def of_loop(self, inside: Iterable[Instruction]) -> int:
        """The traits of a loop's latch. A loop that only loads from fixed addresses waits for a store."""
        instructions = list(inside)
        opcodes, accesses = {i.opcode for i in instructions}, list(filter(_is_visible, instructions))
        traits = Trait.WATCHED | (Trait.POLLS if "nanosleep" in opcodes else 0)
        if not accesses:
            return traits | (Trait.MEETS if "call" in opcodes else 0)
        written = {name for instruction in instructions for name in isa.writes(instruction)}
        fixed = [i for i in accesses if i.opcode in ("ld", "atom") and _base(i) not in written]
        only_waits = len(fixed) == len(accesses) and _EFFECTS.isdisjoint(opcodes)
        for access in fixed:
            is_strong = access.opcode == "atom" or not _STRONG.isdisjoint(access.modifiers)
            if only_waits and not is_strong:
                self.traits[id(access)] |= Trait.PEEKS
            if only_waits or is_strong or self.traits[id(access)] & Trait.STRONG:
                traits |= Trait.POLLS
        swaps = any("cas" in access.modifiers or "exch" in access.modifiers for access in accesses)
        return traits | Trait.MEETS | (Trait.POLLS if swaps else 0)
