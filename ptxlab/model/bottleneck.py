"""The cycles that some work takes on a card: how long each part of the card is busy, and then the whole."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ptxlab.hosting.cards import WARP, card_for
from ptxlab.model.calibration import Card, Speeds
from ptxlab.model.demands import SECTOR_BYTES, Demand
from ptxlab.model.work import Work
from ptxlab.statistics import Floats

LAUNCH = "launch"
# The parts of a card work at the same time, but not in step, so two that are equally busy take longer than
# one. The whole is the norm of this order of their times.
_OVERLAP = 3
_NUDGE = 1e-4


@dataclass(frozen=True)
class Batch:
    """Several pieces of work side by side. The first index is a field of Shape, or a Demand."""

    shapes: Floats
    demands: Floats

    @classmethod
    def of(cls, works: Sequence[Work]) -> Batch:
        shapes = np.array([work.shape for work in works], float)
        return cls(shapes.T, np.array([work.demands.sum(axis=0) for work in works]).T)


def busy(batch: Batch, card: Card, speeds: Speeds) -> dict[str, Floats]:
    """For one launch of each piece of work, the cycles that each limit alone would allow."""
    _, blocks, warps, resident, stack_bytes = batch.shapes
    need = batch.demands
    turns = np.maximum(blocks / card.multiprocessors, 1)  # the blocks of the busiest multiprocessor
    resident = np.minimum(resident, turns)

    # Local memory is written through the L1 cache. It stays there, and in L2, while all that is in use fits.
    frame = np.minimum(
        stack_bytes * warps * WARP / SECTOR_BYTES, need[Demand.LOCAL_STORED] - need[Demand.LOCAL_MERGED]
    )
    in_use = frame * resident * SECTOR_BYTES
    reloaded = np.minimum(need[Demand.LOCAL_LOADED], frame) * _evicted(
        in_use / (card_for(card.arch).shared_kb << 10)
    )
    overflow = (frame + reloaded) * _evicted(
        in_use * np.minimum(blocks, card.multiprocessors) / card.l2_bytes
    )
    merged = need[Demand.GLOBAL_MERGED] + need[Demand.LOCAL_MERGED]
    written = need[Demand.GLOBAL_STORED] + need[Demand.LOCAL_STORED] - merged

    for_a_block = {
        "issue": need[Demand.INSTRUCTIONS] / speeds.issue_rate,
        "alu": need[Demand.ALU] / speeds.alu_rate,
        "imad": need[Demand.IMAD] / speeds.imad_rate,
        "fp64": need[Demand.FP64] / speeds.fp64_rate,
        "special": need[Demand.SPECIAL] / speeds.special_rate,
        "constant": need[Demand.CONSTANT_LOADS] / speeds.constant_load_rate
        + need[Demand.CONSTANT_REPLAYS] / speeds.constant_replay_rate
        + need[Demand.INDIRECT_JUMPS] / speeds.jump_table_rate,
        "l1": need[Demand.WAVEFRONTS] / speeds.wavefront_rate,
        "atomics": need[Demand.ATOMIC_TURNS] / speeds.atomic_rate,
        "l2-read": (need[Demand.FETCHED] + reloaded) / speeds.l2_read_rate,
        "l2-write": written / speeds.l2_write_rate + merged / speeds.l2_merged_write_rate,
        "blocks": 1 / speeds.block_rate,
    }
    alone = (
        need[Demand.STALLS]
        + need[Demand.SHORT_WAITS] * speeds.short_latency
        + need[Demand.LOAD_WAITS] * speeds.l1_latency
        + need[Demand.MISSES] * speeds.memory_latency
        + need[Demand.JUMPS] * speeds.jump_latency
        + need[Demand.BARRIERS] * speeds.barrier_latency
    )
    return {name: cycles * turns for name, cycles in for_a_block.items()} | {
        "dram": (need[Demand.STREAMED] + overflow) * blocks / speeds.dram_rate,
        "latency": (alone / warps + speeds.block_latency) * turns / resident,
    }


def _evicted(fullness: Floats) -> Floats:
    """The share of some data that a cache has lost, where the data is `fullness` times its size."""
    return fullness**2 / (1 + fullness**2)


def cycles(batch: Batch, card: Card, speeds: Speeds) -> Floats:
    """For all the launches of each piece of work."""
    limits = np.array(list(busy(batch, card, speeds).values()))
    return batch.shapes[0] * (np.linalg.norm(limits, _OVERLAP, axis=0) + speeds.launch_latency)


def shares(works: Sequence[Work], card: Card, speeds: Speeds) -> dict[str, float]:
    """The cost of some work, divided among the limits. The first is the bottleneck."""
    batch = Batch.of(works)
    limits, launches = busy(batch, card, speeds), batch.shapes[0]
    whole = np.linalg.norm(list(limits.values()), _OVERLAP, axis=0)
    parts = {name: launches @ (whole * (own / whole) ** _OVERLAP) for name, own in limits.items()}
    parts[LAUNCH] = launches.sum() * speeds.launch_latency
    return {name: float(parts[name]) for name in sorted(parts, key=lambda name: -parts[name])}


def by_line(works: Sequence[Work], card: Card, speeds: Speeds) -> dict[int, float]:
    """The cost of some work, divided among the PTX lines by how much it grows with the demands of each.

    Line 0 has what no instruction causes: starting the launches and their blocks.
    """
    costs: dict[int, float] = defaultdict(float)
    for work in works:
        batch = Batch.of([work])
        nudges = 1 + _NUDGE * np.eye(len(Demand), len(Demand) + 1)
        *nudged, whole = cycles(
            Batch(batch.shapes.repeat(len(Demand) + 1, 1), batch.demands * nudges), card, speeds
        )
        totals = batch.demands[:, 0]
        slopes = np.divide(np.array(nudged) - whole, _NUDGE * totals, np.zeros(len(Demand)), where=totals > 0)
        own = np.maximum(work.demands @ slopes, 0)
        # Where a cache overflows, the cost grows faster than the demands do.
        own *= min(1, (whole - work.shape.launches * speeds.launch_latency) / own.sum())
        for line, cost in [*zip(work.lines, own.tolist(), strict=True), (0, float(whole - own.sum()))]:
            costs[line] += cost
    return dict(costs)
