"""The figure under the answer: what each change does to each workload."""

from __future__ import annotations

from matplotlib.axes import Axes

from ptxlab.analysis import captions
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab
from scripts.studies.compilers import GCC
from scripts.studies.proposals.changes import ranked
from scripts.studies.proposals.trials import Kind, Trial
from scripts.studies.prose import answered

# For each kind of workload: its mark, and how far that is from the middle of its line.
_LOOKS = {Kind.WORKLOAD: ("o", -0.18), Kind.HELD_OUT: ("D", 0.18)}


@answered
@style.styled()
def figure(lab: Lab, held_out: Lab) -> Plot:
    found = ranked(lab, held_out)
    colours = {Kind.WORKLOAD: Looks(lab).of(GCC)["color"], Kind.HELD_OUT: style.INK}
    notes = [
        f"Each change has a mark for each of the {found[0].predicted.count} workloads and each of the",
        f"{len(found[0].outside.workloads)} held-out ones, and most marks lie at 1.",
        "The largest gains and losses are named. Hollow marks are of code that was not timed: a model",
        "predicts them. Where it could be checked, nine in ten of its ratios were within",
        f"{captions.ratio(lab.variants['cost_error'].max())}.",
        captions.origin(subset(lab, toolchain=GCC, aggregates="byref")),
    ]
    title = "GCC's time after each change, as a ratio to its time before"
    drawn = Plot(9.5, 1.0 + 0.34 * len(found), title, notes)
    keys = {
        "workload, measured": style.key(colours[Kind.WORKLOAD], "o"),
        "workload, predicted": style.key(colours[Kind.WORKLOAD], "o", face="white"),
        "held-out, predicted": style.key(colours[Kind.HELD_OUT], "D", face="white"),
    }
    (axes,) = style.panels(drawn, 1, 1, keys)
    for line, proposal in enumerate(found):
        for trial in (proposal.trial, proposal.outside):
            _draw(axes, line, trial, colours[trial.kind])
    ratios = [kernel.ratio for proposal in found for kernel in proposal.kernels if kernel.is_workload]
    style.ratio_axis(axes, [min(ratios) / 2, max(ratios) * 2], ticks=12)
    axes.set_yticks(range(len(found)), [f"{n}. {p.change.title}" for n, p in enumerate(found, 1)])
    axes.tick_params(axis="y", length=0)
    for line in range(1, len(found), 2):
        axes.axhspan(line - 0.5, line + 0.5, color="#f4f4f4", linewidth=0, zorder=0)
    axes.set(ylim=(len(found) - 0.5, -0.5), xlabel="← faster   slower →")
    return drawn


def _draw(axes: Axes, line: int, trial: Trial, colour: str) -> None:
    (marker, offset), kernels = _LOOKS[trial.kind], trial.workloads
    for kernel in kernels:
        place, face = (kernel.ratio, line + offset), "white" if kernel.measured is None else colour
        axes.plot(*place, marker, markersize=4, color=colour, markerfacecolor=face, markeredgewidth=0.8)
        if (kernel is kernels[0] and kernel.gains) or (kernel is kernels[-1] and kernel.loses):
            shift, side = (-6, "right") if kernel.gains else (6, "left")
            text = style.label(kernel.name)
            axes.annotate(text, place, (shift, 0), textcoords="offset points", ha=side, va="center", size=7)
