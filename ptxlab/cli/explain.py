from pathlib import Path
from typing import Annotated

import typer


def command(
    subject: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE | DIR ROW | INSTRUCTION",
            help="A PTX file, an offload binary of GCC's, a row of a results folder, or an instruction such "
            "as ld.global.nc.f32.",
            show_default=False,
        ),
    ],
    arch: Annotated[
        str | None, typer.Option(help="Count physical registers for this GPU (default: sm_90).")
    ] = None,
    physical: Annotated[
        bool, typer.Option(help="Run ptxas for physical registers, stack and spills.")
    ] = True,
) -> None:
    """Annotate a PTX file for someone new to PTX, or explain one instruction word by word."""
    from ptxlab.diagnose.explain import explain
    from ptxlab.diagnose.inputs import Code

    is_row = len(subject) == 2 and Path(subject[0], "ptxlab.json").is_file()
    explain(Code.of_row(*subject) if is_row else " ".join(subject), arch, physical).show()
