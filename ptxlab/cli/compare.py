"""ptxlab compare"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="A results folder; with two, the baseline.", metavar="DIR")],
    new: Annotated[
        Path | None, typer.Argument(help="A folder to set against the first.", metavar="[NEW]")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(help="Any numeric column.", show_default="time_us, else cost, else sass_instructions"),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(help="Such as toolchain=clang,aggregates=copy.", show_default="the study's"),
    ] = None,
    pairwise: Annotated[
        bool, typer.Option("--pairwise", help="Average over all that a variant and its baseline ran.")
    ] = False,
    means: Annotated[bool, typer.Option("--means", help="Leave out the rows for single benchmarks.")] = False,
    fail_on: Annotated[
        str | None,
        typer.Option(help="Exit with 1 on any of: slower, larger, broken, hazard, 5%, ..."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Ratios to a baseline with intervals and verdicts, within a results folder or between two."""
    from ptxlab.analysis.compare import COST, compare
    from ptxlab.analysis.summary import Listing

    found = compare(folder, new, metric=metric, baseline=baseline, pairwise=pairwise)
    if fail_on is not None and found.gating:
        found = found.gating()  # what is printed is what was judged
    failures = None if fail_on is None else found.failures(fail_on)
    if as_json:
        typer.echo(found.to_json())
    else:
        against = ",".join(f"{column}={value}" for column, value in found.baseline.items())
        against = " in ".join(filter(None, [against, str(folder) if new else ""]))
        metric = "predicted cost" if found.metric == COST else found.metric
        Listing(f"{metric} in {new or folder} against {against}", found, singles=not means).show()
    if failures is not None and len(failures):
        lines = [
            f"  {row.benchmark}, {row.variant}: {reason}"
            for row in failures.itertuples()
            for reason in row.reason.splitlines()
        ]
        typer.echo("\n".join([f"Failing on {fail_on}:", *lines]), err=True)
        raise typer.Exit(1)
