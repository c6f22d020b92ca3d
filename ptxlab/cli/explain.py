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
    source: Annotated[
        bool, typer.Option(help="Show a row's source lines and SASS too. This runs its compiler.")
    ] = True,
    study: Annotated[Path | None, typer.Option(help="The study that defines a row's toolchain.")] = None,
) -> None:
    """Annotate a PTX file for someone new to PTX, or explain one instruction word by word."""
    from ptxlab.diagnose.explain import explain

    if len(subject) == 2 and Path(subject[0], "ptxlab.json").is_file():
        explain(subject[0], arch, physical, row=subject[1], source=source, study=study).show()
    else:
        explain(" ".join(subject), arch, physical).show()
