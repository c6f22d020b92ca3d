"""Times every command and its Python twin: `scripts/speed.py [makefile] [commands] [scale]`.

Run it on an idle machine. Its kernels are not the corpus's, so nothing has been tuned to them, except under
`makefile`, which builds both.
"""

import contextlib
import io
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import ptxlab
from ptxlab import paths
from ptxlab.toolchains import tools
from ptxlab.toolchains.sass import cubin
from tests import programs
from tests.support import gcc_library, write_benchmark

CORES = len(os.sched_getaffinity(0))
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


def seconds(action, repeats=1):
    """The best wall time."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()):
            action()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*arguments, repeats=1):
    line = [sys.executable, "-m", "ptxlab", *map(str, arguments)]
    return seconds(lambda: subprocess.run(line, check=True, stdout=subprocess.DEVNULL), repeats)


def empty_cache(work):
    os.environ["PTXLAB_CACHE"] = tempfile.mkdtemp(dir=work)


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
    environment = os.environ | {"PATH": tools.search_path(), "PTXLAB_DATA": str(paths.DATA)}
    inputs = {
        "default study": ["--study", "default"],
        "workloads": ["tag:workload"],
        "generated programs": [programs.write(seed, work / "programs") for seed in range(7000, 7020)],
    }
    print(f"{'input':20}{'rows':>6}{'make -j':>9}{'cold':>16}{'unchanged':>16}   same machine code")
    for title, arguments in inputs.items():
        empty_cache(work)
        out, made = work / title / "out", work / title / "make"
        cold, warm = (
            command("build", *arguments, "-o", out),
            command("build", *arguments, "-o", out, repeats=3),
        )
        lab = ptxlab.load(out)
        write_makefile(lab, made)
        make = ["make", "-s", f"-j{CORES}", "-C", made]
        plain = seconds(
            lambda make=make: subprocess.run(make, env=environment, check=True, capture_output=True)
        )
        same = sum(
            cubin.kernel_code((made / str(index) / "kernel.cubin").read_bytes(), row.kernel).hash
            == row.sass_hash
            for index, row in lab.variants.iterrows()
        )
        ratios = "".join(f"{ours:8.2f} s{plain / ours:5.1f}×" for ours in (cold, warm))
        print(f"{title:20}{len(lab.variants):6}{plain:7.1f} s{ratios}   {same} rows")


def swept(work, count):
    folder = write_benchmark(work / f"{count}" / "poly", SWEPT_KERNEL)
    (folder / "case.py").write_text(SWEPT_CASE.format(count=count))
    return folder


def each_command(work):
    library = sorted(gcc_library(work / "library"), key=lambda path: path.stat().st_size)
    files = {"small": library[len(library) // 2], "large": library[-1]}
    print(f"{'':10}" + "".join(f"{size + ' ' + way:>16}" for size in files for way in ("command", "Python")))
    table = {}
    for size, file in files.items():
        empty_cache(work)
        folder, out, copy = swept(work, 1 if size == "small" else 50), work / size, work / f"{size}.ptx"
        cold = command("build", folder, "-o", out)
        empty_cache(work)
        table.setdefault("cold build", []).extend(
            [cold, seconds(lambda f=folder, o=out: ptxlab.build(f, out=o))]
        )
        for name, (arguments, twin) in twins(folder, out, file, copy).items():
            table.setdefault(name, []).extend([command(name, *arguments, repeats=3), seconds(twin, 3)])
    for name, times in table.items():
        print(f"{name:10}" + "".join(f"{time:14.3f} s" for time in times))
    print("PTX files of", " and ".join(f"{file.stat().st_size / 1e3:.0f} KB" for file in files.values()))


def twins(folder, out, file, copy):
    read = ptxlab.ptx.read
    return {
        "build": ([folder, "-o", out], lambda: ptxlab.build(folder, out=out)),
        "compare": ([out], lambda: ptxlab.compare(out)),
        "report": ([out], lambda: ptxlab.report(out)),
        "metrics": ([file], lambda: ptxlab.ptx.ModuleMetrics(read(file))),
        "opt": (
            [file, "--passes", "all", "-o", copy],
            lambda: str(ptxlab.passes.apply(read(file), "all").module),
        ),
        "explain": ([file], lambda: str(ptxlab.explain(file))),
        "diff": ([file, copy], lambda: str(ptxlab.diff(file, copy))),
    }


def at_scale(work):
    print(f"{'rows':>6}{'cold':>10}{'unchanged':>11}{'load':>9}{'compare':>9}{'largest process':>17}")
    for count in (34, 334):
        empty_cache(work)
        out = work / f"scale{count}"
        arguments = ["build", swept(work, count), "--opt", "O0,O1,O2,O3,Os", "-o", out]
        cold, warm = command(*arguments), command(*arguments)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e3
        load = seconds(lambda out=out: ptxlab.load(out).variants, 3)
        compare = seconds(lambda out=out: ptxlab.compare(out), 3)
        print(f"{30 * count:6}{cold:8.1f} s{warm:9.1f} s{load:7.2f} s{compare:7.2f} s{peak:14.0f} MB")


if __name__ == "__main__":
    parts = {"makefile": against_makefile, "commands": each_command, "scale": at_scale}
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[:1]
    print(f"{CORES} cores of {''.join(model)}")
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as work:
            parts[name](Path(work))
