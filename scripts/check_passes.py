"""Check that the passes are sound, on more inputs than the tests have time for.

corpus     each pass, both chains and five random ones on every benchmark, with GCC and clang, in two modes
programs   generated programs, 1,000 unless --count says otherwise
library    each pass and both chains on the PTX files of GCC's nvptx libraries, or --count of them
scale      the CPU time of `all` on ever longer functions
"""

import argparse
import random
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from ptxlab import passes
from ptxlab.toolchains import OPT_LEVELS
from tests.passes import campaign
from tests.support import gcc_library

BATCH = 5  # programs that share a toolchain, a level, a mode and their chains


def corpus(options, folder):
    chains = [*campaign.EACH, *(campaign.random_chain(random.Random(seed)) for seed in range(5))]
    return campaign.compared(
        "all", chains, toolchains=options.toolchain, aggregates="copy,byref", jobs=options.jobs
    )


def programs(options, folder):
    rows, failures = 0, []
    seeds = range(options.first, options.first + options.count)
    builds = cycle(product(options.opt.split(","), options.toolchain.split(",")))
    for start, (opt, toolchain) in zip(range(0, len(seeds), BATCH), builds, strict=False):
        count, failed = campaign.generated(seeds[start : start + BATCH], folder, toolchain, opt, options.jobs)
        rows, failures = rows + count, failures + failed
        print(
            *failed, f"{min(start + BATCH, len(seeds))} programs, {rows} rewrites", sep="\n", file=sys.stderr
        )
    return rows, failures


def library(options, folder):
    paths = gcc_library(folder)
    paths = random.Random(0).sample(paths, min(options.count, len(paths)))
    with ProcessPoolExecutor(options.jobs) as pool:
        failures = [
            line for lines in pool.map(campaign.library_failures, paths, chunksize=8) for line in lines
        ]
    return len(paths) * len(campaign.EACH), failures


def scale(options, folder):
    for instructions in (12_500, 25_000, 50_000):
        module, start = campaign.long_kernel(instructions), time.process_time()
        passes.apply(module, "all", passes.Context(whole_program=True))
        print(f"{instructions:,} instructions: {time.process_time() - start:.1f} s")
    return 3, []


if __name__ == "__main__":
    checks = {check.__name__: check for check in (corpus, programs, library, scale)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first program's seed")
    parser.add_argument("--toolchain", default="gcc,clang")
    parser.add_argument("--opt", default=",".join(OPT_LEVELS), help="the levels that programs take in turn")
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        total, problems = checks[arguments.check](arguments, Path(scratch))
    print(*problems, f"{total:,} rewrites, {len(problems)} failures", sep="\n")
    sys.exit(bool(problems))
