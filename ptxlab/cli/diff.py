from typing import Annotated

import typer


def command(
    subjects: Annotated[
        list[str],
        typer.Argument(
            metavar="OLD.ptx NEW.ptx | DIR ROW ROW | OLD_DIR NEW_DIR ROW",
            help="A row is named by its values, such as lookup/gcc/byref. A second row need only say what "
            "differs from the first.",
            show_default=False,
        ),
    ],
    sass: Annotated[bool, typer.Option("--sass", help="Compare the machine code in place of PTX.")] = False,
    source: Annotated[
        bool, typer.Option("--source", help="List PTX and SASS under source lines. This runs the compilers.")
    ] = False,
    study: Annotated[str | None, typer.Option(help="The study that defines a row's toolchain.")] = None,
    arch: Annotated[
        str | None, typer.Option(help="The GPU that files are assembled for.", show_default="sm_90")
    ] = None,
    context: Annotated[int, typer.Option(min=0, help="Equal lines to show around each change.")] = 3,
    whole: Annotated[bool, typer.Option("--all", help="Show every line.")] = False,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 1 if anything differs.")] = False,
) -> None:
    """Metric changes, ABI differences and code side by side, for two PTX files or two rows of results."""
    from ptxlab.diagnose.diff import diff

    found = diff(
        *subjects, sass=sass, arch=arch, context=None if whole else context, source=source, study=study
    )
    found.show()
    if exit_code and not found.same:
        raise typer.Exit(1)
