"""Removing instructions whose results nothing uses."""

from collections import defaultdict
from collections.abc import Container

from ptxlab.passes.analyses import soft_stack
from ptxlab.ptx import Body, Comment, Instruction, Statement, isa

_OWN = ("reg", "local", "param")  # variables that go when nothing names them


def pinned(code: list[Statement]) -> set[int]:
    """The places of the moves that GCC adds to work around the JIT's handling of undefined registers.

    The subtractions that make a frame on the soft stack stay too: nothing else tells the frame's size.
    """
    places, inside = set(), False
    for at, statement in enumerate(code):
        if isinstance(statement, Comment) and "-minit-regs" in statement.text:
            inside = "End" not in statement.text
        elif inside or (isinstance(statement, Instruction) and soft_stack.makes_frame(statement)):
            places.add(at)
    return places


def dead_code(body: Body, only: Container[str] | None = None) -> tuple[list[int], set[str]]:
    """The places of the instructions that no effect depends on, and the names that one does depend on.

    With `only`, an instruction that assigns any other name counts as an effect.
    """
    kept = pinned(body.code)
    definitions: dict[str, list[int]] = defaultdict(list)  # the idle ones
    idle: dict[int, Instruction] = {}
    needed = [variable.name for variable in body.header.results]
    for at, instruction in body.numbered():
        written = isa.writes(instruction) if isa.is_pure(instruction) and at not in kept else []
        if written and (only is None or all(name in only for name in written)):
            idle[at] = instruction
            for name in written:
                definitions[name].append(at)
        else:
            needed += isa.mentions(instruction)
    used = set()
    while needed:
        name = needed.pop()
        if name not in used:
            used.add(name)
            for at in definitions.get(name, ()):
                if at in idle:
                    needed += isa.mentions(idle.pop(at))
    return list(idle), used


def sweep(body: Body, only: Container[str] | None = None) -> int:
    """Drop the `dead_code` and the variables that only it names. Returns the instructions saved."""
    idle, used = dead_code(body, only)
    body.edit({at: [] for at in idle})
    body.variables = {
        name: variable
        for name, variable in body.variables.items()
        if name in used or variable.space not in _OWN or (only is not None and name not in only)
    }
    return len(idle)
