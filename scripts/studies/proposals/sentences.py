"""The notebook's answer and the README's finding."""

from __future__ import annotations

from ptxlab.analysis import captions
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, TIME
from ptxlab.results.frames import Lab
from ptxlab.results.records import Variant
from scripts.studies.compilers import GCC, REFERENCE
from scripts.studies.proposals.changes import CATALOGUE, Advice, Proposal, ranked
from scripts.studies.proposals.evidence import timed_throughout
from scripts.studies.proposals.trials import LARGE, Trial, needed, to_clang, variant
from scripts.studies.prose import Effect, Prose, answered, claim, paragraph

_STRUCTS, _COPY, _PEEL, _MEMCPY = _LEADERS = (
    variant("param-aggregates+promote-frame"),
    variant("inline-memcpy+param-byref"),
    variant(toolchain="gcc-peel"),
    variant("inline-memcpy"),
)


def _proposal(lab: Lab, tried: Variant) -> Proposal:
    return next(p for p in ranked(lab) if p.trial.tried == tried)


def _gaps(lab: Lab) -> tuple[Effect, Effect]:
    """GCC's time to clang's with no passes and with all, on the same workloads."""
    names = timed_throughout(lab)
    before, after = (needed(to_clang(lab, chain).over(TIME, names), TIME) for chain in ("none", "all"))
    return before, after


def _leaders_are_narrow(lab: Lab) -> bool:
    """Whether those four changes head the list, and each halves the time of one or two workloads."""
    top = ranked(lab)[: len(_LEADERS)]
    halved = [sum(k.ratio < 1 / LARGE for k in p.trial.workloads) for p in top]
    return {p.trial.tried for p in top} == set(_LEADERS) and all(1 <= count <= 2 for count in halved)


def verdict(lab: Lab) -> str:
    """The paragraph on what to change, which also opens the maintainers' page."""
    gain = {p.trial.tried: p.predicted for p in ranked(lab)}
    whole = needed(Trial(lab, variant("all"), variant()).measured, TIME)
    together = needed(CATALOGUE.together.trial(lab).predicted, COST)
    calls = "complex_horner", "tint"
    return paragraph(
        claim(
            _leaders_are_narrow(lab)
            and all(abs(p.predicted.singles.median() - 1) < 0.02 for p in ranked(lab)),
            "**No change speeds up the typical workload, but four of them each cure a large loss in one or "
            "two.**",
        ),
        "None of the four was timed by itself there, so these gains are predicted. Passing structs by value "
        f"cuts the time of {gain[_STRUCTS].named(*calls)}. Not copying a struct that is only read does so "
        f"for {gain[_COPY].named('video_filter')}, `-fpeel-loops` for {gain[_PEEL].named('kmeans')}, and "
        f"copying blocks inline for {gain[_MEMCPY].named('particles')}.",
        claim(
            all(abs(whole.on(name) / gain[_STRUCTS].on(name) - 1) < 0.2 for name in calls),
            f"Times measured with all of ptxlab's passes bear out the first: {whole.named(*calls)}.",
        ),
        f"Together with two smaller changes, the four are predicted to take GCC to {together.figure} its "
        f"time over {together.count} workloads{together.sway}.",
    )


@answered
def answer(lab: Lab) -> Prose:
    labels, (before, after) = Labels(lab), _gaps(lab)
    predicate, peel = _proposal(lab, variant("predicate")), _proposal(lab, _PEEL)
    branches = needed(predicate.trial.measured, TIME)
    behind = before.singles[before.singles > LARGE].index[::-1]
    rest = needed(to_clang(lab, "none").over(TIME, list(before.singles.index.drop(behind))), TIME)
    idle = [_proposal(lab, variant(name)) for name in ("reg-args", "reuse-regs", "promote-frame")]
    return Prose(
        [
            verdict(lab),
            paragraph(
                claim(
                    predicate.advice is Advice.MIXED,
                    f"Predication was measured to help {branches.named('interpreter')} and to hurt "
                    f"{branches.named('convolution', 'ray_triangle')}.",
                ),
                claim(
                    all(p.advice is Advice.SKIP for p in idle),
                    "Arguments in `.reg`, reusing registers, and promoting frame slots with no other change "
                    "gain nothing.",
                ),
            ),
            paragraph(
                f"On the {before.count} workloads that were timed throughout, {labels.compiler(GCC)} takes "
                f"{before.figure} the time of {labels.compiler(REFERENCE)} (95% interval {before.interval}), "
                "with no passes on either and both reading structs in place. With all passes on both it "
                f"takes {after.figure} ({after.interval}){after.sway}.",
                claim(
                    len(behind) and rest.has_no_direction and abs(rest.mean.ratio - 1) < 0.02,
                    f"The gap without passes comes from {before.named(*behind)}.",
                ),
                claim(
                    list(after.singles[after.singles > LARGE].index) == ["kmeans"]
                    and peel.predicted.on("kmeans") < 1 / LARGE,
                    "Of those the passes leave only `kmeans`, which needs `-fpeel-loops`.",
                ),
            ),
        ]
    )


@answered
def finding(lab: Lab) -> str:
    before, after = _gaps(lab)
    measured = needed(Trial(lab, variant("all"), variant()).measured, TIME)
    return paragraph(
        claim(_leaders_are_narrow(lab), "**A few changes to GCC would each cure a large loss.**"),
        "Passing structs by value heads a [ranked list](docs/gcc-proposals.md) of changes that help one or "
        "two workloads each: with GCC's PTX rewritten, `complex_horner` was measured at "
        f"{captions.ratio(measured.on('complex_horner'))} its time.",
        f"With both compilers reading structs in place, GCC takes {before.figure} clang's time over "
        f"{before.count} timed workloads, and {after.figure} once the PTX of both is rewritten.",
    )
