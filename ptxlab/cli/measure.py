"""ptxlab measure"""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ptxlab.display.words import counted
from ptxlab.gpu.records import LAUNCH_TIMEOUT, MIN_CLOCK


def command(
    folders: Annotated[
        list[Path], typer.Argument(help="Results folders, timed in this order.", metavar="DIR...")
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="Time a copy of the folder, made here.")
    ] = None,
    budget: Annotated[
        float | None, typer.Option(help="Stop cleanly after about this long.", metavar="SECONDS")
    ] = None,
    l2: Annotated[
        str | None,
        typer.Option(help="The L2 cache before a sample: cold or hot.", show_default="as before, else cold"),
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(
            help="The problem size, which case.py gets as n.", show_default="as before, else its TIME_SIZE"
        ),
    ] = None,
    min_clock: Annotated[
        float, typer.Option(help="Drop samples under this share of the rated clock.")
    ] = MIN_CLOCK,
    timeout: Annotated[float, typer.Option(help="Seconds that one launch may take.")] = LAUNCH_TIMEOUT,
    again: Annotated[bool, typer.Option("--again", help="Time what already has times, too.")] = False,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace", help="Give up stored times that are another GPU model's, or whose row now fails."
        ),
    ] = False,
    scheduler: Annotated[
        str | None, typer.Option(help="Use the GPUs of this Dask cluster.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Check and time the rows of results folders on a GPU. The same command resumes."""
    from ptxlab.analysis.summary import failures, summary
    from ptxlab.pipeline.measuring import Options, measure_all, raise_problems
    from ptxlab.results.frames import load

    options = Options(budget, l2, size, min_clock, timeout, again, replace)
    tallies, expected = measure_all(folders, options, out, scheduler), True
    for tally in tallies:
        lab = load(tally.path)
        rows = lab.variants
        if tally.timed:
            typer.echo(summary(lab))
        if trouble := failures(rows[rows["gpu"].notna()]):
            typer.echo(f"\n{trouble}\n", err=True)
        left = f" The budget left {counted(len(tally.left), 'benchmark')}; the same command goes on."
        typer.echo(
            f"{tally.path}: measured {counted(len(tally.timed), 'benchmark')}; "
            f"{rows['time_us'].count()} of {len(rows)} rows have times.{left if tally.left else ''}"
        )
        expected &= bool(rows["expected"].all())
    raise_problems(tallies)
    if not expected:
        raise typer.Exit(1)
