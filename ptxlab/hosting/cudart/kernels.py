"""Launching kernels by their PTX's convention, and what a program may ask about them."""

from __future__ import annotations

import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from ptxlab.arguments import Dimensions, dimensions
from ptxlab.errors import Unsupported, UsageError
from ptxlab.hosting.api import Int
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.cudart.base import RuntimeCode
from ptxlab.hosting.cudart.symbols import Symbols
from ptxlab.hosting.driver.contexts import MEANINGS
from ptxlab.hosting.machine import Function, FunctionAttribute
from ptxlab.hosting.session import Session
from ptxlab.signature import CType, Parameter
from ptxlab.toolchains.cuda_programs.joining import original
from ptxlab.toolchains.cuda_programs.table import Launchable
from ptxlab.toolchains.names import source_name

_POINTER = struct.Struct("<Q")
# The members of cudaFuncAttributes.
_SIZES = ("SHARED_SIZE_BYTES", "CONST_SIZE_BYTES", "LOCAL_SIZE_BYTES")
_NUMBERS = (
    "MAX_THREADS_PER_BLOCK", "NUM_REGS", "PTX_VERSION", "BINARY_VERSION", "CACHE_MODE_CA",
    "MAX_DYNAMIC_SHARED_SIZE_BYTES", "PREFERRED_SHARED_MEMORY_CARVEOUT",
)  # fmt: skip


@dataclass
class _Call:
    """What stands between `<<<` and `>>>`, and the arguments so far."""

    grid: Dimensions
    block: Dimensions
    shared: int
    arguments: list[bytes] = field(default_factory=list)


def _dim3(xy: int, z: int) -> Dimensions:
    """It is passed in two registers."""
    return xy % 2**32, xy >> 32, z % 2**32


class Kernels(Symbols):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._pending: defaultdict[int, list[_Call]] = defaultdict(
            list
        )  # by thread: an argument may launch too

    def cudaConfigureCall(self, grid_xy: int, grid_z: int, block_xy: int, block_z: int, shared: int) -> None:
        self._pending[self.thread].append(_Call(_dim3(grid_xy, grid_z), _dim3(block_xy, block_z), shared))

    def cudaSetupArgument(self, address: int, size: int) -> None:
        self._calls()[-1].arguments.append(bytes(self.host.read(address, size)))

    def cudaLaunch(self, address: int) -> None:
        self._launch(address, self._calls().pop())

    def _calls(self) -> list[_Call]:
        if not self._pending[self.thread]:
            raise Refused(RuntimeCode.MISSING_CONFIGURATION)
        return self._pending[self.thread]

    def cudaLaunchKernel(
        self, address: int, grid_xy: int, grid_z: int, block_xy: int, block_z: int, pointers: int, shared: int
    ) -> None:
        parameters = self.kernel(address)[1].signature.parameters
        if parameters and not pointers:
            raise Refused(Code.INVALID_VALUE)
        places = zip(self.host.get(f"{len(parameters)}P", pointers), parameters, strict=True)
        arguments = [bytes(self.host.read(at, parameter.type.size)) for at, parameter in places]
        self._launch(address, _Call(_dim3(grid_xy, grid_z), _dim3(block_xy, block_z), shared, arguments))

    def _launch(self, address: int, call: _Call) -> None:
        self.session.wait()
        function, kernel = self.kernel(address)
        name = source_name(original(function.name))
        launch = f"the launch of {name} with a grid of {call.grid} and blocks of {call.block} was refused"
        try:
            dimensions("grid", call.grid), dimensions("block", call.block)
        except UsageError as error:
            self.trace.refusals.append(f"{launch}: {error}")
            self.trace.bad_shapes += 1
            raise Refused(RuntimeCode.INVALID_CONFIGURATION) from None
        with self.sharing_managed(), ExitStack() as copies:
            parameters = list(self._as_declared(name, function, kernel, call.arguments, copies))
            self.ledger.before_launch()
            try:
                self.session.launch(function, call.grid, call.block, call.shared, parameters)
            except Refused as refusal:
                self.trace.refusals.append(f"{launch}: {MEANINGS.get(refusal.code, refusal.code)}")
                raise
            self.session.wait()  # a GPU that has faulted frees and reads nothing
            self.ledger.after_launch(name)

    def _as_declared(
        self,
        name: str,
        function: Function[object],
        kernel: Launchable,
        values: Sequence[bytes],
        copies: ExitStack,
    ) -> Iterator[bytes]:
        parameters, device = kernel.signature.parameters, self.session.machine.device
        here, there = [len(value) for value in values], [parameter.type.size for parameter in parameters]
        if here != there:
            raise Unsupported(
                f"the arguments of {name} have {here} bytes on the host, and {there} on the device"
            )
        for index, (given, parameter) in enumerate(zip(values, parameters, strict=True)):
            value = bytearray(given)
            for path, element, offset in _pointers(parameter.name, parameter.type, 0):
                address = self.on_device(_POINTER.unpack_from(value, offset)[0])
                _POINTER.pack_into(value, offset, address)
                self.ledger.note_use(path, element, address)
            if index in kernel.by_address:
                copy = device.allocate(len(value), parameter.name or f"argument {index}", read_only=True)
                copies.callback(self._discard, copy)
                device.write(copy, np.frombuffer(value, np.uint8))
                yield _POINTER.pack(copy)
            else:
                yield _widened(parameter, bytes(value), function.parameters[index][1])

    def _discard(self, copy: int) -> None:
        self.session.wait()
        self.session.machine.device.free(copy)

    def cudaFuncGetAttributes(self, out: int, address: int) -> None:
        function, _ = self.kernel(address)
        self.trace.is_tuned = True
        values = (function.attribute(FunctionAttribute[name]) for name in (*_SIZES, *_NUMBERS))
        self.host.put(f"{len(_SIZES)}N{len(_NUMBERS)}i", out, *values)

    def cudaFuncSetAttribute(self, address: int, which: Int, value: Int) -> None:
        self.kernel(address)[0].set_attribute(which, value)

    def cudaFuncSetCacheConfig(self, address: int) -> None:
        """A preference, which a driver is free to ignore."""
        self.kernel(address)

    cudaFuncSetSharedMemConfig = cudaFuncSetCacheConfig

    def cudaOccupancyMaxActiveBlocksPerMultiprocessor(
        self, out: int, address: int, threads: Int, shared: int
    ) -> None:
        function, _ = self.kernel(address)
        self.trace.is_tuned = True
        self.host.put("i", out, function.resident_blocks(threads, shared))


def _pointers(path: str, type: CType, offset: int) -> Iterator[tuple[str, CType, int]]:
    """The name, the target's type and the offset of each pointer in an argument."""
    if type.kind == "pointer" and type.element:
        yield path, type.element, offset
    elif type.kind == "struct":
        for member in type.members:
            yield from _pointers(f"{path}.{member.name}", member.type, offset + member.bit_offset // 8)
    elif type.kind == "array" and type.element and type.element.kind in ("pointer", "struct", "array"):
        for index in range(type.count):
            yield from _pointers(f"{path}[{index}]", type.element, offset + index * type.element.size)


def _widened(parameter: Parameter, value: bytes, size: int) -> bytes:
    """PTX that came straight from GCC takes a `char` or a `short` in 32 bits."""
    kind = parameter.type.kind
    if kind not in ("int", "uint", "bool") or len(value) >= size:
        return value
    return int.from_bytes(value, "little", signed=kind == "int").to_bytes(
        size, "little", signed=kind == "int"
    )
