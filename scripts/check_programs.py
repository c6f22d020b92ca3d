"""Build generated C programs, and compare what their PTX computes on the CPU with what the host computes."""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import ptxlab
from tests import programs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--count", type=int, default=1000)
parser.add_argument("--first", type=int, default=0, help="the first seed")
parser.add_argument("--toolchain", default="gcc,clang")
parser.add_argument("--aggregates", default="default")
parser.add_argument("--opt", default="O2")
parser.add_argument("--passes", default="none")
parser.add_argument("--hollow-unions", action="store_true", help="also unions whose bytes clang drops")
parser.add_argument("-o", "--out", type=Path, help="keep the programs and the results in this folder")


def main() -> bool:
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = options.out or Path(scratch)
        seeds = range(options.first, options.first + options.count)
        variants = ptxlab.build(
            [programs.write(seed, out / "programs", options.hollow_unions) for seed in seeds],
            toolchains=options.toolchain,
            aggregates=options.aggregates,
            opt=options.opt,
            passes=options.passes,
            out=out / "results",
        ).variants
    key = ["toolchain", "opt", "aggregates", "passes"]
    failed = variants[variants.status != "ok"]
    for row in failed[["benchmark", *key, "status", "detail"]].itertuples(index=False):
        print(*row)
    print(variants.groupby([*key, "status"]).size().unstack(fill_value=0))
    return not failed.empty


if __name__ == "__main__":
    sys.exit(main())
