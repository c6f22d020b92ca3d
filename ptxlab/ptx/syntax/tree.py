"""Statements, functions and modules. `str` of any node is its PTX.

Nodes are plain records. Rewrites build new ones with `dataclasses.replace` and leave their input alone.
`line` is where a node stood in the text it was read from, or 0.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from math import prod

from ptxlab.ptx.errors import Error
from ptxlab.ptx.syntax import highlight
from ptxlab.ptx.syntax.operands import Group, Operand
from ptxlab.ptx.types import TYPE_BYTES, aligned


@dataclass(slots=True)
class Instruction:
    """`@!guard opcode.modifier.modifier operand, operand;` with the modifiers held without their dots."""

    opcode: str
    modifiers: tuple[str, ...] = ()
    operands: tuple[Operand, ...] = ()
    guard: str | None = None
    negated: bool = False
    line: int = field(default=0, compare=False)

    @property
    def mnemonic(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    def __str__(self) -> str:
        guard = f"{'@!' if self.negated else '@'}{self.guard} " if self.guard else ""
        return f"{guard}{self.mnemonic} {', '.join(map(str, self.operands))}".rstrip() + ";"


@dataclass(slots=True)
class Variable:
    """One declarator: a register or a range of them (`count`), a parameter, or a variable in memory."""

    space: str
    type: str
    name: str
    count: int | None = None
    shape: tuple[int | None, ...] = ()
    align: int | None = None
    vector: int = 1
    linkage: str | None = None
    attributes: tuple[str, ...] = ()  # what follows the type, as text: `.ptr`, `.global`, `.align 16`
    initialiser: Operand | None = None
    line: int = field(default=0, compare=False)

    @property
    def size(self) -> int:
        """Bytes of one declared name. An open dimension is as long as its initialiser, or empty."""
        listed = len(self.initialiser.items) if isinstance(self.initialiser, Group) else 0
        elements = prod(listed if length is None else length for length in self.shape)
        return TYPE_BYTES.get(self.type, 0) * self.vector * elements

    @property
    def alignment(self) -> int:
        return self.align or TYPE_BYTES.get(self.type, 1) * self.vector or 1

    def declarator(self) -> str:
        """The declaration without its semicolon, as it stands in a parameter list."""
        pointer = ".ptr" in self.attributes
        words = [f".{self.linkage}"] if self.linkage else []
        words += [f".{self.space}", *(() if pointer else self.attributes)]
        words += [f".align {self.align}"] if self.align else []
        words += [f".v{self.vector}"] if self.vector > 1 else []
        words += [f".{self.type}", *(self.attributes if pointer else ())]
        name = self.name if self.count is None else f"{self.name}<{self.count}>"
        name += "".join(f"[{'' if length is None else length}]" for length in self.shape)
        return " ".join([*words, name if self.initialiser is None else f"{name} = {self.initialiser}"])

    def __str__(self) -> str:
        return self.declarator() + ";"


def parameter_offsets(parameters: Iterable[Variable]) -> tuple[list[int], int]:
    """Where each parameter starts in the block that holds them all, and the size of that block."""
    offsets, end = [], 0
    for parameter in parameters:
        offsets.append(aligned(end, parameter.alignment))
        end = offsets[-1] + parameter.size
    return offsets, end


@dataclass(slots=True)
class Label:
    name: str
    line: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return f"{self.name}:"


@dataclass(slots=True)
class Comment:
    """A comment between statements, delimiters included. GCC marks its work-arounds with them."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(slots=True)
class Directive:
    """A directive that declares nothing: `.version`, `.loc`, `.pragma`, `.maxntid`, DWARF data."""

    name: str  # with its dot
    text: str = ""  # the arguments, and the semicolon where the directive has one

    def __str__(self) -> str:
        return f"{self.name} {self.text}".rstrip()


@dataclass(slots=True)
class Targets:
    """`.branchtargets` or `.calltargets`, named by the label before it."""

    kind: str
    names: tuple[str, ...]

    def __str__(self) -> str:
        return f".{self.kind} {', '.join(self.names)};"


@dataclass(slots=True)
class Block:
    """A `{ }` scope."""

    body: list[Statement]
    line: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return _braced(self.body)


@dataclass(slots=True)
class Section:
    """A DWARF section."""

    name: str
    body: list[Statement]

    def __str__(self) -> str:
        return f".section {self.name}\n{_braced(self.body)}"


