"""The words around every published table and figure: names of things, their origin, and caveats."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ptxlab.analysis.compare import TIME, Comparison
from ptxlab.analysis.pairing import VARIANT
from ptxlab.results.frames import Lab

SIZE, EXECUTED = "sass_instructions", "dyn_instructions"
# What to call a metric, and its unit.
_METRICS = {
    TIME: ("time", "µs"),
    SIZE: ("code size", "SASS instructions"),
    EXECUTED: ("executed PTX instructions", "per thread"),
    "dyn_local_bytes": ("local-memory traffic", "bytes per thread"),
    "registers": ("physical registers", ""),
    "virtual_regs": ("virtual registers", ""),
    "max_live_words": ("most live at once", "32-bit words"),
    "ptx_instructions": ("PTX instructions", ""),
    "generic_accesses": ("generic accesses", "in PTX"),
    "stack_bytes": ("stack", "bytes"),
    "spill_bytes": ("spills", "bytes"),
    "jit_ms": ("JIT time", "ms"),
}
NOT_TIMED = "Times have not been measured, so nothing is claimed about speed."
_NAMES_LISTED = 12


def name(metric: str) -> str:
    return _METRICS.get(metric, (metric, ""))[0]


def title(metric: str) -> str:
    """`Code size (SASS instructions)`. A column with no name of its own keeps its spelling."""
    if metric not in _METRICS:
        return metric
    words, unit = _METRICS[metric]
    return capital(words) + f" ({unit})" * bool(unit)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def number(value: float) -> str:
    """Whole numbers in full, and others to three digits."""
    if math.isnan(value):
        return "–"
    return f"{value:,.0f}" if value % 1 == 0 or abs(value) >= 99.95 else f"{value:#.3g}"


def ratio(value: float, decimals: int = 2) -> str:
    if not math.isfinite(value):
        return "∞" if value > 0 else "–"
    if 0 < value < 0.095:
        return f"{value:#.2g}×"
    return f"{value:.{decimals if value < 9.995 else 1 if value < 99.95 else 0}f}×"


def exact_ratio(value: float) -> str:
    """With a third decimal where two would hide which side of 1 it is on."""
    return ratio(value, 3 if 0 < abs(value - 1) < 0.01 else 2)


def interval(lo: float, hi: float) -> str:
    """Rounded outwards, so that what is printed holds what was computed."""
    if not (math.isfinite(lo) and math.isfinite(hi)):
        return "–"
    return f"{math.floor(1000 * lo) / 1000:.3f}–{math.ceil(1000 * hi) / 1000:.3f}"


def listed(names: Iterable[str], most: int = _NAMES_LISTED) -> str:
    """`a, b and c`, cut short where there are many."""
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


class Labels:
    """Names of a Lab's compilers and variants. A compiler goes by its version and route."""

    def __init__(self, lab: Lab) -> None:
        versions = {row["toolchain"]: row["compiler"] for row in lab.folder.rows if "compiler" in row}
        uses = Counter(versions.values())
        self._compilers = {
            toolchain: version if uses[version] == 1 else f"{toolchain} ({version})"
            for toolchain, version in versions.items()
        }
        self._telling = [column for column in VARIANT[1:] if lab.variants[column].nunique() > 1]

    def compiler(self, toolchain: str) -> str:
        return self._compilers.get(toolchain, toolchain)

    def setting(self, key: Mapping[str, Any]) -> str:
        """What tells a variant from the others of its compiler."""
        return ", ".join(_word(column, key[column]) for column in self._telling)

    def variant(self, key: Mapping[str, Any]) -> str:
        return ", ".join(filter(None, [self.compiler(key["toolchain"]), self.setting(key)]))

    def baseline(self, chosen: Mapping[str, str]) -> str:
        """What a ratio is to, such as `the same compiler's copy`."""
        words = [_word(c, chosen[c]) for c in VARIANT[1:] if c in chosen and c in self._telling]
        if "toolchain" not in chosen:
            return "the same compiler" + (f" with {', '.join(words)}" if words else "")
        alike = [_SETTINGS[column] for column in self._telling if column not in chosen]
        same = f" with the same {listed(alike)}" * bool(alike)
        return ", ".join([self.compiler(chosen["toolchain"]), *words]) + same


