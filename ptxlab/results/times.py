"""The times of a results folder: times/<benchmark>.json, and how they join the folder's rows.

A file holds one run over all of a benchmark's variants, with every raw sample. Each entry carries its row's
`run_key`, a hash of what was run, and is joined only while the row still has that key. A rebuild therefore
keeps or drops times without touching these files.
"""

from __future__ import annotations

import base64
import json
import uuid
import zlib
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from ptxlab import statistics
from ptxlab.errors import Error
from ptxlab.gpu.records import JIT_OPTIONS
from ptxlab.gpu.rounds import Samples
from ptxlab.results.folder import Folder
from ptxlab.results.records import KEY, Row
from ptxlab.statistics import Series

if TYPE_CHECKING:
    import pandas as pd

    from ptxlab.gpu.contest import Outcome, Settings, Timing

Run = dict[str, Any]
Cells = dict[str, Any]

FORMAT = 1
DIRECTORY = "times"
COLUMNS = (
    "gpu", "jit_ms", "time_us", "time_lo_us", "time_hi_us", "median_us", "samples", "throttled", "clock_mhz",
    "l2", "time_size", "too_short", "settled", "noise_floor", "twin_ratio", "timing_id",
    "driver_registers", "driver_local_bytes", "driver_mismatch",
)  # fmt: skip
_IDENTITY = (*KEY[1:], "run_key")
_FIELDS = {"id", "card", "l2", "size", "rows"}
# An empty kernel takes about 2 µs, so below this a fifth of a time is the cost of any launch.
SHORT_US = 10.0
SHORT_TICKS = 50
_TIME_MISS_RATE = 0.05


def path_of(folder: Path, benchmark: str) -> Path:
    return folder / DIRECTORY / f"{quote(benchmark, safe='@+')}.json"


def identity(row: Row) -> tuple[Any, ...]:
    return *map(str, row.variant), row.run_key


def record(rows: list[Row], outcome: Outcome, settings: Settings, size: int) -> Run:
    """What a file holds, from a contest between these rows."""
    entries: list[Cells] = [
        dict(zip(_IDENTITY, identity(row), strict=True)) | {"columns": {}} for row in rows
    ]
    for index, loaded in outcome.loaded.items():
        entries[index]["jit_log"] = loaded.jit_log
        entries[index]["columns"] |= {
            "jit_ms": round(loaded.jit_ms, 2),
            "driver_registers": loaded.registers,
            "driver_local_bytes": loaded.local_bytes,
        }
    for index, error in outcome.failures.items():
        entries[index]["columns"] |= {"status": error.status, "detail": f"on the GPU: {error}"}
        if error.status in ("wrong", "fault"):
            entries[index]["columns"]["checked_on"] = "gpu"
    run = {
        "format": FORMAT,
        "id": uuid.uuid4().hex[:12],
        "measured": datetime.now(UTC).isoformat(timespec="seconds"),
        "card": asdict(outcome.card),
        "jit_options": JIT_OPTIONS,
        "l2": settings.l2,
        "size": size,
        "rows": entries,
    }
    return run | _timed(entries, outcome.timing) if outcome.timing else run


def _timed(entries: list[Cells], timing: Timing) -> Run:
    """Add each entry's time to it, and give what the run's entries share."""
    samples, series = timing.samples, timing.samples.series()
    times, margins = np.exp(series.log_time), series.alone().margin(_TIME_MISS_RATE)
    twin = series[-1:].over(series[0])
    floors = statistics.noise_floor(times, timing.tick_us, twin)
    for place, (index, (kept, _)) in enumerate(zip(timing.variants, samples.by_variant(), strict=False)):
        time, spread, own = times[place], np.exp(margins[place] + floors[place]), samples.variants == place
        entries[index] |= {"place": place, "freedom": series.freedom[place]}
        entries[index]["columns"] |= {
            "checked_on": "gpu",
            "time_us": round(time, 4),
            "time_lo_us": round(time / spread, 4),
            "time_hi_us": round(time * spread, 4),
            "median_us": round(float(np.median(kept)), 4),
            "samples": len(kept),
            "throttled": int(own.sum()) - len(kept),
            "clock_mhz": float(np.median(samples.clocks[own])),
            "too_short": bool(time < max(SHORT_US, SHORT_TICKS * timing.tick_us)),
            "settled": timing.settled,
            "noise_floor": round(floors[place], 5),
            "twin_ratio": round(float(np.exp(twin.value[0])), 5),
        }
    return {
        "tick_us": timing.tick_us,
        "overhead_us": samples.overhead_us,
        "min_clock_mhz": samples.min_clock,
        "rounds": len(samples.readings),
        "pulls": _pack(series.pulls.T, "<f4"),
        "places": _pack(samples.variants, "<u2"),
        "readings_us": _pack(samples.readings, "<f4"),
        "clocks_mhz": _pack(samples.clocks, "<u2"),
    }


def _pack(matrix: NDArray[Any], dtype: str) -> str:
    return base64.b64encode(zlib.compress(matrix.astype(dtype).tobytes())).decode()


def _unpack(run: Run, name: str, dtype: str) -> NDArray[Any]:
    """A matrix with a row for each round."""
    return np.frombuffer(zlib.decompress(base64.b64decode(run[name])), dtype).reshape(run["rounds"], -1)


