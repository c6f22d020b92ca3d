"""Giving each of a register's unrelated uses a register of its own.

Most analyses here ignore the order of instructions, and so know least of a register that is assigned often.
"""

from dataclasses import replace

from ptxlab.ptx import Body, Instruction, isa
from ptxlab.ptx.flow.blocks import reverse_postorder
from ptxlab.ptx.flow.liveness import Liveness
from ptxlab.ptx.syntax.operands import rename


class _Webs:
    """Sets of values that must share a register, since some instruction may read any of them."""

    def __init__(self) -> None:
        self._parent: list[int] = []

    def new(self) -> int:
        self._parent.append(len(self._parent))
        return self._parent[-1]

    def find(self, value: int) -> int:
        while (parent := self._parent[value]) != value:
            self._parent[value] = self._parent[parent]
            value = parent
        return value

    def join(self, a: int, b: int) -> None:
        self._parent[self.find(a)] = self.find(b)


def separate(body: Body) -> None:
    """Every block must be reachable. A register's first web keeps its name."""
    live, webs = Liveness(body), _Webs()
    shared = {
        name
        for name, places in body.definitions().items()
        if len(places) > 1 and name in body.variables and name in live.registers
    }
    names, mask = list(live.index), live.bits(shared)
    entering = [{names[bit]: webs.new() for bit in _set_bits(incoming & mask)} for incoming in live.live_in]
    uses: dict[int, tuple[dict[str, int], dict[str, int]]] = {}  # the values read and written at each place
    for number in reverse_postorder(live.blocks):
        block, current = live.blocks[number], dict(entering[number])
        for at, instruction in body.numbered(block.start, block.stop):
            for name in shared.intersection(isa.mentions(instruction)).difference(current):
                current[name] = webs.new()
            read = {name: current[name] for name in isa.reads(instruction) if name in shared}
            current.update((name, webs.new()) for name in isa.overwrites(instruction) if name in shared)
            uses[at] = read, {name: current[name] for name in isa.writes(instruction) if name in shared}
        for successor in block.successors:
            for name, value in entering[successor].items():
                webs.join(current[name], value)

    chosen: dict[int, str] = {}

    def named(values: dict[str, int]) -> dict[str, str]:
        for name, value in values.items():
            if webs.find(value) not in chosen:
                chosen[webs.find(value)] = name if name in shared else body.declare(body.variables[name])
                shared.discard(name)
        return {name: chosen[webs.find(value)] for name, value in values.items()}

    for at, (read, written) in uses.items():
        if read or written:
            body.code[at] = _renamed(body.instruction(at), named(read), named(written))


def _set_bits(bits: int) -> list[int]:
    return [position for position, digit in enumerate(reversed(f"{bits:b}")) if digit == "1"]


def _renamed(old: Instruction, read: dict[str, str], written: dict[str, str]) -> Instruction:
    operands = tuple(
        rename(operand, written if position == 0 and isa.has_result(old) else read)
        for position, operand in enumerate(old.operands)
    )
    return replace(old, operands=operands, guard=old.guard and read.get(old.guard, old.guard))
