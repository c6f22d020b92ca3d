"""The notebook's answer and the README's finding."""

from __future__ import annotations

from ptxlab.analysis import captions
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import COST, TIME
from ptxlab.results.frames import Lab
from ptxlab.results.records import Variant
from scripts.studies.compilers import GCC, REFERENCE
from scripts.studies.proposals.changes import Advice, Proposal, ranked
from scripts.studies.proposals.evidence import timed_throughout
from scripts.studies.proposals.trials import NOTABLE, Trial, needed, to_clang, variant
from scripts.studies.prose import Effect, Prose, answered, claim, paragraph

_PEEL, _INLINE = variant(toolchain="gcc-peel"), variant(toolchain="gcc-inline")
_STRUCTS, _MEMCPY = variant("param-aggregates+promote-frame"), variant("inline-memcpy")
_COPY = variant("inline-memcpy+param-byref")
# A kernel's ratio beyond this, either way, is a large one.
_LARGE = 2.0


def _by_variant(lab: Lab, held_out: Lab) -> dict[Variant, Proposal]:
    """In rank order."""
    return {proposal.trial.tried: proposal for proposal in ranked(lab, held_out)}


def _gaps(lab: Lab) -> tuple[Effect, Effect]:
    """GCC's time to clang's with no passes and with all, on the same workloads."""
    names = timed_throughout(lab)
    before, after = (needed(to_clang(lab, chain).over(TIME, names), TIME) for chain in ("none", "all"))
    return before, after


def verdict(lab: Lab, held_out: Lab) -> str:
    """The paragraph on what to change, which also opens the maintainers' page."""
    found = _by_variant(lab, held_out)
    peel, structs, copy, memcpy = (found[own].predicted for own in (_PEEL, _STRUCTS, _COPY, _MEMCPY))
    peeled, inlined = (needed(found[own].outside.predicted, COST) for own in (_PEEL, _INLINE))
    whole, calls = needed(Trial(lab, variant("all"), variant()).measured, TIME), ("complex_horner", "tint")
    means = [effect for p in found.values() for effect in (p.predicted, p.outside.predicted) if effect]
    return paragraph(
        claim(next(iter(found)) == _PEEL, "**Turning on `-fpeel-loops` at -O2 would pay most.**"),
        f"A model predicts that it takes GCC's code to {peel.figure} its time on the {peel.count} workloads"
        f"{peel.sway}. On {peeled.count} held-out workloads in CUDA, written after the main passes, it "
        f"predicts {peeled.figure}{peeled.sway}.",
        claim(
            set(list(found)[1:3]) == {_INLINE, _STRUCTS},
            f"Next come higher limits on inlining ({inlined.figure} on the held-out workloads"
            f"{inlined.sway}), and passing structs by value, which is predicted to cure "
            f"{structs.named(*calls)}.",
        ),
        claim(
            all(abs(whole.on(name) / structs.on(name) - 1) < 0.2 for name in calls),
            f"Their measured times with all passes bear that out ({' and '.join(_ratios(whole, calls))}).",
        ),
        claim(
            max(copy.on("video_filter"), memcpy.on("particles")) < 1 / _LARGE,
            f"Two changes to how structs are copied are predicted to cure {copy.named('video_filter')} and "
            f"{memcpy.named('particles')}.",
        ),
        claim(
            all(abs(effect.singles.median() - 1) < NOTABLE for effect in means),
            f"Each gain comes from a few kernels: no change moves the median workload by {NOTABLE:.0%}.",
        ),
    )


def _ratios(effect: Effect, names: tuple[str, ...]) -> list[str]:
    return [captions.ratio(effect.on(name)) for name in names]


@answered
def answer(lab: Lab, held_out: Lab) -> Prose:
    labels, (before, after) = Labels(lab), _gaps(lab)
    found = _by_variant(lab, held_out)
    predicate, peel = found[variant("predicate")], found[_PEEL]
    branches = needed(predicate.trial.measured, TIME)
    behind = before.singles[before.singles > _LARGE].index[::-1]
    rest = needed(to_clang(lab, "none").over(TIME, list(before.singles.index.drop(behind))), TIME)
    idle = [found[variant(name)] for name in ("reg-args", "reuse-regs", "promote-frame")]
    return Prose(
        [
            verdict(lab, held_out),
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
                    list(after.singles[after.singles > _LARGE].index) == ["kmeans"]
                    and peel.predicted.on("kmeans") < 1 / _LARGE,
                    "Of those the passes leave only `kmeans`, which needs `-fpeel-loops`.",
                ),
            ),
        ]
    )


@answered
def finding(lab: Lab) -> str:
    before, after = _gaps(lab)
    cures = {_PEEL: "kmeans", _STRUCTS: "complex_horner", _MEMCPY: "particles"}
    gains = [needed(Trial(lab, tried, variant()).predicted, COST).on(name) for tried, name in cures.items()]
    return paragraph(
        claim(max(gains) < 1 / _LARGE, "**A few changes to GCC would each cure a large loss.**"),
        "Unrolling short loops, passing structs by value and copying them inline are each predicted to make "
        f"a workload {1 / max(gains):.1f} to {1 / min(gains):.0f} times as fast, and are on a "
        "[ranked list](docs/gcc-proposals.md) for GCC's maintainers.",
        f"With both compilers reading structs in place, GCC takes {before.figure} clang's time over "
        f"{before.count} timed workloads, and {after.figure} once the PTX of both is rewritten.",
    )
