"""The times of a results folder: times/<benchmark>.json, and how they join the folder's rows.

A file holds one run over all of a benchmark's variants, with every raw sample. Each entry carries its row's
`run_key`, a hash of what was run, and is joined only while the row still has that key. A rebuild therefore
keeps or drops times without touching these files.
"""

from __future__ import annotations

import codecs
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ptxlab import statistics
from ptxlab.errors import Error, Status
from ptxlab.files import write_atomically
from ptxlab.gpu.measurement import Measurement, Settings, Timing
from ptxlab.gpu.records import JIT_OPTIONS, Card
from ptxlab.gpu.rounds import Samples
from ptxlab.results.folder import Folder
from ptxlab.results.manifest import Cells
from ptxlab.results.records import KEY, Row
from ptxlab.statistics import Estimate, Series

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
DIRECTORY = "times"
COLUMNS = (
    "gpu", "jit_ms", "time_us", "time_lo_us", "time_hi_us", "upload_us", "median_us", "samples", "throttled",
    "clock_mhz", "l2", "time_size", "too_short", "settled", "noise_floor", "twin_ratio", "timing_id",
    "driver_registers", "driver_local_bytes", "driver_mismatch",
)  # fmt: skip
NO_SIZE = 0  # a program's size is in its arguments
KERNEL_COLUMNS = ("time_us", "time_lo_us", "time_hi_us", "too_short")
# An empty kernel takes about 2 µs, so below this a fifth of a time is the cost of any launch.
SHORT_US = 10.0
SHORT_TICKS = 50
_TIME_MISS_RATE = 0.05
_SAMPLE_COLUMNS = {
    "row": int,
    "round": int,
    "position": int,
    "time_us": float,
    "clock_mhz": float,
    "throttled": bool,
}


class Findings(Struct, omit_defaults=True):
    """What the GPU adds to a row, as far as it got; see docs/timing.md. Only a failure has a status."""

    jit_ms: float | None = None
    driver_registers: int | None = None
    driver_local_bytes: int | None = None
    status: Status | None = None
    detail: str | None = None
    checked_on: str | None = None
    time_us: float | None = None
    time_lo_us: float | None = None
    time_hi_us: float | None = None
    upload_us: float | None = None
    median_us: float | None = None
    samples: int | None = None
    throttled: int | None = None
    clock_mhz: float | None = None
    too_short: bool | None = None
    settled: bool | None = None
    noise_floor: float | None = None
    twin_ratio: float | None = None


class KernelTime(Struct):
    """The time of all the launches of one kernel in one run of a program."""

    time_us: float
    time_lo_us: float
    time_hi_us: float
    too_short: bool


class Entry(Struct, omit_defaults=True):
    """One row in a run. A timed one has the `place` by which the run's matrices know it."""

    toolchain: str
    opt: str
    aggregates: str
    passes: str
    run_key: str
    columns: Findings
    jit_log: str | None = None
    place: int | None = None
    freedom: float | None = None
    kernels: dict[str, KernelTime] = {}

    @property
    def identity(self) -> tuple[str, ...]:
        return self.toolchain, self.opt, self.aggregates, self.passes, self.run_key

    @property
    def is_timed(self) -> bool:
        return self.place is not None

    def doubt(self, reason: str) -> None:
        """Leave a timed row unchecked, since there was nothing to hold its output to."""
        if self.is_timed:
            self.columns.status, self.columns.detail = Status.UNCHECKED, f"on the GPU: {reason}"


class _Header(Struct):
    format: int


class Run(_Header, omit_defaults=True):
    """A file of times. The fields of type bytes are deflated matrices with a row for each round."""

    id: str
    measured: str
    card: Card
    jit_options: dict[str, int]
    l2: str
    size: int
    rows: list[Entry]
    tick_us: float | None = None
    overhead_us: float | None = None
    min_clock_mhz: float | None = None
    rounds: int = 0
    influence: bytes = msgspec.field(default=b"", name="pulls")
    places: bytes = b""
    readings_us: bytes = b""
    clocks_mhz: bytes = b""
    seconds: float | None = None

    def matrix(self, packed: bytes, dtype: str) -> np.ndarray:
        return np.frombuffer(zlib.decompress(packed), dtype).reshape(self.rounds, -1)

    def samples(self) -> Samples:
        return Samples(
            self.matrix(self.places, "<u2").astype(np.intp),
            self.matrix(self.readings_us, "<f4").astype(float),
            self.matrix(self.clocks_mhz, "<u2").astype(float),
            self.overhead_us or 0,
            self.min_clock_mhz or 0,
        )


def _packed(matrix: np.ndarray, dtype: str) -> bytes:
    return zlib.compress(matrix.astype(dtype).tobytes())


def identity(row: Row) -> tuple[str, str, str, str, str]:
    toolchain, opt, aggregates, passes = map(str, row.variant)
    return toolchain, opt, aggregates, passes, row.run_key or ""


