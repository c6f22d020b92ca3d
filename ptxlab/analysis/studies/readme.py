"""The parts of the README that come from the results: three findings, one figure and one table."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ptxlab.analysis import captions
from ptxlab.analysis.captions import SIZE, Labels
from ptxlab.analysis.compare import TIME
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.ratios import direction, draw_means, draw_ratios
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.analysis.studies import aggregates, history, proposals
from ptxlab.analysis.studies.prose import Question
from ptxlab.analysis.subset import has, subset
from ptxlab.analysis.summary import summary
from ptxlab.errors import UsageError
from ptxlab.results.frames import Lab

FIGURE = "docs/figures/headline.png"
_FINDINGS = {"aggregates": aggregates, "gcc-proposals": proposals, "llvm-history": history}


def findings(labs: Mapping[str, Lab]) -> str:
    """`labs` has each published study under its name."""
    lines = [
        f"{place}. {study.finding(labs[name])} [Notebook](notebooks/{name}.ipynb)"
        for place, (name, study) in enumerate(_FINDINGS.items(), 1)
    ]
    rows = [labs[name].variants for name in _FINDINGS]
    cards = dict.fromkeys(card for own in rows for card in own["gpu"][own[TIME].notna()])
    speed = f"Times are from {captions.listed(cards)}." if cards else captions.NOT_TIMED
    picture = f"![byref against a copy for each core benchmark, and each pass on GCC's PTX]({FIGURE})"
    return "\n".join(
        [
            *lines,
            "",
            f"Ratios are geometric means, and code size counts SASS instructions. {speed}",
            "",
            picture,
        ]
    )


def table(labs: Mapping[str, Lab]) -> str:
    """Of the times, where there are any."""
    core = subset(labs["aggregates"], "core")
    return f"```text\n{summary(core, [TIME if has(core, TIME) else SIZE])}\n```"


def rewritten(text: str, parts: Mapping[str, str]) -> str:
    """`text` with each part between its markers, `<!-- results:NAME -->` and `<!-- /results:NAME -->`."""
    for name, part in parts.items():
        opening, closing = f"<!-- results:{name} -->", f"<!-- /results:{name} -->"
        old = re.search(f"{opening}.*?{closing}", text, re.DOTALL)
        if old is None:
            raise UsageError(f"the README lacks the markers {opening} and {closing}")
        text = f"{text[: old.start()]}{opening}\n{part}\n{closing}{text[old.end() :]}"
    return text


@style.styled()
def headline(labs: Mapping[str, Lab]) -> Plot:
    """Each half shows time where its study has times, and otherwise code size."""
    core, gcc = subset(labs["aggregates"], "core"), proposals.alone(labs["gcc-proposals"])
    metrics = [TIME if has(lab) else SIZE for lab in (core, gcc)]
    byref = aggregates.against(core, "copy").comparison(metrics[0])
    each = Question(gcc, {"passes": "none"}).comparison(metrics[1])
    notes = [
        f"Left: hollow where the kernel writes its struct and keeps the copy. {captions.origin(core)}",
        f"Right: geometric means, and each kernel behind them. {captions.origin(gcc)}",
        "copy, GCC's byref and the passes are ptxlab's work, and not the compilers'.",
    ]
    figure = Plot(10.0, 4.7, "What changes a kernel, once ptxas has done its work", notes)
    toolchains = list(byref.ratios["toolchain"].unique())
    left, right = style.panels(
        figure, 1, 2, Looks(core).keys([*toolchains]) | Looks(gcc).keys([proposals.GCC])
    )

    names = list(byref.ratios.groupby("benchmark")["ratio"].prod().sort_values(kind="stable").index)
    gaps = byref.skipped[byref.skipped["benchmark"].isin(names)]
    draw_ratios(left, Looks(core), byref.ratios, gaps, names, toolchains)
    style.ratio_axis(left, [*byref.ratios["lo"], *byref.ratios["hi"]], 8)
    left.set(
        title=f"{captions.capital(captions.name(metrics[0]))} with byref, to a copy", xlabel=direction(byref)
    )

    drawn = each.means[each.means["benchmarks"] > 0].sort_values("ratio", kind="stable")
    draw_means(
        right, Looks(gcc), each, drawn, [Labels(gcc).setting(mean) for mean in drawn.to_dict("records")]
    )
    right.set_title(f"{captions.capital(captions.name(metrics[1]))} with each pass, to GCC as it is")
    return figure
