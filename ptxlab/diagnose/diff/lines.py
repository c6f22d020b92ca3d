"""PTX and SASS as lines whose arbitrary names have been taken out."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ptxlab.ptx import Body, Comment, Directive, Function, Label, Module, Variable
from ptxlab.ptx.flow import symbols

_HOLE = "\0"
_PTX_WORD = re.compile(r'"[^"]*"|(?<![\w.])0[fFdDxX][0-9a-fA-F]+|(?<![\w.:])[A-Za-z_$%][\w$]*')
_SASS_NAME = re.compile(r"(?<![\w.$])(UR|UP|R|P|B|\.L)\d+\b")
# In lower case, so that nobody takes a normalised register for the physical one of that number.
_SASS_STEMS = {"R": "r", "UR": "ur", "P": "p", "UP": "up", "B": "b", ".L": ".L"}
_REGISTER_STEMS = {0: "%p", 1: "%rb", 2: "%rs", 4: "%r", 8: "%rd"}  # by size, as LLVM names integers
_NOISE = (".loc", ".file")


@dataclass(frozen=True, slots=True)
class Line:
    """`shape` has a hole for each of `names`, and a name comes with the stem of its normalised form."""

    shape: str
    names: tuple[tuple[str, str], ...] = ()

    @property
    def operation(self) -> str:
        """The bare opcode or directive, by which lines that differ are still set side by side."""
        words = self.shape.split()
        word = words[words[0].startswith("@") and len(words) > 1] if words else ""
        return word[:1] + word[1:].partition(".")[0].rstrip(";")

    def text(self, spelling: Mapping[tuple[str, str], str]) -> str:
        first, *rest = self.shape.split(_HOLE)
        return first + "".join([spelling[name] + piece for name, piece in zip(self.names, rest, strict=True)])


def sass_lines(listing: str, functions: Mapping[str, str]) -> list[Line]:
    """A listing of `sass.disassemble`. `.reuse` is left out, since it only follows from the registers."""
    lines = []
    for text in listing.replace(".reuse", "").replace("\t", "  ").splitlines():
        text = re.sub(r"[\w$]+(?=[:;]$)", lambda match: functions.get(match[0], match[0]), text)
        names = tuple((_SASS_STEMS[match[1]], match[0]) for match in _SASS_NAME.finditer(text))
        lines.append(Line(_SASS_NAME.sub(_HOLE, text), names))
    return lines


def module_lines(module: Module, functions: Mapping[str, str]) -> list[Line]:
    """What stands outside the functions: the target, variables, and prototypes of what is not defined."""
    defined = {function.name for function in module.functions}
    lines = []
    for item in module.items:
        if isinstance(item, Variable) or (isinstance(item, Directive) and item.name not in _NOISE):
            lines.append(_line(str(item), {}, functions))
        elif isinstance(item, Function) and item.name not in defined:
            defined.add(item.name)
            lines.append(_line(str(item), _parameter_stems(item), functions))
    return lines


def joined_lines(bodies: Iterable[Function], functions: Mapping[str, str]) -> list[Line]:
    """Several functions end to end, each with names of its own."""
    return [
        Line(line.shape, tuple((stem, f"{number} {name}") for stem, name in line.names))
        for number, function in enumerate(bodies)
        for line in function_lines(function, functions)
    ]


def function_lines(function: Function, functions: Mapping[str, str]) -> list[Line]:
    """A function without its scopes, comments, debug lines, register declarations and unused labels."""
    body = Body.of(function)
    used = set().union(*map(symbols.referenced, body.code))
    stems = _parameter_stems(function) | {name: _stem(v) for name, v in body.variables.items()}
    stems |= {statement.name: "$L" for statement in body.code if isinstance(statement, Label)}
    lines = _header(function, stems, functions)
    for statement in body.function().body or ():
        hidden = (
            isinstance(statement, Comment)
            or (isinstance(statement, Variable) and statement.space == "reg")
            or (isinstance(statement, Directive) and statement.name in _NOISE)
            or (isinstance(statement, Label) and statement.name not in used)
        )
        if not hidden:
            indent = "" if isinstance(statement, Label) else "  "
            lines.append(_line(f"{indent}{statement}", stems, functions))
    return lines


def _header(function: Function, stems: Mapping[str, str], functions: Mapping[str, str]) -> list[Line]:
    """One line for each parameter, so that a change to one of them stands out."""
    opening = replace(function, params=[], directives=[]).header().removesuffix(" ()")
    texts: Iterable[object] = (*(p.declarator() for p in function.params), *function.directives)
    return [_line(opening, stems, functions), *(_line(f"    {text}", stems, functions) for text in texts)]


def _parameter_stems(function: Function) -> dict[str, str]:
    """A stem that ends in `=` is the whole name: parameters go by their position."""
    return {
        variable.name: f"{stem}{position}="
        for stem, variables in (("result", function.results), ("param", function.params))
        for position, variable in enumerate(variables)
    }


def _stem(variable: Variable) -> str:
    if variable.space == "reg":
        return _REGISTER_STEMS.get(variable.size, "%rv")
    return "arg" if variable.space == "param" else variable.space


def _line(text: str, stems: Mapping[str, str], functions: Mapping[str, str]) -> Line:
    names = []
    opcode = re.match(r"\s*(?:@\S+ )?(?=[a-z]\w*+(?!:))", text)

    def hole(match: re.Match[str]) -> str:
        word = match[0]
        if opcode and match.start() == opcode.end():  # a register may be called `add`
            return word
        if word[0] == "0":  # compilers differ in the letter case of hexadecimal digits
            return word[:2].lower() + word[2:].upper()
        if word not in stems:
            return functions.get(word, word)
        names.append((stems[word], word))
        return _HOLE

    return Line(_PTX_WORD.sub(hole, text), tuple(names))
