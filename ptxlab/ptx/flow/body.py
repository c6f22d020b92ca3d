"""A function's body without scopes, which is the form that analyses and rewrites work on."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from ptxlab.ptx import isa
from ptxlab.ptx.syntax.operands import names as names_in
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

    def definitions(self) -> dict[str, dict[int, Instruction]]:
        """For each name, the instructions that may assign it, by their place."""
        found: dict[str, dict[int, Instruction]] = defaultdict(dict)
        for at, instruction in self.numbered():
            for name in isa.writes(instruction):
                found[name][at] = instruction
        return found

    def declared(self) -> dict[str, Variable]:
        """Every variable by name, the parameters and results included."""
        return {variable.name: variable for variable in self.header.formals} | self.variables

    def registers(self) -> dict[str, Variable]:
        return {name: variable for name, variable in self.declared().items() if variable.space == "reg"}

    def edit(self, edits: Edits) -> None:
        """Put a list of statements in the place of each numbered one. New instructions take its line."""
        for at, statements in edits.items():
            if at < len(self.code) and isinstance(old := self.code[at], Instruction):
                for new in statements:
                    if isinstance(new, Instruction) and not new.line:
                        new.line = old.line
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


def renamed(statement: Statement, names: Mapping[str, str]) -> Statement:
    """Any statement of a flat body, under new names."""
    if isinstance(statement, Label):
        return Label(names.get(statement.name, statement.name), statement.line)
    if isinstance(statement, Targets):
        return Targets(statement.kind, tuple(names.get(name, name) for name in statement.names))
    if not isinstance(old := statement, Instruction):
        return statement
    operands = tuple([rename(operand, names) for operand in old.operands])
    guard = old.guard and names.get(old.guard, old.guard)
    return Instruction(old.opcode, old.modifiers, operands, guard, old.negated, old.line)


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

        def resolved(names: Iterable[str]) -> dict[str, str]:
            return {name: new for name in names if (new := resolve(name)) != name}

        for statement in statements:
            if isinstance(statement, Instruction):
                changes = resolved(isa.mentions(statement))
                self.body.code.append(renamed(statement, changes) if changes else statement)
            elif isinstance(statement, Variable) and statement.count is not None:
                ranges[statement.name] = statement
            elif isinstance(statement, Variable):
                if statement.initialiser:
                    changes = resolved(name.name for name in names_in(statement.initialiser))
                    statement = replace(statement, initialiser=rename(statement.initialiser, changes))
                self._declare(statement, statement.name, own)
            elif isinstance(statement, Block):
                self._scope(statement.body, scopes)
            else:
                changes = resolved(statement.names) if isinstance(statement, Targets) else own
                self.body.code.append(renamed(statement, changes))


def _member(name: str, ranges: dict[str, Variable]) -> Variable | None:
    """The range that declares `name`: `%r12` may be number 12 of `%r<N>` or number 2 of `%r1<N>`."""
    match = _NUMBERED.fullmatch(name)
    for cut in range(match.start(2), len(name)) if match else ():
        variable = ranges.get(name[:cut])
        if variable and int(name[cut:]) < (variable.count or 0):
            return variable
    return None
