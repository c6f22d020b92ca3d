"""ptxlab pack"""

from pathlib import Path
from typing import Annotated

import typer


def command(
    folders: Annotated[list[Path], typer.Argument(help="Results folders.", metavar="DIR...")],
    undo: Annotated[bool, typer.Option("--undo", help="Make loose files of the archive again.")] = False,
) -> None:
    """Pack the code and sources of results folders into one archive each, which ptxlab reads in place."""
    from ptxlab.results.folder import pack

    for folder in folders:
        pack(folder, undo)
