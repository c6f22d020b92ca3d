"""One instruction, word by word."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ptxlab.diagnose.explain.gloss import gloss
from ptxlab.diagnose.explain.glossary import DIRECTIVES, MODIFIERS, OPCODES, SPECIAL_REGISTERS
from ptxlab.display.document import Document, Paragraph, Part
from ptxlab.display.grid import Grid, Text
from ptxlab.errors import UsageError, choose
from ptxlab.ptx import Instruction, ParseError, isa, parse_statements
from ptxlab.ptx.syntax import highlight

UNKNOWN = "not in ptxlab's glossary; see the PTX ISA manual"
GENERIC = (
    "no state space is named, so the address is generic: the hardware works out at run time whether it is "
    "global, shared or local, unless ptxas can tell beforehand"
)

_KINDS = {"u": "unsigned integer", "s": "signed integer", "f": "floating-point number", "b": "value, untyped"}
# Families of modifiers. In a meaning, {0} and the like stand for the pattern's groups.
_PATTERNS = {
    r"v(\d)": "a vector of {0} values, moved as one and aligned to its whole size",
    r"L2::(\d+)B": "a hint to fetch {0} bytes around the address into the L2 cache",
    r"(L[12])::evict_(first|last)": "a hint that this data should be the {1} to leave the {0} cache",
    r"(L[12])::evict_normal": "the usual priority for staying in the {0} cache",
    r"(L[12])::evict_unchanged": "leave the data's priority in the {0} cache as it is",
    r"const\[(\d+)\]": "in bank {0} of constant memory",
    r"m(\d+)n(\d+)k(\d+)": "the shape: a {0} × {2} matrix times a {2} × {1} one",
    r"m(\d+)n(\d+)": "the shape: {0} × {1}",
    r"x(\d+)": "{0} matrices or repetitions at once",
    r"(\d)d": "{0}-dimensional",
    r"e(\d)m(\d)": "a small float with {0} exponent and {1} fraction bits",
    r"e(\d)m(\d)x(\d)": "{2} small floats with {0} exponent and {1} fraction bits, packed",
    r"cta_group::(\d)": "{0} block(s) take part",
}
_TYPE = re.compile(r"([usfb])(\d+)(?:x(\d))?")
_ANY_TYPE = re.compile(rf"{_TYPE.pattern}|bf16(?:x2)?|tf32|e\dm\d(?:x\d)?|pred")
# Whose type each of an instruction's several types is.
_ROLES = {
    "cvt": ("the result", "the source"),
    "set": ("the result", "the values compared"),
    "slct": ("the values", "the selector"),
    "mma": ("D, the result", "A", "B", "C, which is added"),
    "wgmma": ("D, the result", "A", "B"),
    "tex": ("the result", "the coordinates"),
    **dict.fromkeys(["vadd", "vsub", "vmin", "vmax", "vmad"], ("the result", "the first", "the second")),
}


@dataclass(frozen=True, repr=False)
class InstructionExplanation(Document):
    """`words` has each word of an instruction with its meaning, and `effect` what it does as a whole."""

    code: str
    words: tuple[tuple[str, str], ...]
    effect: str = ""

    def parts(self) -> Iterator[Part]:
        yield Paragraph(highlight.spans(self.code))
        rows: list[list[Text]] = [[[(f"  {word}", "strong")], meaning] for word, meaning in self.words]
        yield Grid("<<", rows)
        if self.effect:
            yield Paragraph(f"In all: {self.effect}")


def explain_instruction(text: str) -> InstructionExplanation:
    """A mnemonic, a whole instruction, a directive's name, a modifier or a special register."""
    code = " ".join(text.partition("//")[0].split())
    if code.startswith("%"):
        name = choose("special register", code.partition(".")[0], SPECIAL_REGISTERS)
        return InstructionExplanation(code, ((code, SPECIAL_REGISTERS[name]),))
    if code.startswith("."):
        words = re.findall(r"\.[A-Za-z_][\w:]*", code)
        meanings = tuple((word, DIRECTIVES.get(word) or modifier_meaning("", word[1:])) for word in words)
        if all(meaning == UNKNOWN for _, meaning in meanings):
            return explain_instruction(choose("directive", code.split()[0], DIRECTIVES))
        return InstructionExplanation(code, meanings)
    instruction = _parse(code)
    return InstructionExplanation(
        code, tuple(_words(instruction)), gloss(instruction) if instruction.operands else _access(instruction)
    )


def _parse(code: str) -> Instruction:
    try:
        statements = parse_statements(code.removesuffix(";") + ";")
    except ParseError as error:
        raise UsageError(f"{code!r} is neither a file nor a PTX instruction: {error.reason}") from None
    instructions = [statement for statement in statements if isinstance(statement, Instruction)]
    if len(instructions) != 1:
        raise UsageError(f"give a PTX file or one instruction, such as ld.global.f32; got {code!r}")
    (instruction,) = instructions
    if instruction.opcode not in OPCODES:
        try:
            instruction.opcode = choose("PTX opcode", instruction.opcode, OPCODES)
        except UsageError as error:  # without the list of every opcode
            raise UsageError(f"there is no such file, and {str(error).partition(' Choose')[0]}") from None
    return instruction


def _words(instruction: Instruction) -> Iterator[tuple[str, str]]:
    opcode = instruction.opcode
    if instruction.guard:
        truth = "false" if instruction.negated else "true"
        yield str(instruction).split()[0], f"only in the threads where {instruction.guard} is {truth}"
    yield opcode, OPCODES[opcode]
    typed = [modifier for modifier in instruction.modifiers if _ANY_TYPE.fullmatch(modifier)]
    roles = list(_ROLES[opcode]) if len(_ROLES.get(opcode, ())) == len(typed) > 0 else []
    for modifier in instruction.modifiers:
        meaning = modifier_meaning(opcode, modifier)
        yield f".{modifier}", f"{roles.pop(0)}: {meaning}" if roles and modifier in typed else meaning
    if opcode in isa.ACCESSES and isa.space(instruction) == "generic":
        yield "(generic)", GENERIC
    for name in isa.mentions(instruction):
        if name in SPECIAL_REGISTERS:
            yield name, SPECIAL_REGISTERS[name]


def modifier_meaning(opcode: str, modifier: str) -> str:
    for spelling in (modifier, modifier.lower()):
        if known := MODIFIERS.get(f"{opcode}.{spelling}") or MODIFIERS.get(spelling):
            return known
    if match := _TYPE.fullmatch(modifier.lower()):
        kind, bits, lanes = match.groups()
        one = f"{bits}-bit {_KINDS[kind]}"
        return f"{lanes} values packed in a register, each a {one}" if lanes else one
    for pattern, meaning in _PATTERNS.items():
        if match := re.fullmatch(pattern, modifier, re.IGNORECASE):
            return meaning.format(*match.groups())
    return UNKNOWN


def _access(instruction: Instruction) -> str:
    size = isa.width(instruction) if instruction.opcode in isa.ACCESSES else 0
    return (
        f"each thread accesses {size} byte{'s' * (size > 1)}, at an address that is a multiple of {size}."
        * (size > 0)
    )
