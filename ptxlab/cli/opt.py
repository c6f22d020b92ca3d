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
    subject: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE | DIR ROW",
            help="PTX from any compiler, an offload binary of GCC's, or a row of a results folder.",
            show_default=False,
        ),
    ],
    chain: Annotated[
        str,
        typer.Option(
            "--passes",
            metavar="NAME[+NAME...]",
            help="The passes, in order; see --list. all-NAME is all without that pass.",
        ),
    ] = "all",
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="List the sites left alone, with the reasons.")
    ] = False,
    whole_program: Annotated[
        bool,
        typer.Option("--whole-program", help="No other module calls this one, so signatures may change."),
    ] = False,
    modules: Annotated[
        bool, typer.Option("--modules", help="Keep the modules of GCC's image apart, with NULs between them.")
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
    from ptxlab import passes
    from ptxlab.diagnose.inputs import from_words
    from ptxlab.errors import UsageError

    for path in load or ():
        passes.load(path)
    chain = passes.canonical(chain)
    code, *others = from_words(subject)
    if others:
        raise UsageError("opt takes one file, or a results folder and one row")
    if modules and whole_program and code.modules[1:]:
        raise UsageError("the runtime's modules may call this one, so --modules rules out --whole-program")
    context = passes.Context(whole_program=whole_program)
    runtime = code.modules[1:] if modules else ()
    rewritten = passes.apply(code.own if runtime else code.whole, chain, context, limit)
    text = "\0".join([str(rewritten.module), *runtime])
    if output is None:
        sys.stdout.write(text)
    else:
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
            output.write_text(text, encoding="utf-8")
        except OSError as error:
            raise UsageError(f"cannot write {output}: {error.strerror}") from error
    # The account goes wherever the PTX does not.
    for report in rewritten.reports:
        print(report.explanation() if explain else report, file=sys.stdout if output else sys.stderr)
