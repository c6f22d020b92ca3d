"""The one figure: each program's ratio in each form."""

from __future__ import annotations

from ptxlab.analysis import captions
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.results.frames import Lab
from scripts.studies.offload import forms
from scripts.studies.offload.evidence import PREDICTED
from scripts.studies.offload.forms import GCC, NO_SIMD, SIMD, SMALL
from scripts.studies.prose import answered


@answered
@style.styled()
def figure(lab: Lab) -> Plot:
    colour = Looks(lab).of(GCC)["color"]
    looks = {
        NO_SIMD: ("full size, no simd", style.INK, "s", "white"),
        SIMD: ("full size, simd", colour, "s", colour),
        SMALL: ("a few thousand iterations, simd", style.FAINT, "|", style.FAINT),
    }
    effects = {label: forms.to_clang(lab, label) for label in looks}
    names, wrong = list(effects[NO_SIMD].singles.index[::-1]), forms.miscompiled(lab)
    notes = [
        PREDICTED,
        "Each mark compares the same source and arguments.",
        *captions.provenance(forms.as_compiled(lab)),
    ]
    drawn = Plot(8.5, 1.3 + 0.24 * len(names), "OpenMP programs: GCC's predicted time, to clang's", notes)
    keys = {words: style.key(edge, marker, face=face) for words, edge, marker, face in looks.values()}
    (axes,) = style.panels(drawn, 1, 1, keys)
    for line, name in enumerate(names):
        ends = [effects[label].singles.get(name) for label in (NO_SIMD, SIMD)]
        if None not in ends:
            axes.plot(ends, [line, line], color=colour, linewidth=1, alpha=0.5)
        elif name in wrong:
            axes.annotate(
                "wrong code with simd",
                (ends[0], line),
                (8, 0),
                textcoords="offset points",
                va="center",
                size=7.5,
            )
    for label, (_, edge, marker, face) in looks.items():
        ratios = effects[label].singles.reindex(names)
        axes.plot(ratios, range(len(names)), marker, color=edge, markerfacecolor=face, markersize=6)
    style.ratio_axis(axes, [ratio for effect in effects.values() for ratio in effect.singles], 10)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.5, -0.5), xlabel="left of 1×: GCC is faster; right of it: clang is faster")
    axes.tick_params(axis="y", length=0)
    return drawn
