"""A module opened for rewriting: flat bodies, and who may call whom."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count
from typing import TypeVar, cast

from ptxlab.passes.driver.vectors import scalarise
from ptxlab.ptx import Body, Directive, Error, Function, Instruction, Module, Section, Statement, images, isa
from ptxlab.ptx.flow import symbols
from ptxlab.ptx.flow.blocks import postorder
from ptxlab.ptx.flow.body import Edits
from ptxlab.signature import Signature

Fact = TypeVar("Fact")

CLONE_MARK = "$spaces"  # between the name of a function and the number of its copy


@dataclass(frozen=True)
class Context:
    """What is known beyond the PTX.

    `whole_program`: nothing outside the module calls its functions, and no other module is linked to it.
    `signatures`: the source's functions, by name.
    `noinline`: the functions that the source marks so, or None where that is not known.
    """

    whole_program: bool = False
    signatures: Mapping[str, Signature] = field(default_factory=dict)
    noinline: frozenset[str] | None = None


class Program:
    """Passes change `bodies` in place and say so with `edit`. Other functions keep their text.

    The runtime of a merged image has no bodies here, and so is as unknown as when it is linked later.
    """

    def __init__(self, module: Module, context: Context) -> None:
        self.context = context
        runtime = images.merged_in(module)
        self.bodies = {f.name: Body.of(f) for f in module.functions if f.name not in runtime}
        self._called_back = set().union(
            *(symbols.referenced(f) for f in module.functions if f.name in runtime)
        )
        for body in self.bodies.values():
            if broken := next((i for i in body.instructions() if not isa.is_complete(i)), None):
                raise Error(f"line {broken.line}: this instruction lacks a type or an operand: {broken}")
            scalarise(body)
        self.variables = {variable.name: variable for variable in module.variables}
        self.outline = module  # right in everything but the edited bodies
        self._edited: set[str] = set()
        self._changed = False
        self._facts: dict[str, dict[str, object]] = {name: {} for name in self.bodies}

    def __iter__(self) -> Iterator[Body]:
        return iter(list(self.bodies.values()))

    def fact(
        self, body: Body, name: str, find: Callable[[], Fact], holds: Callable[[Fact], bool] | None = None
    ) -> Fact:
        """An analysis's result, kept while it `holds` and the body is not edited. A `draft` keeps none."""
        facts = self._facts[body.header.name] if self.bodies[body.header.name] is body else {}
        if name not in facts or (holds and not holds(cast(Fact, facts[name]))):
            facts[name] = find()
        return cast(Fact, facts[name])

    def edit(self, body: Body, edits: Edits | None = None) -> None:
        """Put a list of statements in the place of each numbered one; without `edits`, note a change."""
        if edits is not None:
            if not edits:
                return
            body.edit(edits)
        if self.bodies[body.header.name] is body:
            self._edited.add(body.header.name)
            self._changed = True
            self._facts[body.header.name] = {}

    def require(self, arch: int, version: tuple[int, int]) -> None:
        """Raise the module's `.target` and `.version` to these, where they are older."""
        items = self.outline.requiring(version).items
        if self.outline.arch < arch:
            items = [
                replace(item, text=re.sub(r"sm_\d+", f"sm_{arch}", item.text))
                if isinstance(item, Directive) and item.name == ".target"
                else item
                for item in items
            ]
        self.outline = Module(items)

    def adopt(self, body: Body, new: Body) -> None:
        """Give a function the contents of a `draft` of it."""
        body.code, body.variables, body.taken = new.code, new.variables, new.taken
        self.edit(body)

    def clone(self, body: Body) -> Body:
        """A private copy of a function, declared wherever the original is."""
        numbered = (f"{body.header.name}{CLONE_MARK}{number}" for number in count(1))
        name = next(name for name in numbered if name not in self.bodies)
        header = replace(body.header, name=name, linkage=None)
        items: list[Statement] = []
        for item in self.outline.items:
            if isinstance(item, Function) and item.name == body.header.name:
                items += [header, item] + ([replace(header, body=[])] if item.body is not None else [])
            else:
                items.append(item)
        self.outline = Module(items)
        self.bodies[name] = replace(draft(body), header=header)
        self.edit(self.bodies[name])
        return self.bodies[name]

    def remove(self, names: set[str]) -> None:
        """Drop functions and their declarations."""
        self.outline = Module(
            [i for i in self.outline.items if not (isinstance(i, Function) and i.name in names)]
        )
        self.bodies = {name: body for name, body in self.bodies.items() if name not in names}
        self._edited -= names
        self._changed |= bool(names)

    def module(self) -> Module:
        module = self.outline.replacing(self.bodies[name].function() for name in sorted(self._edited))
        return _without_dwarf(module) if self._changed else module

    def calls(self, body: Body) -> dict[int, isa.Call]:
        """A body's calls, by their place in its code."""
        return self.fact(
            body, "calls", lambda: {at: isa.Call.of(i) for at, i in body.numbered() if i.opcode == "call"}
        )

    def callee(self, call: isa.Call) -> Body | None:
        """The body that a call is certain to run. The linker may replace a weak one."""
        body = self.bodies.get(call.target)
        return None if body and body.header.linkage == "weak" and not self.context.whole_program else body

    def callers(self) -> dict[str, list[tuple[Body, isa.Call]]]:
        """The direct calls of each function."""
        callers: dict[str, list[tuple[Body, isa.Call]]] = {name: [] for name in self.bodies}
        for body in self:
            for call in self.calls(body).values():
                callers.get(call.target, []).append((body, call))
        return callers

    def call_graph(self) -> dict[str, set[str]]:
        return {name: {call.target for call in self.calls(b).values()} for name, b in self.bodies.items()}

    def unused(self) -> set[str]:
        """The functions that nothing can reach. None in a module without kernels, which is a library."""
        if not any(body.header.is_kernel for body in self):
            return set()
        return self.bodies.keys() - symbols.reachable(self.call_graph(), self.exposed())

    def callees_first(self) -> list[Body]:
        """Every body, after those that it calls unless they call it too."""
        callees = {
            name: [call.target for call in self.calls(body).values()] for name, body in self.bodies.items()
        }
        callees[""] = list(self.bodies)  # a root that calls them all
        return [
            self.bodies[name]
            for name in postorder("", lambda name: callees.get(name, ()))
            if name in self.bodies
        ]

    def addressed(self) -> set[str]:
        """The functions that are named anywhere but as the target of a call."""
        named = {name for pair in symbols.aliases(self.outline).items() for name in pair}
        named |= self._called_back
        for variable in self.variables.values():
            named |= symbols.referenced(variable)
        for body in self:
            named |= self.fact(body, "addressed", partial(self._addressed_in, body))
        return named & self.bodies.keys()

    def _addressed_in(self, body: Body) -> set[str]:
        named = {str(argument) for call in self.calls(body).values() for argument in call.arguments}
        for statement in (*body.variables.values(), *body.code):
            if not isinstance(statement, Instruction) or statement.opcode != "call":
                named |= symbols.referenced(statement)
        return named & self.bodies.keys()

    def exposed(self) -> dict[str, str]:
        """The functions that have callers we cannot see, each with the reason."""
        reasons = dict.fromkeys(self.addressed(), "its address is taken")
        for name, body in self.bodies.items():
            if body.header.is_kernel:
                reasons[name] = "it is a kernel"
            elif body.header.linkage and not self.context.whole_program:
                reasons.setdefault(name, "other modules may call it")
        return reasons


def draft(body: Body) -> Body:
    """A copy to try a rewrite on."""
    return replace(body, variables=dict(body.variables), code=list(body.code), taken=set(body.taken))


def _without_dwarf(module: Module) -> Module:
    """DWARF names labels and variables that a rewrite may have removed. Line numbers stay."""
    return Module(
        [
            replace(item, text=re.sub(r",\s*debug\b", "", item.text))
            if isinstance(item, Directive) and item.name == ".target"
            else item
            for item in module.items
            if not isinstance(item, Section) or item.name == ".debug_str"
        ]
    )
