"""The words around every published table and figure: names of things, their origin, and caveats."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Protocol

from ptxlab.analysis.compare import COST, SIZE, TIME, UPLOAD, Comparison, upload_notes
from ptxlab.analysis.gates import hazards_of
from ptxlab.analysis.means import Mean
from ptxlab.analysis.pairing import VARIANT, against, is_usable, unchecked
from ptxlab.display.words import capital, counted, listed
from ptxlab.results.frames import Lab
from ptxlab.results.records import Variant

EXECUTED, EXECUTED_IN_ALL = "dyn_instructions", "inst_executed"
# What to call a metric, and its unit.
_METRICS = {
    TIME: ("time", "µs"),
    COST: ("predicted cost", ""),
    SIZE: ("code size", "SASS instructions"),
    EXECUTED: ("executed PTX instructions", "per thread"),
    EXECUTED_IN_ALL: ("executed PTX in all", "warp instructions"),
    "dyn_local_bytes": ("local-memory traffic", "bytes per thread"),
    "registers": ("physical registers", ""),
    "virtual_regs": ("virtual registers", ""),
    "max_live_words": ("most live at once", "32-bit words"),
    "ptx_instructions": ("PTX instructions", ""),
    "generic_accesses": ("generic accesses", "in PTX"),
    "stack_bytes": ("stack", "bytes"),
    "spill_bytes": ("spills", "bytes"),
    "jit_ms": ("JIT time", "ms"),
    UPLOAD: ("upload", "µs"),
}
NOT_TIMED = "Times have not been measured, so nothing is claimed about speed."
PREDICTED = "Times have not been measured. What is said of speed here is a model's prediction."
EACH_AGAINST_ITSELF = "Each compiler is set against itself here, so these ratios do not say which is better."
SEVERAL_BASELINES = "These ratios have several baselines. Compare two of them only where they share one."
UNCHECKED = (
    "? This code has not been run and found right: it is unchecked, and its figures count all the same."
)


def name(metric: str) -> str:
    return _METRICS.get(metric, (metric, ""))[0]


def title(metric: str) -> str:
    """`Code size (SASS instructions)`. A column with no name of its own keeps its spelling."""
    if metric not in _METRICS:
        return metric
    words, unit = _METRICS[metric]
    return f"{capital(words)} ({unit})" if unit else capital(words)


def title_of_values(metric: str) -> str:
    """For a table of single rows, which shows a cost's bottleneck in place of its value."""
    return "Predicted cost: the bottleneck" if metric == COST else title(metric)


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
    near_one = any(0 < abs(end - 1) < 0.01 for end in (lo, hi))
    decimals = 2 if hi - lo > 0.1 and lo > 0.1 and not near_one else 3
    scale = 10**decimals
    lo, hi = math.floor(round(scale * lo, 6)) / scale, math.ceil(round(scale * hi, 6)) / scale
    return f"{lo:.{decimals}f}–{hi:.{decimals}f}"


def mean_ratio(mean: Mean) -> str:
    return exact_ratio(mean.ratio) + ("?" if mean.unchecked else "")


def without(mean: Mean, most: int = 1) -> str:
    """`1.12× without stored_address`, for the benchmarks that sway a mean most; nothing where none does."""
    named = [f"{exact_ratio(value)} without {name}" for name, value in mean.influential.items()]
    return ", ".join(named[:most]) + (f" (+{len(named) - most} more)" if named[most:] else "")


class Keyed(Protocol):
    """Anything with a variant's columns as attributes, such as a `Mean` or a row from `itertuples`."""

    @property
    def toolchain(self) -> str: ...


