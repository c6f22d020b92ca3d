"""`ptxlab opt`: rewrite one PTX file."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def _list(wanted: bool) -> None:
    if wanted:
        from ptxlab import passes

        for name in passes.names():
            typer.echo(f"{name:20}{passes.describe(name)}")
        raise typer.Exit


def command(
    file: Annotated[Path, typer.Argument(metavar="FILE.ptx", help="PTX from any compiler.")],
    chain: Annotated[
        str, typer.Option("--passes", metavar="NAME[+NAME...]", help="The passes, in order; see --list.")
    ] = "all",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="List the sites left alone, with the reasons.")
    ] = False,
    whole_program: Annotated[
        bool,
        typer.Option("--whole-program", help="No other module calls this one, so signatures may change."),
    ] = False,
    limit: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Rewrite only the first N sites of the chain.")
    ] = None,
    load: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="A Python file that registers passes.")
    ] = None,
    listing: Annotated[
        bool, typer.Option("--list", callback=_list, is_eager=True, help="Describe the passes and stop.")
    ] = False,
) -> None:
    """Rewrite PTX with what-if passes, and say how many sites each one changed."""
    from ptxlab import passes, ptx
    from ptxlab.errors import UsageError

    for path in load or ():
        passes.load(path)
    chain = passes.canonical(chain)
    rewritten = passes.apply(ptx.read(file), chain, passes.Context(whole_program=whole_program), limit)
    if output is None:
        sys.stdout.write(str(rewritten.module))
    else:
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(str(rewritten.module), encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror}") from error
    # The account goes wherever the PTX does not.
    for report in rewritten.reports:
        print(report.explanation() if explain else report, file=sys.stdout if output else sys.stderr)
