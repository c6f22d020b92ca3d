"""`ptxlab exec`: run an offload binary with its kernels on the CPU."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import ptxlab
from ptxlab.errors import RowError, UsageError
from ptxlab.ptx import collector

# As for `env` and `timeout`, this status means that the failure is not the program's own.
DEVICE_FAILED = 125
_SIGNALLED = 128
_THREADS = "OPENBLAS_NUM_THREADS"


@contextmanager
def _quick_start() -> Iterator[None]:
    """Importing is half of a short run. It needs no collection of cycles, nor NumPy's pool of threads."""
    usual = os.environ.get(_THREADS)
    os.environ[_THREADS] = usual or "1"
    with collector.paused():
        yield
        gc.freeze()
    if usual is None:  # the program may use OpenBLAS itself
        del os.environ[_THREADS]


def command(
    program: Annotated[
        list[str], typer.Argument(metavar="-- PROGRAM [ARG]...", help="A binary that offloads to nvptx.")
    ],
    arch: Annotated[str, typer.Option(metavar="sm_NN", help="The card that the program sees.")] = "sm_90",
    chain: Annotated[
        str, typer.Option("--passes", metavar="NAME[+NAME...]", help="Rewrite the device code first.")
    ] = "none",
    load: Annotated[
        list[Path] | None, typer.Option(metavar="FILE.py", help="A Python file that registers passes.")
    ] = None,
    ptx: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Device code to load in place of the binary's, which clang needs."),
    ] = None,
    timeout: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="End the program after this long.")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List the launches at the end.")] = False,
) -> None:
    """Run an OpenMP or OpenACC binary with no GPU. Exits as the program does, or with 125."""
    with _quick_start():
        from ptxlab.hosting import Hosting, run
        from ptxlab.toolchains.offload.image import DeviceImage

    if timeout is not None and not 0 < timeout < float("inf"):
        raise UsageError(f"the timeout must be more than zero, not {timeout}")
    for path in load or ():
        ptxlab.passes.load(path)
    try:
        image = DeviceImage.split(ptx.read_text(encoding="utf-8", errors="replace")) if ptx else None
    except OSError as error:
        raise UsageError(f"{ptx}: {error.strerror}") from None
    hosting = Hosting(
        arch=arch.strip().lower(),
        passes=chain,
        image=image,
        seconds=timeout,
        capture=False,
        hazards_fault=False,
    )
    try:
        outcome = run(program, hosting)
    except RowError as error:
        typer.echo(f"ptxlab: {error}", err=True)
        raise typer.Exit(DEVICE_FAILED) from None
    for launch in outcome.launches if verbose else ():
        grid, block = (" x ".join(map(str, shape)) for shape in (launch.grid, launch.block))
        executed = f"{launch.counts.instructions:,} instructions"
        typer.echo(f"ptxlab: {launch.kernel}: grid {grid}, block {block}, {executed}", err=True)
    hazards = {
        hazard.cause: (own.kernel, hazard) for own in outcome.launches for hazard in own.counts.hazards
    }
    for kernel, hazard in hazards.values():
        typer.echo(f"ptxlab: a hazard in kernel {kernel}: {hazard}", err=True)
    if outcome.failure:
        typer.echo(f"ptxlab: {outcome.failure}", err=True)
        raise typer.Exit(DEVICE_FAILED)
    if outcome.status < 0:
        typer.echo(f"ptxlab: the program {outcome.ending}", err=True)
    raise typer.Exit(outcome.status if outcome.status >= 0 else _SIGNALLED - outcome.status)
