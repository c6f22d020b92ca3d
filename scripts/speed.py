"""Prints the tables of docs/speed.md: `scripts/speed.py [--write] [makefile] [commands] [function] [scale]`.

Run it on an idle machine, where it takes about ten minutes on two cores. `--write` also puts the tables
into that page. Every cache is a new one, which shares only the installed compilers with the user's.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from parser_speed import one_function

import ptxlab
from ptxlab import hosting, paths
from ptxlab.pipeline import doctor
from ptxlab.results import times
from ptxlab.results.folder import Folder
from ptxlab.toolchains import tools
from ptxlab.toolchains.sass import cubin
from tests import programs
from tests.support import gcc_library, offload_binary, write_benchmark

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "speed.md"
CORES = len(os.sched_getaffinity(0))
COMPILERS = paths.compilers()
SWEPT_KERNEL = """
struct Poly { int c[1 + K % 24]; };
KERNEL void poly(struct Poly p, const int *x, unsigned *y, int n) {
  int i = global_id();
  if (i < n) y[i] = (unsigned)p.c[x[i]] * K + x[i];
}
"""
SWEPT_CASE = """import numpy as np
from ptxlab import Case
SWEEP = dict(K=list(range(1, {count} + 1)))
def case(n, rng, K):
    c, x = rng.integers(0, 999, 1 + K % 24), rng.integers(0, 1 + K % 24, n, dtype=np.int32)
    return Case(n, dict(p=dict(c=c), x=x, y=np.empty(n, np.uint32), n=n), dict(y=c[x] * K + x))
