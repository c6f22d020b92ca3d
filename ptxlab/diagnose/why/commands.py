"""The command that builds a cure."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ptxlab import passes, toolchains
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.benchmarks.corpus import Finder
from ptxlab.benchmarks.options import Options
from ptxlab.diagnose.subject import Subject
from ptxlab.diagnose.why.cures import judges
from ptxlab.diagnose.why.remedies import Cure
from ptxlab.errors import Error
from ptxlab.pipeline import building, storing
from ptxlab.pipeline.study import Study
from ptxlab.pipeline.task import Settings
from ptxlab.results.folder import Folder
from ptxlab.runners import Runner, in_this_process
from ptxlab.toolchains.sass.assembler import DEFAULT_ARCH

OUT = "cured"


def build_command(folder: Folder, subject: Subject, cure: Cure) -> str | None:
    """A `ptxlab build` that has been seen to give the cure's PTX, if there is one.

    There is none for packed or edited sources, a study's toolchain, or a flag that `--flags` cannot carry.
    """
    variant = cure.remedy.applied(subject)[1]._replace(toolchain=subject.variant.toolchain)
    added = tuple(word for word in cure.flags if not word.startswith("-O"))
    # Rows with nothing expected of them need others beside them, which may not know this compiler's flags.
    if cure.edits or passes.user_passes(variant.passes) or (subject.benchmark.lacks_reference and added):
        return None
    for selector, flags in _spellings(folder, subject.benchmark):
        with suppress(Error):
            found = Finder(Path.cwd(), Options(flags)).find([selector])
            if len(found) != 1 or not _is_same(found[0], subject.benchmark):
                continue
            (benchmark,) = Finder(Path.cwd(), Options((*flags, *added))).find([selector])
            study = Study(toolchains={variant.toolchain: toolchains.resolve(variant.toolchain)})
            study.add(benchmark, [variant])
            settings = Settings(subject.row.arch, subject.seed, check=False, assemble=False)
            (result,) = building.results(study, settings, in_this_process).values()
            if result.ptx != cure.result.ptx:
                return None
            names = dict.fromkeys([variant.toolchain, *(v.toolchain for v in judges(subject, study))])
            words = ["ptxlab", "build", selector, "--toolchain", ",".join(names)]
            options = {
                "--opt": variant.opt if variant.opt != "O2" else "",
                "--aggregates": ""
                if benchmark.program and variant.aggregates == "default"
                else variant.aggregates,
                "--passes": variant.passes if variant.passes != "none" else "",
                "--arch": subject.row.arch if subject.row.arch != DEFAULT_ARCH else "",
            }
            words += [word for option in options.items() if option[1] for word in option]
            words += [f"--flags={shlex.join([*flags, *added])}"] if flags or added else []
            return shlex.join([*words, "-o", OUT])
    return None


def _spellings(folder: Folder, benchmark: Benchmark) -> Iterator[tuple[str, tuple[str, ...]]]:
    """What might name the benchmark, with the --flags that it might have had. A program.toml has its own."""
    main = (folder.path / folder.benchmarks[benchmark.name].folder / benchmark.sources.kernel).absolute()
    if main.is_relative_to(Path.cwd()):
        main = main.relative_to(Path.cwd())
    for selector in (benchmark.name, str(main.parent), str(main)):
        yield from ((selector, flags) for flags in dict.fromkeys([(), benchmark.flags]))


def _is_same(found: Benchmark, stored: Benchmark) -> bool:
    def essence(own: Benchmark) -> object:
        return own.sources.digest, own.defines, own.flags, own.program

    return essence(found) == essence(stored)


def keep(path: Path, rows: Sequence[Subject], cures: Sequence[Cure], runner: Runner) -> None:
    """Build some rows, and the cures of the first, into a results folder."""
    slow = rows[0]
    study = Study(seed=slow.seed)
    wanted = [(own.benchmark, own.toolchain, own.variant) for own in rows]
    wanted += [(cure.remedy.benchmark(slow), *cure.remedy.applied(slow)) for cure in cures]
    study.toolchains = {variant.toolchain: toolchain for _, toolchain, variant in wanted}
    for benchmark, _, variant in wanted:
        study.add(benchmark, [variant, *judges(slow, study)])
    results = building.results(study, Settings(slow.row.arch, slow.seed, check=True), runner)
    storing.store(path, study, slow.row.arch, results, storing.Policy())
