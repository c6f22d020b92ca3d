"""`ptxlab reduce`: shrink a row into a bug report."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

_INTERRUPTED = 130


def command(
    results: Annotated[Path, Argument(metavar="DIR", help="A results folder.")],
    row: Annotated[
        str, Argument(metavar="ROW", help="A row that is wrong or fails, such as union_call/clang.")
    ],
    better: Annotated[
        str | None, Argument(metavar="[BETTER]", help="A row that the first is to stay worse than.")
    ] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="A new folder for the report.")] = Path(
        "bug"
    ),
    metric: Annotated[
        str | None, Option(help="What is worse.", show_default="cost, or else dyn_instructions")
    ] = None,
    factor: Annotated[
        float | None, Option(help="How many times worse.", show_default="three quarters of the gap")
    ] = None,
    oracle: Annotated[
        str | None, Option(help="The toolchain that is right.", show_default="the first other that passes")
    ] = None,
    seconds: Annotated[float | None, Option(help="How long C-Vise may work.", show_default="260")] = None,
    jobs: Annotated[int | None, Option("--jobs", "-j", min=1, show_default="one a core")] = None,
    study: Annotated[str | None, Option(help="The study that defines the row's toolchain or passes.")] = None,
) -> None:
    """Shrink a row that is wrong, crashes its compiler or is worse than another, into a bug report."""
    from ptxlab.diagnose.reduce import USUAL_SECONDS, reduce

    budget = USUAL_SECONDS if seconds is None else seconds
    done = reduce(
        results, row, better, out=out, metric=metric, factor=factor, oracle=oracle, seconds=budget, jobs=jobs,
        study=study,
    )  # fmt: skip
    typer.echo(done)
    if done.ending == "interrupted":
        raise typer.Exit(_INTERRUPTED)
