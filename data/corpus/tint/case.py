"""Alpha blending through a noinline callee that takes and returns structs of three chars.

The struct is that of numba-cuda issue 175: C passes its bytes, and Numba its members.
"""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "calls", "alignment", "field-report")
CHECK_SIZE = 300


def case(n, rng):
    colour, mask = dict(r=250, g=130, b=20), rng.integers(0, 256, n, dtype=np.uint8)
    pixels = {name: rng.integers(0, 256, n, dtype=np.uint8) for name in colour}
    alpha = mask.astype(np.uint16)
    blended = {
        name: ((pixels[name] * (255 - alpha) + over * alpha + 127) // 255).astype(np.uint8)
        for name, over in colour.items()
    }
    return Case(
        threads=n, args=dict(colour=colour, mask=mask, pixels=pixels, n=n), expect=dict(pixels=blended)
    )
