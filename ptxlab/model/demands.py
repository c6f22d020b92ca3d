"""What issued machine instructions ask of each part of a card. Nothing here depends on the card's speeds."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from ptxlab.hosting.cards import WARP
from ptxlab.model.machine import NO_SCOREBOARD, Instruction

SECTOR_BYTES = 32
_WORD_BYTES = 4
_ROW_SECTORS = WARP * _WORD_BYTES // SECTOR_BYTES  # in local memory, one word of every lane


class Demand(IntEnum):
    """An instruction or a wait counts once for a warp."""

    INSTRUCTIONS = 0
    ALU = auto()
    IMAD = auto()
    FP64 = auto()
    SPECIAL = auto()
    JUMPS = auto()
    INDIRECT_JUMPS = auto()
    BARRIERS = auto()
    CONSTANT_LOADS = auto()
    CONSTANT_REPLAYS = auto()
    WAVEFRONTS = auto()  # passes through the L1 cache and shared memory
    ATOMIC_TURNS = auto()
    # Sectors. A merged one was stored to just before, and is counted with those of its space as well.
    GLOBAL_LOADED = auto()
    GLOBAL_STORED = auto()
    GLOBAL_MERGED = auto()
    LOCAL_LOADED = auto()
    LOCAL_STORED = auto()
    LOCAL_MERGED = auto()
    FETCHED = auto()  # distinct global sectors that the block reads
    STREAMED = auto()  # the block's share of the distinct global sectors that the launch reads or writes
    # What holds up a single warp: cycles that ptxas has scheduled, and whole latencies.
    STALLS = auto()
    SHORT_WAITS = auto()
    LOAD_WAITS = auto()
    MISSES = auto()  # those of the waits for a global load that the L1 cache cannot end


class Issued(NamedTuple):
    """A machine instruction, and how often the warps of one block issue it."""

    instruction: Instruction
    times: float


class Accesses(NamedTuple):
    """What the executor counted at one line of PTX, for one block."""

    issues: float = 0
    threads: float = 0
    global_requests: float = 0
    global_sectors: float = 0
    global_lines: float = 0
    local_requests: float = 0
    local_sectors: float = 0
    local_lines: float = 0
    local_bytes: float = 0
    shared_requests: float = 0
    shared_wavefronts: float = 0
    const_requests: float = 0
    const_addresses: float = 0
    atomic_depth: float = 0


_UNITS = {
    Demand.ALU: "IADD3 IADD LOP3 SHF ISETP FSETP SEL FSEL PRMT MOV LEA PLOP3 FMNMX IMNMX VIMNMX "
    "VIADDMNMX IABS SGXT BMSK I2FP F2FP P2R R2P",
    Demand.IMAD: "IMAD IDP VIADD",
    Demand.FP64: "DADD DMUL DFMA DSETP",
    Demand.SPECIAL: "MUFU I2F F2I F2F FRND POPC FLO BREV FCHK",
    Demand.JUMPS: "BRA CALL RET BSYNC",
    Demand.INDIRECT_JUMPS: "BRX JMX",
    Demand.BARRIERS: "BAR",
    Demand.WAVEFRONTS: "SHFL",
    Demand.CONSTANT_LOADS: "LDC",
}
_UNIT_OF = {opcode: unit for unit, opcodes in _UNITS.items() for opcode in opcodes.split()}
_LOADS = frozenset({"LD", "LDG", "LDL", "LDS", "LDSM", "LDGSTS"})
_STORES = frozenset({"ST", "STG", "STL", "STS", "STSM"})
_ACCESSES = _LOADS | _STORES | {"ATOM", "ATOMG", "ATOMS", "RED", "REDG"}
_WORDS = {"64": 2, "128": 4, "256": 8}
_INDEXED = re.compile(r"\[R\d")
_DESTINATION = re.compile(r"\[([^]]*?)(?:\+(-?0x\w+))?\],")
_NOTHING = Accesses()
# Round figures in cycles. They only decide how much of one wait another hides.
_LATENCIES = {Demand.LOAD_WAITS: 300, Demand.SHORT_WAITS: 25}


def by_line(code: Sequence[Issued], lines: Mapping[int, Accesses], fill: float) -> dict[int, list[float]]:
    """For each PTX line, a figure for each Demand but those that need the launch's distinct sectors.

    `fill` is the share of a warp's lanes that the case's size gave work to. Sectors are those of full warps.
    """
    found: defaultdict[int, list[float]] = defaultdict(lambda: [0.0] * len(Demand))
    accesses: defaultdict[int, float] = defaultdict(float)
    for instruction, times in code:
        if instruction.opcode in _ACCESSES:
            accesses[instruction.line] += times
    stored: set[tuple[str, int]] = set()
    for instruction, times in code:
        own, line = found[instruction.line], lines.get(instruction.line, _NOTHING)
        own[Demand.INSTRUCTIONS] += times
        own[Demand.STALLS] += times * instruction.stall
        if (unit := _UNIT_OF.get(instruction.opcode)) is not None:
            is_double = unit is Demand.IMAD and (
                "WIDE" in instruction.modifiers or "HI" in instruction.modifiers
            )
            own[unit] += 2 * times if is_double else times
            if unit is Demand.JUMPS:
                stored.clear()
            elif (
                unit is Demand.CONSTANT_LOADS
                and line.const_requests
                and _INDEXED.search(instruction.operands)
            ):
                own[Demand.CONSTANT_REPLAYS] += times * (line.const_addresses / line.const_requests - 1)
        elif instruction.opcode in _ACCESSES:
            traffic = _traffic(instruction, times, line, accesses[instruction.line], fill)
            _add_traffic(own, instruction, traffic, stored)
    for number, kind, waits in _waits(code, lines):
        found[number][kind] += waits
    return found


class _Traffic(NamedTuple):
    wavefronts: float
    local_sectors: float
    global_sectors: float = 0
    atomic_turns: float = 0


def _traffic(
    instruction: Instruction, times: float, line: Accesses, all_times: float, fill: float
) -> _Traffic:
    """That of one instruction. `all_times` counts every access of its line."""
    words = next((_WORDS[modifier] for modifier in instruction.modifiers if modifier in _WORDS), 1)
    is_local = instruction.opcode in ("LDL", "STL")
    if is_local and not line.local_requests:  # a spill, or an argument on the stack
        return _Traffic(times * words, times * words * _ROW_SECTORS)
    requests = line.global_requests + line.local_requests + line.shared_requests
    if not requests:
        return _Traffic(0, 0)
    share = times / max(all_times, requests) if instruction.guarded else times / requests
    # ptxas merges neighbouring words of local memory into one wider access.
    widened = words / max(line.local_bytes / line.threads / _WORD_BYTES, 1) if is_local else 1
    filled = min(1 / fill, WARP * line.issues / line.threads)
    return _Traffic(
        share * (line.global_lines + line.shared_wavefronts + widened * line.local_lines),
        share * widened * min(filled * line.local_sectors, _ROW_SECTORS * line.local_lines),
        share * line.global_sectors * (filled if line.global_sectors > line.global_requests else 1),
        share * line.atomic_depth,
    )


def _add_traffic(
    own: list[float], instruction: Instruction, traffic: _Traffic, stored: set[tuple[str, int]]
) -> None:
    """`stored` has the places that the stores since the last load or jump went to."""
    own[Demand.WAVEFRONTS] += traffic.wavefronts
    own[Demand.ATOMIC_TURNS] += traffic.atomic_turns
    if instruction.opcode in _LOADS:
        own[Demand.GLOBAL_LOADED] += traffic.global_sectors
        own[Demand.LOCAL_LOADED] += traffic.local_sectors
        stored.clear()
        return
    own[Demand.GLOBAL_STORED] += traffic.global_sectors
    own[Demand.LOCAL_STORED] += traffic.local_sectors
    if instruction.opcode in _STORES and (address := _DESTINATION.search(instruction.operands)):
        # Lanes interleave local memory by words, so there only the bytes of one word share sectors.
        span = _WORD_BYTES if traffic.local_sectors else SECTOR_BYTES
        place = address[1], int(address[2] or "0", 16) // span
        if place in stored:
            own[Demand.GLOBAL_MERGED] += traffic.global_sectors
            own[Demand.LOCAL_MERGED] += traffic.local_sectors
        stored.add(place)


def _waits(code: Sequence[Issued], lines: Mapping[int, Accesses]) -> Iterator[tuple[int, Demand, float]]:
    """Where a warp that ran alone would wait: the line that it waits for, and how many whole latencies."""
    now = 0
    pending: dict[int, tuple[int, int, Demand, float]] = {}  # by scoreboard: when ready, and for what
    for instruction, times in code:
        if instruction.awaits and (boards := [board for board in pending if instruction.awaits >> board & 1]):
            ready, line, kind, started = max(map(pending.pop, boards))
            if ready > now:
                yield line, kind, min(times, started) * (ready - now) / _LATENCIES[kind]
                now = ready
        for board in {instruction.writes, instruction.reads} - {NO_SCOREBOARD}:
            is_global = (
                instruction.opcode in _ACCESSES and lines.get(instruction.line, _NOTHING).global_requests
            )
            is_far = is_global and board == instruction.writes and instruction.opcode != "LDL"
            kind = Demand.LOAD_WAITS if is_far else Demand.SHORT_WAITS
            started_now = now + _LATENCIES[kind], instruction.line, kind, times
            pending[board] = max(pending.get(board, started_now), started_now)
        now += instruction.stall
