"""How near `all` brings GCC to clang, with `byref` on both, over the corpus. Times need a GPU."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import ptxlab
from ptxlab.analysis.subset import subset
from scripts.studies import proposals

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="results to read; without it, the corpus is built and run")
    parser.add_argument("--toolchain", default="gcc", help="the GCCs to build with")
    options = parser.parse_args()
    settings = {"toolchains": f"clang,{options.toolchain}", "aggregates": "byref", "passes": "none,all"}
    lab = ptxlab.load(options.folder) if options.folder else ptxlab.run("all", **settings)
    print(proposals.targets(subset(lab, aggregates="byref", opt="O2")))
