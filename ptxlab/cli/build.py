"""`run` and `build` take the same options and end with the same table."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

_USUAL = "the study's, or {}"


def building(timed: bool, help: str) -> Callable[..., None]:
    def command(
        benchmarks: Annotated[
            list[str] | None,
            Argument(
                help="Your programs, files of kernels or folders; or shipped ones, by name, tag:NAME or all.",
                metavar="[BENCHMARK]...",
            ),
        ] = None,
        out: Annotated[Path, Option("--out", "-o", help="The results folder.", metavar="DIR")] = Path("out"),
        study: Annotated[
            str | None, Option(help="A TOML file that lists what to build, or a shipped one's name.")
        ] = None,
        toolchain: Annotated[
            list[str] | None,
            Option(
                help="The compilers, joined by commas: see doctor.", show_default=_USUAL.format("gcc,clang")
            ),
        ] = None,
        aggregates: Annotated[
            list[str] | None,
            Option(
                help="How a struct passed by value reaches a kernel: the compiler's way (default), "
                "copied for each thread (copy), or read in place (byref).",
                show_default=_USUAL.format("all three for kernels"),
            ),
        ] = None,
        opt: Annotated[
            list[str] | None,
            Option(help="Optimisation levels: O0 to O3, or Os.", show_default=_USUAL.format("O2")),
        ] = None,
        passes: Annotated[
            list[str] | None,
            Option(
                help="Rewrites of the PTX, which `opt --list` describes. none,all builds two rows, "
                "and a+b runs b after a.",
                show_default=_USUAL.format("none"),
            ),
        ] = None,
        arch: Annotated[
            str | None,
            Option(
                help="The GPU architecture to assemble for.", show_default="the folder's, the GPU's or sm_90"
            ),
        ] = None,
        flags: Annotated[str | None, Option(help='Flags for every compiler, as in "-I inc -DN=64".')] = None,
        args: Annotated[str | None, Option(help="A program's arguments.")] = None,
        time_args: Annotated[
            str | None,
            Option(
                help="Its arguments at full size, for the prediction and for timing.", show_default="--args"
            ),
        ] = None,
        expect: Annotated[
            str | None,
            Option(
                help="Judge a program by its output, or only by its exit status: output or exit.",
                show_default="output",
            ),
        ] = None,
        check: Annotated[bool, Option(help="Run the code on the CPU, to check it.")] = True,
        fresh: Annotated[bool, Option("--fresh", help="Drop the folder's other rows.")] = False,
        drop_times: Annotated[
            bool, Option("--drop-times", help="Drop the measured times of rows whose code changes.")
        ] = False,
        move_times: Annotated[
            Path | None, Option(help="Keep those rows and their times in this new folder.", metavar="DIR")
        ] = None,
        jobs: Annotated[
            int | None, Option("--jobs", "-j", min=1, help="How many processes.", show_default="one a core")
        ] = None,
        scheduler: Annotated[
            str | None, Option(help="Send the work to this Dask cluster.", metavar="ADDRESS")
        ] = None,
    ) -> None:
        from dataclasses import replace

        from ptxlab.pipeline.api import Request, carry_out
        from ptxlab.pipeline.storing import listed

        axes = (toolchain or None, aggregates or None, opt or None, passes or None, arch)
        request = Request(
            benchmarks or None,
            study,
            *axes,
            out,
            check,
            fresh,
            drop_times,
            move_times,
            jobs,
            scheduler,
            flags,
            args,
            expect,
            time_args,
        )
        # pandas takes a third of a second to import, and makes each fork dearer.
        stored, no_gpu = carry_out(request, timed, partial(import_module, "ptxlab.analysis.summary"))

        from ptxlab.analysis.summary import failures, summary
        from ptxlab.display.words import counted
        from ptxlab.results.frames import Lab

        # The folder keeps its earlier row where a compiler is missing now, so this build's own are reported.
        lab = Lab(stored.folder)
        own = lab if stored.made == lab.folder.rows else Lab(replace(stored.folder, rows=stored.made))
        rows = own.variants
        typer.echo(summary(lab))
        if no_gpu:
            typer.echo(f"No times: {no_gpu}")
        if trouble := failures(rows):
            typer.echo(f"\n{trouble}\n", err=True)
        if lost := [row.name for row in stored.lost_times]:
            fate = f"moved to {move_times}" if move_times else "dropped"
            typer.echo(f"The times of {counted(len(lost), 'row')} were {fate}:\n{listed(lost)}", err=True)
        if stored.outdated:
            gone = counted(stored.outdated, "earlier row")
            typer.echo(f"Dropped {gone} whose source, flags or arguments have changed.", err=True)
        counts = [f"{count} {status}" for status, count in rows["status"].value_counts().items()]
        if earlier := len(stored.folder.rows) - len(rows):
            counts.append(f"and {earlier} from earlier builds")
        typer.echo(f"{out}: {', '.join(counts)}.")
        if not rows["expected"].all():
            raise typer.Exit(1)

    command.__doc__ = help
    return command


command = building(
    False, "Compile programs or kernels, check them on the CPU and compare them, without timing them."
)
