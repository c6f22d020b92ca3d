"""What must be said wherever a predicted cost is shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pandas as pd

from ptxlab.display.document import Document, Notes, Paragraph, Part
from ptxlab.display.grid import Grid
from ptxlab.display.words import counted, listed, shortened
from ptxlab.errors import Status

# The columns that go with `cost`.
PREDICTION = ("bottleneck", "cost_card", "cost_arch", "cost_error", "calibration")
_NAMES_SHOWN, _ARGS_WIDTH = 6, 30
SCORE_HEADER = (
    "predictor",
    "direction right, where\ntimes differ by over 10%",
    "faster, same or\nslower (±10%) right",
    "nine in ten\nratios within",
)


def prediction_notes(rows: pd.DataFrame) -> list[str]:
    """The card and the model's error, and where that error is not known to hold."""
    rows = rows[rows["cost"].notna()]
    notes = [
        f"Predicted by a model of the {card}, not measured. On benchmarks that it was not fitted to, nine in "
        f"ten of its ratios were within {error:.2f}× of the measured ones, so a ratio inside that has no "
        "verdict."
        for card, error in rows[["cost_card", "cost_error"]].drop_duplicates().itertuples(index=False)
    ]
    if "arch" in rows:
        uncalibrated = rows[rows["arch"].astype(str).str.rstrip("af") != rows["cost_arch"]]
        notes += [
            f"No card of {arch} is calibrated, so these are the figures of the {card}, and their error for "
            f"{arch} is unknown. `ptxlab calibrate` adds a card."
            for arch, card in uncalibrated[["arch", "cost_card"]].drop_duplicates().itertuples(index=False)
        ]
    if "counted_args" in rows and len(programs := rows[rows["counted_args"].notna()]):
        notes += _program_notes(programs)
    return notes


def _program_notes(rows: pd.DataFrame) -> Iterator[str]:
    sizes = (
        f"{name} ({shortened(args, _ARGS_WIDTH) or 'none'})"
        for name, args in rows[["benchmark", "counted_args"]].drop_duplicates().itertuples(index=False)
    )
    sampled = " Large launches are counted from a sample of their blocks."
    yield (
        "The error has not been validated on whole programs. Their cost is that of their kernels, without "
        f"copies or host code, with these arguments: {listed(sizes, _NAMES_SHOWN)}."
        + (sampled if (rows["counted_share"] < 1).any() else "")
    )
    if len(small := rows["benchmark"][rows["bottleneck"] == "launch"].unique()):
        yield (
            f"At this size the launches of {listed(small, _NAMES_SHOWN)} do little but start, so the ratio "
            "says nothing of large problems. Give the arguments of a real run as --time-args."
        )


def refusals(rows: pd.DataFrame) -> list[str]:
    """Why programs that have run got no cost."""
    lacking = rows[rows["program"].eq(True) & rows["checked_on"].notna() & rows["cost"].isna()]
    lacking = lacking[lacking["status"] == Status.OK].drop_duplicates(["benchmark", "detail"])
    return [f"{row.benchmark}: {' '.join(row.detail.split())}" for row in lacking.itertuples() if row.detail]


def score_cells(direction: float | None, verdicts: float, within: float) -> list[str]:
    """A predictor that says `same` of everything has no direction."""
    return [f"{direction:.1%}" if direction and direction > 0 else "–", f"{verdicts:.1%}", f"{within:.2f}×"]


@dataclass(frozen=True, repr=False)
class Scores(Document):
    """What `ptxlab calibrate` prints of `Calibrated.scores`."""

    card: str
    families: int
    scores: pd.DataFrame
    notes: Sequence[str]

    def parts(self) -> Iterator[Part]:
        pairs = counted(self.scores["pairs"].iloc[0], "pair")
        yield Paragraph(
            f"{self.card}: {pairs} of rows whose machine code differs, in "
            f"{self.families} families of benchmarks. Each family's cost is by a fit to the others."
        )
        rows = [
            [row.Index, *score_cells(row.direction, row.verdicts, row.within)]
            for row in self.scores.itertuples()
        ]
        yield Grid("<>>>", rows, SCORE_HEADER)
        yield Notes(self.notes)
