"""The notebook's tables: each pass alone and left out, the passes that a gain needs, and clang."""

from __future__ import annotations

import pandas as pd

from ptxlab import passes
from ptxlab.analysis import captions, tables
from ptxlab.analysis.compare import COST, SIZE, TIME
from ptxlab.analysis.subset import subset
from ptxlab.display.words import listed
from ptxlab.modes import Aggregates
from ptxlab.results.frames import Lab
from scripts.studies.compilers import GCC, REFERENCE
from scripts.studies.proposals.trials import (
    NOTABLE,
    Trial,
    changed,
    furthest,
    left_out,
    needed,
    to_clang,
    variant,
)
from scripts.studies.prose import Effect, Prose, answered, bullets, code

# A chain does the work of `all` where it saves this share of the time that `all` saves.
_MOST = 0.9


def _gcc(lab: Lab) -> Lab:
    return subset(lab, toolchain=GCC, aggregates=Aggregates.BYREF)


def _chains(lab: Lab) -> list[str]:
    return list(_gcc(lab).variants["passes"].unique())


def descriptions(lab: Lab) -> Prose:
    """What each pass of the study does."""
    names = [name for name in _chains(lab) if name in passes.BUILT_IN]
    return Prose([bullets(f"{code(name)}: {passes.describe(name)}" for name in names)])


def _mean(effect: Effect | None) -> str | None:
    return f"{effect.figure} ({changed(effect)} of {effect.count})" if effect else None


def _beyond(effect: Effect | None) -> str | None:
    name = effect and furthest(effect)
    return f"{name} {captions.ratio(effect.on(name))}" if effect and name else None


@answered
def each_pass(lab: Lab) -> tables.Table:
    lines, moved, predicted = [], 0, None
    for name in (name for name in _chains(lab) if name in passes.BUILT_IN):
        alone, without = Trial(lab, variant(name), variant()), left_out(lab, name)
        predicted = alone.predicted or predicted
        moved += changed(without.measured) if without.measured else 0
        lines.append(
            {
                "pass": name,
                "alone,\nmeasured": _mean(alone.measured),
                "alone,\npredicted": _mean(alone.predicted),
                "left out,\nmeasured": _mean(without.measured),
                "left out,\npredicted": _mean(without.predicted),
                "left out, furthest\npredicted workload": _beyond(without.predicted),
            }
        )
    notes = [
        "Alone is a ratio to GCC with no passes, so below 1 the pass helps. Left out is a ratio to GCC with "
        "all passes, so above 1 it is missed. Each is a geometric mean over workloads; in brackets are how "
        "many of them change in machine code, and how many the mean covers.",
        "A row with a pass left out has a time only where its PTX is that of a timed row. That is mostly so "
        "where the pass had nothing to do, so that column is biased towards no change.",
        "Here none of its rows differs from all passes in machine code, so it is no evidence." * (not moved),
        *captions.predicted(needed(predicted, COST).found),
    ]
    title = "Time on the workloads with each pass alone, and with each left out of all"
    return tables.from_frame(_gcc(lab), title, pd.DataFrame(lines), notes=notes)


@answered
def by_workload(lab: Lab) -> tables.Table:
    """For each workload that gains from `all`: the fewest passes that do as much, and those it needs."""
    whole, chains = Trial(lab, variant("all"), variant()), _chains(lab)
    parts = {
        chain: Trial(lab, variant(chain), variant()).predicted
        for chain in chains
        if chain != "none" and not chain.startswith("all")
    }
    without = {name: left_out(lab, name).predicted for name in passes.ALL}
    lines = []
    for kernel in (k for k in whole.workloads if k.gains and k.predicted <= 1 - 2 * NOTABLE):
        ratios = {chain: effect.on(kernel.name) for chain, effect in parts.items() if effect}
        enough = [chain for chain in ratios if 1 - ratios[chain] >= _MOST * (1 - kernel.predicted)]
        fewest = min(enough, key=lambda chain: (chain.count("+"), ratios[chain]), default=None)
        missed = (name for name, e in without.items() if e and e.on(kernel.name) >= 1 + NOTABLE)
        lines.append(
            {
                "workload": kernel.name,
                "all,\nmeasured": kernel.measured and captions.ratio(kernel.measured),
                "all,\npredicted": captions.ratio(kernel.predicted),
                "smallest set": fewest,
                "that set,\npredicted": fewest and captions.ratio(ratios[fewest]),
                "missed when left out,\npredicted": listed(missed),
            }
        )
    notes = [
        f"Ratios are to GCC with no passes. The smallest set is the study's shortest chain that saves "
        f"{_MOST:.0%} of the time that all passes save. A pass is missed where leaving it out costs "
        f"{NOTABLE:.0%} or more; where two passes can do the same work, neither is.",
        *captions.predicted(needed(whole.predicted, COST).found),
    ]
    title = (
        f"The workloads that gain {2 * NOTABLE:.0%} or more from all passes, and the passes that they need"
    )
    return tables.from_frame(_gcc(lab), title, pd.DataFrame(lines), notes=notes)


def timed_throughout(lab: Lab) -> list[str]:
    """The workloads that GCC and clang both have times for, with no passes and with all."""
    before, after = (needed(to_clang(lab, chain).measured, TIME).singles.index for chain in ("none", "all"))
    return list(before.intersection(after))


@answered
def against_clang(lab: Lab) -> tables.Table:
    """Each line has the same kernels before and after."""
    before, after = trials = [to_clang(lab, chain) for chain in ("none", "all")]
    workloads = list(needed(before.predicted, COST).singles.index)
    timed = [list(needed(trial.over(TIME), TIME).singles.index) for trial in trials]
    throughout = timed_throughout(lab)
    kinds = {
        "measured time, workloads": (TIME, throughout),
        "predicted time, workloads": (COST, workloads),
        "code size, workloads": (SIZE, workloads),
        "measured time, all kernels": (TIME, [name for name in timed[0] if name in timed[1]]),
        "predicted time, all kernels": (COST, None),
    }
    lines = []
    for kind, (metric, names) in kinds.items():
        pair = [needed(trial.over(metric, names), metric) for trial in trials]
        cells = [f"{e.figure} ({e.interval}){e.sway}".replace("`", "") for e in pair]
        lines.append((kind, pair[0].count, *cells))
    later = needed(after.measured, TIME)
    more = [name for name in later.singles.index if name not in throughout]
    notes = [
        "Geometric means, with their 95% intervals across kernels.",
        f"Timed only with the passes, and so in no measured mean above: {later.named(*more)}. With these, "
        f"the mean of {later.count} workloads is {later.figure}.".replace("`", "")
        * bool(more),
        *captions.predicted(needed(before.predicted, COST).found),
    ]
    frame = pd.DataFrame(lines, columns=["figure", "kernels", "neither with passes", "both with all passes"])
    both = subset(lab, toolchain=[GCC, REFERENCE], aggregates=Aggregates.BYREF)
    return tables.from_frame(both, "GCC as a ratio to clang, like against like", frame, notes=notes)
