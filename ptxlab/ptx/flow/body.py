"""A function's body without scopes, which is the form that analyses and rewrites work on."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ptxlab.ptx import isa
from ptxlab.ptx.syntax.operands import rename
from ptxlab.ptx.syntax.tree import Block, Function, Instruction, Label, Statement, Targets, Variable

Edits = Mapping[int, list[Statement]]

_NUMBERED = re.compile(r"(.*?)(\d{1,18})")


@dataclass(slots=True)
class Body:
    """One list of code in which every name means one thing.

    `variables` holds each register and variable that the body declares, a range by its members in use.
    The parameters and results stay in `header`. `code` has neither declarations nor blocks.
    """

    header: Function
    variables: dict[str, Variable]
    code: list[Statement]
    taken: set[str] = field(default_factory=set)
    _serial: int = 0

    @classmethod
    def of(cls, function: Function) -> Body:
        body = cls(replace(function, body=None), {}, [])
        _Flattener(body, function).run()
        return body

    def instructions(self) -> Iterator[Instruction]:
        return (statement for statement in self.code if isinstance(statement, Instruction))

    def numbered(self, start: int = 0, stop: int | None = None) -> list[tuple[int, Instruction]]:
        """The instructions of `code[start:stop]`, each after its place in `code`."""
        return [(at, s) for at, s in enumerate(self.code[start:stop], start) if isinstance(s, Instruction)]

    def instruction(self, at: int) -> Instruction:
        statement = self.code[at]
        assert isinstance(statement, Instruction)
        return statement

    def declared(self) -> dict[str, Variable]:
        """Every variable by name, the parameters and results included."""
        return {variable.name: variable for variable in self.header.formals} | self.variables

    def registers(self) -> dict[str, Variable]:
        return {name: variable for name, variable in self.declared().items() if variable.space == "reg"}

    def edit(self, edits: Edits) -> None:
        """Put a list of statements in the place of each numbered one."""
        self.code = [new for at, old in enumerate(self.code) for new in edits.get(at, (old,))]

    def fresh(self, stem: str) -> str:
        """A name that nothing in the function uses."""
        while True:
            self._serial += 1
            if (name := f"{stem}_{self._serial}") not in self.taken:
                self.taken.add(name)
                return name

    def declare(self, variable: Variable) -> str:
        """Add a variable under a fresh name that starts with its own, and return that name."""
        name = self.fresh(variable.name)
        self.variables[name] = replace(variable, name=name)
        return name

    def function(self) -> Function:
        """The function again, with a call's `.param` variables declared where they are first used."""
        pending = {name: v for name, v in self.variables.items() if v.space == "param"}
        code: list[Statement] = []
        for statement in self.code:
            if pending and isinstance(statement, Instruction):
                code += [pending.pop(name) for name in isa.mentions(statement) if name in pending]
            code.append(statement)
        top = [v for name, v in self.variables.items() if v.space != "param" or name in pending]
        return replace(self.header, body=[*top, *code])


def renamed(instruction: Instruction, new: Callable[[str], str]) -> Instruction:
    """An instruction with each name, its guard's too, replaced by `new(name)`."""
    operands = tuple([rename(operand, new) for operand in instruction.operands])
    guard = instruction.guard and new(instruction.guard)
    return Instruction(
        instruction.opcode, instruction.modifiers, operands, guard, instruction.negated, instruction.line
    )


class _Flattener:
    """Resolves names scope by scope. A declaration keeps its name unless something else has it already."""

    def __init__(self, body: Body, function: Function) -> None:
        self.body, self.function = body, function
        self.claimed = {variable.name for variable in function.formals}
        self.outside: set[str] = set()  # names that mean something of the module's

    def run(self) -> None:
        self.body.taken |= self.claimed
        for statement in self.function.statements():
            if isinstance(statement, Instruction):
                self.body.taken.update(isa.mentions(statement))
            elif isinstance(statement, Variable | Label):
                self.body.taken.add(statement.name)
        initial = set(self.claimed)
        self._scope(self.function.body or [], [])
        if self.outside & (self.claimed - initial):  # a scope shadows a name that is also used outside it
            self.claimed = initial | self.outside
            self.body.variables.clear()
            self.body.code.clear()
            self._scope(self.function.body or [], [])

    def _claim(self, name: str) -> str:
        name = self.body.fresh(name) if name in self.claimed else name
        self.claimed.add(name)
        return name

    def _declare(self, variable: Variable, name: str, into: dict[str, str]) -> str:
        into[name] = unique = self._claim(name)
        same = unique == variable.name and variable.count is None
        self.body.variables[unique] = variable if same else replace(variable, name=unique, count=None)
        return unique

    def _scope(
        self, statements: list[Statement], outer: list[tuple[dict[str, str], dict[str, Variable]]]
    ) -> None:
        own = {s.name: self._claim(s.name) for s in statements if isinstance(s, Label)}
        ranges: dict[str, Variable] = {}
        scopes = [(own, ranges), *outer]

        def resolve(name: str) -> str:
            for declared, ranged in scopes:
                if name in declared:
                    return declared[name]
                if ranged and (variable := _member(name, ranged)):
                    return self._declare(variable, name, declared)
            self.outside.add(name)
            return name

        for statement in statements:
            if isinstance(statement, Instruction):
                changes = [resolve(name) != name for name in isa.mentions(statement)]
                self.body.code.append(renamed(statement, resolve) if any(changes) else statement)
            elif isinstance(statement, Variable) and statement.count is not None:
                ranges[statement.name] = statement
            elif isinstance(statement, Variable):
                if statement.initialiser:
                    statement = replace(statement, initialiser=rename(statement.initialiser, resolve))
                self._declare(statement, statement.name, own)
            elif isinstance(statement, Block):
                self._scope(statement.body, scopes)
            elif isinstance(statement, Label):
                self.body.code.append(Label(own[statement.name], statement.line))
            elif isinstance(statement, Targets):
                self.body.code.append(Targets(statement.kind, tuple(map(resolve, statement.names))))
            else:
                self.body.code.append(statement)


def _member(name: str, ranges: dict[str, Variable]) -> Variable | None:
    """The range that declares `name`: `%r12` may be number 12 of `%r<N>` or number 2 of `%r1<N>`."""
    match = _NUMBERED.fullmatch(name)
    for cut in range(match.start(2), len(name)) if match else ():
        variable = ranges.get(name[:cut])
        if variable and int(name[cut:]) < (variable.count or 0):
            return variable
    return None
