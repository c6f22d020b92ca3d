"""Running PTX without a GPU, more strictly than one would."""

from __future__ import annotations

import os
from math import prod

import numpy as np

from ptxlab.arguments import Launch, dimensions
from ptxlab.cpu import program
from ptxlab.cpu.image import Image
from ptxlab.cpu.scheduler import Scheduler
from ptxlab.cpu.threads import Batch
from ptxlab.cpu.watchdog import DEFAULT_LIMIT, LIMIT_VARIABLE
from ptxlab.errors import UsageError
from ptxlab.ptx import Function, Module
from ptxlab.ptx.types import MEMORY_SPACES

__all__ = ["COLUMNS", "run"]

COLUMNS = ("dyn_instructions", *(f"dyn_{space}_bytes" for space in MEMORY_SPACES), "dyn_calls")

# Blocks run in batches: large enough to spread Python's cost per step, small enough to stay in the caches,
# and smaller still where their stacks and shared memory would be large.
_BATCH_THREADS = 16384
_BATCH_BYTES = 64 << 20
_MAX_SHARED = 227 << 10  # the most that any GPU gives a block


def _limit() -> int:
    text = os.environ.get(LIMIT_VARIABLE, str(DEFAULT_LIMIT))
    if not text.isdecimal():
        raise UsageError(f"{LIMIT_VARIABLE} must be a whole number of steps, not {text!r}")
    return int(text)


def _check(kernel: Function, launch: Launch) -> None:
    """Refuse a launch that a driver would."""
    if not kernel.is_kernel:
        raise UsageError(f"{kernel.name} is a .func; only an .entry can be launched")
    if not 0 <= launch.shared <= _MAX_SHARED:
        raise UsageError(f"shared must be from 0 to {_MAX_SHARED} bytes, not {launch.shared}")
    for directive in kernel.directives:
        if directive.name in (".maxntid", ".reqntid"):
            shape = dimensions("block", [int(length, 0) for length in directive.text.split(",")])
            if prod(launch.block) > prod(shape) or (directive.name == ".reqntid" and launch.block != shape):
                raise UsageError(
                    f"{kernel.name} declares `{directive}`, which a block of {launch.block} breaks"
                )


def run(module: Module, launch: Launch) -> dict[str, float]:
    """Execute a launch, update its buffers, and give the `COLUMNS`: what ran, as means per thread.

    Raises Unsupported for PTX that the executor does not implement, Fault for an illegal action and Timeout
    for an endless loop. The buffers are then left as they were.
    """
    _check(module.function(launch.kernel), launch)
    traffic = dict.fromkeys(MEMORY_SPACES, 0)
    with np.errstate(all="ignore"):
        image = Image(module, launch)
        routines = program.decode(image)
        threads, blocks = prod(launch.block), range(prod(launch.grid))
        block_bytes = 1 + image.shared_bytes + threads * sum(routine.size for routine in routines.values())
        together = max(1, min(_BATCH_THREADS // max(threads, 32), _BATCH_BYTES // block_bytes))
        for first in blocks[::together]:
            Scheduler(Batch(image, blocks[first : first + together], traffic), routines, _limit()).run()
    image.write_back()
    executed = [block for routine in routines.values() for block in routine.blocks]
    instructions = sum(block.executions * len(block.instructions) for block in executed)
    calls = sum(routine.entry.executions for routine in routines.values()) - launch.threads
    totals = (instructions, *traffic.values(), calls)
    return {column: total / launch.threads for column, total in zip(COLUMNS, totals, strict=True)}
