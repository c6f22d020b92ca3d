"""A fused optimiser step over 24 tensors, whose pointers and block map fill a 2 KB struct."""

import numpy as np

from ptxlab import Case

TAGS = ("workload", "aggregates")
CHECK_SIZE = 2000
TENSORS, MAX_BLOCKS, BLOCK, RATE = 24, 512, 256, 0.125


def case(n, rng):
    shares = np.arange(1, TENSORS + 1)
    sizes = np.maximum(1, n * shares // shares.sum()).astype(np.int32)
    chunk = BLOCK * -(
        -n // (BLOCK * (MAX_BLOCKS - TENSORS))
    )  # leaves room for each tensor's last, short chunk
    blocks = [(tensor, k) for tensor, size in enumerate(sizes) for k in range(-(-size // chunk))]
    block_tensor, block_chunk = np.pad(blocks, ((0, MAX_BLOCKS - len(blocks)), (0, 0))).T
    weights, gradients = ([rng.random(size, dtype=np.float32) for size in sizes] for _ in range(2))
    tensors = dict(
        weights=weights,
        gradients=gradients,
        sizes=sizes,
        block_tensor=block_tensor.astype(np.uint8),
        block_chunk=block_chunk.astype(np.uint16),
    )
    stepped = [w - RATE * g for w, g in zip(weights, gradients, strict=True)]
    args = dict(list=tensors, chunk=chunk, rate=RATE)
    return Case(threads=len(blocks) * BLOCK, args=args, expect=dict(list=dict(weights=stepped)), block=BLOCK)
