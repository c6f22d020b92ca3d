"""The control-flow graph of a body."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

from ptxlab.ptx import isa
from ptxlab.ptx.errors import Error
from ptxlab.ptx.flow.body import Body
from ptxlab.ptx.syntax.tree import Instruction, Label, Targets

Node = TypeVar("Node")


@dataclass(slots=True)
class BasicBlock:
    """`body.code[start:stop]`. Successors and predecessors are indices into the list of blocks."""

    start: int
    stop: int = 0
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)
    predecessors: list[int] = field(default_factory=list)


def basic_blocks(body: Body) -> list[BasicBlock]:
    """The blocks in the order of the text. The first is the entry, and no branch leads to it."""
    blocks = [BasicBlock(0)]
    labels: dict[str, int] = {}
    for index, statement in enumerate(body.code):
        if isinstance(statement, Label):
            if blocks[-1].instructions or len(blocks) == 1:
                blocks.append(BasicBlock(index))
            labels[statement.name] = len(blocks) - 1
        elif isinstance(statement, Instruction):
            blocks[-1].instructions.append(statement)
            if statement.opcode in isa.BRANCHES or statement.opcode in isa.EXITS:
                blocks.append(BasicBlock(index + 1))
    tables = branch_tables(body)
    for number, block in enumerate(blocks):
        block.stop = blocks[number + 1].start if number + 1 < len(blocks) else len(body.code)
        last = block.instructions[-1] if block.instructions else Instruction("")
        targets = []
        if last.opcode in isa.BRANCHES:
            named = str(last.operands[-1]) if last.operands else ""
            for label in tables.get(named, [named]):
                if label not in labels:
                    raise Error(f"line {last.line}: {body.header.name} has no label {label!r} to branch to")
                targets.append(labels[label])
        leaves = (last.opcode in isa.BRANCHES or last.opcode in isa.EXITS) and not last.guard
        if not leaves and number + 1 < len(blocks):
            targets.append(number + 1)
        block.successors = list(dict.fromkeys(targets))
        for successor in block.successors:
            blocks[successor].predecessors.append(number)
    return blocks


def branch_tables(body: Body) -> dict[str, tuple[str, ...]]:
    """The labels of each `.branchtargets` list, by the list's own label."""
    marks = [statement for statement in body.code if isinstance(statement, Label | Targets)]
    return {
        label.name: targets.names
        for label, targets in pairwise(marks)
        if isinstance(label, Label) and isinstance(targets, Targets) and targets.kind == "branchtargets"
    }


def postorder(root: Node, successors: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """The nodes of a graph that `root` leads to, each after its successors unless they lead back to it."""
    order, seen, stack = [], {root}, [(root, iter(successors(root)))]
    while stack:
        unseen = next((successor for successor in stack[-1][1] if successor not in seen), None)
        if unseen is None:
            order.append(stack.pop()[0])
        else:
            seen.add(unseen)
            stack.append((unseen, iter(successors(unseen))))
    return order


def reverse_postorder(blocks: list[BasicBlock]) -> list[int]:
    """The reachable blocks, each before its successors except along a back edge."""
    return postorder(0, lambda number: blocks[number].successors)[::-1]
