"""The command line: each module here is a command, and only the one that is called gets imported."""

import atexit
import gc
import pkgutil
import sys
from importlib import import_module
from typing import Annotated

import typer

from ptxlab import __version__
from ptxlab.errors import Error, choose
from ptxlab.ptx import collector

WRONG_CALL = 2


def main(arguments: list[str] | None = None) -> None:
    collector.relax()
    atexit.register(gc.freeze)  # Python's last collection would take 80 ms once pandas is imported
    arguments = sys.argv[1:] if arguments is None else arguments
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_options)
    wrong_call = WRONG_CALL
    try:
        if arguments and not arguments[0].startswith("-"):
            names = [choose("command", arguments[0], names)]
            arguments = [*names, *arguments[1:]]
            wrong_call = getattr(import_module(f"{__name__}.{names[0]}"), "WRONG_CALL", WRONG_CALL)
        for name in names:
            app.command(name)(import_module(f"{__name__}.{name}").command)
        app(arguments, prog_name="ptxlab")
    except Error as error:
        typer.echo(f"ptxlab: {error}", err=True)
        sys.exit(wrong_call)
    except SystemExit as ending:
        sys.exit(wrong_call if ending.code == WRONG_CALL else ending.code)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"ptxlab {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Compare GCC's and LLVM's code for NVIDIA GPUs, on OpenMP, OpenACC and CUDA programs or on kernels.

    Start with `ptxlab run prog.c -o out`, or with `ptxlab run` for the shipped kernels. No GPU is needed.

    A row is one benchmark under one compiler and setting. Name rows as in `ptxlab why out prog/gcc clang`.
    """
