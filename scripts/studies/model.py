"""The parts of docs/model.md that come from the timed results: its tables and its figure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec import structs

from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.style import Plot
from ptxlab.analysis.predictions import SCORE_HEADER, score_cells
from ptxlab.model import scoring
from ptxlab.pipeline.calibrating import Calibrated, scores

PAGE, FIGURE = "docs/model.md", "docs/figures/model.png"
# No row of these was fitted, plotted or read while the model's form was chosen. They are the families whose
# name's SHA-256 starts with a multiple of four. Whoever changes the form after studying them must say so.
SEALED = (
    "callee_forwards", "const_index", "convolution", "copied_out", "modified", "multi_tensor", "nbody",
    "numba_pointer", "packed", "returned", "runtime_index", "saxpy", "siphash", "size_per_thread",
    "union_bytes", "union_call",
)  # fmt: skip
_MISSES_SHOWN = 8
# The likely cause of a family's worst miss, from reading its SASS and its counts.
_CAUSES = {
    "multi_tensor": (
        "Its case caps the grid at 512 blocks, so each thread's loop grows with the size. The model adds "
        "threads instead, and each of them copies 2 KB."
    ),
    "packed": (
        "Both compilers copy the struct byte by byte, and the model lets the stores to a word merge. That "
        "fits clang's copy, and GCC's takes twice as long."
    ),
    "stencil": (
        "The checked volume is 11 points wide, so most threads lie on its border and skip the loop that the "
        "copy is set against."
    ),
    "copied_out": (
        "Every lane stores to another 128-byte line, a byte at a time. The model prices such partly written "
        "sectors too low."
    ),
    "tint": (
        "Single bytes are stored to local memory and loaded again at once. The model has no price for "
        "loading a partly written sector."
    ),
    "live_values": (
        "Each spill slot is stored to twice. The model sends all of that to L2, where L1 seems to absorb "
        "some."
    ),
    "interpreter": (
        "Lanes run different opcodes through jump tables and divergent constant loads, whose replays cost "
        "about twice what they do elsewhere."
    ),
    "lattice_boltzmann": (
        "The checked grid is 49 points wide, so rows straddle sectors, and global traffic weighs too much "
        "against the copy."
    ),
}


def validated(found: Calibrated) -> Calibrated:
    """With the larger of two errors: the cross-validated one, and that on the sealed families."""
    within = scores(_blind(found))["within"]["cost"]
    error = max(found.calibration.error, math.ceil(100 * within) / 100)
    return replace(found, calibration=structs.replace(found.calibration, error=error))


def _blind(found: Calibrated) -> pd.DataFrame:
    """The sealed families' rows, with their costs by a fit to the others."""
    sealed, fitter = found.rows["family"].isin(SEALED).to_numpy(), found.fitter
    return found.rows.assign(cost=fitter.predicted(fitter.fit(~sealed)))[sealed]


