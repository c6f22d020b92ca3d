"""Build published studies into results/: `scripts/study.py [NAME...]`. Times stay while their PTX does."""

import sys

from ptxlab import paths
from ptxlab.cli import main

PUBLISHED = [file.stem for file in sorted(paths.STUDIES.glob("*.toml")) if file.stem != "default"]

failed = False
for name in sys.argv[1:] or PUBLISHED:
    try:
        main(["build", "--study", name, "--fresh", "-o", f"results/{name}"])
    except SystemExit as ending:
        failed |= bool(ending.code)
sys.exit(failed)