def record(rows: list[Row], measurement: Measurement, settings: Settings, size: int) -> Run:
    """What a file holds, from a measurement of these rows."""
    entries = [Entry(*identity(row), Findings()) for row in rows]
    for index, loaded in measurement.loaded.items():
        entries[index].jit_log = loaded.jit_log
        entries[index].columns = Findings(round(loaded.jit_ms, 2), loaded.registers, loaded.local_bytes)
    for index, error in measurement.failures.items():
        found = entries[index].columns
        found.status, found.detail = error.status, f"on the GPU: {error}"
        if error.status in (Status.WRONG, Status.FAULT):
            found.checked_on = "gpu"
    now = datetime.now(UTC).isoformat(timespec="seconds")
    run = Run(FORMAT, uuid.uuid4().hex[:12], now, measurement.card, JIT_OPTIONS, settings.l2, size, entries)
    if measurement.timing:
        _add_times(run, measurement.timing)
    return run


def _add_times(run: Run, timing: Timing) -> None:
    samples, series = timing.samples, timing.samples.series()
    twin = series[-1:].over(series[0])
    launches = np.maximum(sum((share.launches for share in timing.shares.values()), 0 * samples.readings), 1)
    for place, (index, (kept, _)) in enumerate(zip(timing.variants, samples.by_variant(), strict=False)):
        entry, own, upload = run.rows[index], samples.variants == place, timing.upload_us.get(index)
        whole, floor = _estimate(series[place], launches[own].mean(), timing.tick_us, twin)
        entry.place, entry.freedom = place, float(series.freedom[place])
        entry.kernels = dict(_kernel_times(timing, own & samples.kept, twin))
        entry.columns = msgspec.structs.replace(
            entry.columns,
            checked_on="gpu",
            **msgspec.structs.asdict(whole),
            upload_us=upload and round(upload, 4),
            median_us=round(float(np.median(kept)), 4),
            samples=len(kept),
            throttled=int(own.sum()) - len(kept),
            clock_mhz=float(np.median(samples.clocks[own])),
            settled=timing.settled,
            noise_floor=round(floor, 5),
            twin_ratio=round(float(np.exp(twin.value[0])), 5),
        )
    run.tick_us, run.overhead_us, run.min_clock_mhz = timing.tick_us, samples.overhead_us, samples.min_clock
    run.rounds, run.influence = len(samples.readings), _packed(series.influence.T, "<f4")
    run.places, run.readings_us = _packed(samples.variants, "<u2"), _packed(samples.readings, "<f4")
    run.clocks_mhz = _packed(samples.clocks, "<u2")


def _estimate(series: Series, launches: float, tick_us: float, twin: Estimate) -> tuple[KernelTime, float]:
    """The time of one series with its interval, and its noise floor. Each launch has the timer's error."""
    time = float(np.exp(series.log_time))
    floor = statistics.noise_floor(np.array([time / launches]), tick_us, twin).item()
    spread = float(np.exp(series.alone().margin(_TIME_MISS_RATE) + floor))
    is_short = bool(time / launches < max(SHORT_US, SHORT_TICKS * tick_us))
    return KernelTime(round(time, 4), round(time / spread, 4), round(time * spread, 4), is_short), floor


def _kernel_times(timing: Timing, own: NDArray[np.bool_], twin: Estimate) -> Iterator[tuple[str, KernelTime]]:
    """For the kernels that ran in each of one row's samples."""
    for name, share in timing.shares.items():
        if share.launches[own].all():
            series = Series.of([(share.times_us[own], np.nonzero(own)[0])], len(own))
            yield name, _estimate(series[0], share.launches[own].mean(), timing.tick_us, twin)[0]


def path_of(folder: Path, benchmark: str) -> Path:
    return folder / DIRECTORY / f"{quote(benchmark, safe='@+')}.json"


def write(folder: Path, benchmark: str, run: Run) -> None:
    write_atomically(path_of(folder, benchmark), msgspec.json.encode(run))


def read(folder: Path, benchmark: str) -> Run | None:
    path = path_of(folder, benchmark)
    try:
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if (format := msgspec.json.decode(content, type=_Header).format) != FORMAT:
            raise Error(f"{path} is in format {format}, and this ptxlab reads format {FORMAT}")
        return msgspec.json.decode(content, type=Run)
    except FileNotFoundError:
        return None
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise Error(f"{path} cannot be read ({error}); restore it, or delete it and measure again") from None


