"""The one table of opcodes: each one's class and purity, and its memory access, call and registers."""

from dataclasses import dataclass

from ptxlab.ptx.errors import Error
from ptxlab.ptx.syntax.operands import Address, Group, Name, Number, Operand, names
from ptxlab.ptx.syntax.tree import Instruction
from ptxlab.ptx.types import MEMORY_SPACES, TYPE_BYTES

_OPCODES = {
    "arithmetic": """add sub mul mad mul24 mad24 sad div rem abs neg min max addc subc madc dp4a dp2a fma
        rcp sqrt rsqrt sin cos lg2 ex2 tanh copysign vadd vsub vabsdiff vmin vmax vshl vshr vmad vadd2 vsub2
        vavrg2 vabsdiff2 vmin2 vmax2 vadd4 vsub4 vavrg4 vabsdiff4 vmin4 vmax4""",
    "logic": "and or xor not cnot lop3 shf shl shr popc clz bfind fns brev bfe bfi szext bmsk prmt",
    "compare": "set setp selp slct testp isspacep istypep vset vset2 vset4",
    "move": "mov",
    "convert": "cvt cvta mapa",
    "memory": """ld ldu st atom red prefetch prefetchu cp multimem alloca stacksave stackrestore createpolicy
        applypriority discard tex tld4 txq suld sust sured suq ldmatrix stmatrix tensormap""",
    "control": "bra brx call ret exit trap brkpt",
    "sync": """bar barrier membar fence mbarrier shfl vote match redux activemask elect nanosleep
        griddepcontrol""",
    "tensor": "mma wmma wgmma movmatrix tcgen05",
}
CLASSES = (*_OPCODES, "other")
CLASS_OF = {opcode: name for name, opcodes in _OPCODES.items() for opcode in opcodes.split()}

ACCESSES = frozenset({"ld", "ldu", "st", "atom", "red"})
BRANCHES = frozenset({"bra", "brx"})
EXITS = frozenset({"ret", "exit", "trap"})
_NO_RESULT = frozenset({*BRANCHES, "nanosleep", "stackrestore", "pmevent", "setmaxnreg"})
_BARRIERS = frozenset({"bar", "barrier"})
ASYNCHRONOUS = frozenset({"wgmma", "tcgen05"})  # these may use their registers after the next has begun
_COMPUTING = frozenset({"arithmetic", "logic", "compare", "move", "convert"})
_UNSHARED_SPACES = ("local", "param", "const")  # no other thread can write there

# The fewest operands of the instructions that analyses look into, where that is more than two.
_OPERANDS = {
    **dict.fromkeys(("add", "sub", "mul", "div", "rem", "min", "max", "set", "setp", "atom"), 3),
    **dict.fromkeys(("and", "or", "xor", "shl", "shr"), 3),
    **dict.fromkeys(("mad", "selp", "slct", "prmt", "bfe", "bfi"), 4),
}

WIDEST_ACCESS = 32  # bytes, from sm_100 on
WIDEST_PORTABLE_ACCESS = 16  # bytes, on every architecture


def class_of(instruction: Instruction) -> str:
    return CLASS_OF.get(instruction.opcode, "other")


def computes(instruction: Instruction) -> bool:
    """Whether an instruction's result depends on its operands alone."""
    return CLASS_OF.get(instruction.opcode) in _COMPUTING and instruction.opcode != "mapa"


def is_pure(instruction: Instruction) -> bool:
    """Whether assigning registers is all that an instruction does.

    GCC does not mark volatile accesses, so a load that may be global or shared counts as doing more.
    """
    if instruction.opcode == "ld":
        return space(instruction) in _UNSHARED_SPACES and "volatile" not in instruction.modifiers
    return computes(instruction) and "cc" not in instruction.modifiers


def is_complete(instruction: Instruction) -> bool:
    """Whether arithmetic or an access has its type and operands. The parser does not ask that."""
    opcode = instruction.opcode
    if not (computes(instruction) or opcode in ACCESSES):
        return True
    typed = bool(types(instruction) if opcode in ACCESSES else instruction.modifiers)
    placed = opcode != "cvta" or space(instruction) != "generic"
    return typed and placed and len(instruction.operands) >= _OPERANDS.get(opcode, 2)


