"""Virtual, live and physical registers, and whether allocating them in PTX matters."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import stats

from ptxlab.analysis import captions, plots, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import SIZE
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab
from ptxlab.statistics import Floats
from scripts.studies import figures
from scripts.studies.prose import Effect, Prose, Question, answered, claim, paragraph

PASS = "reuse-regs"
_KINDS = {"virtual_regs": "virtual", "max_live_words": "live", "registers": "physical"}
_PREDICTORS = ("virtual", "live")
_RESAMPLES = 2000


def as_compiled(lab: Lab) -> Lab:
    return subset(lab, passes="none")


def _kinds(lab: Lab) -> pd.DataFrame:
    labels, lines = Labels(lab), []
    for toolchain, own in subset(as_compiled(lab), status=USABLE).variants.groupby("toolchain", sort=False):
        counts = own[list(_KINDS)].rename(columns=_KINDS)
        ranks = counts.corr(method="spearman")["physical"]
        line = {"compiler": labels.compiler(toolchain), "kernels": len(own), **counts.median()}
        lo, hi = _advantage_of_liveness(counts.to_numpy(float))
        lines.append(line | {f"ρ, {kind}": ranks[kind] for kind in _PREDICTORS} | {"lo": lo, "hi": hi})
    return pd.DataFrame(lines)


def _advantage_of_liveness(counts: Floats) -> Floats:
    """A 95% bootstrap interval, across kernels, for how much higher ρ is for live than for virtual."""
    drawn = counts[np.random.RandomState(0).randint(len(counts), size=(_RESAMPLES, len(counts)))]
    virtual, live, physical = stats.zscore(stats.rankdata(drawn, axis=1), axis=1).transpose(2, 0, 1)
    return np.quantile(((live - virtual) * physical).mean(axis=1), [0.025, 0.975])


def kinds(lab: Lab) -> tables.Table:
    """The median of each kind of register, and how well the first two predict the third."""
    note = (
        "Virtual registers are those that the PTX declares. Live is the most 32-bit words alive at "
        "once in the PTX. Physical registers are ptxas's. ρ is Spearman's rank correlation with those. "
        "The difference is ρ for live less ρ for virtual, as a 95% bootstrap interval across kernels."
    )
    frame = _kinds(lab)
    frame["difference"] = frame.pop("lo").map("{:+.2f} to ".format) + frame.pop("hi").map("{:+.2f}".format)
    formats = {f"ρ, {kind}": "{:.2f}".format for kind in _PREDICTORS}
    return tables.from_frame(as_compiled(lab), "Registers of the median kernel", frame, formats, [note])


def _reuse(lab: Lab, metric: str) -> dict[str, Effect]:
    labels, question = Labels(lab), Question(lab, {"passes": "none"})
    names = lab.variants["toolchain"].unique()
    return {labels.compiler(name): question.of(metric, toolchain=name, passes=PASS) for name in names}


@answered
def answer(lab: Lab) -> Prose:
    frame = _kinds(lab)
    declared, physical, size = ([*_reuse(lab, m).values()] for m in ("virtual_regs", "registers", SIZE))
    left = [effect.mean.ratio for effect in declared]
    counts, identical = (pd.concat([e.ratios for e in own]) for own in (physical, size))
    verdicts = counts["verdict"].value_counts()
    ranks = frame[[f"ρ, {kind}" for kind in _PREDICTORS]].to_numpy()
    return Prose(
        [
            paragraph(
                claim(
                    all(effect.is_level for effect in (*physical, *size)),
                    "**A back end gains nothing by reusing registers in its PTX.**",
                ),
                f"Reuse cuts the declared registers to between {captions.ratio(min(left))} and "
                f"{captions.ratio(max(left))}, depending on the compiler.",
                f"Yet ptxas then uses the same number of physical registers in {verdicts.get('same', 0)} of "
                f"{len(counts)} builds, fewer in {verdicts.get('smaller', 0)} and more in "
                f"{verdicts.get('larger', 0)}, and in {identical['identical_code'].sum()} it makes the very "
                "same machine code.",
            ),
            paragraph(
                claim(
                    ranks.min() > 0.5 and ranks.max() < 0.9,
                    "Both the declared and the live registers of the PTX are rough guides to the physical "
                    f"ones, with rank correlations from {ranks.min():.2f} to {ranks.max():.2f}.",
                ),
                claim(
                    ((frame["lo"] < 0) & (frame["hi"] > 0)).all(),
                    f"These {frame['kernels'].max()} kernels do not show either to be the better guide.",
                ),
                "This study takes no times, and claims nothing about speed.",
            ),
        ]
    )


@answered
def figure(lab: Lab) -> plots.Plot:
    headings = {"virtual_regs": "Registers that the PTX declares", "registers": "Registers that ptxas uses"}
    panels = {heading: _reuse(lab, metric) for metric, heading in headings.items()}
    return figures.effects(lab, "Registers with reuse-regs, to the same compiler without it", panels)
