"""The passes on workloads that were written after them."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import captions, plots, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, SIZE
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab
from ptxlab.statistics import SAME_WITHIN
from scripts.studies import figures
from scripts.studies.compilers import GCC, LEVEL, REFERENCE
from scripts.studies.prose import Effect, Prose, Question, answered, claim, paragraph

EXECUTED = "dyn_instructions"
CHAINS = ("none", "all", "extended")
GROUPS = {"held-out": "held out", "studied": "studied", "sealed": "sealed"}  # the word for each tag
# What the passes were to reach against clang: in the mean, and on every workload.
GOAL, WORST = 1.05, 1.5


def usual(lab: Lab, tag: str = "held-out") -> Lab:
    """Without the rows of single passes and flags, which are there for the study `gcc-proposals`."""
    return subset(lab, tag, opt=LEVEL, passes=CHAINS, toolchain=[GCC, "gcc", REFERENCE, "nvrtc"])


def against_clang(
    lab: Lab, chain: str, tag: str = "held-out", metric: str = COST, toolchain: str = GCC
) -> Effect:
    """With the same passes on both sides."""
    rows = subset(usual(lab, tag), passes=chain, toolchain=[toolchain, REFERENCE])
    return Question(rows, {"toolchain": REFERENCE}).of(metric, toolchain=toolchain)


def gain(
    lab: Lab, chain: str, tag: str | None, metric: str = COST, over: str = "none", toolchain: str = GCC
) -> Effect:
    """One compiler with a chain against itself with another."""
    rows = subset(lab, tag, opt=LEVEL, toolchain=toolchain, passes=[over, chain])
    return Question(rows, {"passes": over}).of(metric, passes=chain)


def _worst(effect: Effect) -> str:
    return effect.named(effect.singles.index[-1])


@answered
def answer(lab: Lab, corpus: Lab) -> Prose:
    """`corpus` is the study `gcc-proposals`."""
    return Prose([_first_look(lab, corpus), _second_look(lab)])


def _first_look(lab: Lab, corpus: Lab) -> str:
    plain, first = (against_clang(lab, chain) for chain in ("none", "all"))
    size, cost = (gain(lab, "all", "held-out", metric) for metric in (SIZE, COST))
    old_size, old_cost = (gain(corpus, "all", "workload", metric) for metric in (SIZE, COST))
    raised = Question(subset(lab, opt="O3"), {"toolchain": REFERENCE}).of(COST, toolchain=GCC)
    return paragraph(
        claim(
            cost.is_lower and cost.mean.ratio < old_cost.mean.ratio and first.mean.max > 2 * WORST,
            "**The passes work on code that they were not tuned on, but they leave some large gaps.**",
        ),
        f"Nothing here was timed, so every cost is the model's prediction. On {plain.count} new CUDA "
        f"workloads, the code of {Labels(lab).compiler(GCC)} costs {plain.figure} as much as clang's at "
        f"-{LEVEL}, and {plain.median} on the median workload. At -O3 it costs {raised.figure}{raised.sway}.",
        f"At -{LEVEL}, the chain `all` takes GCC's cost to {cost.figure} and its size to {size.figure}, "
        f"against {old_cost.figure} and {old_size.figure} on the {old_cost.count} workloads that it was "
        f"tuned on. With `all` on both sides GCC stands at {first.figure}{first.sway}, and the worst "
        f"workload is {_worst(first)}.",
    )


def _second_look(lab: Lab) -> str:
    studied, sealed = (against_clang(lab, "extended", tag) for tag in ("studied", "sealed"))
    studied_before, sealed_before = (against_clang(lab, "all", tag) for tag in ("studied", "sealed"))
    added = gain(lab, "extended", "sealed", over="all")
    return paragraph(
        f"The chain `extended` adds passes that were written for {studied.count} of the workloads. It takes "
        f"those from {studied_before.figure} to {studied.figure}, as it was made to. The fair test is the "
        f"{sealed.count} that stayed sealed.",
        claim(
            sealed.mean.ratio <= GOAL < sealed.mean.hi and sealed.mean.max > WORST,
            f"There GCC stands at {sealed.figure}. That is within the goal of {GOAL}×, though the model is "
            f"too coarse to be sure of it (interval {sealed.interval}), and {_worst(sealed)} misses the "
            f"goal of {WORST}× for each workload.",
        ),
        claim(
            abs(added.mean.ratio - 1) < SAME_WITHIN,
            f"**The sealed workloads show no gain from the new passes:** they stood at "
            f"{sealed_before.figure} with `all`, and `extended` leaves GCC's own cost at {added.figure}.",
        ),
    )


@answered
def figure(lab: Lab) -> plots.Plot:
    words = {"none": "no passes", "all": "chain all", "extended": "chain extended"}
    headings = {
        "studied": "Studied workloads: new to the chain all, and used to write extended",
        "sealed": "Sealed workloads: new to both chains",
    }
    panels = {
        heading: {words[chain]: against_clang(lab, chain, tag) for chain in CHAINS}
        for tag, heading in headings.items()
    }
    labels = Labels(lab)
    title = f"{labels.compiler(GCC)} against {labels.compiler(REFERENCE)}, with the same passes on both"
    return figures.effects(subset(usual(lab), toolchain=[GCC, REFERENCE]), title, panels)


@answered
def finding(lab: Lab) -> str:
    plain, first = (against_clang(lab, chain) for chain in ("none", "all"))
    sealed = against_clang(lab, "extended", "sealed")
    return paragraph(
        claim(
            plain.is_higher and first.mean.ratio**2 < plain.mean.ratio,
            f"**On CUDA in modern C++, GCC at -{LEVEL} is predicted to be well behind.** Over {plain.count} "
            f"held-out workloads it takes {plain.figure} clang's time, and {first.figure} once ptxlab's "
            "passes have rewritten the PTX of both.",
        ),
        f"With further passes it takes {sealed.figure} on the {sealed.count} workloads that those were not "
        f"written for, though the first passes already reach {against_clang(lab, 'all', 'sealed').figure} "
        "there.",
    )


def _table(
    lab: Lab, title: str, lines: dict[tuple[str, str], dict[str, Effect]], names: list[str]
) -> tables.Table:
    """The lines' effects, by metric. That on the cost also gives the interval and the highest ratio."""
    rows = {
        key: {captions.title(metric): effect.figure for metric, effect in effects.items()}
        | {
            "95% interval of the cost": effects[COST].interval,
            "highest cost": _worst(effects[COST]).replace("`", ""),
        }
        for key, effects in lines.items()
    }
    return tables.from_frame(lab, title, pd.DataFrame.from_dict(rows, orient="index").rename_axis(names))


