"""Control flow as the passes need it: dominance, tidy branches, and liveness that scales."""

from dataclasses import replace

from ptxlab.ptx import Body, Comment, Directive, Function, Instruction, Label, Statement, Targets, isa
from ptxlab.ptx.flow.blocks import basic_blocks
from ptxlab.ptx.flow.liveness import Liveness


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
