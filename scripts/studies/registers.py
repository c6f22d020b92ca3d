"""Virtual, live and physical registers, and whether allocating them in PTX matters."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import SIZE
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab
from scripts.studies.prose import Prose, Question, bullets, code

PASS = "reuse-regs"
_KINDS = {"virtual_regs": "virtual", "max_live_words": "live", "registers": "physical"}
_PREDICTORS = ("virtual", "live")
# About the standard error of a rank correlation of 0.8 over fifty kernels.
_TELLING_GAP = 0.05


def as_compiled(lab: Lab) -> Lab:
    return subset(lab, passes="none")


def _kinds(lab: Lab) -> pd.DataFrame:
    labels, lines = Labels(lab), []
    for toolchain, own in subset(as_compiled(lab), status=USABLE).variants.groupby("toolchain", sort=False):
        counts = own[list(_KINDS)].rename(columns=_KINDS)
        ranks = counts.corr(method="spearman")["physical"]
        line = {"compiler": labels.compiler(toolchain), "kernels": len(own), **counts.median()}
        lines.append(line | {f"ρ, {kind}": ranks[kind] for kind in _PREDICTORS})
    return pd.DataFrame(lines)


def kinds(lab: Lab) -> tables.Table:
    """The median of each kind of register, and how well the first two predict the third."""
    note = (
        "Virtual registers are those that the PTX declares. Live is the most 32-bit words alive at "
        "once in the PTX. Physical registers are ptxas's. ρ is Spearman's rank correlation with those."
    )
    formats = {f"ρ, {kind}": "{:.2f}".format for kind in _PREDICTORS}
    return tables.from_frame(as_compiled(lab), "Registers of the median kernel", _kinds(lab), formats, [note])


def answer(lab: Lab) -> Prose:
    labels, frame = Labels(lab), _kinds(lab)
    question = Question(lab, {"passes": "none"})
    live, virtual = frame["ρ, live"], frame["ρ, virtual"]
    gap = (live - virtual).abs().max()
    reuse, identical = [], []
    for toolchain in lab.variants["toolchain"].unique():
        declared, physical, size = (
            question.effect(metric, toolchain=toolchain, passes=PASS)
            for metric in ("virtual_regs", "registers", SIZE)
        )
        if declared and physical and size:
            identical += list(size.ratios["identical_code"])
            reuse.append(
                f"{labels.compiler(toolchain)}: {declared.brief()} and the SASS is identical on "
                f"{size.identical}; {physical.full()}, and {size.brief()}."
            )
    changed = len(identical) - sum(identical)
    return Prose(
        [
            "**How the three counts relate,** in the median kernel:",
            bullets(
                f"{row['compiler']} declares {row['virtual']:g} registers and has at most "
                f"{row['live']:g} words alive, and ptxas uses {row['physical']:g}."
                for row in frame.to_dict("records")
            ),
            "As a guide to ptxas's count, the rank correlation ρ runs from "
            f"{live.min():.2f} to {live.max():.2f} for liveness, and from {virtual.min():.2f} to "
            f"{virtual.max():.2f} for the declarations. For any one compiler the two differ by at most "
            f"{gap:.2f}{', which is too little to prefer either' if gap < _TELLING_GAP else ''}.",
            f"**Does reusing registers in PTX change the SASS?** {'Yes, in' if changed else 'No: in'} "
            f"{changed} of {len(identical)} builds. With {code(PASS)}:",
            bullets(reuse),
            question.left_out(),
            "This study takes no times, and claims nothing about speed.",
        ]
    )
