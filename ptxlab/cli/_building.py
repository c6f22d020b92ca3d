"""`run` and `build` take the same options and end with the same table."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

_USUAL = "the study's, or {}"


def building(timed: bool, help: str) -> Callable[..., None]:
    def command(
        benchmarks: Annotated[
            list[str] | None,
            Argument(help="Names in the corpus, tag:NAME, folders or C files.", metavar="[BENCHMARK]..."),
        ] = None,
        out: Annotated[Path, Option("--out", "-o", help="The results folder.", metavar="DIR")] = Path("out"),
        study: Annotated[str | None, Option(help="A study's name or file.")] = None,
        toolchain: Annotated[list[str] | None, Option(show_default=_USUAL.format("gcc,clang"))] = None,
        aggregates: Annotated[
            list[str] | None, Option(show_default=_USUAL.format("default,copy,byref"))
        ] = None,
        opt: Annotated[
            list[str] | None, Option(help="O0 to O3, or Os.", show_default=_USUAL.format("O2"))
        ] = None,
        passes: Annotated[
            list[str] | None,
            Option(help="A comma separates alternatives and + chains.", show_default=_USUAL.format("none")),
        ] = None,
        arch: Annotated[
            str | None,
            Option(help="What ptxas assembles for.", show_default="the folder's, the GPU's or sm_90"),
        ] = None,
        check: Annotated[bool, Option(help="Run each variant on the CPU.")] = True,
        fresh: Annotated[bool, Option("--fresh", help="Drop the folder's other rows.")] = False,
        jobs: Annotated[int | None, Option("--jobs", "-j", min=1, show_default="one a core")] = None,
        scheduler: Annotated[str | None, Option(help="A Dask scheduler.", metavar="ADDRESS")] = None,
    ) -> None:
        import pandas as pd

        from ptxlab.analysis.summary import failures, summary
        from ptxlab.pipeline.api import Request, carry_out
        from ptxlab.results.folder import KEY

        options = (toolchain or None, aggregates or None, opt or None, passes or None, arch)
        outcome = carry_out(
            Request(benchmarks or None, study, *options, out, check, fresh, jobs, scheduler), timed
        )
        stored, made = outcome.lab.variants, pd.DataFrame(outcome.rows)
        # A failure on the GPU is in the folder alone; a missing compiler's may be in this build alone.
        rows = pd.concat([made[made["status"] != "ok"], stored.merge(made[list(KEY)])]).drop_duplicates(
            list(KEY)
        )
        counts = ", ".join(f"{count} {status}" for status, count in rows["status"].value_counts().items())
        earlier = f", and {len(stored) - len(rows)} from earlier builds" * (len(stored) > len(rows))
        typer.echo(summary(outcome.lab))
        if outcome.untimed:
            typer.echo(f"No times: {outcome.untimed}")
        if trouble := failures(rows):
            typer.echo(f"\n{trouble}\n", err=True)
        typer.echo(f"{out}: {counts}{earlier}.")
        if not rows["expected"].all():
            raise typer.Exit(1)

    command.__doc__ = help
    return command