def parts(found: Calibrated) -> dict[str, str]:
    return {"scores": _scores(found), "misses": _misses(found), "speeds": _speeds(found)}


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [[name.replace("\n", " ") for name in header], ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _scores(found: Calibrated) -> str:
    rows, blind = found.rows, _blind(found)
    titles = {
        "All {} families, {:,} pairs. Each family's `cost` is by a fit to all the others.": rows,
        "The {} sealed families alone, {:,} pairs. Their `cost` is by one fit to the unsealed ones.": blind,
    }
    texts = []
    for title, own in titles.items():
        scored = scores(own)
        lines = [
            [str(name) if " " in str(name) else f"`{name}`", *score_cells(*figures)]
            for name, _, *figures in scored.itertuples()
        ]
        texts += [title.format(own["family"].nunique(), scored["pairs"].iloc[0]), _table(SCORE_HEADER, lines)]
    if found.left_out:
        texts.append(
            "Left out: " + "; ".join(f"{n} ({reason})" for reason, n in found.left_out.items()) + "."
        )
    return "\n\n".join(texts)


def _pairs(found: Calibrated) -> pd.DataFrame:
    """Each pair with the slower row on top."""
    rows, (first, second) = found.rows, scoring.pairs(found.fitter.groups)
    times = rows["time_us"].to_numpy()
    slow, fast = np.where(times[first] >= times[second], [first, second], [second, first])
    ratios = {name: rows[name].to_numpy(float) for name in ("time_us", "cost", "sass_instructions")}
    pairs = pd.DataFrame({name: own[slow] / own[fast] for name, own in ratios.items()})
    miss = np.exp(abs(np.log(pairs["cost"] / pairs["time_us"])))
    return pairs.assign(slow=slow, fast=fast, miss=miss, family=rows["family"].to_numpy()[slow])


def _misses(found: Calibrated) -> str:
    def name(place: int) -> str:
        row = found.rows.iloc[place]
        words = row["toolchain"], row["opt"], row["aggregates"], row["passes"]
        return " ".join(word for word in words if word not in ("O2", "none"))

    pairs = _pairs(found).sort_values("miss", ascending=False, kind="stable")
    beyond = (pairs["miss"] > found.calibration.error).groupby(pairs["family"])
    lines = [
        [
            f"`{found.rows['benchmark'][pair.slow]}`" + (" (sealed)" if pair.family in SEALED else ""),
            f"{name(pair.slow)} over {name(pair.fast)}",
            f"{pair.time_us:.2f}×",
            f"{pair.cost:.2f}×",
            f"{beyond.sum()[pair.family]} of {beyond.size()[pair.family]}",
            _CAUSES.get(pair.family, "Not examined."),
        ]
        for pair in pairs.drop_duplicates("family").head(_MISSES_SHOWN).itertuples()
    ]
    header = [
        "benchmark",
        "worst pair",
        "measured",
        "predicted",
        "family's pairs beyond the error",
        "likely cause",
    ]
    decided = pairs[abs(np.log(pairs["cost"])) > np.log(found.calibration.error)]
    backwards, slight = (
        (decided["cost"] < 1).sum(),
        ((decided["cost"] > 1) & (decided["time_us"] <= scoring.SAME)).sum(),
    )
    verdicts = (
        f"With an error of {found.calibration.error:.2f}×, {len(decided):,} of the {len(pairs):,} pairs get "
        f"a verdict. Of those, {backwards} point the wrong way, and {slight} more are of times "
        "within 10% of each other."
    )
    return f"{verdicts}\n\n{_table(header, lines)}"


def _speeds(found: Calibrated) -> str:
    fitted, nominal = structs.asdict(found.calibration.speeds), structs.asdict(found.fitter.nominal)
    lines = [[f"`{name}`", _MEANINGS[name], f"{nominal[name]:.4g}", f"{fitted[name]:.4g}"] for name in fitted]
    return _table(["parameter", "of", "start", "fitted"], lines)


_MEANINGS = {
    "issue_rate": "instructions of a warp",
    "alu_rate": "integer additions, logic, shifts, comparisons and selections",
    "imad_rate": "integer multiply-adds; a wide one counts twice",
    "fp64_rate": "double-precision instructions",
    "special_rate": "reciprocals, roots, transcendentals and conversions",
    "constant_load_rate": "loads from a constant bank (`LDC`)",
    "constant_replay_rate": "further addresses in one such load",
    "jump_table_rate": "indirect branches",
    "wavefront_rate": "passes through L1: 128-byte lines, shared-memory wavefronts and shuffles",
    "atomic_rate": "turns that lanes take at one address",
    "l2_read_rate": "sectors read from L2",
    "l2_write_rate": "sectors stored, global and local",
    "l2_merged_write_rate": "sectors that the stores just before went to as well",
    "block_rate": "blocks started",
    "dram_rate": "sectors to or from DRAM, for the whole card",
    "short_latency": "shared, local and constant loads, and special functions",
    "l1_latency": "a global load",
    "memory_latency": "what a miss adds to that",
    "jump_latency": "a branch, call, return or reconvergence",
    "barrier_latency": "a barrier",
    "block_latency": "replacing a block that has ended",
    "launch_latency": "a launch",
}


@style.styled()
def figure(found: Calibrated) -> Plot:
    pairs, made = _pairs(found), found.calibration
    notes = [
        f"A mark for each of {len(pairs):,} pairs of rows whose machine code differs, the slower over the "
        f"faster, timed on an {made.card.name}. Each family is predicted by a fit to the others. The band is "
        f"{made.error:.2f}× either way."
    ]
    plot = Plot(9.0, 4.8, "Predicted ratios against measured ones", notes)
    colours = {"families seen while designing the model": "#0072b2", "sealed families": "#d55e00"}
    keys = {name: style.key(marker="o", color=colour) for name, colour in colours.items()}
    sealed, ends = (
        pairs["family"].isin(SEALED),
        np.array([0.9, 1.3 * pairs[["time_us", "cost"]].max(axis=None)]),
    )
    for axes, metric in zip(style.panels(plot, 1, 2, keys), ("cost", "sass_instructions"), strict=True):
        axes.fill_between(ends, ends / made.error, ends * made.error, color="#e4e4e4", linewidth=0)
        for own, colour in zip((pairs[~sealed], pairs[sealed]), colours.values(), strict=True):
            axes.loglog(own["time_us"], own[metric], "o", markersize=2.5, mew=0, alpha=0.5, color=colour)
        low = 0.9 * pairs[["cost", "sass_instructions"]].min(axis=None)
        axes.set(
            xlim=ends, ylim=(low, ends[1]), xlabel="measured ratio of times", ylabel=f"ratio of {metric}"
        )
        style.log_ticks(axes.xaxis, ends[0], ends[1], 8, "×")
        style.log_ticks(axes.yaxis, low, ends[1], 8, "×")
    return plot
