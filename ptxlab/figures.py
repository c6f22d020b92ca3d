"""The columns that ptxas, nvdisasm and the executor give. docs/columns.md defines each.

They stand apart from the code that fills them, so that reading results imports none of it.
"""

from __future__ import annotations

from dataclasses import dataclass
from operator import add


@dataclass(frozen=True)
class SassMetrics:
    sass_instructions: int
    sass_ldc: int
    sass_ldl: int
    sass_stl: int
    sass_generic: int
    sass_global: int
    sass_shared: int
    sass_branches: int
    sass_calls: int


@dataclass(frozen=True)
class Resources:
    registers: int
    stack_bytes: int
    spill_bytes: int
    shared_bytes: int
    sass_hash: str


@dataclass(frozen=True)
class Executed:
    """Means per thread."""

    dyn_instructions: float
    dyn_global_bytes: float
    dyn_shared_bytes: float
    dyn_local_bytes: float
    dyn_param_bytes: float
    dyn_const_bytes: float
    dyn_calls: float


@dataclass(frozen=True)
class Counters:
    """Totals by warp, as the hardware pays."""

    inst_executed: int = 0
    thread_inst_executed: int = 0
    divergent_branches: int = 0
    global_load_requests: int = 0
    global_load_sectors: int = 0
    global_store_requests: int = 0
    global_store_sectors: int = 0
    local_load_requests: int = 0
    local_load_sectors: int = 0
    local_store_requests: int = 0
    local_store_sectors: int = 0
    shared_requests: int = 0
    shared_wavefronts: int = 0
    shared_bank_conflicts: int = 0
    const_requests: int = 0
    const_replays: int = 0
    atomic_requests: int = 0
    atomic_replays: int = 0
    barriers: int = 0
    unique_bytes_read: int = 0
    unique_bytes_written: int = 0

    def __add__(self, other: Counters) -> Counters:
        return Counters(*map(add, vars(self).values(), vars(other).values()))
