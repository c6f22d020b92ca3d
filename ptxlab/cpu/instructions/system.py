"""The functions that the driver supplies to every module."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ptxlab.cpu.instructions.printing import Reader, formatted, string_at
from ptxlab.cpu.memory import Memory, Violation
from ptxlab.ptx import Function


@dataclass(frozen=True, slots=True)
class Caller:
    """One thread that calls such a function."""

    lane: int
    memory: Memory
    read: Reader
    output: Callable[[bytes], None] | None


def _allocate(caller: Caller, size: int) -> int:
    memory = caller.memory
    if memory.heap_bytes + size > memory.heap_limit:
        return 0
    region = memory.allocate("a block from malloc", "global", size)
    memory.heap[region.start] = region
    memory.heap_bytes += size
    return region.start


def _free(caller: Caller, address: int) -> int:
    memory = caller.memory
    if region := memory.heap.pop(address, None):
        memory.unmap(region)
        memory.heap_bytes -= region.size
    elif address:
        raise Violation(f"free of {address:#x}, which is not from malloc or is already free", caller.lane)
    return 0


def _print(caller: Caller, format: int, arguments: int) -> int:
    """Gives the number of arguments, as the driver's does."""
    if not format:
        return -1
    text, count = formatted(caller.read, format, arguments)
    if caller.output:
        caller.output(text)
    return count


def _fail(caller: Caller, message: int, file: int, line: int, *rest: int) -> int:
    condition = f" `{string_at(caller.read, message).decode(errors='replace')}`" if message else ""
    raise Violation(f"the assertion{condition} at line {line} of the source fails", caller.lane)


@dataclass(frozen=True)
class SystemCall:
    """`function` serves one thread. The sizes are those of the parameters and the results, in bytes."""

    function: Callable[..., int]
    parameters: list[int]
    results: list[int]


CALLS = {
    "malloc": SystemCall(_allocate, [8], [8]),
    "free": SystemCall(_free, [8], []),
    "vprintf": SystemCall(_print, [8, 8], [4]),
    "__assertfail": SystemCall(_fail, [8, 8, 4, 8, 8], []),
}


def supplies(function: Function) -> bool:
    """Whether a function is only declared, and as the driver declares it."""
    call, lists = CALLS.get(function.name), (function.params, function.results)
    sizes = [[variable.size for variable in listed if variable.space == "param"] for listed in lists]
    return function.body is None and call is not None and sizes == [call.parameters, call.results]
