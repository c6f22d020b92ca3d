"""The model's parameters for a card, the files that hold them, and which of those a build uses."""

from __future__ import annotations

import codecs
import os
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from ptxlab import paths
from ptxlab.errors import UsageError, choose
from ptxlab.files import digest, write_atomically
from ptxlab.hosting.cards import card_for

VARIABLE = "PTXLAB_CARD"
SHIPPED = paths.DATA / "cards"
# Raise this with any change to the model that calls for a new fit.
FORMAT = 1


class Speeds(Struct, frozen=True, forbid_unknown_fields=True):
    """A rate is what one multiprocessor does in a cycle, and a latency is in cycles. See docs/model.md."""

    issue_rate: float
    alu_rate: float
    imad_rate: float
    fp64_rate: float
    special_rate: float
    constant_load_rate: float
    constant_replay_rate: float
    jump_table_rate: float
    wavefront_rate: float
    atomic_rate: float
    l2_read_rate: float
    l2_write_rate: float
    l2_merged_write_rate: float
    block_rate: float
    dram_rate: float  # of the whole card
    short_latency: float
    l1_latency: float
    memory_latency: float
    jump_latency: float
    barrier_latency: float
    block_latency: float
    launch_latency: float


class Card(Struct, frozen=True):
    """What the driver says of a card."""

    name: str
    arch: str
    multiprocessors: int
    l2_bytes: int


class Score(Struct, frozen=True):
    """How well the ratios of a predictor match those of times; see `scoring.score`."""

    pairs: int
    direction: float | None
    verdicts: float
    within: float


class Calibration(Struct, frozen=True):
    """`score` is on `families` that were each left out of the fit. A ratio within `error` is undecided."""

    format: int
    card: Card
    speeds: Speeds
    error: float
    families: int
    score: Score

    @property
    def fingerprint(self) -> str:
        return digest(msgspec.json.encode((self.format, self.card, self.speeds)))[:8]

    def save(self, path: Path) -> None:
        write_atomically(path, msgspec.json.format(msgspec.json.encode(self)) + b"\n")


class _Header(Struct):
    format: int


def nominal(card: Card, clock_mhz: float, memory_clock_mhz: float) -> Speeds:
    """Round figures for any recent card, which a fit starts from and keeps where the times say nothing."""
    usual = card_for(card.arch)
    dram_bytes = 2 * memory_clock_mhz * usual.bus_bits / 8 / clock_mhz
    return Speeds(
        issue_rate=4, alu_rate=2, imad_rate=2, special_rate=0.5,
        fp64_rate={80: 1, 90: 2, 100: 2}.get(usual.capability, 1 / 16),
        constant_load_rate=0.5, constant_replay_rate=0.5, jump_table_rate=0.1,
        wavefront_rate=1, atomic_rate=0.5, l2_read_rate=1, l2_write_rate=0.5, l2_merged_write_rate=1,
        block_rate=0.01, dram_rate=0.9 * dram_bytes / 32,
        short_latency=25, l1_latency=35, memory_latency=600, jump_latency=10, barrier_latency=30,
        block_latency=300, launch_latency=4000,
    )  # fmt: skip


def users_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "ptxlab" / "cards"


def file_name(card: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", card.lower()).strip("-") + ".json"


def read(path: Path) -> Calibration:
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if msgspec.json.decode(content, type=_Header).format != FORMAT:
            raise ValueError("it was fitted for another version of the model")
        found = msgspec.json.decode(content, type=Calibration)
        sizes = found.card.multiprocessors, found.card.l2_bytes
        if min(*msgspec.structs.astuple(found.speeds), *sizes) <= 0 or found.error < 1:
            raise ValueError("every figure must be above 0, and the error at least 1")
        card_for(found.card.arch)
    except (OSError, ValueError, msgspec.DecodeError, UsageError) as error:
        raise UsageError(f"{path} is no calibration ({error}); calibrate again, or delete it") from None
    return found


def shipped() -> list[Calibration]:
    return [read(path) for path in sorted(SHIPPED.glob("*.json"))]


def for_arch(arch: str) -> Calibration:
    """The one that PTXLAB_CARD names; else the user's newest of that architecture; else one of ptxlab's."""
    named = os.environ.get(VARIABLE, "")
    if named.lower().endswith(".json"):
        return read(Path(named).expanduser())
    own = sorted(users_folder().glob("*.json"), key=lambda path: -path.stat().st_mtime)
    known = [*map(read, own), *(ours := shipped())]
    if named:
        by_name = {each.card.name: each for each in reversed(known)}
        return by_name[choose(f"card in {VARIABLE}", named, by_name)]
    return next((each for each in known if each.card.arch == arch.rstrip("af")), ours[0])
