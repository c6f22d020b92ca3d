from pathlib import Path
from typing import Annotated

import typer


def command(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", show_default=False)],
    first: Annotated[
        str, typer.Argument(metavar="ROW", help="Such as kmeans/gcc/byref.", show_default=False)
    ],
    second: Annotated[
        str,
        typer.Argument(metavar="ROW", help="What differs from the first, such as clang.", show_default=False),
    ],
    cure: Annotated[bool, typer.Option(help="Look for passes and flags that close the gap.")] = True,
    keep: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Build the two rows and the cures into this folder.")
    ] = None,
    study: Annotated[Path | None, typer.Option(help="The study that defines a row's toolchain.")] = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, show_default="one a core")] = None,
) -> None:
    """Say which of two rows is slower, at which source lines and why, and what would close the gap."""
    from ptxlab.diagnose.why import why

    why(results, first, second, study=study, cure=cure, keep=keep, jobs=jobs).show()