@dataclass(slots=True)
class Function:
    """An `entry`, a `func` or a `callprototype`. Without a body it is only a declaration."""

    kind: str
    name: str
    params: list[Variable] = field(default_factory=list)
    results: list[Variable] = field(default_factory=list)
    body: list[Statement] | None = None
    linkage: str | None = None
    directives: list[Directive] = field(default_factory=list)
    attribute: str | None = None
    line: int = field(default=0, compare=False)

    @property
    def is_kernel(self) -> bool:
        return self.kind == "entry"

    @property
    def formals(self) -> list[Variable]:
        """The results, then the parameters."""
        return [*self.results, *self.params]

    def statements(self) -> Iterator[Statement]:
        """The body's statements in order, with scopes opened up. Names may repeat: see `Body`."""
        return _walk(self.body or ())

    def instructions(self) -> Iterator[Instruction]:
        return (statement for statement in self.statements() if isinstance(statement, Instruction))

    def header(self) -> str:
        words = [f".{self.linkage}"] if self.linkage else []
        words += [f".{self.kind}", *([self.attribute] if self.attribute else [])]
        words += [_listed(self.results)] if self.results else []
        words += [self.name, _listed(self.params), *map(str, self.directives)]
        return " ".join(words)

    def __str__(self) -> str:
        return self.header() + (";" if self.body is None else "\n" + _braced(self.body))


Statement = Instruction | Variable | Label | Comment | Directive | Targets | Block | Section | Function


@dataclass(slots=True, repr=False)
class Module:
    """A PTX file."""

    items: list[Statement]

    @property
    def functions(self) -> list[Function]:
        """The kernels and functions that have a body."""
        return [item for item in self.items if isinstance(item, Function) and item.body is not None]

    @property
    def prototypes(self) -> list[Function]:
        return [item for item in self.items if isinstance(item, Function) and item.body is None]

    @property
    def kernels(self) -> list[Function]:
        return [function for function in self.functions if function.is_kernel]

    @property
    def variables(self) -> list[Variable]:
        return [item for item in self.items if isinstance(item, Variable)]

    def function(self, name: str) -> Function:
        for function in self.functions:
            if function.name == name:
                return function
        defined = ", ".join(function.name for function in self.functions) or "none"
        raise Error(f"the PTX defines no function {name!r}; it defines {defined}")

    def directive(self, name: str) -> str | None:
        """The arguments of the first directive called `name`, such as `.target`."""
        return next((i.text for i in self.items if isinstance(i, Directive) and i.name == name), None)

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.directive(".version") or "0.0")))

    @property
    def arch(self) -> int:
        """The number in the `.target`."""
        return max(map(int, re.findall(r"sm_(\d+)", self.directive(".target") or "")), default=0)

    def requiring(self, version: tuple[int, int]) -> Module:
        """This module with a `.version` of at least `version`."""
        raised = Directive(".version", ".".join(map(str, max(version, self.version))))
        return Module(
            [raised if isinstance(i, Directive) and i.name == ".version" else i for i in self.items]
        )

    def replacing(self, functions: Iterable[Function]) -> Module:
        """This module with new definitions of some functions, and their prototypes made to match."""
        new = {function.name: function for function in functions}

        def current(item: Statement) -> Statement:
            if not isinstance(item, Function) or item.name not in new:
                return item
            function = new[item.name]
            if item.body is not None:
                return function
            return replace(item, kind=function.kind, params=function.params, results=function.results)

        return Module([current(item) for item in self.items])

    def __str__(self) -> str:
        text = "".join(f"{item}\n\n" if isinstance(item, Function) else f"{item}\n" for item in self.items)
        # ptxas and the driver refuse any character beyond ASCII, even in a comment.
        return text.encode("ascii", "replace").decode()

    def _repr_html_(self) -> str:
        return highlight.listing_html(str(self))

    def __repr__(self) -> str:
        return f"<PTX module: {', '.join(function.name for function in self.functions)}>"


def _walk(body: Iterable[Statement]) -> Iterator[Statement]:
    for statement in body:
        if isinstance(statement, Block):
            yield from _walk(statement.body)
        else:
            yield statement


def _listed(variables: list[Variable]) -> str:
    return f"({', '.join(variable.declarator() for variable in variables)})"


def _braced(body: list[Statement], indent: str = "") -> str:
    inner = indent + "\t"
    lines = [
        _braced(s.body, inner) if isinstance(s, Block) else f"{indent if isinstance(s, Label) else inner}{s}"
        for s in body
    ]
    return "\n".join([indent + "{", *lines, indent + "}"])
