"""Writing the instructions that several passes need: moves between unlike registers, and block copies."""

from collections.abc import Iterator
from typing import NamedTuple

from ptxlab.passes.analyses.values import WIDEST, lowest_bit
from ptxlab.ptx import Address, Body, Group, Instruction, Name, Number, Operand, Statement, Variable, isa
from ptxlab.ptx.types import TYPE_BYTES

WORD = 8  # the widest scalar access
BATCH = 16  # loads issued before their stores: ptxas cannot move a load past a store that may alias it


def op(mnemonic: str, *operands: Operand | str | int, like: Instruction | None = None) -> Instruction:
    """An instruction, with the guard and the line of `like`."""
    opcode, *modifiers = mnemonic.split(".")
    listed = tuple(
        Name(o) if isinstance(o, str) else Number(str(o)) if isinstance(o, int) else o for o in operands
    )
    if like is None:
        return Instruction(opcode, tuple(modifiers), listed)
    return Instruction(opcode, tuple(modifiers), listed, like.guard, like.negated, like.line)


def branch(label: str, guard: str, negated: bool = False) -> Instruction:
    return Instruction("bra", (), (Name(label),), guard, negated)


def register(body: Body, type: str, stem: str = "%t") -> str:
    return body.declare(Variable("reg", type, stem))


def is_plain(access: Instruction, registers: dict[str, Variable]) -> bool:
    """Whether an access is an `ld` or `st` of whole scalar registers or literals, as `convert` needs."""
    if access.opcode not in ("ld", "st") or len(access.operands) != 2 or not isa.types(access):
        return False
    type, data = isa.lanes(access)
    return len(data) * TYPE_BYTES[type] == isa.width(access) and all(
        TYPE_BYTES[type] <= WORD
        and (isinstance(o, Number) or (str(o) in registers and _is_scalar(registers[str(o)])))
        for o in data
    )


def _is_scalar(register: Variable) -> bool:
    return 2 <= register.size <= WORD and register.vector == 1


def convert(
    body: Body, target: Variable, source: Variable | Operand, type: str, like: Instruction
) -> list[Statement]:
    """Give `target` the low bytes of `source` that `type` covers, extended as a load of that type would."""
    size = TYPE_BYTES[type]
    if not isinstance(source, Variable):  # a literal, whose meaning depends on the type
        kind = type if type in ("f32", "f64") else f"b{8 * max(size, 2)}"
        holder = body.variables[register(body, kind)]
        return [op(f"mov.{kind}", holder.name, source, like=like), *convert(body, target, holder, type, like)]
    if target.size == source.size == size:
        return [op(f"mov.b{8 * size}", target.name, source.name, like=like)]
    if source.type[0] == "f":  # cvt takes no floating-point register for an integer
        bits = body.variables[register(body, f"b{8 * source.size}")]
        move = op(f"mov.{bits.type}", bits.name, source.name, like=like)
        return [move, *convert(body, target, bits, type, like)]
    if target.type[0] == "f":
        bits = body.variables[register(body, f"b{8 * target.size}")]
        return [
            *convert(body, bits, source, type, like),
            op(f"mov.{bits.type}", target.name, bits.name, like=like),
        ]
    sign = "s" if type[0] == "s" else "u"
    width = source.size if target.size == size else size
    return [op(f"cvt.{sign}{8 * target.size}.{sign}{8 * width}", target.name, source.name, like=like)]


class Place(NamedTuple):
    """The start of a block of memory. `space` is empty for a generic address."""

    space: str
    base: str
    offset: int = 0

    def load(self, into: Operand, at: int, width: int) -> Instruction:
        return op(self._mnemonic("ld", width), into, Address(Name(self.base), self.offset + at))

    def store(self, value: Operand, at: int, width: int) -> Instruction:
        return op(self._mnemonic("st", width), Address(Name(self.base), self.offset + at), value)

    def _mnemonic(self, opcode: str, width: int) -> str:
        return ".".join(filter(None, (opcode, self.space, "v2.u64" if width > WORD else f"u{8 * width}")))


def pieces(size: int, alignment: int) -> Iterator[tuple[int, int]]:
    """The offset and width of each of the fewest aligned accesses that cover a block."""
    at, width = 0, lowest_bit(alignment | WIDEST)
    while at < size:
        while at + width > size:
            width //= 2
        yield at, width
        at += width


def carrier(body: Body, width: int) -> Operand:
    """New registers for one piece."""
    if width > WORD:
        return Group("{", (carrier(body, WORD), carrier(body, WORD)))
    return Name(register(body, "b64" if width == WORD else "b32"))


def copy(
    body: Body, to: Place, source: Place, size: int, alignment: int, batch: int = BATCH
) -> list[Statement]:
    """Straight-line code that copies every byte of a block."""
    moves = [(carrier(body, width), at, width) for at, width in pieces(size, alignment)]
    code: list[Statement] = []
    for first in range(0, len(moves), batch):
        code += [source.load(*move) for move in moves[first : first + batch]]
        code += [to.store(*move) for move in moves[first : first + batch]]
    return code


def load_in_pieces(
    body: Body, load: Instruction, widest: int, registers: dict[str, Variable]
) -> list[Statement]:
    """The loads of at most `widest` bytes that do what one load does."""
    (type, targets), address = isa.lanes(load), load.operands[1]
    assert isinstance(address, Address)
    size, width = TYPE_BYTES[type], min(widest, TYPE_BYTES[type])
    loads: list[Statement] = []
    moves: list[Statement] = []  # after all the loads, one of whose targets may hold the address
    for lane, target in enumerate(targets):
        whole = ""
        for at in range(0, size, width):
            piece, place = register(body, "b64"), Address(address.base, address.offset + lane * size + at)
            loads.append(op(f"ld.u{8 * width}", piece, place, like=load))
            if whole:
                shifted, joined = register(body, "b64"), register(body, "b64")
                loads += [op("shl.b64", shifted, piece, 8 * at), op("or.b64", joined, whole, shifted)]
            whole = joined if whole else piece
        moves += convert(body, registers[str(target)], body.variables[whole], type, load)
    return loads + moves
