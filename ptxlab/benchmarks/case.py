"""What a case.py returns, and the poison that its outputs start with."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Dimensions, dimensions
from ptxlab.errors import UsageError

_USUAL_BLOCKS = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}
_POISON_BYTE = 0xA5
# Quiet NaNs that no GPU makes: the bytes of the integers' poison would read as a float close to zero.
_POISON_NANS = {2: 0x7EA5, 4: 0x7FE5A5A5, 8: 0x7FFDA5A5A5A5A5A5}
_patching = threading.RLock()


@dataclass(frozen=True, eq=False)
class Case:
    """One launch of a benchmark's kernel, and what must come of it.

    `threads` is a number or up to three, and is rounded up to whole blocks. `args` and `expect` go by the C
    names. Arrays from `np.empty` start poisoned; any other that `expect` leaves out must come back unchanged.
    Floats may differ by `rtol * |expected| + atol`; see `ptxlab.benchmarks.checking` for the defaults.
    """

    threads: int | tuple[int, ...]
    args: Mapping[str, Any]
    expect: Mapping[str, Any]
    block: int | tuple[int, ...] | None = None
    rtol: float | None = None
    atol: float | None = None
    shared: int = 0  # bytes of dynamic shared memory

    def __post_init__(self) -> None:
        for name in ("args", "expect"):
            if not isinstance(getattr(self, name), Mapping):
                raise UsageError(f"{name} must be a dict by the kernel's parameter names")
        if not self.expect:
            raise UsageError("expect is empty, so nothing would be checked")
        for name in ("rtol", "atol"):
            if not 0 <= (getattr(self, name) or 0) < np.inf:
                raise UsageError(f"{name} must be a finite number, zero or more")
        self.shape()

    def shape(self) -> tuple[Dimensions, Dimensions]:
        """The grid and the block."""
        threads = list(self.threads) if isinstance(self.threads, tuple | list) else [self.threads]
        if len(threads) not in _USUAL_BLOCKS or not all(
            isinstance(length, int | np.integer) and length >= 1 for length in threads
        ):
            raise UsageError(f"threads must be a positive whole number, or up to three, not {self.threads!r}")
        usual = tuple(map(min, threads, _USUAL_BLOCKS[len(threads)]))
        block = dimensions("block", usual if self.block is None else self.block)
        return dimensions(
            "grid", [-(-length // part) for length, part in zip(threads, block, strict=False)]
        ), block


def poison(dtype: np.dtype[Any]) -> NDArray[Any]:
    """The value that stands for "never written"."""
    value = np.full(dtype.itemsize, _POISON_BYTE, np.uint8)
    part = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    if dtype.kind in "fc" and part in _POISON_NANS:
        value.view(f"u{part}")[:] = _POISON_NANS[part]
    typed = value.view(dtype).reshape(())
    for name in dtype.names or ():
        typed[name] = poison(dtype[name].base)
    return typed


def is_poison(array: NDArray[Any]) -> NDArray[np.bool_]:
    """For each element of an array of numbers, whether its bits are the poison's."""
    bits = f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}"
    return array.view(bits) == poison(array.dtype).view(bits)


@contextmanager
def poisoning() -> Iterator[None]:
    """Make `np.empty` and `np.empty_like` fill their arrays, which could else hold an old right answer."""

    def filled(allocate: Callable[..., NDArray[Any]]) -> Callable[..., NDArray[Any]]:
        @wraps(allocate)
        def allocate_poisoned(*args: Any, **options: Any) -> NDArray[Any]:
            array = allocate(*args, **options)
            if array.itemsize and not array.dtype.hasobject:
                array[...] = poison(array.dtype)
            return array

        return allocate_poisoned

    with _patching:
        originals = {name: getattr(np, name) for name in ("empty", "empty_like")}
        vars(np).update({name: filled(allocate) for name, allocate in originals.items()})
        try:
            yield
        finally:
            vars(np).update(originals)
