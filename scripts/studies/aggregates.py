"""What reading a kernel's struct in place buys, and where it loses."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import captions, plots, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import TIME, upload_notes
from ptxlab.analysis.means import UP
from ptxlab.analysis.subset import subset
from ptxlab.results.frames import Lab
from scripts.studies import figures
from scripts.studies.prose import Effect, Prose, Question, answered, claim, paragraph, value

_GCC, _CLANG = "gcc", "clang"


def against(lab: Lab, mode: str) -> Question:
    return Question(subset(lab, aggregates=[mode, "byref"]), {"aggregates": mode})


def _byref(lab: Lab, toolchain: str, mode: str) -> Effect:
    """On the time of the workloads."""
    return against(subset(lab, "workload"), mode).of(TIME, toolchain=toolchain)


def losses(lab: Lab) -> tables.Table:
    """Every row where byref is slower than another mode of the same compiler."""
    labels = Labels(lab)
    lines = [
        (row.benchmark, labels.compiler(toolchain), mode, row.ratio)
        for mode in ("default", "copy")
        for toolchain in lab.variants["toolchain"].unique()
        if (effect := against(lab, mode).effect(TIME, toolchain=toolchain))
        for row in effect.cases(UP).itertuples()
    ]
    frame = pd.DataFrame(lines, columns=["benchmark", "compiler", "against", "ratio"])
    note = "Each ratio is of measured times. A row is listed only where its whole interval lies above 1."
    return tables.from_frame(lab, "Where byref is slower", frame, {"ratio": captions.exact_ratio}, [note])


@answered
def answer(lab: Lab) -> Prose:
    labels = Labels(lab)
    gcc, clang = (_byref(lab, name, "default") for name in (_GCC, _CLANG))
    copied = [_byref(lab, name, "copy") for name in (_GCC, _CLANG)]
    best, worst = gcc.singles.index[:2], gcc.singles.index[::-1][:2]
    serialised = (
        value(lab, "bottleneck", benchmark=name, toolchain=_GCC, aggregates="byref") for name in worst
    )
    return Prose(
        [
            paragraph(
                claim(
                    clang.is_level and gcc.has_no_direction,
                    "**Against what the compilers do today, reading in place is no general gain.**",
                ),
                claim(
                    clang.ratios["identical_code"].all(),
                    f"{labels.compiler(_CLANG)} does it already: all {clang.count} timed workloads keep "
                    "their machine code.",
                ),
                f"{labels.compiler(_GCC)} would take {gcc.figure} its present time over {gcc.count} timed "
                f"workloads (95% interval {gcc.interval}){gcc.sway}.",
            ),
            paragraph(
                claim(gcc.singles.iloc[1] < 1, f"GCC would gain most on {gcc.named(*best)}."),
                claim(
                    all(bottleneck == "constant" for bottleneck in serialised) and gcc.singles.iloc[-2] > 1,
                    f"It would lose most on {gcc.named(*worst)}. There each thread reads the struct at an "
                    "index of its own, and the constant cache serves a warp one address at a time.",
                ),
                *upload_notes(lab.variants),
            ),
            paragraph(
                claim(
                    all(effect.is_lower for effect in copied),
                    "Reading in place does beat a copy for each thread: it takes "
                    f"{copied[0].figure} the time with GCC and {copied[1].figure} with clang, on the same "
                    "workloads.",
                ),
                "That copy is ptxlab's own, made to show what the compilers avoid.",
            ),
        ]
    )


@answered
def figure(lab: Lab) -> plots.Plot:
    labels = Labels(lab)
    headings = {
        "default": "Against the compiler's own default",
        "copy": "Against a synthetic copy for each thread",
    }
    panels = {
        heading: {labels.compiler(name): _byref(lab, name, mode) for name in (_GCC, _CLANG)}
        for mode, heading in headings.items()
    }
    note = "Each compiler is set against itself, so this does not say which of them is faster."
    return figures.effects(lab, "Time of the workloads with their struct read in place", panels, [note])


@answered
def finding(lab: Lab) -> str:
    gcc, clang = (_byref(lab, name, "default") for name in (_GCC, _CLANG))
    return paragraph(
        claim(
            gcc.has_no_direction, "**Reading a kernel's struct in place would be no general gain for GCC.**"
        ),
        claim(
            clang.ratios["identical_code"].all(),
            f"clang does it already, and {Labels(lab).compiler(_GCC)} would take {gcc.figure} its present "
            f"time over {gcc.count} timed workloads (interval {gcc.interval}){gcc.sway}.",
        ),
        f"It would gain most on {gcc.named(gcc.singles.index[0])} and lose most on "
        f"{gcc.named(gcc.singles.index[-1])}, not counting the upload that it saves.",
    )
