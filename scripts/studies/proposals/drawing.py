"""The figure under the answer: what each change does to each workload."""

from __future__ import annotations

from ptxlab.analysis import captions
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab
from scripts.studies.compilers import GCC
from scripts.studies.proposals.changes import ranked
from scripts.studies.proposals.trials import LARGE
from scripts.studies.prose import answered


@answered
@style.styled()
def figure(lab: Lab) -> Plot:
    found, colour = ranked(lab), Looks(lab).of(GCC)["color"]
    notes = [
        f"Each line has a mark for each of the {found[0].predicted.count} workloads, and most lie at 1.",
        "The largest gains and losses are named. Hollow marks are of code that was not timed: a model",
        f"predicts them, nine times in ten within {captions.ratio(lab.variants['cost_error'].max())}.",
        captions.origin(subset(lab, toolchain=GCC, aggregates="byref")),
    ]
    drawn = Plot(
        9, 1.0 + 0.28 * len(found), "GCC's time after each change, as a ratio to its time before", notes
    )
    keys = {"measured": style.key(colour, "o"), "predicted": style.key(colour, "o", face="white")}
    (axes,) = style.panels(drawn, 1, 1, keys)
    for line, proposal in enumerate(found):
        workloads = proposal.trial.workloads
        for kernel in workloads:
            face = "white" if kernel.measured is None else colour
            axes.plot(kernel.ratio, line, "o", markersize=5, color=colour, markerfacecolor=face)
            is_outermost = kernel in (workloads[0], workloads[-1]) and (kernel.gains or kernel.loses)
            if is_outermost or kernel.ratio < 1 / LARGE:
                shift, side = (-6, "right") if kernel.ratio < 1 else (6, "left")
                axes.annotate(
                    style.label(kernel.name), (kernel.ratio, line), (shift, 0),
                    textcoords="offset points", ha=side, va="center", fontsize=7.5,
                )  # fmt: skip
    ratios = [kernel.ratio for proposal in found for kernel in proposal.trial.workloads]
    style.ratio_axis(axes, [min(ratios) / 1.9, max(ratios) * 1.4], ticks=12)
    axes.set_yticks(range(len(found)), [f"{n}. {p.change.title}" for n, p in enumerate(found, 1)])
    axes.tick_params(axis="y", length=0)
    axes.set(ylim=(len(found) - 0.5, -0.7), xlabel="← faster   slower →")
    return drawn
