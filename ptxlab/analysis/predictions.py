"""What must be said wherever a predicted cost is shown."""

from __future__ import annotations

import pandas as pd

from ptxlab.display.words import listed

# The columns that go with `cost`.
PREDICTION = ("bottleneck", "cost_card", "cost_arch", "cost_error", "calibration")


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
        borrowed = rows[rows["arch"].astype(str).str.rstrip("af") != rows["cost_arch"]]
        notes += [
            f"No card of {arch} is calibrated, so these are the figures of the {card}, and their error for "
            f"{arch} is unknown. `ptxlab calibrate` adds a card."
            for arch, card in borrowed[["arch", "cost_card"]].drop_duplicates().itertuples(index=False)
        ]
    if "program" in rows and len(programs := rows["benchmark"][rows["program"].eq(True)].unique()):
        notes.append(
            "The error has not been validated on whole programs, whose cost is that of the kernels that they "
            f"launch with the arguments for checking: {listed(programs, 6)}."
        )
    return notes