"""
CUDA_KERNEL = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n"
# What is quicker than this, and leaves nothing in the cache, is timed three times.
QUICK_SECONDS = 1.5


def seconds(action, again=False):
    """The wall time. With `again`, that of a quick action is the best of three."""
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        action()
    taken = time.perf_counter() - start
    return min(taken, seconds(action), seconds(action)) if again and taken < QUICK_SECONDS else taken


def command(*arguments, through=()):
    """Run ptxlab as from a shell."""
    line = [sys.executable, "-m", "ptxlab", *map(str, arguments)]
    done = subprocess.run([*through, *line], capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(line[2:])} failed:\n{done.stderr.decode()}")
    return done.stdout


def largest_process(*arguments):
    """Run ptxlab, and give the megabytes of its largest process.

    A process starts with its parent's peak, so a small one stands between this script and ptxlab.
    """
    watcher = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(command(*arguments, through=[sys.executable, "-S", "-c", watcher])) / 1e3


def empty_cache(work):
    os.environ["PTXLAB_CACHE"] = tempfile.mkdtemp(dir=work)
    paths.compilers().symlink_to(COMPILERS)


def shown(taken):
    return f"{taken:.{0 if taken >= 100 else 1 if taken >= 10 else 2 if taken >= 0.01 else 3}f} s"


def write_makefile(lab, folder):
    """A rule for each row that starts its compiler, ptxas and nvdisasm. It rewrites and checks nothing."""
    rules = [f"all: {' '.join(f'{index}/kernel.sass' for index in lab.variants.index)}"]
    for index, row in lab.variants.iterrows():
        here = folder / str(index)
        here.mkdir(parents=True)
        (here / "kernel.c").symlink_to(lab.path / lab.folder.benchmarks[row.benchmark].folder / "kernel.c")
        (here / "linked.ptx").write_text(lab.ptx(index))
        first, second, *_ = (line for line in row.commands.splitlines() if not line.startswith("#"))
        direct = first.replace("-emit-llvm -o -", "-o kernel.ptx").removesuffix(" |")
        steps = [direct] if row.toolchain == "clang" else [first, second]
        steps += [
            f"ptxas -v -arch={row.arch} linked.ptx -o kernel.cubin",
            "nvdisasm kernel.cubin > kernel.sass",
        ]
        rules.append(f"{index}/kernel.sass:\n\tcd {index} && {' && '.join(steps)}".replace("$", "$$"))
    (folder / "Makefile").write_text("\n".join(rules) + "\n")


def against_makefile(work):
    yield "input", "rows", "`make`", "`ptxlab build`, cold", "unchanged"
    environment = os.environ | {"PATH": tools.search_path(), "PTXLAB_DATA": str(paths.DATA)}
    inputs = {
        "the default study": ["--study", "default"],
        "the workloads": ["tag:workload"],
        "20 generated programs": [programs.write(seed, work / "programs") for seed in range(7000, 7020)],
    }
    for title, arguments in inputs.items():
        empty_cache(work)
        out, made = work / title / "out", work / title / "make"
        build = partial(command, "build", *arguments, "-o", out)
        ours = seconds(build), seconds(build, again=True)
        lab = ptxlab.load(out)
        write_makefile(lab, made)
        make = ["make", "-s", f"-j{CORES}", "-C", made]
        plain = seconds(partial(subprocess.run, make, env=environment, check=True, capture_output=True))
        for index, row in lab.variants.iterrows():
            code = cubin.kernel_code((made / str(index) / "kernel.cubin").read_bytes(), row.kernel)
            assert code.hash == row.sass_hash, f"the Makefile has other code for row {index} of {title}"
        yield title, len(lab.variants), shown(plain), *(f"{shown(own)} ({plain / own:.1f}×)" for own in ours)


def swept(work, count):
    folder = write_benchmark(work / "poly", SWEPT_KERNEL)
    (folder / "case.py").write_text(SWEPT_CASE.format(count=count))
    return folder


def with_times(count, path):
    """The first benchmarks of a published study, with their measured times."""
    whole = Folder.open(ROOT / "results" / "aggregates")
    names = [name for name in whole.benchmarks if times.path_of(whole.path, name).exists()][:count]
    whole.with_rows([row for row in whole.rows if row.benchmark in names]).copy_to(path)
    shutil.copytree(whole.path / "times", path / "times")
    return path


def building(title, source, out):
    """A build from an empty cache, and the same again."""
    empty_cache(out.parent)
    step = ["build", source, "-o", out], partial(ptxlab.build, source, out=out)
    yield f"{title}, cold", *step, False
    yield f"{title}, unchanged", *step, True


def on_a_folder(work, large):
    """Each step is a title, a command, its Python twin, and whether to repeat it."""
    source, out = swept(work, 50 if large else 1), work / "out"
    yield from building("`build`", source, out)
    yield "`run`, unchanged", ["run", source, "-o", out], partial(ptxlab.run, source, out=out), True
    yield "`compare`", ["compare", out], partial(ptxlab.compare, out), True
    yield "`report`", ["report", out], partial(ptxlab.report, out), False
    yield "`pack`", ["pack", out], partial(ptxlab.pack, out), False
    timed = with_times(12 if large else 4, work / "timed")
    fit = partial(ptxlab.calibrate, [timed], save=False)
    yield "`calibrate`", ["calibrate", timed, "--no-save"], fit, False


def on_a_file(work, large):
    library, copy = (
        sorted(gcc_library(work / "library"), key=lambda path: path.stat().st_size),
        work / "a.ptx",
    )
    file = library[-1 if large else len(library) // 2]
    read = partial(ptxlab.ptx.read, file)

    def rewrite():
        copy.write_text(str(ptxlab.passes.apply(read(), "all").module))

    yield "`metrics`", ["metrics", file], lambda: ptxlab.ptx.ModuleMetrics(read()), True
    yield "`opt --passes all`", ["opt", file, "--passes", "all", "-o", copy], rewrite, True
    yield "`explain`", ["explain", file], lambda: str(ptxlab.explain(file)), True
    yield "`diff`", ["diff", file, copy], lambda: str(ptxlab.diff(file, copy)), True


def on_a_row(work, large):
    source, out = programs.write(8008, work) if large else swept(work, 1), work / "rows"
    name = ptxlab.build(source, out=out).variants["benchmark"][0]
    row, fresh, kernel = f"{name}/gcc/copy", work / "new", source / "kernel.c"
    new = partial(ptxlab.new, fresh, kernel, flags="-DK=1")
    yield "`new --from`", ["new", fresh, "--from", kernel, "--flags", "-DK=1"], new, False
    yield "`ir`", ["ir", out, row], partial(ptxlab.intermediate, out, row), True
    yield "`lines`", ["lines", out, row], partial(ptxlab.lines, out, row), False
    yield "`why`", ["why", out, row, "clang/byref"], lambda: str(ptxlab.why(out, row, "clang/byref")), False
    passes = "passes", out, f"{name}/clang/default"
    yield "`bisect passes`", ["bisect", *passes], partial(ptxlab.bisect, *passes), False
    if large:
        return
    gap, bug = (out, row, "clang/byref"), work / "bug"
    reduce = partial(ptxlab.reduce, *gap, out=bug, metric="ptx_instructions", seconds=1)
    options = "-o", bug, "--metric", "ptx_instructions", "--seconds", 1
    yield "`reduce --seconds 1`", ["reduce", *gap, *options], reduce, False
    files = {"CUDA": ("k.cu", CUDA_KERNEL), "LLVM IR": ("k.ll", ptxlab.intermediate(*passes[1:]))}
    for language, (file, text) in (files | {"PTX": ("k.ptx", ptxlab.load(out).ptx(0))}).items():
        (work / file).write_text(text)
        yield next(building(f"`build` of a kernel in {language}", work / file, work / language))


def on_a_program(work, large):
    openmp, cuda = ("conjugate_gradient", "cuda_sort") if large else ("extremes", "cuda_gram")
    out = work / openmp
    yield from building("`build` of an OpenMP program", openmp, out)
    if not large:
        rows = out, f"{openmp}/gcc", "clang"
        yield "`why` of an OpenMP program", ["why", *rows], lambda: str(ptxlab.why(*rows)), False
    source = Path(shutil.copy(paths.PROGRAMS / "triad" / "triad.c", work))
    program = [str(offload_binary(source)), str(1 << (20 if large else 10))]
    hosting.run(program, hosting.Hosting())  # which assembles GCC's runtime, once for the cache
    yield "`exec`", ["exec", "--", *program], partial(hosting.run, program, hosting.Hosting()), True
    yield from building("`build` of a CUDA program", cuda, work / cuda)
    if not large:
        yield "`doctor`", ["doctor"], doctor.findings, True


def each_command(work):
    ways = [(size, way) for size in ("small", "large") for way in ("command", "Python")]
    yield "", *map(", ".join, ways)
    for name in ptxlab.__all__:  # as in a process that has been at work
        getattr(ptxlab, name)
    table = defaultdict(dict)
    for size, way in ways:
        for steps in (on_a_folder, on_a_file, on_a_row, on_a_program):
            empty_cache(work)
            for title, arguments, twin, again in steps(Path(tempfile.mkdtemp(dir=work)), size == "large"):
                action = twin if way == "Python" else partial(command, *arguments)
                table[title][size, way] = shown(seconds(action, again))
    for title, cells in table.items():
        yield title, *(cells.get(way, "") for way in ways)


def on_one_function(work):
    yield "one function", "`metrics`", "for each MB", "largest process"
    file = work / "function.ptx"
    for size in (2_000_000, 6_000_000, 20_000_000):
        megabytes, peak = file.write_text(one_function(size)) / 1e6, []
        taken = seconds(lambda peak=peak: peak.append(largest_process("metrics", file)))
        yield f"{megabytes:.1f} MB", shown(taken), shown(taken / megabytes), f"{peak[0]:.0f} MB"


def at_scale(work):
    yield "rows", "`build`, cold", "unchanged", "`load`", "`compare`", "largest process"
    empty_cache(work)
    out, peaks = work / "out", []
    arguments = "build", swept(work, 334), "--opt", "O0,O1,O2,O3,Os", "-o", out
    builds = [seconds(lambda: peaks.append(largest_process(*arguments))) for _ in range(2)]
    reads = [
        seconds(read, again=True) for read in (lambda: ptxlab.load(out).variants, lambda: ptxlab.compare(out))
    ]
    yield f"{len(ptxlab.load(out).variants):,}", *map(shown, builds + reads), f"{max(peaks):.0f} MB"


def markdown(head, *rows):
    first, *others = (
        " | ".join(["", *map(str, row), ""]).strip().replace("  ", " ") for row in (head, *rows)
    )
    return "\n".join([first, "|---" * len(head) + "|", *others, ""])


def put_in_page(table):
    """In place of the table that has the same headings."""
    old = re.escape(table.partition("\n")[0]) + r"\n(?:\|.*\n)+"
    text, found = re.subn(old, lambda _: table, PAGE.read_text())
    assert found == 1, f"{PAGE} has no such table"
    PAGE.write_text(text)


PARTS = {
    "makefile": against_makefile,
    "commands": each_command,
    "function": on_one_function,
    "scale": at_scale,
}

if __name__ == "__main__":
    names = [name for name in sys.argv[1:] if name != "--write"]
    if not PARTS.keys() >= set(names):
        sys.exit(__doc__)
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    print(f"{CORES} cores of {''.join(model)}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as work:
        empty_cache(work)
        command("build", "saxpy", "-o", Path(work, "out"))  # Python's byte code and the executor's engine
    for name in names or PARTS:
        with tempfile.TemporaryDirectory() as work:
            table = markdown(*PARTS[name](Path(work)))
        print(table, flush=True)
        if "--write" in sys.argv:
            put_in_page(table)
