"""How `ptxlab report` grows: its CPU time on a results folder whose benchmarks are repeated under new names.

scripts/report_speed.py results/gcc-proposals 1 10
"""

import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace as renamed

from ptxlab.analysis.report import report
from ptxlab.results.folder import Folder

source = Folder.open(sys.argv[1])
for copies in map(int, sys.argv[2:] or ["1"]):
    with TemporaryDirectory() as scratch:
        folder = source.copy_to(Path(scratch))
        rows = [renamed(row, benchmark=f"{row.benchmark}-{n}") for n in range(copies) for row in source.rows]
        benchmarks = {
            f"{name}-{n}": renamed(own, family=f"{own.family}-{n}")
            for n in range(copies)
            for name, own in source.benchmarks.items()
        }
        replace(folder, rows=rows, benchmarks=benchmarks).save()
        start = time.process_time()
        page = report(scratch).page
        seconds = time.process_time() - start
        print(
            f"{len(rows):,} rows: {seconds:.1f} s, a page of {page.stat().st_size / 1e6:.1f} MB", flush=True
        )