_SETTINGS = {"opt": "level", "aggregates": "mode", "passes": "passes"}


def _word(column: str, value: str) -> str:
    if column == "passes":
        return {"none": "no passes", "all": "all passes"}.get(value, value)
    return f"-{value}" if column == "opt" else value


def census(lab: Lab) -> str:
    rows = lab.variants
    statuses = ", ".join(f"{count:,} {status}" for status, count in rows["status"].value_counts().items())
    return f"{counted(rows['benchmark'].nunique(), 'benchmark')} in {counted(len(rows), 'row')}: {statuses}."


def origin(lab: Lab) -> str:
    """The compilers, the settings that all rows share, the assembler, the architecture and the GPU."""
    rows, labels = lab.variants, Labels(lab)
    shared = [
        _word(column, rows[column].iloc[0]) + " mode" * (column == "aggregates")
        for column in VARIANT[1:]
        if rows[column].nunique() == 1
    ]
    cards = rows["gpu"][rows[TIME].notna()].unique()
    parts = [
        ", ".join(map(labels.compiler, rows["toolchain"].unique())),
        ", ".join(shared),
        ", ".join(rows["assembler"].dropna().unique()),
        ", ".join(rows["arch"].dropna().unique()),
        "timed on " + ", ".join(cards) if len(cards) else "not timed on any GPU",
    ]
    return "; ".join(filter(None, parts)) + "."


def ours(lab: Lab) -> list[str]:
    """What in these rows is ptxlab's work and not the compiler's."""
    rows = lab.variants
    gcc = set(rows["aggregates"][rows["compiler"].fillna("").str.contains("GCC")])
    items = {
        "copy is synthetic": (rows["aggregates"] == "copy").any(),
        "GCC's byref is a rewrite": "byref" in gcc,
        "passes rewrite the PTX": (rows["passes"] != "none").any(),
        "memcpy is a support routine": gcc,
    }
    found = [item for item, holds in items.items() if holds]
    notes = [f"ptxlab's work and not the compiler's: {'; '.join(found)}."] * bool(found)
    return notes + ["The upload of GCC's device copy is not timed."] * ("default" in gcc)


def caveats(found: Comparison) -> list[str]:
    """What a reader must know of a comparison's metric."""
    if found.metric == SIZE:
        return ["Code size is not speed: with loops it mostly measures unrolling."]
    if found.metric == EXECUTED:
        return ["Executed PTX is counted on the CPU, before ptxas has optimised it."]
    if found.level:
        return [
            f"Each interval is at {100 * found.level:.6g}%, so that all hold together at 99%.",
            *found.notes,
        ]
    return []


def left_out(found: Comparison) -> list[str]:
    """The benchmarks that the means lack, and the variants that have no mean, with the reasons."""
    reasons: dict[str, dict[str, None]] = {}
    for missing in found.means["left_out"]:
        for benchmark, reason in missing.items():
            reasons.setdefault(reason.rpartition(": ")[2], {})[benchmark] = None
    notes = [
        f"Left out of the means ({plain_reason(reason)}): {listed(names)}."
        for reason, names in reasons.items()
    ]
    return notes + not_compared(found)


def not_compared(found: Comparison) -> list[str]:
    absent = found.skipped[~found.skipped["variant"].isin(found.means["variant"])]
    why = absent.groupby("variant", sort=False)["reason"].agg(lambda own: ", ".join(own.unique()))
    return [
        f"Not compared ({plain_reason(reason)}): {listed(variants.index)}."
        for reason, variants in why.groupby(why, sort=False)
    ]


def plain_reason(reason: str) -> str:
    return reason.replace(f"no {TIME}", "not timed")
