"""What reading a kernel's struct in place buys, and where it loses."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import captions, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import SIZE, TIME, upload_notes
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset
from ptxlab.display.words import counted, listed
from ptxlab.results.frames import Lab
from scripts.studies.prose import NOTHING, Prose, Question, bullets, code, on_speed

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
    real = against(subset(lab, "workload"), "default")
    return Prose(
        [
            "**With `byref` in place of what each compiler does today:**",
            bullets(f"{name}: {default.full(toolchain=toolchain)}." for toolchain, name in names.items()),
            default.left_out(),
            "On the real workloads alone:",
            bullets(f"{name}: {real.full(toolchain=toolchain)}." for toolchain, name in names.items()),
            "**With `byref` in place of a synthetic copy on entry:**",
            bullets(f"{name}: {copy.full(toolchain=toolchain)}." for toolchain, name in names.items()),
            copy.left_out(),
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
            *upload_notes(lab.variants),
            on_speed(lab),
        ]
    )


def finding(lab: Lab) -> str:
    labels, real = Labels(lab), subset(lab, "workload")
    today, copy = against(real, "default"), against(real, "copy")

    sentences = ["**Reading a kernel's struct in place (`byref`), on the real workloads.**"]
    names = {toolchain: labels.compiler(toolchain) for toolchain in lab.variants["toolchain"].unique()}
    for toolchain, name in names.items():
        if effect := today.main(toolchain=toolchain):
            sentences.append(f"Against what {name} does today, {effect.brief()}.")
    copied = [own.brief(f"{name}'s code") for key, name in names.items() if (own := copy.main(toolchain=key))]
    if copied:
        sentences.append(f"Against a synthetic copy for each thread, {', and '.join(copied)}.")
    return " ".join([*sentences, today.left_out([TIME if today.has(TIME) else SIZE])]).strip()


def _by_size(question: Question, toolchain: str, name: str) -> list[str]:
    lines = []
    for family, pattern in _PATTERNS.items():
        parts = []
        for effect in question.effects(toolchain=toolchain):
            own = effect.ratios[effect.ratios["family"] == family]
            sizes = question.lab.benchmarks["parameter"][own["benchmark"]]
            own = own.assign(size=sizes.to_numpy(int)).sort_values("size")
            ends = own.iloc[[0, -1]] if len(own) > 1 else own
            steps = [
                f"{captions.ratio(r.ratio)} ({r.verdict}) at {r.size:,} bytes" for r in ends.itertuples()
            ]
            if steps:
                parts.append(f"{captions.name(effect.metric)} {' and '.join(steps)}")
        if parts:
            lines.append(f"{name}, {pattern}: {'; '.join(parts)}.")
    return lines


def _lost(question: Question, toolchain: str) -> str:
    parts = []
    for effect in question.effects(toolchain=toolchain):
        word = UP[effect.metric == SIZE]
        parts.append(f"{word} on {effect.examples(UP) or 'no kernel'}")
    return "; ".join(parts) or NOTHING


def _hidden_copies(lab: Lab, names: dict[str, str]) -> str:
    """Copies that cost code although the kernel has no stack."""
    question, parts = against(lab, "copy"), []
    for toolchain, name in names.items():
        rows = subset(lab, toolchain=toolchain, aggregates="copy", status=USABLE).variants
        stackless = rows["benchmark"][(rows["ptx_local_bytes"] > 0) & (rows["stack_bytes"] == 0)]
        effect = question.effect(SIZE, toolchain=toolchain)
        if effect and (count := effect.cases(DOWN)["benchmark"].isin(stackless).sum()):
            parts.append(f"{counted(count, 'kernel')} of {name}")
    if not parts:
        return ""
    return (
        f"**No stack does not mean no copy.** In {listed(parts)}, ptxas moves the `copy` out of "
        "local memory and reports no stack, yet the code is larger than with `byref`."
    )
