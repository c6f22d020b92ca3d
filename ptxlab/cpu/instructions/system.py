"""The functions that the driver supplies to every module."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ptxlab.cpu.instructions.addressing import frame_words
from ptxlab.cpu.memory import Violation
from ptxlab.cpu.scope import Scope
from ptxlab.cpu.threads import Group, Step
from ptxlab.ptx import Function

# The size of the driver's heap, unless a program asks for another.
_HEAP_BYTES = 8 << 20


def _allocate(group: Group, slot: int, size: int) -> int:
    memory = group.batch.memory
    if memory.heap_bytes + size > _HEAP_BYTES:
        return 0
    region = memory.allocate("a block from malloc", "global", size)
    memory.heap[region.start] = region
    memory.heap_bytes += size
    return region.start


def _free(group: Group, slot: int, address: int) -> int:
    memory = group.batch.memory
    if region := memory.heap.pop(address, None):
        memory.unmap(region)
        memory.heap_bytes -= region.size
    elif address:
        raise Violation(f"free of {address:#x}, which is not from malloc or is already free", slot)
    return 0


def _fail(group: Group, slot: int, message: int, file: int, line: int, *rest: int) -> int:
    raise Violation(f"the assertion at line {line} of the source fails", slot)


@dataclass(frozen=True)
class _SystemCall:
    """`function` serves one thread. The sizes are those of the parameters and the results, in bytes."""

    function: Callable[..., int]
    parameters: list[int]
    results: list[int]


_CALLS = {
    "malloc": _SystemCall(_allocate, [8], [8]),
    "free": _SystemCall(_free, [8], []),
    "vprintf": _SystemCall(lambda *_: 0, [8, 8], [4]),  # a check prints nothing
    "__assertfail": _SystemCall(_fail, [8, 8, 4, 8, 8], []),
}


def supplies(function: Function) -> bool:
    """Whether a function is only declared, and as the driver declares it."""
    call, lists = _CALLS.get(function.name), (function.params, function.results)
    sizes = [[variable.size for variable in listed if variable.space == "param"] for listed in lists]
    return function.body is None and call is not None and sizes == [call.parameters, call.results]


def body(function: Function, scope: Scope) -> Step:
    serve = _CALLS[function.name].function
    parameters, results = (
        [scope.framed[v.name] for v in listed] for listed in (function.params, function.results)
    )

    def step(group: Group) -> None:
        places = (frame_words(group, region.offset, region.size) for region in parameters)
        rows = zip(group.slots.tolist(), *(words[index].tolist() for words, index in places), strict=True)
        values = [serve(group, *row) for row in rows]
        for region in results:
            words, index = frame_words(group, region.offset, region.size)
            words[index] = np.array(values, words.dtype)

    return step