def standing(lab: Lab, toolchain: str = GCC) -> tables.Table:
    lines = {}
    for tag, word in GROUPS.items():
        for chain in CHAINS:
            effects = {m: against_clang(lab, chain, tag, m, toolchain) for m in (COST, SIZE, EXECUTED)}
            lines[f"{word} ({effects[COST].count})", chain] = effects
    title = f"{Labels(lab).compiler(toolchain)} as a ratio to clang with the same passes"
    return _table(subset(lab, toolchain=[toolchain, REFERENCE]), title, lines, ["workloads", "passes"])


def gains(lab: Lab, corpus: Lab, toolchain: str = GCC) -> tables.Table:
    """What `all` does on each set of kernels, and what `extended` adds."""
    steps = [
        (corpus, None, "the corpus", "none", "all"),
        (corpus, "workload", "its workloads", "none", "all"),
        (lab, "held-out", "held out", "none", "all"),
        (lab, "studied", "studied", "all", "extended"),
        (lab, "sealed", "sealed", "all", "extended"),
    ]
    lines = {}
    for own, tag, word, over, chain in steps:
        effects = {
            metric: gain(own, chain, tag, metric, over, toolchain) for metric in (COST, SIZE, EXECUTED)
        }
        lines[f"{word} ({effects[COST].count})", f"{chain} against {over}"] = effects
    return _table(
        subset(lab, toolchain=toolchain),
        f"What the passes do to {Labels(lab).compiler(toolchain)}",
        lines,
        ["kernels", "passes"],
    )


def by_workload(lab: Lab, chain: str) -> tables.Table:
    return tables.by_benchmark(subset(usual(lab), passes=chain), COST, baseline=REFERENCE)
