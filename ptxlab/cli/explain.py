from typing import Annotated

import typer


def command(
    subject: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE-or-INSTRUCTION",
            help="A PTX file, or an instruction such as ld.global.nc.f32.",
            show_default=False,
        ),
    ],
    arch: Annotated[
        str | None, typer.Option(help="Count physical registers for this GPU (default: sm_90).")
    ] = None,
    physical: Annotated[bool, typer.Option(help="Run ptxas to count physical registers.")] = True,
) -> None:
    """Annotate a PTX file for someone new to PTX, or explain one instruction word by word."""
    from ptxlab.diagnose.explain import explain

    explain(" ".join(subject), arch, physical).show()
