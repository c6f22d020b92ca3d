"""What reading a kernel's struct in place buys, and where it loses."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import captions, tables
from ptxlab.analysis.captions import SIZE, Labels
from ptxlab.analysis.compare import TIME
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.studies.prose import Prose, Question, bullets, code, on_speed
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab

_PATTERNS = {"size_uniform": "one index for a whole block", "size_per_thread": "an index for each thread"}


def against(lab: Lab, mode: str) -> Question:
    return Question(subset(lab, aggregates=[mode, "byref"]), {"aggregates": mode})


def losses(lab: Lab) -> tables.Table:
    """Every row where byref is larger or slower than another mode of the same compiler."""
    labels, lines = Labels(lab), []
    for mode in ("copy", "default"):
        question = against(lab, mode)
        for toolchain in lab.variants["toolchain"].unique():
            for effect in question.effects(toolchain=toolchain):
                lines += [
                    (row.benchmark, labels.compiler(toolchain), mode, captions.name(effect.metric), row.ratio)
                    for row in effect.cases(UP).itertuples()
                ]
    frame = pd.DataFrame(lines, columns=["benchmark", "compiler", "against", "in", "ratio"])
    note = "A time is listed only where its whole interval lies above 1."
    return tables.from_frame(lab, "Where byref loses", frame, {"ratio": captions.exact_ratio}, [note])


def answer(lab: Lab) -> Prose:
    labels = Labels(lab)
    names = {toolchain: labels.compiler(toolchain) for toolchain in lab.variants["toolchain"].unique()}
    copy, default = against(lab, "copy"), against(lab, "default")
    return Prose(
        [
            "**With `byref` in place of a copy on entry:**",
            bullets(f"{name}: {copy.full(toolchain=toolchain)}." for toolchain, name in names.items()),
            "**With `byref` in place of what each compiler does today:**",
            bullets(f"{name}: {default.full(toolchain=toolchain)}." for toolchain, name in names.items()),
            "**By struct size and access pattern,** as ratios of `byref` to `copy`:",
            bullets(line for toolchain, name in names.items() for line in _by_size(copy, toolchain, name)),
            "And to `default`:",
            bullets(line for toolchain, name in names.items() for line in _by_size(default, toolchain, name)),
            "**Where it loses:**",
            bullets(
                f"{name}, against {code(mode)}: {_lost(question, toolchain)}."
                for toolchain, name in names.items()
                for mode, question in (("copy", copy), ("default", default))
            ),
            _hidden_copies(lab, names),
            _fallbacks(lab),
            on_speed(lab),
        ]
    )


def finding(lab: Lab) -> str:
    labels, copy, today = Labels(lab), against(lab, "copy"), against(lab, "default")
    toolchains = lab.variants["toolchain"].unique()
    clauses = [f"with {labels.compiler(name)} {copy.brief(toolchain=name)}" for name in toolchains]
    kernels = captions.counted(copy.effects(toolchain=toolchains[0])[0].mean["benchmarks"], "kernel")
    text = (
        f"**Reading a kernel's struct in place (`byref`) against copying it,** over {kernels}: "
        f"{'; '.join(clauses)}."
    )
    for name in toolchains:
        judged = today.effect(TIME, toolchain=name) or today.effect(SIZE, toolchain=name)
        if judged and judged.verdict in UP:
            text += (
                f" Against what {labels.compiler(name)} does by itself, though, {judged.brief()}, "
                f"losing on {judged.examples(UP, 3)}."
            )
    return text


def _by_size(question: Question, toolchain: str, name: str) -> list[str]:
    lines = []
    for family, pattern in _PATTERNS.items():
        parts = []
        for effect in question.effects(toolchain=toolchain):
            own = effect.ratios[effect.ratios["benchmark"].str.startswith(f"{family}@")]
            own = own.assign(size=[int(b.partition("@")[2]) for b in own["benchmark"]]).sort_values("size")
            ends = own.iloc[[0, -1]] if len(own) > 1 else own
            steps = [
                f"{captions.ratio(r.ratio)} ({r.verdict}) at {r.size:,} bytes" for r in ends.itertuples()
            ]
            parts += [f"{captions.name(effect.metric)} {' and '.join(steps)}"] * bool(steps)
        lines += [f"{name}, {pattern}: {'; '.join(parts)}."] * bool(parts)
    return lines


def _lost(question: Question, toolchain: str) -> str:
    parts = []
    for effect in question.effects(toolchain=toolchain):
        word = UP[effect.metric == SIZE]
        parts.append(f"{word} on {effect.examples(UP) or 'no kernel'}")
    return "; ".join(parts) or "there is nothing to compare"


def _hidden_copies(lab: Lab, names: dict[str, str]) -> str:
    """Copies that cost code although the kernel has no stack."""
    question, parts = against(lab, "copy"), []
    for toolchain, name in names.items():
        rows = subset(lab, toolchain=toolchain, aggregates="copy", status="ok").variants
        stackless = rows["benchmark"][(rows["ptx_local_bytes"] > 0) & (rows["stack_bytes"] == 0)]
        if effect := question.effect(SIZE, toolchain=toolchain):
            count = effect.cases(DOWN)["benchmark"].isin(stackless).sum()
            parts += [f"{captions.counted(count, 'kernel')} of {name}"] * bool(count)
    return (
        f"**No stack does not mean no copy.** In {captions.listed(parts)}, ptxas moves the `copy` out of "
        "local memory and reports no stack, yet the code is larger than with `byref`."
    ) * bool(parts)


def _fallbacks(lab: Lab) -> str:
    names = subset(lab, aggregates="byref", aggregates_effective="copy").variants["benchmark"].unique()
    return (
        "Reading in place is wrong for a kernel that may write its parameter, so "
        f"{captions.listed(map(code, names))} kept a copy and stay out of the means."
    ) * bool(len(names))
