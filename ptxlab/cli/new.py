import shlex
from pathlib import Path
from typing import Annotated

import typer


def command(
    name: Annotated[Path, typer.Argument(help="The folder to make; its name is the benchmark's.")],
) -> None:
    """Write a working benchmark to start from."""
    from ptxlab.benchmarks.scaffold import new

    kernel, case = new(name)
    folder = kernel.parent
    # With a slash in it, the name cannot be taken for one of the corpus.
    typed = str(folder) if len(folder.parts) > 1 else f"./{folder}"
    results = shlex.quote(f"{folder.resolve().name}-results")
    print(f"Wrote {kernel} (the kernel) and {case} (its inputs and expected outputs). Try:\n")
    print(f"    ptxlab run {shlex.quote(typed)} -o {results}")
