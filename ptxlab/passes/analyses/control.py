"""Finding branches, and tidying them away."""

from ptxlab.ptx import Body, Comment, Directive, Function, Instruction, Label, Statement, Targets, isa


def is_branch(statement: Statement | None) -> bool:
    return isinstance(statement, Instruction) and statement.opcode == "bra"


def tidy_up(body: Body) -> None:
    body.code = tidy(body.code)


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