def read(folder: Path, benchmark: str) -> Run | None:
    path = path_of(folder, benchmark)
    try:
        run = json.loads(path.read_bytes())
        if run["format"] != FORMAT:
            raise Error(f"{path} is in format {run['format']}, and this ptxlab reads format {FORMAT}")
        if missing := _FIELDS - run.keys():
            raise KeyError(min(missing))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Error(f"{path} cannot be read ({error!r}); delete it and measure again") from None
    return run


@dataclass(frozen=True, eq=False)
class Times:
    """`entries` has an item for each of `rows`: its entry in `runs[benchmark]`, or None."""

    rows: list[Row]
    runs: dict[str, Run]
    entries: list[Cells | None]

    @cached_property
    def columns(self) -> list[Cells]:
        """What each row gains: some of COLUMNS, and any new `status`, `detail` or `checked_on`."""
        return [
            _columns(row, entry, self.runs[row.benchmark]) if entry else {}
            for row, entry in zip(self.rows, self.entries, strict=True)
        ]

    @cached_property
    def _timed(self) -> dict[str, dict[int, Cells]]:
        """For each benchmark, the entries that have a time, by the position of their row."""
        timed: dict[str, dict[int, Cells]] = {}
        for position, (row, entry) in enumerate(zip(self.rows, self.entries, strict=True)):
            if entry and "place" in entry:
                timed.setdefault(row.benchmark, {})[position] = entry
        return timed

    @cached_property
    def series(self) -> Series:
        """What comparisons need, for each of the folder's rows. It is NaN where there is no time."""
        rounds = max((self.runs[benchmark]["rounds"] for benchmark in self._timed), default=0)
        times, freedom = np.full((2, len(self.rows)), np.nan)
        pulls = np.zeros((len(self.rows), rounds))
        for benchmark, entries in self._timed.items():
            stored = _unpack(self.runs[benchmark], "pulls", "<f4").T
            for position, entry in entries.items():
                times[position], freedom[position] = entry["columns"]["time_us"], entry["freedom"]
                pulls[position, : stored.shape[1]] = stored[entry["place"]]
        return Series(np.log(times), pulls, freedom)

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every sample of every timed row, in the order taken. `row` is the index in `lab.variants`."""
        import pandas as pd

        parts: dict[str, list[NDArray[Any]]] = {
            name: [np.empty(0, dtype)] for name, dtype in _SAMPLE_COLUMNS.items()
        }
        for benchmark, entries in self._timed.items():
            for name, values in _sample_columns(self.runs[benchmark], entries).items():
                parts[name].append(values)
        frame = pd.DataFrame({name: np.concatenate(values) for name, values in parts.items()})
        keys = pd.DataFrame([tuple(map(str, row.key)) for row in self.rows], columns=list(KEY)).astype(
            "category"
        )
        return pd.concat([keys.take(frame["row"]).reset_index(drop=True), frame], axis=1)


_SAMPLE_COLUMNS = {
    "row": int,
    "round": int,
    "position": int,
    "time_us": float,
    "clock_mhz": float,
    "throttled": bool,
}


def _sample_columns(run: Run, entries: dict[int, Cells]) -> dict[str, NDArray[Any]]:
    samples = Samples(
        _unpack(run, "places", "<u2").astype(np.intp),
        _unpack(run, "readings_us", "<f4").astype(float),
        _unpack(run, "clocks_mhz", "<u2").astype(float),
        run["overhead_us"],
        run["min_clock_mhz"],
    )
    row_at = np.full(samples.variants.max() + 1, -1)
    row_at[[entry["place"] for entry in entries.values()]] = list(entries)
    rows = row_at[samples.variants]
    wanted = rows >= 0
    values = (
        rows[wanted],
        *np.nonzero(wanted),
        samples.times[wanted],
        samples.clocks[wanted],
        ~samples.kept[wanted],
    )
    return dict(zip(_SAMPLE_COLUMNS, values, strict=True))


def join(folder: Folder) -> Times:
    benchmarks = dict.fromkeys(row.benchmark for row in folder.rows)
    runs = {benchmark: run for benchmark in benchmarks if (run := read(folder.path, benchmark))}
    stored = {
        (benchmark, tuple(map(entry.get, _IDENTITY))): entry
        for benchmark, run in runs.items()
        for entry in run["rows"]
    }
    entries = [
        stored.get((row.benchmark, identity(row))) if row.result.status.has_code else None
        for row in folder.rows
    ]
    current = {row.benchmark for row, entry in zip(folder.rows, entries, strict=True) if entry}
    return Times(folder.rows, {name: run for name, run in runs.items() if name in current}, entries)


def _columns(row: Row, entry: Cells, run: Run) -> Cells:
    card = run["card"]
    shared = {"gpu": card["name"], "l2": run["l2"], "time_size": run["size"], "timing_id": run["id"]}
    return shared | entry["columns"] | {"driver_mismatch": _mismatch(row, entry["columns"], card["arch"])}


def _mismatch(row: Row, columns: Cells, arch: str) -> str | None:
    """Why the row's SASS figures may not describe the code that the driver ran."""
    if "driver_registers" not in columns or not (resources := row.result.figures.resources):
        return None
    if row.arch.rstrip("af") != arch:
        return f"assembled for {row.arch}, run on {arch}"
    pairs = {
        "registers": (columns["driver_registers"], resources.registers),
        "local bytes": (columns["driver_local_bytes"], resources.stack_bytes),
    }
    found = [
        f"{name}: driver {ours}, ptxas {theirs}" for name, (ours, theirs) in pairs.items() if ours != theirs
    ]
    return "; ".join(found) or None
