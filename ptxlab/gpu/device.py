"""The driver as a `ptxlab.devices.Device`, with modules compiled by its JIT."""

from __future__ import annotations

import ctypes
import time
from bisect import insort
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from ptxlab import ptx as syntax
from ptxlab.arguments import Bytes, Dimensions, check_sizes
from ptxlab.devices import START, Extent, holding
from ptxlab.errors import Error, Unsupported, UsageError
from ptxlab.gpu.context import Context
from ptxlab.gpu.driver import Result, Value, call, cu, error_for, text_of, value_of
from ptxlab.gpu.records import JIT_OPTIONS, Card
from ptxlab.ptx.flow.symbols import reachable, references
from ptxlab.ptx.isa import Call
from ptxlab.ptx.types import OPAQUE_TYPES, aligned

# The bytes that one thread reads to compare two buffers, or to flush the cache.
CHUNK = 16
# The GPU faults only on pages that are not mapped, so a store just past a buffer would land in its neighbour.
# This covers a whole surplus block of 1,024 threads that store 16 bytes each.
GUARD_BYTES = 1 << 14
_GUARD_FILL = 0xA5
_LOG_BYTES = 1 << 14
_NEWER_TARGET = "higher than default SM version"
# The driver sets a stack aside for every thread that the card can hold, so its size is bounded by memory.
_DEFAULT_STACK_BYTES = 1 << 10
_MAX_STACK_BYTES = 1 << 18
_STACKS_SHARE = 0.25
_MAX_THREADS_PER_MULTIPROCESSOR = 2048


def padded(size: int) -> int:
    """Where the guard zone of an allocation starts."""
    return aligned(size, CHUNK)


