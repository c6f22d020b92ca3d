"""The one seam to the CUDA driver: a call whose status becomes an error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from cuda.bindings import driver as cu

from ptxlab.errors import CompileError, Error, Unsupported
from ptxlab.gpu.records import DeviceLost, GpuError

__all__ = ["Result", "Value", "call", "cu", "error_for", "text_of", "value_of"]

Value = TypeVar("Value")
# What a function of the driver returns: a status, and after it what C would write through pointers.
Result = tuple[cu.CUresult] | tuple[cu.CUresult, Value] | tuple[cu.CUresult, Value, object]

_KINDS: dict[int, type[Error]] = {
    # An illegal address, the watchdog, an assertion, a stack overflow, an illegal instruction, a misaligned
    # address, a wrong address space, a wrong program counter, a trap.
    **dict.fromkeys((700, 702, 710, 714, 715, 716, 717, 718, 719), DeviceLost),
    # An invalid image, invalid PTX, an unresolved symbol.
    **dict.fromkeys((200, 218, 302), CompileError),
    # No code for this GPU, a newer PTX than the driver's, too many registers or too much memory for a block.
    **dict.fromkeys((209, 222, 701), Unsupported),
}


def call(function: Callable[..., Result[Value]], *arguments: object) -> Value:
    """What a driver function returns after its status."""
    result = function(*arguments)
    if result[0]:
        raise error_for(result[0], function)
    return value_of(result)


def value_of(result: Result[Value]) -> Value:
    return result[1] if len(result) > 1 else cast(Value, None)


def error_for(status: cu.CUresult, function: Callable[..., object]) -> Error:
    failed, meaning = cu.cuGetErrorString(status)
    text = f"{'an unknown error' if failed else meaning.decode()} ({status.name})"
    kind = _KINDS.get(int(status), GpuError)
    return kind(f"{function.__name__}: {text}" if kind is GpuError else text)


def text_of(buffer: Sequence[int]) -> str:
    """A C string that the driver wrote."""
    return bytes(buffer).partition(b"\0")[0].decode(errors="replace").strip()
