"""Build published studies into results/: `scripts/study.py [NAME...]`.

Times stay while their PTX does. A timed row that is no longer produced moves to results/calibration/.
"""

import sys
from itertools import count
from pathlib import Path

import ptxlab
from ptxlab.cli import main

PUBLISHED = [file.parent.name for file in sorted(Path("results").glob("*/ptxlab.json"))]

failed = False
for name in sys.argv[1:] or PUBLISHED:
    folders = (Path("results/calibration", f"{name}-{number}") for number in count(1))
    unused = next(folder for folder in folders if not folder.exists())
    try:
        main(["build", "--study", name, "--fresh", "-o", f"results/{name}", "--move-times", str(unused)])
    except SystemExit as ending:
        failed |= bool(ending.code)
    for folder in filter(Path.exists, (Path("results", name), unused)):
        ptxlab.pack(folder)
sys.exit(failed)
