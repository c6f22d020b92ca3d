"""Check that each PTX file of GCC's nvptx libraries, printed from its tree, gives the same machine code."""

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.ptx.reassembly import outcome
from tests.support import gcc_library

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        paths = gcc_library(Path(folder))
        outcomes = list(pool.map(outcome, paths, chunksize=8))
    for path, result in zip(paths, outcomes, strict=True):
        if result != "same":
            print(f"{path.parent.name}/{path.name}: {result}")
    print(f"{outcomes.count('same')} of {len(paths)} files give the same machine code when reprinted")
    sys.exit(outcomes.count("same") != len(paths))
