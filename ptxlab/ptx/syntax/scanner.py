"""Tokens and expressions: the part of the parser that knows nothing of statements."""

import re
from typing import NoReturn

from ptxlab.ptx.errors import ParseError
from ptxlab.ptx.syntax.operands import (
    CLOSERS,
    Address,
    Apply,
    Group,
    Name,
    Number,
    Operand,
    Operation,
    constant,
)

# Real code nests a handful deep; the limit keeps every recursive walk of the tree off Python's own.
MAX_NESTING = 100

IDENTIFIER = r"[A-Za-z_$%][A-Za-z0-9_$]*"
MODIFIER = r"\.(?:const\[\d+\]|\w+(?:::\w+)*)"
STRING = r'"(?:[^"\\\n]|\\.)*"'
COMMENT = r"//[^\n]*|/\*[\s\S]*?\*/"
_NUMBER = (
    r"(?:0[fF][0-9a-fA-F]{8}|0[dD][0-9a-fA-F]{16}|(?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+"
    r"|(?:0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,128}|0[0-7]{0,64}|[1-9]\d{0,39})U?)(?!\w)"
)
_GAP = re.compile(rf"(?:\s+|{COMMENT})*+", re.ASCII)
_TOKEN = re.compile(
    rf"(?P<number>{_NUMBER})|(?P<name>{IDENTIFIER})|(?P<dotted>{MODIFIER})|(?P<string>{STRING})"
    r"|(?P<sign><<|>>|<=|>=|==|!=|&&|\|\||/\*|.)|(?P<end>\Z)",
    re.ASCII,
)
_SIMPLE = re.compile(
    rf"\s*+(?:({IDENTIFIER})|(-?{_NUMBER})|\[({IDENTIFIER})(?:\+(-?(?:0|[1-9]\d{{0,17}})))?\]|\(({IDENTIFIER})\))\s*+",
    re.ASCII,
)
_SUFFIX = re.compile(r"(?:\.\w+)*", re.ASCII)
_LEVELS = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"]
_PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS, 1) for sign in signs.split()}


def simple_operand(text: str) -> Operand | None:
    """What the grammar makes of a name, a number, `[name+offset]` or `(name)`, without the grammar's cost."""
    match = _SIMPLE.fullmatch(text)
    if not match:
        return None
    name, number, base, offset, listed = match.groups()
    if name:
        return Name(name)
    if number:
        return Number(number)
    return Address(Name(base), int(offset or 0)) if base else Group("(", (Name(listed),))


class Scanner:
    """A cursor over PTX text. `kind` and `token` describe the next token once `peek` has been called."""

    def __init__(self, text: str, source: str) -> None:
        self.text, self.source = text, source
        self.position = self.start = self.end = self.depth = 0
        self.kind = self.token = ""
        self._peeked = -1

    def fail(self, reason: str, position: int | None = None) -> NoReturn:
        position = self.start if position is None else position
        line = self.text.count("\n", 0, position) + 1
        raise ParseError(reason, self.source, line, position - self.text.rfind("\n", 0, position))

    def unexpected(self, wanted: str) -> NoReturn:
        if self.peek() == "/*":
            self.fail("this comment is never closed")
        found = "the end of the text" if self.kind == "end" else repr(self.token[:40])
        self.fail(f"expected {wanted}, found {found}")

    def peek(self) -> str:
        if self._peeked != self.position:
            gap = _GAP.match(self.text, self.position)
            match = gap and _TOKEN.match(self.text, gap.end())
            assert match and match.lastgroup
            self.kind, self.token, self._peeked = match.lastgroup, match[0], self.position
            self.start, self.end = match.span()
        return self.token

    def at(self, kind: str) -> bool:
        self.peek()
        return self.kind == kind

    def take(self) -> str:
        token = self.peek()
        self.position = self.end
        return token

    def accept(self, token: str) -> bool:
        return self.peek() == token and bool(self.take())

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.unexpected(repr(token))

    def name(self, what: str = "a name") -> str:
        return self.take() if self.at("name") else self.unexpected(what)

    def natural(self) -> int:
        """A non-negative integer literal."""
        value = Number(self.token).value if self.at("number") else None
        if not isinstance(value, int) or value >= 2**64:
            self.unexpected("a whole number of at most 64 bits")
        self.take()
        return value

    def nest(self) -> None:
        self.depth += 1
        if self.depth > MAX_NESTING:
            self.fail(f"nested more than {MAX_NESTING} deep")

    def operands(self, closer: str) -> tuple[Operand, ...]:
        """A comma-separated list, up to and including `closer`."""
        outer = self.depth
        items = self._list(closer)
        self.depth = outer
        return items

    def operand(self) -> Operand:
        outer = self.depth
        result = self._expression()
        self.depth = outer
        return result

    # The methods below leave `depth` raised by at least the height of what they built: an operator
    # that follows becomes its parent, so brackets alone do not bound the height of `((a + b) + c) + d`.

    def _list(self, closer: str) -> tuple[Operand, ...]:
        items: list[Operand] = []
        outer = deepest = self.depth
        while not self.accept(closer):
            if items and not self.accept(","):
                self.unexpected(f"',' or {closer!r}")
            self.depth = outer
            items.append(self._expression())
            deepest = max(deepest, self.depth)
        self.depth = deepest
        return tuple(items)

    def _expression(self) -> Operand:
        result = self._binary(1)
        if self.accept("?"):
            self.nest()
            chosen = self._expression()
            self.expect(":")
            return Operation("?", (result, chosen, self._expression()))
        if self.accept("="):  # a member of a sampler's initialiser
            self.nest()
            return Operation("=", (result, self._expression()))
        return result

    def _binary(self, lowest: int) -> Operand:
        left = self._unary()
        while (level := _PRECEDENCE.get(self.peek(), 0)) >= lowest:
            self.nest()
            left = Operation(self.take(), (left, self._binary(level + 1)))
        return left

    def _unary(self) -> Operand:
        if self.peek() in ("-", "+", "!", "~"):
            self.nest()
            sign, inner = self.take(), self._unary()
            if sign == "-" and isinstance(inner, Number) and inner.text[0] != "-":
                return Number("-" + inner.text)
            return Operation(sign, (inner,))
        if self.token in CLOSERS:
            return self._group()
        head: Name | Number
        if self.kind == "number":
            head = Number(self.take())
        else:
            name = self.name("an operand")
            suffix = _SUFFIX.match(self.text, self.position)
            assert suffix
            head, self.position = Name(name, suffix[0]), suffix.end()
        if self.peek() == "[" or (self.token == "(" and (isinstance(head, Number) or name == "generic")):
            tail = self._group()
            if not isinstance(tail, Group | Address):
                self.fail("a cast cannot stand here")
            return Apply(head, tail)
        return head

    def _group(self) -> Operand:
        self.nest()
        bracket = self.take()
        if bracket == "(" and self.peek() in (".s64", ".u64"):
            cast = f"({self.take()})"
            self.expect(")")
            return Operation(cast, (self._unary(),))
        items = self._list(CLOSERS[bracket])
        return (bracket == "[" and len(items) == 1 and _address(items[0])) or Group(bracket, items)


def _address(inside: Operand) -> Address | None:
    if isinstance(inside, Name):
        return Address(inside)
    if isinstance(value := constant(inside), int):
        return Address(None, value)
    if isinstance(inside, Operation) and inside.operator in ("+", "-") and len(inside.items) == 2:
        left, offset = _address(inside.items[0]), constant(inside.items[1])
        if left and isinstance(offset, int):
            return Address(left.base, left.offset + (offset if inside.operator == "+" else -offset))
    return None
