import json
from typing import Annotated

import typer


def command(
    files: Annotated[list[str], typer.Argument(help="PTX from any compiler.", show_default=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Every metric, one object per function.")] = False,
) -> None:
    """Count the instructions, memory accesses and registers of each function in PTX files."""
    from ptxlab.diagnose.counts import Counts

    counts = Counts.of(files)
    if as_json:
        print(json.dumps(counts.records(), indent=1))
    else:
        counts.show()
