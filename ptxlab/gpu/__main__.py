"""`python -m ptxlab.gpu` names the card, or says why there is none and fails."""

import sys

from ptxlab import gpu

try:
    print(gpu.card().name)
except gpu.NoGpu as error:
    sys.exit(f"ptxlab: {error}")
