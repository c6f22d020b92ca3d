"""PTX text to a tree.

The grammar is the recursive descent in `_Parser`. Compilers repeat themselves, so one regular expression
first cuts out each plain statement of a body, and only the pieces not seen before go through the grammar.
"""

import re
from dataclasses import replace

from ptxlab.ptx import collector
from ptxlab.ptx.errors import Error, ParseError
from ptxlab.ptx.isa import EXITS
from ptxlab.ptx.syntax.directives import IN_BODY, IN_HEADER, IN_MODULE, IN_SECTION
from ptxlab.ptx.syntax.operands import Operand
from ptxlab.ptx.syntax.scanner import COMMENT, IDENTIFIER, MAX_NESTING, MODIFIER, Scanner, simple_operand
from ptxlab.ptx.syntax.tree import (
    Block,
    Comment,
    Directive,
    Function,
    Instruction,
    Label,
    Module,
    Section,
    Statement,
    Targets,
    Variable,
)
from ptxlab.ptx.types import OPAQUE_TYPES, SPACES, TYPE_BYTES

# The tree takes about ten times the bytes of its text.
MAX_BYTES = 128 * 2**20

_BINARIES = ("\x7fELF", "!<arch>\n")
_LINKAGES = (".visible", ".extern", ".weak", ".common")
_ATTRIBUTE = re.compile(r"\s*\((?:[^()]|\([^()]*\))*\)")
_BETWEEN = re.compile(rf"\s*+(?:({COMMENT})|(@@DWARF|#\s*line\b|#(?=\s*\d))([^\n]*))", re.ASCII)
_PLAIN = re.compile(
    rf"""\s*+(?:
        (?:@\s*+(!?)({IDENTIFIER})\s++)?(?!(?:ret|exit|trap)[.\s])
        ([a-z][a-z0-9]*+(?:{MODIFIER})*+)(?:\s++([^;/:.][^;/:]*+))?;
      | (\.(?:reg|param)[ \t]*+\.\w++)[ \t]++({IDENTIFIER});
      | \.loc[ \t]++(\d++[ \t]++\d++[ \t]++\d++)(?=[ \t]*\n)
      | ({IDENTIFIER}):
      | (//[^\n]*+)
    )""",
    re.ASCII | re.VERBOSE,
)


def parse(text: str, source: str = "<ptx>") -> Module:
    """The tree of a PTX module. `source` names the text in errors."""
    if text.startswith(_BINARIES):
        found = "a cubin, an archive, or a binary with no PTX from GCC; clang keeps its PTX with -save-temps"
        raise ParseError(f"expected PTX, found {found}", source, 1, 1)
    # NVRTC and GCC's assembler leave NULs between and after statements.
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\0", " ")
    with collector.paused():
        return _Parser(text, source).module()


def check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise Error(f"{source}: larger than the limit of {MAX_BYTES >> 20} MB")


def parse_statements(text: str) -> list[Statement]:
    """The statements of a piece of a function's body."""
    return _Parser(text + "\n}", "<ptx>").body()


