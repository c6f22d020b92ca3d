"""The copy of a kernel's aggregate through clang's releases, and whether it has regressed."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from ptxlab.analysis import captions, tables
from ptxlab.analysis.captions import Labels
from ptxlab.analysis.compare import SIZE, TIME
from ptxlab.analysis.means import DOWN, UP
from ptxlab.analysis.pairing import USABLE
from ptxlab.analysis.subset import subset
from ptxlab.display.words import capital, listed
from ptxlab.results.frames import Lab
from scripts.studies.prose import Prose, Question, bullets, code

KERNEL, BEFORE, NEWEST = "modified", "clang@19", "clang"
# What a trial on sm_80 had shown for a kernel like KERNEL. Growth by half that factor confirms it.
SUSPECTED = (117, 538)
_CONFIRMING = SUSPECTED[1] / SUSPECTED[0] / 2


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


@dataclass(frozen=True)
class _Regression:
    """KERNEL's rows: the old one, the newest, and the first that grew as much as suspected."""

    old: pd.Series
    new: pd.Series
    first: pd.Series | None

    @classmethod
    def of(cls, lab: Lab) -> _Regression | None:
        rows = subset(as_compiled(lab), benchmark=KERNEL, status=USABLE).variants.set_index(
            "toolchain", drop=False
        )
        if not {BEFORE, NEWEST} <= set(rows.index):
            return None
        later = rows.loc[BEFORE:]
        grown = later[later[SIZE] >= _CONFIRMING * rows[SIZE][BEFORE]]
        return cls(rows.loc[BEFORE], rows.loc[NEWEST], grown.iloc[0] if NEWEST in grown.index else None)

    def growth(self) -> str:
        old, new = self.old, self.new
        return (
            f"goes from {old[SIZE]:,.0f} SASS instructions with {old['compiler']} to {new[SIZE]:,.0f} with "
            f"{new['compiler']} ({captions.ratio(new[SIZE] / old[SIZE])}, {new['arch']})"
        )

    def cause(self) -> str:
        if self.first is None:
            return ""
        bytewise = all(self.first[column] > self.old[column] for column in ("accesses_8bit", "loops"))
        how = ", whose PTX copies the struct in a loop, a byte at a time" if bytewise else ""
        return f" Among the releases built, it starts with {self.first['compiler']}{how}."


def answer(lab: Lab) -> Prose:
    found, labels = _Regression.of(lab), Labels(lab)
    if found is None:
        return Prose([f"**Not decided:** {code(KERNEL)} was not built with both releases."])
    question = Question(as_compiled(lab), {"toolchain": BEFORE})
    releases = [
        f"{labels.compiler(toolchain)}: {effect.full()}."
        + "".join(f" {capital(v[1])} on {e}." for v in (DOWN, UP) if (e := effect.examples(v, 6)))
        for toolchain in lab.variants["toolchain"].unique()
        if (effect := question.effect(SIZE, toolchain=toolchain))
    ]
    wrong = subset(as_compiled(lab), status="wrong").variants.groupby("benchmark")["compiler"]
    wordwise = subset(lab, benchmark=KERNEL, toolchain=NEWEST, aggregates="copy", status=USABLE).variants[
        SIZE
    ]
    return Prose(
        [
            f"**{'Refuted' if found.first is None else 'Confirmed'}.** The trial gave {SUSPECTED[0]} and "
            f"{SUSPECTED[1]} on sm_80. Here {code(KERNEL)} {found.growth()}.{found.cause()}"
            + "".join(
                f" With ptxlab's word-wise `copy` in its place, the newest gives {n:,.0f}." for n in wordwise
            ),
            f"**Each release against {labels.compiler(BEFORE)}:**",
            bullets(releases),
            question.left_out(),
            "**Wrong code,** as compiled:" if len(wrong) else "",
            bullets(f"{code(name)}: {listed(compilers)}." for name, compilers in wrong),
            "This study takes no times, and claims nothing about speed.",
        ]
    )


def finding(lab: Lab, timed: Lab) -> str:
    """`timed` is a study that may have times for the newest release in each mode."""
    found = _Regression.of(lab)
    if found is None:
        return "**LLVM's releases have not been compared.**"
    lead = "No regression in LLVM" if found.first is None else "A code-size regression in LLVM"
    text = f"**{lead}.** A kernel that modifies its by-value struct {found.growth()}.{found.cause()}"
    rows = subset(timed, benchmark=KERNEL, toolchain=NEWEST, aggregates=["default", "copy"])
    if effect := Question(rows, "aggregates=copy").effect(TIME):
        text += (
            f" The older releases were not timed; with {found.new['compiler']} the kernel takes "
            f"{effect.figure} the time that it takes with a word-wise copy."
        )
    return text
