"""Turning the slots of a frame into registers, wherever the frame lies."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from ptxlab.passes.analyses.effects import Access, Effects, analyse
from ptxlab.passes.driver import emit
from ptxlab.passes.driver.deadcode import sweep
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report, Site
from ptxlab.ptx import Body, Group, Instruction, Name, Operand, Statement, Variable, isa
from ptxlab.ptx.types import TYPE_BYTES

_HALF = 4  # bit fields are inserted into and extracted from 32-bit registers


class Frame(NamedTuple):
    """`held` has the places of any accesses that must stay for a reason of the caller's, with that reason."""

    origin: int
    size: int
    held: Mapping[int, str]


Frames = Callable[[Effects], Iterable[Frame]]


def promote(program: Program, report: Report, frames: Frames) -> None:
    """Repeats, because a slot that held an address stops being an escape once it is a register."""
    while True:
        skipped: list[Site] = []
        changed = [
            _promote(program, effects, frames, report, skipped) for effects in analyse(program).values()
        ]
        if not (any(changed) and skipped and report.room):
            report.skipped += skipped
            return


def _promote(program: Program, effects: Effects, frames: Frames, report: Report, skipped: list[Site]) -> bool:
    body, registers = effects.body, effects.body.registers()
    edits: dict[int, list[Statement]] = {}
    entry: list[Statement] = []
    for frame in frames(effects):
        accesses, reasons = effects.touching(frame.origin), _obstacles(effects, frame, registers)
        free = [access for access in accesses if access.at not in reasons]
        cells = _Cells(body, registers, (lane for access in free for lane in _lanes(access)))
        # Where the limit falls within a frame, stores come first and still write to memory as well.
        partly = len(free) > report.room
        for access in sorted(free, key=lambda access: not access.writer) if partly else free:
            if report.take():
                kept = [access.instruction] if partly and access.writer else []
                edits[access.at] = [*kept, *cells.rewrite(access)]
        entry += cells.initialisers()
        left = (a for a in accesses if a.at in reasons and a.instruction.opcode != "call")
        skipped += [Site(reasons[access.at], effects.name, access.instruction.line) for access in left]
    if edits:
        program.edit(body, edits)
        body.code[:0] = entry
        sweep(body)
    return bool(edits)


def _lanes(access: Access) -> list[tuple[int, int]]:
    """The offset and size of each element."""
    type, data = isa.lanes(access.instruction)
    return [(access.address.offset + lane * TYPE_BYTES[type], TYPE_BYTES[type]) for lane in range(len(data))]


def _obstacles(effects: Effects, frame: Frame, registers: dict[str, Variable]) -> dict[int, str]:
    """Why each access that must stay does, by its place."""
    accesses, whole = effects.touching(frame.origin), effects.escapes.get(frame.origin, "")
    for access in accesses:
        start, instruction = access.address.offset, access.instruction
        if access.address.step:
            who = "a callee indexes the frame" if instruction.opcode == "call" else "the frame is indexed"
            whole = whole or f"{who} at run time"
        elif not 0 <= start <= frame.size - access.size:
            whole = whole or "an access lies outside the frame"
    if whole:
        return {access.at: whole for access in accesses}
    reasons = dict(frame.held)
    for access in accesses:
        if (instruction := access.instruction).opcode == "call":
            reasons[access.at] = "a callee uses the slot"
        elif access.address.origins != frame.origin:
            reasons[access.at] = "the address may also point elsewhere"
        elif not emit.is_plain(instruction, registers) or access.address.offset % access.size:
            reasons[access.at] = "it is not a plain load or store"
        elif "volatile" in instruction.modifiers:
            reasons[access.at] = "it is volatile"
    held: dict[int, str] = {}  # by byte
    pending = [access for access in accesses if access.at in reasons]
    while pending:
        for access in pending:
            held |= dict.fromkeys(_bytes(access), reasons[access.at])
        pending = [a for a in accesses if a.at not in reasons and not held.keys().isdisjoint(_bytes(a))]
        reasons |= {a.at: next(held[byte] for byte in _bytes(a) if byte in held) for a in pending}
    return reasons


def _bytes(access: Access) -> range:
    return range(access.address.offset, access.address.offset + access.size)


class _Cells:
    """The registers that stand for a frame. Aligned lanes nest, so each outermost one is a register.

    Eight bytes that are also used in parts are two registers, and narrower parts are bit fields.
    """

    def __init__(self, body: Body, registers: dict[str, Variable], lanes: Iterable[tuple[int, int]]) -> None:
        self.body, self.registers = body, registers
        used = set(lanes)
        parted = {offset - offset % emit.WORD for offset, size in used if size < emit.WORD}
        for offset in [offset for offset, size in used if size == emit.WORD and offset in parted]:
            used.remove((offset, emit.WORD))
            used.update(((offset, _HALF), (offset + _HALF, _HALF)))
        self.used = used
        self.cells: dict[tuple[int, int], Variable] = {}
        self.patched: dict[str, None] = {}

    def initialisers(self) -> list[Statement]:
        """Inserting a field reads the register, and NVIDIA's JIT has mishandled undefined ones."""
        return [emit.op("mov.b32", name, 0) for name in self.patched]

    def rewrite(self, access: Access) -> list[Statement]:
        type, data = isa.lanes(like := access.instruction)
        move = self._store if access.writer else self._load
        lanes = zip(_lanes(access), data, strict=True)
        return [statement for lane, operand in lanes for statement in move(*lane, operand, type, like)]

    def _cell(self, offset: int, size: int) -> tuple[Variable, int, int]:
        """The register that holds a lane, the lane's first bit in it, and the bytes that it holds."""
        outer = next(s for s in (8, 4, 2, 1) if s >= size and (offset - offset % s, s) in self.used)
        key = (offset - offset % outer, outer)
        if key not in self.cells:
            self.cells[key] = self._new(max(outer, _HALF), "%slot")
        return self.cells[key], 8 * (offset % outer), outer

    def _new(self, size: int, stem: str = "%t") -> Variable:
        return self.body.variables[emit.register(self.body, f"b{8 * size}", stem)]

    def _halves(self, offset: int, size: int) -> Group | None:
        if size < emit.WORD or (offset, size) in self.used:
            return None
        return Group("{", tuple(Name(self._cell(at, _HALF)[0].name) for at in (offset, offset + _HALF)))

    def _load(
        self, offset: int, size: int, operand: Operand, type: str, like: Instruction
    ) -> list[Statement]:
        target = self.registers[str(operand)]
        if halves := self._halves(offset, size):
            return [emit.op("mov.b64", target.name, halves, like=like)]
        cell, shift, _ = self._cell(offset, size)
        if not shift:
            return emit.convert(self.body, target, cell, type, like)
        field = self._new(_HALF)
        extract = emit.op("shr.u32", field.name, cell.name, shift, like=like)
        return [extract, *emit.convert(self.body, target, field, type, like)]

    def _store(
        self, offset: int, size: int, operand: Operand, type: str, like: Instruction
    ) -> list[Statement]:
        source = self.registers.get(str(operand), operand)
        if halves := self._halves(offset, size):
            whole = self._new(emit.WORD)
            return [
                *emit.convert(self.body, whole, source, type, like),
                emit.op("mov.b64", halves, whole.name, like=like),
            ]
        cell, shift, held = self._cell(offset, size)
        if held == size:
            return emit.convert(self.body, cell, source, type, like)
        field = self._new(_HALF)
        self.patched[cell.name] = None
        insert = emit.op("bfi.b32", cell.name, field.name, cell.name, shift, 8 * size, like=like)
        return [*emit.convert(self.body, field, source, type, like), insert]
