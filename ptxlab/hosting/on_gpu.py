"""The real card as a `Machine`, in the worker process. Each launch is waited for, and timed if asked."""

from __future__ import annotations

import ctypes
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import IO, TypeVar

from ptxlab.arguments import Dimensions
from ptxlab.devices import Extent
from ptxlab.errors import UsageError
from ptxlab.gpu.device import GpuDevice, GpuKernel, GpuModule
from ptxlab.gpu.driver import call, cu
from ptxlab.hosting.codes import Code, Refused
from ptxlab.toolchains.offload.image import DeviceImage

Member = TypeVar("Member", bound=Enum)
# Microseconds and the clock in MHz, or None for a launch that was not timed.
Reading = tuple[float, float] | None
# Given a kernel's name and what queues its launch, runs it to its end.
Launcher = Callable[[str, Callable[[], None]], Reading]

# The program's memory is in another process than the driver, so the card cannot reach it as it is.
_HIDDEN = (
    "PAGEABLE_MEMORY_ACCESS", "PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES", "CONCURRENT_MANAGED_ACCESS",
    "HOST_REGISTER_SUPPORTED",
)  # fmt: skip


@dataclass(frozen=True)
class GpuMachine:
    """Whatever code the program loads, it gets `module`."""

    device: GpuDevice
    module: GpuModule
    launcher: Launcher

    @property
    def name(self) -> str:
        return self.device.context.card.name

    @property
    def memory_bytes(self) -> int:
        return self.device.context.card.memory_bytes

    def attribute(self, which: int) -> int:
        attribute = _member(cu.CUdevice_attribute, which)
        if attribute.name.removeprefix("CU_DEVICE_ATTRIBUTE_") in _HIDDEN:
            return 0
        return _answer(cu.cuDeviceGetAttribute, attribute, self.device.context.handle)[0]

    def limit(self, which: int) -> int:
        return _answer(cu.cuCtxGetLimit, _member(cu.CUlimit, which))[0]

    def set_limit(self, which: int, value: int) -> None:
        """The heap can be sized only before its first use, which was in an earlier run of the program."""
        if value > self.limit(which):
            _answer(cu.cuCtxSetLimit, _member(cu.CUlimit, which), value)

    def load(self, image: DeviceImage | None) -> GpuMachine:
        return self

    def function(self, name: str) -> _Function | None:
        try:
            return _Function(name, self.module.kernel(name), self.launcher)
        except UsageError:
            return None

    def variable(self, name: str) -> Extent | None:
        return self.module.variable(name)


@contextmanager
def kernels_output() -> Iterator[IO[bytes]]:
    """The driver prints for kernels on this process's standard output, which goes to a file meanwhile."""
    usual = os.dup(1)
    try:
        with tempfile.TemporaryFile(buffering=0) as file:
            os.dup2(file.fileno(), 1)
            yield file
    finally:
        os.dup2(usual, 1)
        os.close(usual)


def printed_to(output: IO[bytes]) -> bytes:
    """Empty the file from `kernels_output`."""
    ctypes.CDLL(None).fflush(None)
    output.seek(0)
    text = output.read()
    output.seek(0)
    output.truncate()
    return text


@dataclass(frozen=True)
class _Function:
    name: str
    kernel: GpuKernel
    launcher: Launcher

    @property
    def parameters(self) -> list[tuple[int, int]]:
        return list(zip(self.kernel.parameter_offsets, self.kernel.parameter_sizes, strict=True))

    def attribute(self, which: int) -> int:
        return call(cu.cuFuncGetAttribute, _member(cu.CUfunction_attribute, which), self.kernel.handle)

    def set_attribute(self, which: int, value: int) -> None:
        _answer(cu.cuFuncSetAttribute, self.kernel.handle, _member(cu.CUfunction_attribute, which), value)

    def resident_blocks(self, threads: int, shared: int) -> int:
        return _answer(cu.cuOccupancyMaxActiveBlocksPerMultiprocessor, self.kernel.handle, threads, shared)[0]

    def best_launch(self, shared: int, most_threads: int) -> tuple[int, int]:
        grid, block = _answer(
            cu.cuOccupancyMaxPotentialBlockSize, self.kernel.handle, 0, shared, most_threads
        )
        return grid, block

    def launch(
        self, grid: Dimensions, block: Dimensions, shared: int, parameters: Sequence[bytes]
    ) -> Reading:
        return self.launcher(self.name, partial(self.kernel.launch, grid, block, shared, parameters))


def _member(kind: type[Member], number: int) -> Member:
    try:
        return kind(number)
    except ValueError:
        raise Refused(Code.INVALID_VALUE) from None


def _answer(function: Callable[..., tuple[int, ...]], *arguments: object) -> list[int]:
    """What the driver says to a question of the program's. A refusal is the program's to deal with."""
    status, *values = function(*arguments)
    if status:
        raise Refused(Code(status) if int(status) in set(Code) else Code.INVALID_VALUE)
    return values
