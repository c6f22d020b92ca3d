"""What the executor counts. docs/cpu.md defines each figure."""

from __future__ import annotations

from dataclasses import dataclass, fields
from operator import add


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


COLUMNS = tuple(field.name for field in fields(Executed))


@dataclass(frozen=True)
class Counts:
    """Totals over all the threads of one launch, or of several."""

    threads: int = 0
    instructions: int = 0
    global_bytes: int = 0
    shared_bytes: int = 0
    local_bytes: int = 0
    param_bytes: int = 0
    const_bytes: int = 0
    calls: int = 0

    def __add__(self, other: Counts) -> Counts:
        return Counts(*map(add, vars(self).values(), vars(other).values()))

    def per_thread(self) -> Executed:
        threads, *totals = vars(self).values()
        return Executed(*(total / max(threads, 1) for total in totals))
