import shlex
from pathlib import Path
from typing import Annotated

import typer

from ptxlab.errors import UsageError


def command(
    name: Annotated[
        Path | None, typer.Argument(help="The folder to make; its name is the benchmark's.")
    ] = None,
    source: Annotated[
        Path | None,
        typer.Option("--from", help="Use this file's kernel, and draft its case.py.", metavar="FILE"),
    ] = None,
    kernel: Annotated[str | None, typer.Option(help="Which kernel, where the file has several.")] = None,
    flags: Annotated[str | None, typer.Option(help='What the file needs, as in "-I inc -DN=64".')] = None,
) -> None:
    """Write a benchmark to start from: a kernel, and a case.py with its inputs and outputs."""
    from ptxlab.benchmarks.scaffold import new

    folder = name or (source and Path(source.stem))
    if folder is None:
        raise UsageError("give the new benchmark a name, or a file with --from")
    code, case, *_ = new(folder, source, kernel, flags)
    folder = code.parent
    # With a slash in it, the name cannot be taken for one of the corpus.
    typed = str(folder) if len(folder.parts) > 1 else f"./{folder}"
    results = shlex.quote(f"{folder.resolve().name}-results")
    print(f"Wrote {code} (the kernel) and {case} (its launch and its inputs). Try:\n")
    needed = f" --flags {shlex.quote(flags)}" if flags else ""
    print(f"    ptxlab run {shlex.quote(typed)}{needed} -o {results}")
