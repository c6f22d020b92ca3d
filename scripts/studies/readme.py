"""The parts of the README that come from the results: three findings, one figure and one table."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ptxlab.analysis import captions
from ptxlab.analysis.compare import SIZE, TIME, default_baseline, upload_notes
from ptxlab.analysis.pairing import usable
from ptxlab.analysis.plots import style
from ptxlab.analysis.plots.ratios import direction, draw_ratios
from ptxlab.analysis.plots.style import Looks, Plot
from ptxlab.analysis.subset import has, subset
from ptxlab.analysis.summary import summary
from ptxlab.display.words import capital, listed
from ptxlab.errors import UsageError
from ptxlab.results.frames import Lab
from scripts.studies import aggregates, history, proposals
from scripts.studies.prose import PARTLY_TIMED, Question

FIGURE = "docs/figures/headline.png"


def findings(labs: Mapping[str, Lab]) -> str:
    """`labs` has each published study under its name."""
    found = {
        "aggregates": aggregates.finding(labs["aggregates"]),
        "gcc-proposals": proposals.finding(labs["gcc-proposals"]),
        "llvm-history": history.finding(labs["llvm-history"], labs["aggregates"]),
    }
    lines = [
        f"{n}. {text} [Notebook](notebooks/{name}.ipynb)" for n, (name, text) in enumerate(found.items(), 1)
    ]
    rows = [labs[name].variants for name in found]
    cards = dict.fromkeys(card for own in rows for card in own["gpu"][own[TIME].notna()])
    notes = [
        "Ratios are geometric means, with a 95% interval across kernels; a kernel that alone moves one by 3%",
        "or more is named. The passes were written for these kernels, so others may gain less.",
        f"Times are from {listed(cards)}." if cards else captions.NOT_TIMED,
    ]
    if any(has(labs[name]) and usable(labs[name].variants)[TIME].isna().any() for name in found):
        notes.append(PARTLY_TIMED)
    notes += upload_notes(labs["aggregates"].variants)
    picture = f"![byref against each compiler's default, and each pass on GCC's PTX]({FIGURE})"
    return "\n\n".join(["\n".join(lines), " ".join(notes), picture])


def table(labs: Mapping[str, Lab]) -> str:
    """What `make` prints: of the times, where there are any."""
    core = subset(labs["aggregates"], "core")
    printed = summary(core, [TIME if has(core, TIME) else SIZE], default_baseline(core.variants))
    return f"```text\n{printed}\n```"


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
    byref = aggregates.against(core, "default").comparison(metrics[0])
    each = Question(gcc, {"passes": "none"}).comparison(metrics[1])
    untimed = [p.name for p in proposals.ranked(gcc) if p.others_timed and p.time is None]
    notes = [
        f"Left: hollow where the kernel writes its struct and keeps a copy. {captions.origin(core)}",
        *upload_notes(core.variants),
        f"Right: geometric means over {each.means['benchmarks'].max()} kernels, and each kernel behind them.",
        *captions.about_means(each),
        *(f"No kernel that {name} changes was timed." for name in untimed),
        captions.origin(gcc),
        "GCC's byref and the passes are ptxlab's work, and not the compilers'.",
    ]
    figure = Plot(10.0, 5.6, "What changes a kernel, once ptxas has done its work", notes)
    toolchains = list(byref.ratios["toolchain"].unique())
    left, right = style.panels(
        figure, 1, 2, Looks(core).keys([*toolchains]) | Looks(gcc).keys([proposals.GCC])
    )

    names = list(byref.ratios.groupby("benchmark")["ratio"].prod().sort_values(kind="stable").index)
    gaps = byref.skipped[byref.skipped["benchmark"].isin(names)]
    draw_ratios(left, Looks(core), byref.ratios, gaps, names, toolchains)
    style.ratio_axis(left, [*byref.ratios["lo"], *byref.ratios["hi"]], 8)
    left.set(
        title=f"{capital(captions.name(metrics[0]))} with byref, to the compiler's default",
        xlabel=direction(byref),
    )

    drawn = each.means[(each.means["benchmarks"] > 0) & ~each.means["passes"].isin(untimed)]
    drawn = drawn.sort_values("ratio", kind="stable")
    right.set_title(f"{capital(captions.name(metrics[1]))} with each pass, to GCC as it is")
    return figure