class Labels:
    """Names of a Lab's compilers and variants. A compiler goes by its version, its route and any flags."""

    def __init__(self, lab: Lab) -> None:
        versions = {
            row.variant.toolchain: f"{row.result.compiler} {row.result.compiler_flags}".strip()
            for row in lab.folder.rows
            if row.result.compiler
        }
        uses = Counter(versions.values())
        self._compilers = {
            toolchain: version if uses[version] == 1 else f"{toolchain} ({version})"
            for toolchain, version in versions.items()
        }
        self._telling = [column for column in VARIANT[1:] if lab.variants[column].nunique() > 1]

    def compiler(self, toolchain: str) -> str:
        return self._compilers.get(toolchain, toolchain)

    def setting(self, key: Keyed) -> str:
        """What tells a variant from the others of its compiler."""
        return ", ".join(_word(column, getattr(key, column)) for column in self._telling)

    def variant(self, key: Keyed) -> str:
        return ", ".join(filter(None, [self.compiler(key.toolchain), self.setting(key)]))

    def baseline(self, chosen: Mapping[str, str]) -> str:
        """What a ratio is to, such as `the same compiler's copy`."""
        word = _word if "toolchain" in chosen else _setting
        words = [word(c, chosen[c]) for c in VARIANT[1:] if c in chosen and c in self._telling]
        if "toolchain" not in chosen:
            return "the same compiler" + (f" with {', '.join(words)}" if words else "")
        alike = [_SETTINGS[column] for column in self._telling if column not in chosen]
        same = f" with the same {listed(alike)}" if alike else ""
        return ", ".join([self.compiler(chosen["toolchain"]), *words]) + same

    def baseline_of(self, variant: Sequence[str], chosen: Mapping[str, str]) -> str:
        return self.variant(Variant._make(against(variant, chosen)))

    def against(self, variant: Sequence[str], chosen: Mapping[str, str]) -> str:
        """For the heading of a variant's column, which has named its compiler already."""
        if "toolchain" in chosen:
            return f"against {self.baseline_of(variant, chosen)}"
        return f"against itself with {self.setting(Variant._make(against(variant, chosen)))}"


_SETTINGS = {"opt": "level", "aggregates": "mode", "passes": "passes"}


def _word(column: str, value: str) -> str:
    if column == "passes":
        return {"none": "no passes", "all": "all passes"}.get(value, value)
    return f"-{value}" if column == "opt" else value


def _setting(column: str, value: str) -> str:
    return _word(column, value) + (" mode" if column == "aggregates" else "")


def settings(variant: Sequence[str]) -> str:
    """`-O2, default mode and no passes`."""
    return listed(map(_setting, VARIANT[1:], variant[1:]))


def census(lab: Lab) -> str:
    rows = lab.variants
    statuses = ", ".join(f"{count:,} {status}" for status, count in rows["status"].value_counts().items())
    return f"{counted(rows['benchmark'].nunique(), 'benchmark')} in {counted(len(rows), 'row')}: {statuses}."


def origin(lab: Lab) -> str:
    """The compilers, the settings that all rows share, the assembler, the architecture and the GPU."""
    rows, labels = lab.variants, Labels(lab)
    shared = [_setting(column, rows[column].iloc[0]) for column in VARIANT[1:] if rows[column].nunique() == 1]
    cards = rows["gpu"][rows[TIME].notna()].unique()
    parts = [
        ", ".join(map(labels.compiler, rows["toolchain"].unique())),
        ", ".join(shared),
        ", ".join(rows["assembler"].dropna().unique()),
        ", ".join(rows["arch"].dropna().unique()),
        "timed on " + ", ".join(cards) if len(cards) else "not timed on any GPU",
    ]
    return "; ".join(filter(None, parts)) + "."


def provenance(lab: Lab) -> list[str]:
    """What goes under every table and figure: the origin, and what is not a compiler's own doing."""
    rows = lab.variants
    gcc = rows["compiler"].astype(str).str.contains("GCC")
    items = {
        "copy is synthetic": rows["aggregates"] == "copy",
        "GCC's byref is a rewrite": gcc & (rows["aggregates"] == "byref"),
        "passes rewrite the PTX": rows["passes"] != "none",
        "ptxlab supplies some library routines": rows["libraries"]
        .astype(str)
        .str.contains("(ptxlab)", regex=False),
    }
    notes = [origin(lab)]
    if ours := [item for item, holds in items.items() if holds.any()]:
        notes.append(f"ptxlab's work and not the compiler's: {'; '.join(ours)}.")
    if count := unchecked(rows).sum():
        notes.append(f"Unchecked, and counted all the same: {count:,} of {counted(len(rows), 'row')}.")
    if count := ((hazards_of(rows) != "") & is_usable(rows)).sum():
        notes.append(f"With hazards, and counted all the same: {count:,} of {counted(len(rows), 'row')}.")
    return notes + upload_notes(rows)


