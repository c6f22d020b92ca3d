from pathlib import Path
from typing import Annotated

import typer


def command(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", show_default=False)],
    first: Annotated[
        str | None,
        typer.Argument(
            metavar="[ROW]", help="Such as kmeans/gcc/byref.", show_default="the slowest toolchain's"
        ),
    ] = None,
    second: Annotated[
        str | None,
        typer.Argument(
            metavar="[ROW]",
            help="What differs from the first, such as clang.",
            show_default="the fastest other toolchain's",
        ),
    ] = None,
    cure: Annotated[bool, typer.Option(help="Look for passes and flags that close the gap.")] = True,
    thorough: Annotated[
        bool, typer.Option("--thorough", help="For a program, try every pass and flag, as for a kernel.")
    ] = False,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Build the two rows and the cures into this folder.")
    ] = None,
    study: Annotated[Path | None, typer.Option(help="The study that defines a row's toolchain.")] = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, show_default="one a core")] = None,
) -> None:
    """Say which of two rows is slower, at which source lines and why, and what would close the gap."""
    from ptxlab.diagnose.why import why

    why(results, first, second, study=study, cure=cure, thorough=thorough, keep=keep, jobs=jobs).show()
