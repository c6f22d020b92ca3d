"""Allocating, copying and filling. An asynchronous call is its plain twin, since all work is done at once."""

from __future__ import annotations

from collections.abc import Sequence

from ptxlab.errors import Unsupported
from ptxlab.hosting.api import Int
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.cudart.base import Base, RuntimeCode
from ptxlab.hosting.cudart.ledger import Block, Kind
from ptxlab.hosting.session import Session
from ptxlab.ptx.types import aligned

_PITCH_UNIT = 512
# For each cudaMemcpyKind, whether it says that the destination and the source are on the device.
_DIRECTIONS = [(False, False), (True, False), (False, True), (True, True), (False, False)]
_UNREGISTERED, _NO_DEVICE = 0, -2


class Memory(Base):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._registered: dict[int, int] = {}

    def cudaMemGetInfo(self, free: int, total: int) -> None:
        self.host.put("N", free, self.session.machine.memory_bytes - self.ledger.used_bytes)
        self.host.put("N", total, self.session.machine.memory_bytes)

    def cudaMalloc(self, out: int, size: int) -> None:
        self._allocate(out, size, Kind.DEVICE)

    def cudaMallocManaged(self, out: int, size: int) -> None:
        self._allocate(out, size, Kind.MANAGED)

    def cudaMallocHost(self, out: int, size: int) -> None:
        self._allocate(out, size, Kind.PINNED)

    def cudaMallocPitch(self, out: int, pitch: int, width: int, height: int) -> None:
        self.host.put("N", pitch, length := aligned(width, _PITCH_UNIT) % 2**64)
        self.cudaMalloc(out, length * height)

    cudaMallocAsync, cudaHostAlloc = cudaMalloc, cudaMallocHost

    def _allocate(self, out: int, size: int, kind: Kind) -> None:
        if not out:
            raise Refused(Code.INVALID_VALUE)
        self.host.put("P", out, self.ledger.allocate(size, kind).start if size else 0)

    def cudaFree(self, address: int) -> None:
        self._free(address, Kind.DEVICE, Kind.MANAGED)

    def cudaFreeHost(self, address: int) -> None:
        self._free(address, Kind.PINNED)

    cudaFreeAsync = cudaFree

    def _free(self, address: int, *kinds: Kind) -> None:
        self.session.wait()
        if not address:
            return
        block = self._block(address)
        if block.start != address or block.kind not in kinds or block.is_variable:
            raise Refused(Code.INVALID_VALUE)
        self.ledger.free(block)

    def _block(self, address: int, size: int = 0) -> Block:
        if (block := self.ledger.at(address, size)) is None:
            raise Refused(Code.INVALID_VALUE)
        return block

    def cudaHostRegister(self, address: int, size: int) -> None:
        self._registered[address] = size

    def cudaHostUnregister(self, address: int) -> None:
        if self._registered.pop(address, None) is None:
            raise Refused(RuntimeCode.HOST_MEMORY_NOT_REGISTERED)

    def cudaHostGetDevicePointer(self, out: int, address: int) -> None:
        if any(0 <= address - start < size for start, size in self._registered.items()):
            raise Unsupported(
                "kernels cannot use memory from cudaHostRegister; allocate it with cudaHostAlloc"
            )
        if self._block(address).kind is Kind.DEVICE:
            raise Refused(Code.INVALID_VALUE)
        self.host.put("P", out, address)

    def cudaPointerGetAttributes(self, out: int, address: int) -> None:
        if block := self.ledger.at(address):
            self.host.put("iiPP", out, block.kind, 0, address, 0 if block.kind is Kind.DEVICE else address)
        else:
            self.host.put("iiPP", out, _UNREGISTERED, _NO_DEVICE, 0, address)

    def cudaMemAdvise(self, address: int, size: int) -> None:
        """Advice changes nothing, since managed memory is copied whole for each launch."""
        if self._block(address, size).kind is not Kind.MANAGED:
            raise Refused(Code.INVALID_VALUE)

    cudaMemPrefetchAsync = cudaMemAdvise

    def cudaStreamAttachMemAsync(self, stream: int, address: int, size: int) -> None:
        self.cudaMemAdvise(address, size)

    def cudaMemcpy(self, to: int, source: int, size: int, kind: Int) -> None:
        self._copy([(to, source)], size, kind)

    def cudaMemcpy2D(
        self, to: int, to_pitch: int, source: int, source_pitch: int, width: int, height: int, kind: Int
    ) -> None:
        if width > min(to_pitch, source_pitch):
            raise Refused(RuntimeCode.INVALID_PITCH_VALUE)
        self._copy([(to + y * to_pitch, source + y * source_pitch) for y in range(height)], width, kind)

    def cudaMemcpy3D(self, description: int) -> None:
        *words, width, height, depth, kind = self.host.get("PNNNPNNN" * 2 + "NNNi", description)

        def rows(side: Sequence[int]) -> list[int]:
            _, x, y, z, start, pitch, _, slice_rows = side
            if x + width > pitch:
                raise Refused(RuntimeCode.INVALID_PITCH_VALUE)
            planes, lines = range(z, z + depth), range(y, y + height)
            return [start + (plane * slice_rows + line) * pitch + x for plane in planes for line in lines]

        self._copy(list(zip(rows(words[8:]), rows(words[:8]), strict=True)), width, kind)

    cudaMemcpyAsync, cudaMemcpy2DAsync, cudaMemcpy3DAsync = cudaMemcpy, cudaMemcpy2D, cudaMemcpy3D

    def _copy(self, rows: Sequence[tuple[int, int]], width: int, kind: int) -> None:
        """`rows` has the destination and the source of each, in rising order."""
        self.session.wait()
        if kind not in range(len(_DIRECTIONS)):
            raise Refused(RuntimeCode.INVALID_MEMCPY_DIRECTION)
        if not rows or not width:
            return
        spans = [(first, last + width - first) for first, last in zip(rows[0], rows[-1], strict=True)]
        target, origin = blocks = [self.ledger.at(*span) for span in spans]
        sides = zip(_DIRECTIONS[kind], blocks, rows[0], strict=True)
        if any(not address or (is_said and not block) for is_said, block, address in sides):
            raise Refused(Code.INVALID_VALUE)
        writes, reads = (block is not None and block.kind is Kind.DEVICE for block in blocks)
        if origin and reads and not writes:
            self.ledger.note_copied(origin, *spans[1])
        for to, source in rows:
            self.session.copy(to, source, width, writes, reads)
            if target and origin and reads and writes:
                self.ledger.note_moved(target, to, origin, source, width)
            elif target:
                self.ledger.note_written(target, to, width)
        if not (reads and writes):
            self.ledger.settle()

    def cudaMemset(self, address: int, value: int, size: int) -> None:
        self.cudaMemset2D(address, size, value, size, 1)

    def cudaMemset2D(self, address: int, pitch: int, value: int, width: int, height: int) -> None:
        self.session.wait()
        if width > pitch:
            raise Refused(Code.INVALID_VALUE)
        if width and height:
            block = self._block(address, (height - 1) * pitch + width)
            for row in range(address, address + height * pitch, pitch):
                self.session.fill(row, bytes([value & 0xFF]), width)
                self.ledger.note_written(block, row, width)

    cudaMemsetAsync, cudaMemset2DAsync = cudaMemset, cudaMemset2D
