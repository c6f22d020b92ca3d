"""How `ptxlab report` grows: prints the table under "Cost" in docs/publishing.md. Run it on an idle machine.

    scripts/report_speed.py results/compilers 1 10

It reports one freshly built benchmark, and then the folder with its benchmarks repeated under new names.
"""

import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace as renamed

import ptxlab
from ptxlab.results.folder import Folder


def once(path):
    """The wall time and the CPU time of the command, with all its processes."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, "-m", "ptxlab", "report", path], check=True, stdout=subprocess.DEVNULL)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def line(folder, repeats):
    wall, cpu = min(once(folder.path) for _ in range(repeats))
    size = (folder.path / "report.html").stat().st_size / 1e6
    counts = f"{len(folder.benchmarks):,} | {len(folder.rows):,}"
    print(f"| {counts} | {wall:.1f} s | {cpu:.1f} s | {size:.1f} MB |", flush=True)


def repeated(source, copies, path):
    rows = [renamed(row, benchmark=f"{row.benchmark}-{n}") for n in range(copies) for row in source.rows]
    benchmarks = {
        f"{name}-{n}": renamed(own, family=f"{own.family}-{n}")
        for n in range(copies)
        for name, own in source.benchmarks.items()
    }
    folder = replace(source.copy_to(path), rows=rows, benchmarks=benchmarks)
    folder.save()
    return folder


if __name__ == "__main__":
    print("| benchmarks | rows | wall time | CPU time | page |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        line(ptxlab.build("saxpy", out=Path(scratch, "one")).folder, repeats=5)
        for copies in map(int, sys.argv[2:] or ["1"]):
            line(repeated(Folder.open(sys.argv[1]), copies, Path(scratch, str(copies))), repeats=1)