class GpuDevice(ExitStack):
    """What it allocates and loads is released when it closes.

    The card knows no bounds and no read-only memory. A guard zone follows each allocation instead, and
    `ptxlab.gpu.memory` looks there and in read-only buffers for stores.
    """

    def __init__(self, context: Context) -> None:
        super().__init__()
        self.context = context
        self._extents: list[Extent] = []
        self._allocations: dict[int, Extent] = {}
        self._has_deep_stack = False
        self.callback(self.free_all)

    def free_all(self) -> None:
        """Free every allocation. The modules stay."""
        while self._allocations:
            address, extent = self._allocations.popitem()
            self._extents.remove(extent)
            cu.cuMemFree(address)  # this fails after a fault, which is the error to report

    def load(self, ptx: str | syntax.Module) -> GpuModule:
        text, jit = str(ptx), _Jit(self.context.card)
        start = time.perf_counter()
        handle = jit.call(cu.cuModuleLoadDataEx, text.encode() + b"\0", *jit.options)
        loaded = self._adopt(handle, [module := _parsed(text)], time.perf_counter() - start, jit)
        if not self._has_deep_stack and _has_unbounded_stack(module):
            self._deepen_stack()
        return loaded

    def link(self, modules: Sequence[str]) -> GpuModule:
        """Compile modules separately and link them, as libgomp does. The stack stays as a program gets it."""
        jit = _Jit(self.context.card)
        start = time.perf_counter()
        state = jit.call(cu.cuLinkCreate, *jit.options)
        try:
            for number, module in enumerate(modules):
                text, name = module.encode("ascii", "replace") + b"\0", f"module{number}.ptx".encode()
                kind = cu.CUjitInputType.CU_JIT_INPUT_PTX
                jit.call(cu.cuLinkAddData, state, kind, text, len(text), name, 0, [], [])
            cubin = jit.call(cu.cuLinkComplete, state)
            handle = jit.call(cu.cuModuleLoadData, cubin)
        finally:
            cu.cuLinkDestroy(state)
        elapsed = time.perf_counter() - start
        return self._adopt(handle, list(map(_parsed, modules)), elapsed, jit)

    def _adopt(self, handle: cu.CUmodule, trees: list[syntax.Module], seconds: float, jit: _Jit) -> GpuModule:
        self.callback(cu.cuModuleUnload, handle)
        declared = {variable.name: variable for tree in trees for variable in tree.variables}
        variables = {name: extent for name, v in declared.items() if (extent := self._locate(handle, v))}
        return GpuModule(self.context, handle, variables, 1000 * seconds, text_of(jit.info))

    def _locate(self, module: cu.CUmodule, variable: syntax.Variable) -> Extent | None:
        """None for what is not in memory, as when the JIT has dropped a variable that nothing uses."""
        if variable.space not in ("global", "const") or variable.type in OPAQUE_TYPES:
            return None
        status, address, size = cu.cuModuleGetGlobal(module, variable.name.encode())
        if status == cu.CUresult.CUDA_ERROR_NOT_FOUND:
            return None
        if status:
            raise error_for(status, cu.cuModuleGetGlobal)
        insort(self._extents, extent := Extent(variable.name, int(address), size), key=START)
        return extent

    def _deepen_stack(self) -> None:
        """Give each thread as much stack as the card can spare, until this device closes."""
        card, limit = self.context.card, cu.CUlimit.CU_LIMIT_STACK_SIZE
        threads = card.multiprocessors * _MAX_THREADS_PER_MULTIPROCESSOR
        size = min(padded(int(_STACKS_SHARE * card.memory_bytes / threads)), _MAX_STACK_BYTES)
        while size > _DEFAULT_STACK_BYTES and cu.cuCtxSetLimit(limit, size)[0]:
            size = padded(size // 2)
        self._has_deep_stack = True
        self.callback(cu.cuCtxSetLimit, limit, _DEFAULT_STACK_BYTES)

    def allocate(self, size: int, name: str = "an allocation", read_only: bool = False) -> int:
        address = int(call(cu.cuMemAlloc, padded(size) + GUARD_BYTES))
        self._allocations[address] = extent = Extent(name, address, size)
        insort(self._extents, extent, key=START)
        call(cu.cuMemsetD8, address, _GUARD_FILL, padded(size) + GUARD_BYTES)
        return address

    def free(self, address: int) -> None:
        if address not in self._allocations:
            raise UsageError(f"no allocation starts at {address:#x}")
        self._extents.remove(self._allocations.pop(address))
        call(cu.cuMemFree, address)

    def write(self, address: int, data: Bytes) -> None:
        holding(self._extents, address, data.size)
        if data.size:
            contiguous = np.ascontiguousarray(data)
            call(cu.cuMemcpyHtoD, address, contiguous.ctypes.data, data.size)

    def read(self, address: int, size: int) -> Bytes:
        holding(self._extents, address, size)
        data = np.empty(size, np.uint8)
        if size:
            call(cu.cuMemcpyDtoH, data.ctypes.data, address, size)
        return data

    def copy(self, to: int, source: int, size: int) -> None:
        """Queue a copy on the card, which may take in the guard zone."""
        if size:
            call(cu.cuMemcpyDtoDAsync, to, source, size, self.context.stream)


class _Jit:
    """The options of one compilation, and its logs."""

    def __init__(self, card: Card) -> None:
        self._card, self.info, self._errors = card, bytearray(_LOG_BYTES), bytearray(_LOG_BYTES)
        options = JIT_OPTIONS | {
            "CU_JIT_LOG_VERBOSE": 1,
            "CU_JIT_INFO_LOG_BUFFER": self.info,
            "CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES": _LOG_BYTES,
            "CU_JIT_ERROR_LOG_BUFFER": self._errors,
            "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES": _LOG_BYTES,
        }
        self.options = len(options), [getattr(cu.CUjit_option, name) for name in options], [*options.values()]

    def call(self, function: Callable[..., Result[Value]], *arguments: object) -> Value:
        """As `driver.call`, with the log for the error's reason."""
        result = function(*arguments)
        if not (status := result[0]):
            return value_of(result)
        error, log = error_for(status, function), text_of(self._errors)
        reason = f"the driver's JIT: {log or error}"
        if _NEWER_TARGET in log:
            raise Unsupported(f"{reason}; build with --arch {self._card.arch}")
        if status == cu.CUresult.CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
            raise Unsupported(f"{reason}; this PTX needs a driver for a later CUDA than {self._card.cuda}")
        raise type(error)(reason)


def _parsed(text: str) -> syntax.Module:
    try:
        return syntax.parse(text)
    except Error:  # the driver may know syntax that ptxlab does not
        return syntax.parse("")


def _has_unbounded_stack(module: syntax.Module) -> bool:
    """Whether the JIT cannot know how much stack to give: with recursion, indirect calls or `alloca`."""
    used = (item for f in module.functions for item in f.statements() if isinstance(item, syntax.Instruction))
    if any(i.opcode == "alloca" or (i.opcode == "call" and Call.of(i).prototype) for i in used):
        return True
    graph = references(module)
    return any(function.name in reachable(graph, graph[function.name]) for function in module.functions)


@dataclass(frozen=True)
class GpuModule:
    context: Context
    handle: cu.CUmodule
    variables: dict[str, Extent]
    jit_ms: float
    log: str
    _kernels: dict[str, GpuKernel] = field(default_factory=dict)

    def kernel(self, name: str) -> GpuKernel:
        if name in self._kernels:
            return self._kernels[name]
        status, handle = cu.cuModuleGetFunction(self.handle, name.encode())
        if status == cu.CUresult.CUDA_ERROR_NOT_FOUND:
            raise UsageError(f"the PTX has no kernel named {name!r}")
        if status:
            raise error_for(status, cu.cuModuleGetFunction)
        return self._kernels.setdefault(name, GpuKernel(self.context, handle, name))

    def variable(self, name: str) -> Extent | None:
        return self.variables.get(name)


class GpuKernel:
    def __init__(self, context: Context, handle: cu.CUfunction, name: str) -> None:
        self._context, self.handle, self._name = context, handle, name
        self._max_shared = self.attribute("MAX_DYNAMIC_SHARED_SIZE_BYTES")
        self.parameter_offsets: list[int] = []
        self.parameter_sizes: list[int] = []
        for index in count():  # the driver tells no count: it refuses the index after the last
            status, offset, size = cu.cuFuncGetParamInfo(handle, index)
            if status == cu.CUresult.CUDA_ERROR_INVALID_VALUE:
                break
            if status:
                raise error_for(status, cu.cuFuncGetParamInfo)
            self.parameter_offsets.append(offset)
            self.parameter_sizes.append(size)

    def attribute(self, name: str) -> int:
        attribute = getattr(cu.CUfunction_attribute, f"CU_FUNC_ATTRIBUTE_{name}")
        return call(cu.cuFuncGetAttribute, attribute, self.handle)

    def launch(self, grid: Dimensions, block: Dimensions, shared: int, parameters: Sequence[bytes]) -> None:
        """Queue a launch."""
        check_sizes(self._name, self.parameter_sizes, list(enumerate(map(len, parameters))))
        if shared > self._max_shared:  # more than 48 KB of dynamic shared memory is there for the asking
            limit = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            if cu.cuFuncSetAttribute(self.handle, limit, shared)[0]:
                raise Unsupported(
                    f"{self._context.card.name} has no {shared} bytes of shared memory for a block"
                )
            self._max_shared = shared
        addresses, stream = (ctypes.c_char_p * len(parameters))(*parameters), self._context.stream
        (status,) = cu.cuLaunchKernel(
            self.handle, *grid, *block, shared, stream, ctypes.addressof(addresses), 0
        )
        if status in (cu.CUresult.CUDA_ERROR_INVALID_VALUE, cu.CUresult.CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES):
            raise Unsupported(
                f"the driver refuses to launch {self._name} in blocks of {block} ({status.name}); "
                f"it takes at most {self.attribute('MAX_THREADS_PER_BLOCK')} threads a block"
            )
        if status:
            raise error_for(status, cu.cuLaunchKernel)
