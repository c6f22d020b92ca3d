"""The columns that only a whole program has. docs/programs.md defines each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Linkage:
    """What comes with the user's code, which the usual static columns count."""

    runtime_ptx_instructions: int
    runtime_sass_instructions: int
    soft_stack_bytes: int


@dataclass(frozen=True)
class Totals:
    """Sums over a run. Each runtime chooses its own grid, so only these compare between compilers.

    They are estimates where only a share of the blocks was run.
    """

    launches: int
    total_threads: int
    total_instructions: int
    total_runtime_instructions: int
    counted_args: str = ""
    counted_share: float = 1
