from pathlib import Path
from typing import Annotated

import typer


def command(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", show_default=False)],
    row: Annotated[str, typer.Argument(help="A row, such as kmeans/clang/byref.", show_default=False)],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write to this file.")] = None,
    study: Annotated[Path | None, typer.Option(help="The study that defines the row's toolchain.")] = None,
) -> None:
    """Print what a row's back end started from: clang's optimised IR, or GCC's last GIMPLE dump."""
    from ptxlab.diagnose.intermediate import intermediate
    from ptxlab.files import write_atomically

    text = intermediate(results, row, study)
    if output:
        write_atomically(output, text)
    else:
        typer.echo(text, nl=False)