def space(instruction: Instruction) -> str:
    """The state space that an instruction names, without sub-qualifiers, or `generic`."""
    for modifier in instruction.modifiers:
        name = modifier.partition("::")[0].partition("[")[0]
        if name in MEMORY_SPACES:
            return name
    return "generic"


def types(instruction: Instruction) -> list[str]:
    return [modifier for modifier in instruction.modifiers if modifier in TYPE_BYTES]


def width(instruction: Instruction) -> int:
    """The bytes that one of the `ACCESSES` moves for each thread."""
    count = next((int(m[1]) for m in instruction.modifiers if m in ("v2", "v4", "v8")), 1)
    return count * next((TYPE_BYTES[type] for type in types(instruction)), 0)


def lanes(access: Instruction) -> tuple[str, tuple[Operand, ...]]:
    """The type of an `ld` or `st`, and the operand that takes or gives each element."""
    data = access.operands[1 if access.opcode == "st" else 0]
    return types(access)[-1], data.items if isinstance(data, Group) else (data,)


def address(instruction: Instruction) -> Address | None:
    return next((operand for operand in instruction.operands if isinstance(operand, Address)), None)


@dataclass(frozen=True, slots=True)
class Call:
    """The operands of a `call`. An indirect one has a register for its target, and a prototype's label."""

    results: tuple[Operand, ...]
    target: str
    arguments: tuple[Operand, ...]
    prototype: str | None = None
    guarded: bool = False

    @classmethod
    def of(cls, instruction: Instruction) -> "Call":
        rest = list(instruction.operands)

        def listed() -> tuple[Operand, ...]:
            first = rest[0] if rest else None
            if isinstance(first, Group):
                del rest[0]
                return first.items
            return ()

        results = listed()
        target = rest.pop(0) if rest else None
        if not isinstance(target, Name):
            raise Error(f"line {instruction.line}: this call names no function: {instruction}")
        return cls(results, target.name, listed(), str(rest[0]) if rest else None, bool(instruction.guard))

    @property
    def actuals(self) -> tuple[Operand, ...]:
        """What stands for each of the callee's `formals`."""
        return (*self.results, *self.arguments)

    def operands(self) -> tuple[Operand, ...]:
        return (
            *([Group("(", self.results)] if self.results else []),
            Name(self.target),
            *([Group("(", self.arguments)] if self.arguments or self.prototype else []),
            *([Name(self.prototype)] if self.prototype else []),
        )


def has_result(instruction: Instruction) -> bool:
    """Whether the first operand is written. For an unknown opcode, whether it may be."""
    if not instruction.operands or instruction.opcode in _NO_RESULT:
        return False
    first = instruction.operands[0]
    if instruction.opcode == "call":
        return isinstance(first, Group)
    if instruction.opcode in _BARRIERS:
        return "red" in instruction.modifiers
    return not (isinstance(first, Address) or (isinstance(first, Group) and first.bracket == "["))


def writes(instruction: Instruction) -> list[str]:
    """The names that an instruction may assign."""
    return _named(instruction.operands[:1]) if has_result(instruction) else []


def overwrites(instruction: Instruction) -> list[str]:
    """The names whose old value certainly does not survive an instruction."""
    opcode = instruction.opcode
    if instruction.guard or opcode not in CLASS_OF or opcode in ASYNCHRONOUS or not has_result(instruction):
        return []
    first = instruction.operands[0]
    if isinstance(first, Name):
        return [] if first.suffix else [first.name]
    return [name.name for name in names(first) if not name.suffix]


def reads(instruction: Instruction) -> list[str]:
    """The names whose value an instruction may use: its guard, registers, symbols and labels."""
    known = instruction.opcode in CLASS_OF and instruction.opcode not in ASYNCHRONOUS
    sources = instruction.operands[1:] if known and has_result(instruction) else instruction.operands
    used = _named(sources)
    return [instruction.guard, *used] if instruction.guard else used


def mentions(instruction: Instruction) -> list[str]:
    """Every name in an instruction."""
    named = _named(instruction.operands)
    return [instruction.guard, *named] if instruction.guard else named


def _named(operands: tuple[Operand, ...]) -> list[str]:
    """The text of the operands' `names`. Every analysis comes this way, so plain ones take a short cut."""
    found = []
    for operand in operands:
        if type(operand) is Name:
            found.append(operand.name)
        elif type(operand) is not Number:
            found += [name.name for name in names(operand)]
    return found