class _Parser(Scanner):
    def __init__(self, text: str, source: str) -> None:
        super().__init__(text, source)
        self._line, self._counted = 1, 0
        self._spare_labels = len(text)
        self._operands: dict[str, Operand] = {}
        self._mnemonics: dict[str, tuple[str, tuple[str, ...]]] = {}
        self._heads: dict[str, tuple[str, str]] = {}

    def line(self, position: int) -> int:
        """The line of a position that is no earlier than the last one asked for."""
        self._line += self.text.count("\n", self._counted, position)
        self._counted = position
        return self._line

    def module(self) -> Module:
        items: list[Statement] = []
        while True:
            if self._between(items):
                continue
            if self.at("end"):
                break
            if self.token in IN_MODULE:
                items.append(self._directive(IN_MODULE))
            elif self.accept(".section"):
                items.append(self._section())
            else:
                items += self._declaration("a PTX directive such as .version, .entry or .func")
        if all(isinstance(item, Comment) for item in items):
            self.unexpected("PTX")
        return Module(items)

    def body(self) -> list[Statement]:
        """The statements up to and including the closing brace."""
        self.nest()
        body: list[Statement] = []
        while True:
            self._plain(body)
            if self._between(body):
                continue
            if self.accept("}"):
                self.depth -= 1
                return body
            if self.accept("{"):
                line = self.line(self.start)
                body.append(Block(self.body(), line))
            elif self.token in IN_BODY:
                body.append(self._directive(IN_BODY))
            elif self.token in (".branchtargets", ".calltargets"):
                body.append(self._targets())
            elif self.token == ".callprototype":
                body.append(self._function(None))
            elif self.kind == "dotted":
                body += self._declaration("a declaration or an instruction")
            elif not self.accept(";"):
                body.append(self._instruction())

    def _plain(self, body: list[Statement]) -> None:
        """Consume statements for as long as they have one of the common shapes."""
        text, position, append = self.text, self.position, body.append
        known, mnemonics, heads, count = self._operands, self._mnemonics, self._heads, self.text.count
        line, counted = self._line, self._counted
        while match := _PLAIN.match(text, position):
            negated, guard, mnemonic, listed, head, name, location, label, comment = match.groups()
            if mnemonic:
                start = match.start(3)
                line += count("\n", counted, start)
                counted = start
                if mnemonic not in mnemonics:
                    opcode, *modifiers = mnemonic.split(".")
                    mnemonics[mnemonic] = opcode, tuple(modifiers)
                try:
                    operands = tuple([known[piece] for piece in listed.split(",")]) if listed else ()
                except KeyError:
                    operands = self._new_operands(listed, match.start(4))
                append(Instruction(*mnemonics[mnemonic], operands, guard, negated == "!", line))
            elif head:
                if head not in heads:
                    space, type = head.replace(".", " ").split()
                    if type not in TYPE_BYTES:
                        break
                    heads[head] = space, type
                start = match.start(5)
                line += count("\n", counted, start)
                counted = start
                append(Variable(*heads[head], name, line=line))
            elif location:
                append(Directive(".loc", location))
            elif label:
                append(Label(label, line + count("\n", counted, match.end())))
            else:
                append(Comment(comment))
            position = match.end()
        self.position, self._line, self._counted = position, line, counted

    def _new_operands(self, listed: str, start: int) -> tuple[Operand, ...]:
        known, operands = self._operands, []
        for piece in listed.split(","):
            operand = known.get(piece) or simple_operand(piece)
            if operand is None:
                break
            known[piece] = operand
            operands.append(operand)
        else:
            return tuple(operands)
        self.position = start
        parsed = self.operands(";")
        if listed.count(",") == len(parsed) - 1:
            known.update(zip(listed.split(","), parsed, strict=True))
        return parsed

    def _between(self, into: list[Statement]) -> bool:
        """Consume a comment, or one of the whole-line forms of old compilers and of cpp."""
        match = _BETWEEN.match(self.text, self.position)
        if match:
            into.append(Comment(match[1]) if match[1] else Directive(match[2], match[3].strip()))
            self.position = match.end()
        return bool(match)

    def _directive(self, patterns: dict[str, re.Pattern[str]]) -> Directive:
        name = self.take()
        match = patterns[name].match(self.text, self.position)
        if not match:
            self.unexpected(f"the arguments of {name}")
        self.position = match.end()
        return Directive(name, match[1])

    def _section(self) -> Section:
        name = self.take() if self.at("dotted") else self.name("a section's name")
        self.expect("{")
        body: list[Statement] = []
        while True:
            if self._between(body):
                continue
            if self.accept("}"):
                return Section(name, body)
            if self.token in IN_SECTION:
                body.append(self._directive(IN_SECTION))
            else:
                body.append(Label(self.name("DWARF data or '}'")))
                self.expect(":")

    def _targets(self) -> Targets:
        kind, names = self.take()[1:], []
        while True:
            name = self.name()
            if self.accept("<"):
                count = self.natural()
                self._spare_labels -= count
                if self._spare_labels < 0:
                    self.fail("more labels than the text can hold")
                names += [f"{name}{index}" for index in range(count)]
                self.expect(">")
            else:
                names.append(name)
            if not self.accept(","):
                self.expect(";")
                return Targets(kind, tuple(names))

    def _instruction(self) -> Instruction | Label:
        guard, negated = None, False
        if self.accept("@"):
            negated, guard = self.accept("!"), self.name("a predicate")
        opcode = self.name("an instruction or '}'")
        start, line = self.start, self.line(self.start)
        if not guard and self.accept(":"):
            return Label(opcode, line)
        if not opcode[0].isalpha():
            self.fail(f"expected an instruction, found {opcode!r}", start)
        modifiers = []
        while self.at("dotted"):
            modifiers.append(self.take()[1:])
        if opcode in EXITS and self.token != ";":  # or the next instruction would pass for an operand
            self.unexpected("';'")
        return Instruction(opcode, tuple(modifiers), self.operands(";"), guard, negated, line)

    def _declaration(self, wanted: str) -> list[Statement]:
        linkage = self.take()[1:] if self.peek() in _LINKAGES else None
        if self.peek() in (".entry", ".func"):
            return [self._function(linkage)]
        head = replace(self._head(wanted), linkage=linkage)
        variables: list[Statement] = [self._declarator(head)]
        while self.accept(","):
            variables.append(self._declarator(head))
        self.expect(";")
        return variables

    def _attribute(self) -> str:
        match = _ATTRIBUTE.match(self.text, self.position)
        if not match:
            self.unexpected("an attribute in brackets")
        self.position = match.end()
        return ".attribute" + match[0].strip()

    def _head(self, wanted: str) -> Variable:
        """What a declaration says before its first name."""
        head = Variable(space="", type="", name="")
        while self.at("dotted"):
            start, word = self.start, self.take()[1:]
            if word == "align" and ".ptr" not in head.attributes:
                head.align = self._alignment()
            elif word == "align":
                head.attributes += (f".align {self._alignment()}",)
            elif word == "attribute":
                head.attributes += (self._attribute(),)
            elif word.partition("[")[0] in SPACES and not head.space:
                head.space = word
            elif word == "ptr" or (word in SPACES and ".ptr" in head.attributes):
                head.attributes += (f".{word}",)
            elif word in ("v2", "v4", "v8"):
                head.vector = int(word[1])
            elif (word in TYPE_BYTES or word in OPAQUE_TYPES) and not head.type:
                head.type = word
            else:
                self.fail(f"expected {'a type' if head.space else wanted}, found '.{word}'", start)
        if not (head.space and head.type):
            self.unexpected("a type" if head.space else wanted)
        return head

    def _alignment(self) -> int:
        alignment = self.natural()
        if alignment.bit_count() != 1:
            self.fail(f"an alignment must be a power of two, not {alignment}")
        return alignment

    def _declarator(self, head: Variable) -> Variable:
        variable = replace(head, name=self.name(), line=self.line(self.start))
        if self.accept("<"):
            variable.count = self.natural()
            self.expect(">")
        while self.accept("["):
            if len(variable.shape) == MAX_NESTING:
                self.fail(f"more than {MAX_NESTING} dimensions")
            variable.shape += (None if self.peek() == "]" else self.natural(),)
            self.expect("]")
        if self.accept("="):
            variable.initialiser = self.operand()
        return variable

    def _parameters(self) -> list[Variable]:
        parameters: list[Variable] = []
        if self.accept("("):
            while not self.accept(")"):
                if parameters and not self.accept(","):
                    self.unexpected("',' or ')'")
                parameters.append(self._declarator(self._head("a parameter")))
        return parameters

    def _function(self, linkage: str | None) -> Function:
        if self.depth and self.peek() != ".callprototype" and linkage != "extern":
            self.fail("a function cannot start inside another; is a '}' missing?")
        function = Function(self.take()[1:], "", linkage=linkage, line=self.line(self.start))
        function.attribute = self._attribute() if self.accept(".attribute") else None
        function.results = self._parameters()
        function.name = self.name("the function's name")
        function.params = self._parameters()
        while self.peek() in IN_HEADER:
            function.directives.append(self._directive(IN_HEADER))
        if not self.depth and self.accept("{"):
            function.body = self.body()
        elif not self.accept(";") and (self.depth or not self.at("dotted")):  # ptxas lets the ';' go
            self.unexpected("'{' or ';'")
        return function
