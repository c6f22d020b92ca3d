"""The overlap of rotated boxes by polygon clipping, with 68-byte polygons that are returned by value."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
TRUTHS = 3
SPANS = dict(x=(-1, 1), y=(-1, 1), width=(1, 3), height=(1, 3), angle=(-1.5, 1.5))


def edges(x, y, width, height, angle):
    """The start and the direction of each edge, as complex numbers."""
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])[:, None, None]
    starts = x + 1j * y + (corners.real * width + 1j * corners.imag * height) / 2 * np.exp(1j * angle)
    return starts, np.roll(starts, -1, axis=0) - starts


def cross(a, b):
    return (a.conj() * b).imag


def swept(own, other):
    """The area between the origin and the parts of one box's edges that lie in the other."""
    (start, direction), (wall, along) = own, (part[:, None] for part in other)
    rate = cross(along, direction)
    meeting = cross(along, wall - start) / rate
    enters, leaves = (
        np.where(rate > 0, meeting, 0).max(0, initial=0),
        np.where(rate < 0, meeting, 1).min(0, initial=1),
    )
    return (np.maximum(leaves - enters, 0) * cross(start, direction)).sum(axis=0) / 2


def case(n, rng):
    proposals, truths = (
        {name: rng.uniform(*span, count).astype(np.float32) for name, span in SPANS.items()}
        for count in (DISTINCT, TRUTHS)
    )
    a = {name: values.astype(float) for name, values in proposals.items()}
    b = {name: values.astype(float)[:, None] for name, values in truths.items()}
    shared = swept(edges(**a), edges(**b)) + swept(edges(**b), edges(**a))
    best = (shared / (a["width"] * a["height"] + b["width"] * b["height"] - shared)).max(axis=0)
    proposals = {name: np.resize(values, n) for name, values in proposals.items()}
    args = dict(proposals=proposals, truths=truths, count=TRUTHS, overlap=np.empty(n, np.float32), n=n)
    return Case(n, args, dict(overlap=np.resize(np.float32(best), n)), block=128, atol=1e-5)
