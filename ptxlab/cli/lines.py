from pathlib import Path
from typing import Annotated

import typer


def command(
    results: Annotated[Path, typer.Argument(metavar="DIR", help="A results folder.", show_default=False)],
    row: Annotated[str, typer.Argument(help="A row, such as kmeans/gcc/byref.", show_default=False)],
    code: Annotated[bool, typer.Option("--code", help="List each line's PTX and SASS too.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print the figures as CSV.")] = False,
    study: Annotated[Path | None, typer.Option(help="The study that defines the row's toolchain.")] = None,
) -> None:
    """Executed instructions, local traffic and predicted cost for each source line of a row."""
    from ptxlab.diagnose.lines.listing import listing
    from ptxlab.diagnose.lines.spending import spending
    from ptxlab.diagnose.lines.table import Lines, frame
    from ptxlab.diagnose.subject import Subject, folder_of

    folder = folder_of(results)
    subject = Subject.of(folder, row, study=study)
    found = spending(folder, subject)
    if csv:
        typer.echo(frame(found).to_csv(index=False), nl=False)
        if found.source.lack:
            typer.echo(found.source.lack, err=True)
    else:
        Lines(found, listing(subject, folder.ptx(subject.row), found.source) if code else None).show()