@dataclass(frozen=True, eq=False)
class Times:
    """`entries` has an item for each of `rows`: its entry in `stored[benchmark]`, or None."""

    rows: list[Row]
    stored: dict[str, Run]
    entries: list[Entry | None]

    @cached_property
    def runs(self) -> dict[str, Cells]:
        """Each benchmark's file as plain data."""
        return msgspec.to_builtins(self.stored)

    @cached_property
    def columns(self) -> list[Cells]:
        """What each row gains: some of COLUMNS, and any new `status`, `detail` or `checked_on`."""
        return [
            _columns(row, entry.columns, self.stored[row.benchmark]) if entry else {}
            for row, entry in zip(self.rows, self.entries, strict=True)
        ]

    @cached_property
    def kernels(self) -> list[dict[str, Cells]]:
        """For each row, the KERNEL_COLUMNS of those of its kernels that were timed by themselves."""
        return [
            _kernel_columns(row, entry) if entry and entry.is_timed else {}
            for row, entry in zip(self.rows, self.entries, strict=True)
        ]

    @cached_property
    def timed(self) -> dict[str, dict[int, Entry]]:
        """For each benchmark that has times, the entries that have one, by the position of their row."""
        timed: dict[str, dict[int, Entry]] = {}
        for position, (row, entry) in enumerate(zip(self.rows, self.entries, strict=True)):
            if entry and entry.is_timed:
                timed.setdefault(row.benchmark, {})[position] = entry
        return timed

    @cached_property
    def series(self) -> Series:
        """What comparisons need, for each of the folder's rows. It is NaN where there is no time."""
        rounds = max((self.stored[benchmark].rounds for benchmark in self.timed), default=0)
        times, freedom = np.full((2, len(self.rows)), np.nan)
        influence = np.zeros((len(self.rows), rounds))
        for benchmark, entries in self.timed.items():
            run = self.stored[benchmark]
            by_place = run.matrix(run.influence, "<f4").T
            for position, entry in entries.items():
                times[position], freedom[position] = entry.columns.time_us, entry.freedom
                influence[position, : run.rounds] = by_place[entry.place]
        return Series(np.log(times), influence, freedom)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every sample of every timed row, in the order taken. `row` is the index in `lab.variants`."""
        import pandas as pd

        empty: list[np.ndarray] = [np.empty(0, dtype) for dtype in _SAMPLE_COLUMNS.values()]
        parts = (
            _sample_columns(self.stored[name].samples(), entries) for name, entries in self.timed.items()
        )
        columns = map(np.concatenate, zip(empty, *parts, strict=True))
        frame = pd.DataFrame(dict(zip(_SAMPLE_COLUMNS, columns, strict=True)))
        keys = pd.DataFrame(
            [list(map(str, row.key)) for row in self.rows], columns=list(KEY), dtype="category"
        )
        return pd.concat([keys.take(frame["row"]).reset_index(drop=True), frame], axis=1)


def _sample_columns(samples: Samples, entries: dict[int, Entry]) -> list[np.ndarray]:
    row_at = np.full(samples.variants.max() + 1, -1)
    for position, entry in entries.items():
        row_at[entry.place] = position
    rows = row_at[samples.variants]
    wanted = rows >= 0
    return [
        rows[wanted],
        *np.nonzero(wanted),
        samples.times[wanted],
        samples.clocks[wanted],
        ~samples.kept[wanted],
    ]


def join(folder: Folder) -> Times:
    benchmarks = dict.fromkeys(row.benchmark for row in folder.rows)
    runs = {benchmark: run for benchmark in benchmarks if (run := read(folder.path, benchmark))}
    found = {(benchmark, entry.identity): entry for benchmark, run in runs.items() for entry in run.rows}
    entries = [
        found.get((row.benchmark, identity(row))) if row.result.status.has_code else None
        for row in folder.rows
    ]
    current = {row.benchmark for row, entry in zip(folder.rows, entries, strict=True) if entry}
    return Times(folder.rows, {name: run for name, run in runs.items() if name in current}, entries)


def _columns(row: Row, found: Findings, run: Run) -> Cells:
    cells: Cells = {"gpu": run.card.name, "l2": run.l2, "time_size": run.size, "timing_id": run.id}
    if found.time_us is not None:  # the GPU has checked it, so any reason for being unchecked no longer holds
        cells["detail"] = row.result.note
    return cells | msgspec.to_builtins(found) | {"driver_mismatch": _mismatch(row, found, run.card.arch)}


def _kernel_columns(row: Row, entry: Entry) -> dict[str, Cells]:
    """A case's launches are timed as one, which is a kernel's own time only where the row has no other."""
    if entry.kernels or len(row.result.kernels) != 1:
        return msgspec.to_builtins(entry.kernels)
    (kernel,) = row.result.kernels
    return {kernel: {name: getattr(entry.columns, name) for name in KERNEL_COLUMNS}}


def _mismatch(row: Row, found: Findings, arch: str) -> str | None:
    """Why the row's SASS figures may not describe the code that the driver ran."""
    if found.driver_registers is None or not (resources := row.result.figures.resources):
        return None
    if row.arch.rstrip("af") != arch:
        return f"assembled for {row.arch}, run on {arch}"
    pairs = {
        "registers": (found.driver_registers, resources.registers),
        "local bytes": (found.driver_local_bytes, resources.stack_bytes),
    }
    differences = (f"{name}: driver {a}, ptxas {b}" for name, (a, b) in pairs.items() if a != b)
    return "; ".join(differences) or None
