"""How many of a results folder's gaps `ptxlab why` cures, and how long it takes.

scripts/cure_rate.py results/aggregates 60

A gap is a row without passes that is over 1.2 times as slow as the quickest toolchain's row of the same
benchmark, level and mode: by time where they are timed, and else by cost. The sample is the first of them in
a fixed random order.
"""

import os
import random
import statistics
import sys
import time

import ptxlab

GAP = 1.2
NEARLY_ALL = 0.9

lab = ptxlab.load(sys.argv[1])
gaps = []
rows = lab.variants.query("status == 'ok' and passes == 'none'")
for _, alike in rows.groupby(["benchmark", "opt", "aggregates"], observed=True):
    figures = (alike["time_us"] if alike["time_us"].notna().all() else alike["cost"]).dropna()
    gaps += [(int(slow), int(figures.idxmin())) for slow in figures.index[figures > GAP * figures.min()]]
gaps.sort(key=lambda pair: lab.folder.rows[pair[0]].name)
random.Random(0).shuffle(gaps)
sample = gaps[: int(sys.argv[2])] if sys.argv[2:] else gaps

closed, walls, cpus = [], [], []
for slow, fast in sample:
    wall, cpu = time.perf_counter(), sum(os.times()[:4])
    found = ptxlab.why(lab, slow, fast)
    walls.append(time.perf_counter() - wall)
    cpus.append(sum(os.times()[:4]) - cpu)
    closed.append(max((cure.closes for cure in found.cures), default=0))
    cures = "; ".join(f"{cure.remedy} ({cure.closes:.0%})" for cure in found.cures) or found.no_cure
    cures += f" ({found.other_mode.remedy})" if found.other_mode else ""
    ratios = f"{found.ratio:.2f}× ({found.gap.predicted:.2f}× predicted)"
    print(f"{found.slower} {ratios}, {cpus[-1]:.1f} s: {cures}", flush=True)

cured, wholly = sum(map(bool, closed)), sum(share >= NEARLY_ALL for share in closed)
print(f"{len(sample)} of {len(gaps)} gaps: {cured} cured, {wholly} of them by {NEARLY_ALL:.0%} or more")
for name, seconds in (("wall", walls), ("CPU", cpus)):
    print(f"{name} time: median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s")
