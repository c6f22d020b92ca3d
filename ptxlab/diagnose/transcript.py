"""The commands that a compiler runs for a row, with all that they read and said."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.errors import RowError, Timeout
from ptxlab.modes import Level
from ptxlab.results.records import Variant
from ptxlab.toolchains import Source, Toolchain, tools


@dataclass(frozen=True)
class Run:
    """`command` runs in the source's folder. `status` is None where it did not finish."""

    command: tuple[str | Path, ...]
    stdin: str
    stdout: str
    stderr: str
    status: int | None


@dataclass(frozen=True)
class Transcript:
    """From the source to the compiler's own PTX, or to where it failed. `read` lists the headers."""

    runs: list[Run]
    read: list[Path]

    @property
    def said(self) -> str:
        return "".join(run.stderr for run in self.runs)

    @property
    def failed(self) -> Run | None:
        return next((run for run in self.runs if run.status != 0), None)


def transcript(benchmark: Benchmark, toolchain: Toolchain, variant: Variant, arch: str) -> Transcript:
    """A file that passes from one command to the next has a plain name in both."""
    with benchmark.sources.unpacked() as root:
        path = root / benchmark.sources.kernel
        with toolchain.open(Source(path, benchmark.defines, arch, benchmark.flags)) as unit:
            with suppress(RowError):
                _ = unit.kernels
            describing = len(unit.runs)
            with suppress(RowError):
                unit.translate(Level(variant.opt))
            own = dict.fromkeys(command for command, _ in list(unit.runs)[describing:])
            with suppress(RowError):  # an aggregate mode runs a command again, on edited input
                unit.build(Level(variant.opt), variant.aggregates)
            inputs = {command: stdin for command, stdin in unit.runs if command in own}
            runs = []
            for command in own:
                stdin, done = inputs[command], unit.runs[command, inputs[command]]
                plain = tuple(_plain(word, unit.scratch) for word in command)
                if isinstance(done, Timeout):
                    runs.append(Run(plain, stdin, "", str(done).partition("\n")[0], None))
                    continue
                if isinstance(done, RowError):  # its message is cut short
                    done = tools.run(command, path.parent, stdin, check=False)
                runs.append(
                    Run(plain, stdin, done.stdout, tools.without_scratch(done.stderr), done.returncode)
                )
            return Transcript(runs, [file for file in unit.includes() if not file.is_relative_to(root)])


def _plain(word: str | Path, scratch: Path) -> str | Path:
    return word.name if isinstance(word, Path) and word.parent == scratch else word
