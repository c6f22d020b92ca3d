"""Allocating and copying. An asynchronous call is its plain twin, since all work is done at once."""

from __future__ import annotations

from dataclasses import dataclass

from ptxlab.errors import Unsupported
from ptxlab.hosting.api import Api, Int
from ptxlab.hosting.codes import Code, Refused

# CUmemorytype, and the CUpointer_attribute that asks for it.
_HOST, _DEVICE, _ARRAY = 1, 2, 3
_MEMORY_TYPE, _DEVICE_POINTER, _IS_MANAGED = 2, 3, 8


@dataclass(frozen=True)
class _Side:
    """The source or the destination of a copy of a rectangle or a box."""

    x: int
    y: int
    z: int
    kind: int
    host: int
    device: int
    pitch: int
    height: int

    def row(self, y: int, z: int) -> int:
        if self.kind == _ARRAY:
            raise Unsupported("the program copies a CUDA array, which ptxlab's stand-in for CUDA lacks")
        start = self.host if self.kind == _HOST else self.device
        return start + ((self.z + z) * self.height + self.y + y) * self.pitch + self.x


class Memory(Api):
    def cuMemGetInfo(self, free: int, total: int) -> None:
        self.host.put("N", free, self.session.machine.memory_bytes - self.session.used_bytes)
        self.host.put("N", total, self.session.machine.memory_bytes)

    def cuMemAlloc(self, out: int, size: int) -> None:
        self.host.put("Q", out, self.session.allocate(size))

    def cuMemAllocManaged(self, out: int, size: int) -> None:
        self.host.put("Q", out, self.session.allocate_mirrored(size))

    def cuMemFree(self, address: int) -> None:
        if address:
            self.session.free(address)

    cuMemAllocAsync = cuMemAlloc
    cuMemAllocHost = cuMemHostAlloc = cuMemAllocManaged
    cuMemFreeAsync = cuMemFreeHost = cuMemFree

    def cuMemHostGetDevicePointer(self, out: int, address: int) -> None:
        if not self.session.is_mirrored(address):
            raise Refused(Code.INVALID_VALUE)
        self.host.put("Q", out, address)

    def cuMemGetAddressRange(self, start: int, size: int, address: int) -> None:
        if (extent := self.session.extent_at(address)) is None:
            raise Refused(Code.NOT_FOUND)
        self.host.put("Q", start, extent.start)
        self.host.put("N", size, extent.size)

    def cuPointerGetAttribute(self, out: int, which: Int, address: int) -> None:
        if self.session.extent_at(address) is None:
            raise Refused(Code.INVALID_VALUE)
        is_mirrored = self.session.is_mirrored(address)
        answers = {
            _MEMORY_TYPE: ("I", _HOST if is_mirrored else _DEVICE),
            _DEVICE_POINTER: ("Q", address),
            _IS_MANAGED: ("?", is_mirrored),
        }
        if which not in answers:
            raise Unsupported(f"ptxlab's stand-in for CUDA lacks attribute {which} of cuPointerGetAttribute")
        layout, value = answers[which]
        self.host.put(layout, out, value)

    def cuMemGetAllocationGranularity(self) -> None:
        """libomptarget asks at the start, and carries on without virtual memory management."""
        raise Refused(Code.NOT_SUPPORTED)

    def cuMemcpyHtoD(self, to: int, source: int, size: int) -> None:
        self.session.copy(to, source, size, to_device=True, from_device=False)

    def cuMemcpyDtoH(self, to: int, source: int, size: int) -> None:
        self.session.copy(to, source, size, to_device=False, from_device=True)

    def cuMemcpyDtoD(self, to: int, source: int, size: int) -> None:
        self.session.copy(to, source, size, to_device=True, from_device=True)

    def cuMemcpy(self, to: int, source: int, size: int) -> None:
        to_device, from_device = (self.session.extent_at(address) is not None for address in (to, source))
        self.session.copy(to, source, size, to_device, from_device)

    cuMemcpyHtoDAsync, cuMemcpyDtoHAsync = cuMemcpyHtoD, cuMemcpyDtoH
    cuMemcpyDtoDAsync, cuMemcpyAsync = cuMemcpyDtoD, cuMemcpy

    def cuMemcpy2D(self, description: int) -> None:
        *words, width, height = self.host.get("NNiPQPN" * 2 + "NN", description)
        source, to = (
            _Side(x, y, 0, kind, host, device, pitch, 0)
            for x, y, kind, host, device, _, pitch in (words[:7], words[7:])
        )
        self._copy_box(to, source, width, height, 1)

    def cuMemcpy3D(self, description: int) -> None:
        *words, width, height, depth = self.host.get("NNNNiPQPPNN" * 2 + "NNN", description)
        source, to = (
            _Side(x, y, z, kind, host, device, pitch, rows)
            for x, y, z, _, kind, host, device, _, _, pitch, rows in (words[:11], words[11:])
        )
        self._copy_box(to, source, width, height, depth)

    cuMemcpy2DUnaligned = cuMemcpy2DAsync = cuMemcpy2D
    cuMemcpy3DAsync = cuMemcpy3D

    def _copy_box(self, to: _Side, source: _Side, width: int, height: int, depth: int) -> None:
        for z in range(depth):
            for y in range(height):
                rows = to.row(y, z), source.row(y, z)
                to_device, from_device = (
                    side.kind == _DEVICE or self.session.extent_at(row) is not None
                    for side, row in zip((to, source), rows, strict=True)
                )
                self.session.copy(*rows, width, to_device, from_device)

    def cuMemsetD8(self, address: int, value: int, repeats: int) -> None:
        self.session.fill(address, value.to_bytes(8, "little")[:1], repeats)

    def cuMemsetD16(self, address: int, value: int, repeats: int) -> None:
        self.session.fill(address, value.to_bytes(8, "little")[:2], repeats)

    def cuMemsetD32(self, address: int, value: int, repeats: int) -> None:
        self.session.fill(address, value.to_bytes(8, "little")[:4], repeats)

    cuMemsetD8Async, cuMemsetD16Async, cuMemsetD32Async = cuMemsetD8, cuMemsetD16, cuMemsetD32
