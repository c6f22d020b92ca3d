"""The cards that the CPU stands in for. Runtimes choose their grids from these figures."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ptxlab.arguments import MAX_BLOCK_THREADS
from ptxlab.errors import UsageError
from ptxlab.ptx.types import aligned

WARP = 32
DEFAULT_SHARED_BYTES = 48 << 10  # what a block may have unless its kernel asks for more
# Each multiprocessor has four register files, and a warp takes its registers from one, in whole units.
_REGISTERS, _REGISTER_FILES, _REGISTER_UNIT = 65536, 4, 256
_LAST_ATTRIBUTE = 147


@dataclass(frozen=True)
class Card:
    """`threads`, `blocks` and `shared_kb` are what one multiprocessor holds."""

    capability: int
    name: str
    multiprocessors: int
    threads: int
    blocks: int
    shared_kb: int
    memory_gb: int
    l2_mb: int
    clock_mhz: int
    memory_clock_mhz: int
    bus_bits: int

    @property
    def reserved_shared_bytes(self) -> int:
        """What the system takes for each block."""
        return 1024 if self.capability >= 80 else 0

    @property
    def most_shared_bytes(self) -> int:
        return (self.shared_kb << 10) - self.reserved_shared_bytes

    def attribute(self, which: int) -> int | None:
        """A CUdevice_attribute. A feature that is not listed is absent; None is for an unknown number."""
        values = {
            1: MAX_BLOCK_THREADS,
            **{2: 1024, 3: 1024, 4: 64},  # the largest block
            **{5: 2**31 - 1, 6: 65535, 7: 65535},  # the largest grid
            8: DEFAULT_SHARED_BYTES,
            9: 64 << 10,  # constant memory
            10: WARP,
            11: 2**31 - 1,  # the largest pitch
            12: _REGISTERS,  # for a block
            13: 1000 * self.clock_mhz,
            16: self.multiprocessors,
            36: 1000 * self.memory_clock_mhz,
            37: self.bus_bits,
            38: self.l2_mb << 20,
            39: self.threads,
            75: self.capability // 10,
            76: self.capability % 10,
            81: self.shared_kb << 10,
            82: _REGISTERS,  # for a multiprocessor
            97: self.most_shared_bytes,
            106: self.blocks,
            111: self.reserved_shared_bytes,
            # Overlap, mapped memory, concurrent kernels, a copy engine, unified addresses, managed memory.
            **dict.fromkeys((15, 19, 31, 40, 41, 83), 1),
        }
        return values.get(which, 0) if 1 <= which <= _LAST_ATTRIBUTE else None

    def warps_with(self, registers: int) -> int:
        """How many warps the registers of one multiprocessor suffice for."""
        for_a_warp = aligned(max(registers, 1) * WARP, _REGISTER_UNIT)
        return _REGISTERS // _REGISTER_FILES // for_a_warp * _REGISTER_FILES

    def resident_blocks(self, registers: int, threads: int, shared: int) -> int:
        warps = min(self.threads // WARP, self.warps_with(registers))
        shared = aligned(shared + self.reserved_shared_bytes, 128 if self.capability >= 80 else 256)
        return min(self.blocks, warps // -(-threads // WARP), (self.shared_kb << 10) // max(shared, 1))


CARDS = (
    Card(75, "Tesla T4", 40, 1024, 16, 64, 16, 4, 1590, 5001, 256),
    Card(80, "NVIDIA A100", 108, 2048, 32, 164, 40, 40, 1410, 1215, 5120),
    Card(86, "NVIDIA A10", 72, 1536, 16, 100, 24, 6, 1695, 6251, 384),
    Card(89, "NVIDIA L4", 58, 1536, 24, 100, 24, 48, 2040, 6251, 192),
    Card(90, "NVIDIA H100", 132, 2048, 32, 228, 80, 50, 1980, 2619, 5120),
    Card(100, "NVIDIA B200", 148, 2048, 32, 228, 180, 126, 1965, 3996, 7680),
    Card(120, "NVIDIA GeForce RTX 5090", 170, 1536, 24, 100, 32, 96, 2407, 14001, 512),
)


def card_for(arch: str) -> Card:
    """An architecture that has no card of its own gets the figures of the one before it."""
    found = re.fullmatch(r"sm_(\d{2,3})[af]?", arch)
    earlier = [card for card in CARDS if found and card.capability <= int(found[1])]
    if not found or not earlier:
        known = ", ".join(f"sm_{card.capability}" for card in CARDS)
        raise UsageError(f"{arch!r} is no architecture that ptxlab knows; choose one such as {known}")
    return replace(earlier[-1], capability=int(found[1]))
