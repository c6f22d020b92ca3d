import json
from typing import Annotated

import typer


def command(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE... | DIR ROW...",
            help="PTX from any compiler, an offload binary of GCC's, or rows of a results folder.",
            show_default=False,
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Every metric, one object per function.")] = False,
) -> None:
    """Count the instructions, memory accesses and registers of each function in PTX files."""
    from ptxlab.diagnose.counts import Counts
    from ptxlab.diagnose.inputs import from_words

    counts = Counts.of(from_words(files))
    if as_json:
        print(json.dumps(counts.records(), indent=1))
    else:
        counts.show()
