"""The cards that improve a poker hand: early returns, a switch, an enum class and range-based loops."""

import numpy as np

from ptxlab import Case

TAGS = ("held-out", "studied")
CHECK_SIZE, TIME_SIZE = 256, 1 << 20
DISTINCT = 251  # inputs, which are repeated to fill n
RUNS = (np.arange(-1, 9)[:, None] + np.arange(5)) % 13


def kind(held):
    """From high card, 0, to straight flush, 8. The last axis has a flag for each card of the deck."""
    held = held.reshape(*held.shape[:-1], 4, 13)
    second, most = np.moveaxis(np.sort(held.sum(axis=-2))[..., -2:], -1, 0)
    straight, flush = (
        held.any(axis=-2)[..., RUNS].all(axis=-1).any(axis=-1),
        held.sum(axis=-1).max(axis=-1) > 4,
    )
    made = [most > 1, second > 1, most > 2, straight, flush, (most > 2) & (second > 1), most > 3]
    made.append(held[..., RUNS].all(axis=-1).any(axis=(-2, -1)))
    return np.max([rank * holds for rank, holds in enumerate(made, 1)], axis=0)


def case(n, rng):
    seen, deck = rng.random((DISTINCT, 52)).argsort(axis=1)[:, :6], np.eye(52, dtype=bool)
    held = deck[seen].any(axis=1)[:, None]
    outs = (kind(held | deck) > kind(held)).sum(axis=1)
    args = dict(
        deals=dict(seen=dict(code=np.resize(np.uint8(seen), (n, 6)))), outs=np.empty(n, np.int32), n=n
    )
    return Case(n, args, dict(outs=np.resize(np.int32(outs), n)), block=128)
