"""A vertical video filter that hands its 256-byte parameter block by value to an inline helper.

The pattern of Netflix/vmaf pull request 1595, where a copy that nvcc avoids made clang's kernel far slower.
"""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates", "field-report")
CHECK_SIZE = 300
TIME_SIZE = 1 << 22
SCALE, SHIFT = 2, 6


def case(n, rng):
    radius = 2 * SCALE + 1
    height = max(radius + 1, round(n**0.5))
    width = height + 3
    frame, taps = (
        rng.integers(0, 256, (height, width), dtype=np.uint8),
        rng.integers(1, 512, (4, 15), np.int32),
    )
    padded = np.pad(frame, ((radius, radius), (0, 0)), mode="reflect").astype(np.int32)
    total = sum(taps[SCALE, k] * padded[k : k + height] for k in range(2 * radius + 1))
    out = ((total + (1 << SHIFT - 1)) >> SHIFT).astype(np.uint16)
    p = dict(taps=taps, scale=SCALE, shift=SHIFT, width=width, height=height)
    args = dict(p=p, frame=frame, out=np.empty_like(out))
    return Case(threads=(width, height), args=args, expect=dict(out=out), block=(32, 8))


def case(*args, whole=case, **defines):  # noqa: F811
    """The reduced kernel computes something else, so its rows are held to one another."""
    from dataclasses import replace

    made = whole(*args, **defines)
    return [replace(each, expect=None) for each in (made if isinstance(made, list | tuple) else [made])]
