"""ptxlab calibrate"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folders: Annotated[list[Path], typer.Argument(help="Results folders with times.", metavar="DIR...")],
    card: Annotated[str | None, typer.Option(help="Which GPU model, if they were timed on several.")] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The file to write.", show_default="one in ~/.config/ptxlab/cards"),
    ] = None,
    save: Annotated[bool, typer.Option(help="With --no-save, only print the scores.")] = True,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, show_default="one a core")] = None,
) -> None:
    """Fit the cost model to measured times, and score it on the benchmarks that each fit left out."""
    from ptxlab.analysis.predictions import Scores
    from ptxlab.model.calibration import VARIABLE
    from ptxlab.pipeline.calibrating import ENOUGH_FAMILIES, calibrate

    found = calibrate(folders, card=card, out=out, save=save, jobs=jobs)
    made = found.calibration
    notes = [f"Left out {count:,} rows: {reason}" for reason, count in found.left_out.items()]
    if made.families < ENOUGH_FAMILIES:
        notes.append(
            f"Fewer than {ENOUGH_FAMILIES} families say little of other kernels, so the error is taken "
            "to be no less than that of ptxlab's own calibration."
        )
    notes.append(f"A predicted ratio within {made.error:.2f}× will get no verdict.")
    Scores(made.card.name, made.families, found.scores, notes).show()
    if found.path and out:
        typer.echo(f"Wrote {found.path}. Builds use it where {VARIABLE} is that path.")
    elif found.path:
        typer.echo(f"Wrote {found.path}. Builds for {made.card.arch} use it from now on.")
