"""How near `all` brings GCC to clang, with `byref` on both, over the corpus. Times need a GPU."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import numpy as np

import ptxlab


def ratio(new, base):
    return f"{np.exp(np.log(new / base).mean()):.3f}x" if len(base) else "-"


def figures(rows, plain, clang):
    """`rows` is one variant, `plain` its toolchain without passes, and all three are by benchmark."""
    straight = (clang.loops == 0) & (plain.loops == 0)
    clean = clang.dyn_local_bytes == 0
    timed = rows.time_us.notna() & clang.time_us.notna()
    sass = ratio(rows.sass_instructions[straight], clang.sass_instructions[straight])
    return {
        "SASS against clang, no loops": f"{sass} over {straight.sum()}",
        "generic accesses": f"{rows.generic_accesses.sum()} of {plain.generic_accesses.sum()}",
        "no local traffic, like clang": f"{(rows.dyn_local_bytes[clean] == 0).sum()} of {clean.sum()}",
        "  still with some": " ".join(rows.index[clean & (rows.dyn_local_bytes > 0)]) or "-",
        "time against clang": f"{ratio(rows.time_us[timed], clang.time_us[timed])} over {timed.sum()}",
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="results to read; without it, the corpus is built and run")
    parser.add_argument("--toolchain", default="gcc", help="the GCCs to build with")
    parser.add_argument("-o", "--output", help="where to keep what is built")
    options = parser.parse_args()
    settings = {"toolchains": f"clang,{options.toolchain}", "aggregates": "byref", "passes": "none,all"}
    lab = ptxlab.load(options.folder) if options.folder else ptxlab.run("all", out=options.output, **settings)
    table = lab.variants.query("aggregates == 'byref' and opt == 'O2' and passes in ('none', 'all')")
    right = table.status.eq("ok").groupby(table.benchmark).all()
    print(
        f"{right.sum()} benchmarks; left out, since some variant is not ok: {' '.join(right.index[~right])}"
    )
    table = table[table.benchmark.map(right)].set_index("benchmark").sort_index()
    variants = dict(iter(table.groupby(["toolchain", "passes"])))
    for (toolchain, chain), rows in variants.items():
        print(f"\n{toolchain}, passes={chain}")
        for name, figure in figures(rows, variants[toolchain, "none"], variants["clang", "none"]).items():
            print(f"  {name:32}{figure}")
