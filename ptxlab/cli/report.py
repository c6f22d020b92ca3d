"""ptxlab report"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="A results folder.", metavar="DIR")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The folder to write into.", show_default="DIR")
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            help="Numeric columns, separated by commas.",
            show_default="time_us or cost,sass_instructions,dyn_instructions,registers",
        ),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(help="Such as toolchain=clang.", show_default="the study's")
    ] = None,
    pairwise: Annotated[
        bool, typer.Option("--pairwise", help="Average over all that a variant and its baseline ran.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace files that you wrote or edited.")] = False,
    lines: Annotated[
        bool, typer.Option("--lines", help="List PTX and SASS under source lines. This runs the compilers.")
    ] = False,
    study: Annotated[Path | None, typer.Option(help="The study that defines the rows' toolchains.")] = None,
) -> None:
    """Write report.html, tables (CSV, Markdown, LaTeX) and figures (PDF, PNG) from a results folder."""
    from ptxlab.analysis.report import report

    written = report(
        folder,
        out,
        metrics=metric,
        baseline=baseline,
        pairwise=pairwise,
        force=force,
        lines=lines,
        study=study,
    )
    typer.echo(written.page)
    for files in filter(None, (written.tables, written.figures)):
        typer.echo(f"{files[0].parent}: {len(files)} files")
