"""The compilers against clang, and each level against -O2."""

from __future__ import annotations

from ptxlab.analysis import captions
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import SIZE, TIME
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset
from ptxlab.display.words import listed
from ptxlab.results.frames import Lab
from scripts.studies.prose import Prose, Question, bullets, code, on_speed

REFERENCE, LEVEL = "clang", "O2"


def without_loops(lab: Lab) -> Lab:
    """The kernels in which clang's own PTX has no loop. Elsewhere code size mostly measures unrolling."""
    rows = subset(lab, toolchain=REFERENCE, opt=LEVEL, passes="none", status=USABLE).variants
    return subset(lab, benchmark=rows["benchmark"][rows["loops"] == 0])


def answer(lab: Lab) -> Prose:
    labels, usual = Labels(lab), subset(lab, opt=LEVEL)
    names = {toolchain: labels.compiler(toolchain) for toolchain in lab.variants["toolchain"].unique()}
    others = {toolchain: name for toolchain, name in names.items() if toolchain != REFERENCE}
    everything, workloads, straight = (
        Question(part, {"toolchain": REFERENCE})
        for part in (usual, subset(usual, "workload"), without_loops(usual))
    )
    levels = Question(lab, {"opt": LEVEL})
    return Prose(
        [
            f"**At -{LEVEL}, against {labels.compiler(REFERENCE)}:**",
            bullets(
                f"{name}: {everything.full(toolchain=toolchain)}.{_extremes(everything, toolchain)}"
                for toolchain, name in others.items()
            ),
            everything.left_out(),
            "**On the real workloads alone:**",
            bullets(f"{name}: {workloads.full(toolchain=toolchain)}." for toolchain, name in others.items()),
            "**On the kernels in which clang's PTX has no loop,** where its unrolling "
            "does not blur code size:",
            bullets(f"{name}: {straight.full(toolchain=toolchain)}." for toolchain, name in others.items()),
            f"**Each level against the same compiler's -{LEVEL}:**",
            bullets(f"{name}: {_levels(levels, toolchain)}." for toolchain, name in names.items()),
            levels.left_out(),
            _miscompiled(lab),
            on_speed(lab),
        ]
    )


def _extremes(question: Question, toolchain: str) -> str:
    effect = question.main(toolchain=toolchain)
    if effect is None:
        return ""
    ends = ("Fastest", "Slowest") if effect.metric == TIME else ("Smallest", "Largest")
    cases = (effect.cases(verdicts).head(1) for verdicts in (DOWN, UP))
    return f" The median kernel stands at {effect.median} the {captions.name(effect.metric)}." + "".join(
        f" {end} beside clang: {code(row.benchmark)} ({captions.ratio(row.ratio)})."
        for end, found in zip(ends, cases, strict=True)
        for row in found.itertuples()
    )


def _levels(question: Question, toolchain: str) -> str:
    parts = []
    for level in question.lab.variants["opt"].unique():
        if effect := question.effect(SIZE, toolchain=toolchain, opt=level):
            brief = question.brief(toolchain=toolchain, opt=level)
            parts.append(f"at -{level} {brief}, with identical SASS on {effect.identical}")
        elif level != LEVEL:
            statuses = subset(question.lab, toolchain=toolchain, opt=level).variants["status"].unique()
            parts.append(f"-{level} is {listed(statuses) or 'not built'}")
    return "; ".join(parts)


def _miscompiled(lab: Lab) -> str:
    rows, labels = lab.variants, Labels(lab)
    failed = rows[~rows["status"].isin([*USABLE, "unsupported"])]
    parts = [
        f"{code(benchmark)} is {code(status)} with {labels.compiler(toolchain)} at "
        + listed(f"-{level}" for level in own["opt"])
        for (benchmark, toolchain, status), own in failed.groupby(["benchmark", "toolchain", "status"])
    ]
    return f"**Failures:** {'; '.join(parts)}." if parts else "No compiler failed on any kernel."
