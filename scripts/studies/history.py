"""The copy of a kernel's aggregate through clang's releases, and whether it has regressed."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import captions, plots, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import SIZE, TIME
from ptxlab.analysis.subset import subset
from ptxlab.display.words import listed
from ptxlab.results.frames import Lab
from scripts.studies.prose import Effect, Prose, Question, answered, claim, code, paragraph, value

KERNEL, BEFORE, FIRST, NEWEST = "modified", "clang@19", "clang@20", "clang"
# Code that is this many times as long, or as short, has changed in kind.
_STEP = 2.0


def as_compiled(lab: Lab) -> Lab:
    return subset(lab, aggregates="default")


def copies(lab: Lab) -> tables.Table:
    """The `.local` bytes of each kernel, which is where a copy of its parameter lives."""
    labels, rows = Labels(lab), as_compiled(lab).variants
    frame = rows.pivot(index="benchmark", columns="toolchain", values="ptx_local_bytes")
    frame = frame[rows["toolchain"].unique()].rename(columns=labels.compiler)
    return tables.from_frame(as_compiled(lab), "Local memory in the PTX (bytes)", frame)


def reproducer(lab: Lab) -> tables.Table:
    """What reproducer/run.sh printed."""
    counts = pd.read_csv(lab.path / "reproducer" / "counts.csv", dtype={"clang": str, "ptxas": str})
    loop = counts["byte_loads_in_ptx"].map(lambda loads: ", by bytes" if loads else "")
    cells = counts.assign(cell=counts[SIZE].astype(str) + loop, clang="clang " + counts["clang"])
    frame = cells.pivot(index=["arch", "struct_bytes"], columns="clang", values="cell").reset_index()
    rows = [[tables.Cell(str(value)) for value in row] for row in frame.itertuples(index=False)]
    notes = [
        "By bytes: the PTX loads the parameter one byte at a time.",
        f"-O2; ptxas {listed(counts['ptxas'].unique())}; not timed on any GPU.",
    ]
    header = [name.replace("_", " ") for name in frame]
    title = f"{captions.title(SIZE)} of the reproducer"
    return tables.Table(title, header, "<" + ">" * (len(header) - 1), rows, notes, counts)


def _since(lab: Lab, toolchain: str) -> Effect:
    pair = subset(as_compiled(lab), toolchain=[BEFORE, toolchain])
    return Question(pair, {"toolchain": BEFORE}).of(SIZE)


def _of_kernel(lab: Lab, column: str, toolchain: str, mode: str = "default") -> float | str:
    return value(lab, column, benchmark=KERNEL, toolchain=toolchain, aggregates=mode)


def _slowdown(lab: Lab, timed: Lab) -> tuple[str, bool]:
    """The newest release's time to that with a word-wise copy, and whether that copy is the old code."""
    rows = subset(timed, benchmark=KERNEL, toolchain=NEWEST, aggregates=["default", "copy"])
    same = all(
        _of_kernel(timed, "sass_hash", NEWEST, mode) == _of_kernel(lab, "sass_hash", release)
        for mode, release in (("copy", BEFORE), ("default", NEWEST))
    )
    return Question(rows, {"aggregates": "copy"}).of(TIME).figure, same


def _copies_by_bytes(lab: Lab, toolchain: str) -> bool:
    return all(
        float(_of_kernel(lab, column, toolchain)) > float(_of_kernel(lab, column, BEFORE))
        for column in ("accesses_8bit", "loops")
    )


@answered
def answer(lab: Lab, timed: Lab) -> Prose:
    """`timed` is a study with times for the newest release in each mode."""
    labels, first, newest = Labels(lab), _since(lab, FIRST), _since(lab, NEWEST)
    slowdown, same = _slowdown(lab, timed)
    sizes = [_of_kernel(lab, SIZE, release) for release in (BEFORE, NEWEST)]
    grown = newest.singles[newest.singles > _STEP].drop(KERNEL, errors="ignore")
    shrunk = newest.singles[newest.singles < 1 / _STEP]
    return Prose(
        [
            paragraph(
                claim(
                    min(first.on(KERNEL), newest.on(KERNEL)) > _STEP
                    and all(_copies_by_bytes(lab, release) for release in (FIRST, NEWEST)),
                    "**Since release 20, clang copies a kernel's struct a byte at a time where the kernel "
                    "modifies it.**",
                ),
                f"The kernel {code(KERNEL)} grows from {sizes[0]:,.0f} SASS instructions with "
                f"{labels.compiler(BEFORE)} to {sizes[1]:,.0f} with {labels.compiler(NEWEST)}.",
                claim(
                    same,
                    f"That is {captions.ratio(newest.on(KERNEL))} the code but only {slowdown} the time, "
                    "measured against a word-wise copy that has the very machine code of release 19.",
                ),
                f"{newest.named(*grown.index)} grow likewise." if len(grown) else "",
            ),
            paragraph(
                claim(
                    len(shrunk),
                    "The new release is not worse everywhere, for it has shrunk other kernels: "
                    f"{newest.named(*shrunk.index)}.",
                ),
                f"Over all {newest.count} kernels its code is {newest.figure} as long as that of release 19 "
                f"(95% interval {newest.interval}){newest.sway}.",
            ),
        ]
    )


def figure(lab: Lab) -> plots.Plot:
    return plots.by_benchmark(subset(as_compiled(lab), toolchain=[BEFORE, FIRST, NEWEST]), SIZE, BEFORE)


@answered
def finding(lab: Lab, timed: Lab) -> str:
    newest, (slowdown, same) = _since(lab, NEWEST), _slowdown(lab, timed)
    return paragraph(
        claim(newest.on(KERNEL) > _STEP, "**LLVM has a regression.**"),
        claim(
            _copies_by_bytes(lab, FIRST) and _copies_by_bytes(lab, NEWEST),
            "Since release 20, clang copies a kernel's struct a byte at a time where the kernel modifies it.",
        ),
        claim(
            same,
            f"On the kernel that was written to show it, {Labels(lab).compiler(NEWEST)} takes {slowdown} the "
            f"measured time of release 19's machine code, with {captions.ratio(newest.on(KERNEL))} the "
            "instructions.",
        ),
    )
