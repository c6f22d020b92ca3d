"""What a case.py returns, and the poison that its outputs start with."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ptxlab.arguments import Dimensions, dimensions
from ptxlab.errors import RowError, UsageError

_USUAL_BLOCKS = {1: (256,), 2: (16, 16), 3: (8, 8, 4)}
_POISON_BYTE = 0xA5
# Quiet NaNs that no GPU makes: the bytes of the integers' poison would read as a float close to zero.
_POISON_NANS = {2: 0x7EA5, 4: 0x7FE5A5A5, 8: 0x7FFDA5A5A5A5A5A5}
_patching = threading.RLock()
# The memory that was filled with poison here, by its `id`.
_poisoned: WeakValueDictionary[int, object] = WeakValueDictionary()


Array = NDArray[np.generic]


class BadCase(RowError):
    """A case.py that fails, does not fit its kernel, or could not tell a right kernel from a wrong one."""


@dataclass(frozen=True, eq=False)
class Case:
    """One launch of a benchmark's kernel, and what must come of it.

    `threads` is a number or up to three, and is rounded up to whole blocks. `args` and `expect` go by the C
    names, or by position. Without `expect`, the rows are held to one another.

    Arrays from `np.empty` start poisoned, and `expect` must name them, with `...` for any values; any
    other that it leaves out must come back unchanged. Floats may differ by `rtol * |expected| + atol`; see
    `ptxlab.benchmarks.checking` for the defaults.
    """

    threads: int | tuple[int, ...]
    args: Mapping[str, object] | Sequence[object]
    expect: Mapping[str, object] | Mapping[int, object] | None = None
    block: int | tuple[int, ...] | None = None
    rtol: float | None = None
    atol: float | None = None
    shared: int = 0  # bytes of dynamic shared memory
    kernel: str | None = None  # which one, where the source has several
    symbols: Mapping[str, object] | None = None  # first values for `__constant__` and `__device__` data

    def __post_init__(self) -> None:
        if not isinstance(self.args, Mapping | list | tuple):
            raise UsageError("args must be a dict by the kernel's parameter names, or a list")
        if not isinstance(self.expect, Mapping | None):
            raise UsageError("expect must be a dict by the kernel's parameter names or positions")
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


def is_without_reference(cases: Sequence[Case]) -> bool:
    return all(case.expect is None for case in cases)


def poison(dtype: np.dtype[np.generic]) -> Array:
    """The value that stands for "never written"."""
    value = np.full(dtype.itemsize, _POISON_BYTE, np.uint8)
    _poisoned[id(value)] = value
    part = dtype.itemsize // (2 if dtype.kind == "c" else 1)
    if dtype.kind in "fc" and part in _POISON_NANS:
        value.view(f"u{part}")[:] = _POISON_NANS[part]
    typed = value.view(dtype).reshape(())
    for name in dtype.names or ():
        typed[name] = poison(typed[name].dtype)
    return typed


def is_poison(array: Array) -> NDArray[np.bool_]:
    """For each element of an array of numbers, whether its bits are the poison's."""
    if array.dtype.hasobject:  # Python's integers, which `np.empty` leaves as None
        return np.vectorize(lambda value: value is None, [bool])(array)
    bits = f"u{array.itemsize}" if array.itemsize <= 8 else f"V{array.itemsize}"
    return array.view(bits) == poison(array.dtype).view(bits)


def is_output(array: Array) -> bool:
    """Whether it is all poison. In narrow integers that is a plausible input too, so its origin decides."""
    if not array.size or not is_poison(array[(slice(1),) * array.ndim + (...,)]).all():
        return False
    owner = array
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    is_telling = array.dtype.kind in "fcO" or array.itemsize >= 4 or id(owner) in _poisoned
    return is_telling and bool(is_poison(array).all())


@contextmanager
def poisoning() -> Iterator[None]:
    """Make `np.empty` and `np.empty_like` fill their arrays, which could else hold an old right answer."""

    def filled(allocate: Callable[..., Array]) -> Callable[..., Array]:
        @wraps(allocate)
        def allocate_poisoned(*args: object, **options: object) -> Array:
            array = allocate(*args, **options)
            if array.itemsize and not array.dtype.hasobject:
                array[...] = poison(array.dtype)
                _poisoned[id(array)] = array
            return array

        return allocate_poisoned

    with _patching:
        originals = {name: getattr(np, name) for name in ("empty", "empty_like")}
        vars(np).update({name: filled(allocate) for name, allocate in originals.items()})
        try:
            yield
        finally:
            vars(np).update(originals)
