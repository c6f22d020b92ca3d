"""Marking the Python functions of a benchmark's device.py that its C kernel calls."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ptxlab.errors import choose
from ptxlab.signature import Signature

ABIS = ("numba", "c")
F = TypeVar("F", bound=Callable[..., object])


@dataclass(frozen=True)
class Export:
    name: str
    signature: object
    abi: str


@dataclass(frozen=True)
class Compiled:
    """What Numba made of an export."""

    python_name: str
    python_signature: str
    abi: str
    prototype: Signature
    ptx: str


def device_function(signature: object, abi: str = "numba", name: str | None = None) -> Callable[[F], F]:
    """Have Numba compile a function for the kernel to call as `name`, by default its own.

    `signature` is Numba's, as in "float32(float32, int32)". With `abi="c"` that is the C prototype
    `float f(float, int)`. With `abi="numba"` it is `int f(float *result, float, int)`, which returns a
    status. Stack the decorator to offer one function under several names.
    """
    chosen = choose("ABI", abi, ABIS)

    def mark(function: F) -> F:
        vars(function).setdefault("ptxlab_exports", []).append(
            Export(name or function.__name__, signature, chosen)
        )
        return function

    return mark