def caveats(found: Comparison) -> list[str]:
    """What a reader must know of a comparison's metric."""
    if found.metric == SIZE:
        return ["Code size is not speed: with loops it mostly measures unrolling."]
    if found.metric in (EXECUTED, EXECUTED_IN_ALL):
        return ["Executed PTX is counted on the CPU, before ptxas has optimised it."]
    if found.level:
        level = f"Each single interval is at {100 * found.level:.6g}%, so that all hold together at 99%."
        return [level, *found.notes]
    return found.notes


def predicted(found: Comparison) -> list[str]:
    """What must go with a prediction wherever it is shown, and nothing for any other metric."""
    return found.notes if found.metric == COST else []


def influences(found: Comparison, most: int) -> list[str]:
    """A sentence for each mean that one benchmark moves by 3% or more."""
    return [
        f"{mean.variant}{on_card(found, mean)} is {without(mean, most)}."
        for mean in found.each_mean
        if mean.influential
    ]


def on_card(found: Comparison, mean: Mean) -> str:
    return f" on {mean.gpu}" if any(other.gpu != mean.gpu for other in found.each_mean) else ""


def baselines_differ(found: Comparison) -> bool:
    """Two folders that are compared row for row have no baseline among their variants."""
    return bool(found.baseline) and len({mean.baseline for mean in found.each_mean}) > 1


def about_baselines(found: Comparison) -> list[str]:
    """The warning that must go with ratios that stand side by side and have different baselines."""
    if not baselines_differ(found):
        return []
    if "toolchain" not in found.baseline and len({mean.toolchain for mean in found.each_mean}) > 1:
        return [EACH_AGAINST_ITSELF]
    return [SEVERAL_BASELINES]


def about_means(found: Comparison, most: int = 30) -> list[str]:
    """How to read the means, the benchmarks that they lack (up to `most`), and the variants with none."""
    notes, means = about_baselines(found), found.each_mean
    if any(mean.benchmarks > 1 for mean in means):
        notes.append("A mean counts a sweep once. Its verdict goes by its 95% interval across benchmarks.")
    if any(mean.families == 1 for mean in means):
        notes.append("A mean of one benchmark or sweep says nothing of others.")
    if any(mean.unchecked for mean in means):
        notes.append(UNCHECKED)
    reasons: dict[str, dict[str, None]] = {}
    for missing in (mean.left_out for mean in means):
        for benchmark, reason in reasons_left_out(missing).items():
            reasons.setdefault(reason, {})[benchmark] = None
    notes += [f"Left out of the means ({why}): {listed(names, most)}." for why, names in reasons.items()]
    return notes + not_compared(found)


def reasons_left_out(left_out: Mapping[str, str]) -> dict[str, str]:
    """A mean's `left_out` without the variant that each reason starts with."""
    return {name: plain_reason(reason.rpartition(": ")[2]) for name, reason in left_out.items()}


def not_compared(found: Comparison) -> list[str]:
    compared, reasons = {mean.variant for mean in found.each_mean}, dict[str, dict[str, None]]()
    for variant, why in zip(*(found.skipped[name].tolist() for name in ("variant", "reason")), strict=True):
        if variant not in compared:
            reasons.setdefault(variant, {})[why] = None
    alike: dict[str, list[str]] = {}
    for variant, own in reasons.items():
        alike.setdefault(", ".join(own), []).append(variant)
    return [f"Not compared ({plain_reason(why)}): {listed(variants)}." for why, variants in alike.items()]


def plain_reason(reason: str) -> str:
    return reason.replace(f"no {TIME}", "not timed")
