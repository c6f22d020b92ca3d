"""The kernels and variables that a binary registers as it starts, and their twins in the device code."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from ptxlab.arguments import Bytes
from ptxlab.errors import Unsupported
from ptxlab.hosting.api import Int
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.cudart.base import RuntimeCode
from ptxlab.hosting.cudart.ledger import Block, Kind
from ptxlab.hosting.cudart.memory import Memory
from ptxlab.hosting.machine import Function, Module
from ptxlab.hosting.session import Session
from ptxlab.toolchains.cuda_programs.table import Launchable, Names, matched
from ptxlab.toolchains.names import demangled, source_name


@dataclass(frozen=True)
class _Registered:
    unit: int
    name: str
    size: int = 0


class Symbols(Memory):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._kernels: dict[int, _Registered] = {}
        self._variables: dict[int, _Registered] = {}
        self._kernel_names: dict[int, list[str]] = {}  # by unit
        # What has been found in the device code, by the host's address.
        self._functions: dict[int, tuple[Function[object], Launchable]] = {}
        self._blocks: dict[int, Block] = {}
        self._first_values: dict[int, Bytes] = {}  # by the device's address
        self._section = range(0)  # of the host's copies of `__managed__` variables
        self._managed: list[int] = []

    def _register_binary(self, wrapper: int) -> int:
        """In place of device code, a file's object holds the file's number. A handle is one more."""
        _, _, data = self.host.get("iiP", wrapper)
        return int(self.host.string(data)) + 1

    def _register_kernel(self, handle: int, address: int, _: int, name: int) -> None:
        """Files that use the same template register one address, and the first file's code serves."""
        kernel = _Registered(handle - 1, self.host.string(name))
        self._kernels.setdefault(address, kernel)
        self._kernel_names.setdefault(kernel.unit, []).append(kernel.name)

    def _register_variable(
        self, handle: int, address: int, _: int, name: int, extern: int, size: Int
    ) -> None:
        self._variables.setdefault(address, _Registered(handle - 1, self.host.string(name), size))
        self._start_managed()

    def cudaPtxlabManage(self, start: int, stop: int) -> None:
        self._section = range(start, stop)
        self._start_managed()

    def _start_managed(self) -> None:
        """Only the device's copy has a first value. The section may be named before or after."""
        for address in self._variables:
            if address in self._section and address not in self._managed:
                self._managed.append(address)
                self._fetch(address)

    def _fetch(self, address: int) -> None:
        self.session.copy(address, self._variable(address).start, self._variables[address].size, False, True)

    @contextmanager
    def sharing_managed(self) -> Iterator[None]:
        """The device gets the host's values of `__managed__` variables, and the host then the device's."""
        for address in self._managed:
            block, size = self._variable(address), self._variables[address].size
            if self.host.read(address, size) != self.session.machine.device.read(block.start, size).data:
                self.session.copy(block.start, address, size, True, False)
                self.ledger.note_written(block, block.start, size)
        yield
        for address in self._managed:
            self._fetch(address)

    def on_device(self, pointer: int) -> int:
        """The address that a kernel must get for one of the host's."""
        for address in self._managed:
            if 0 <= pointer - address < self._variables[address].size:
                return self._variable(address).start + pointer - address
        return pointer

    def _finish(self) -> None:
        """At an exit or a reset. Variables that were never fetched are among what the kernels leave."""
        self.session.wait()
        if self._functions:
            for address in self._variables:
                self._variable(address)
        self.ledger.finish()

    def cudaDeviceReset(self) -> None:
        self._finish()
        self.ledger.free_all()
        self._blocks.clear()
        for start, value in self._first_values.items():
            self.session.machine.device.write(start, value)

    cudaThreadExit = cudaDeviceReset

    @cached_property
    def _module(self) -> Module[object]:
        """The row's device code. The binary holds none."""
        machine = self.session.machine
        module = machine.load(None)
        names = (name for unit in self.table.units.values() for name in unit.variables.values())
        extents = filter(None, map(module.variable, names))
        self._first_values = {
            extent.start: machine.device.read(extent.start, extent.size) for extent in extents
        }
        return module

    def _names(self, unit: int) -> Names:
        return self.table.units.get(unit, Names({}, {}))

    def kernel(self, address: int) -> tuple[Function[object], Launchable]:
        if address not in self._kernels:
            raise Refused(RuntimeCode.INVALID_DEVICE_FUNCTION)
        wanted = self._kernels[address]
        if address not in self._functions:
            entries = self._names(wanted.unit).kernels
            entry = entries.get(matched(self._kernel_names[wanted.unit], entries).get(wanted.name, ""))
            if not entry or not (function := self._module.function(entry)):
                has = ", ".join(map(source_name, entries)) or "none"
                raise Unsupported(f"the device code has no kernel {demangled(wanted.name)}; it has {has}")
            self._functions[address] = function, self.table.kernels[entry]
        return self._functions[address]

    def _variable(self, address: int) -> Block:
        if address not in self._variables:
            raise Refused(RuntimeCode.INVALID_SYMBOL)
        wanted = self._variables[address]
        if address not in self._blocks:
            names, shown = self._names(wanted.unit).variables, demangled(wanted.name)
            own = matched([wanted.name], names).get(wanted.name)
            if own and self._module.variable(names[own]):
                start = self.session.variable(self._module, names[own]).start
                block = self.ledger.adopt(shown, start, self._first_values[start][: wanted.size])
            else:  # the compiler has dropped it, since nothing on the device uses it
                block = self.ledger.allocate(max(wanted.size, 1), Kind.DEVICE, shown)
            self._blocks[address] = block
        return self._blocks[address]

    def cudaGetSymbolAddress(self, out: int, symbol: int) -> None:
        self.host.put("P", out, self._variable(symbol).start)

    def cudaGetSymbolSize(self, out: int, symbol: int) -> None:
        self._variable(symbol)
        self.host.put("N", out, self._variables[symbol].size)

    def cudaMemcpyToSymbol(self, symbol: int, source: int, size: int, offset: int, kind: Int) -> None:
        with self.sharing_managed():
            self.cudaMemcpy(self._inside(symbol, offset, size), source, size, kind)

    def cudaMemcpyFromSymbol(self, to: int, symbol: int, size: int, offset: int, kind: Int) -> None:
        with self.sharing_managed():
            self.cudaMemcpy(to, self._inside(symbol, offset, size), size, kind)

    cudaMemcpyToSymbolAsync, cudaMemcpyFromSymbolAsync = cudaMemcpyToSymbol, cudaMemcpyFromSymbol

    def _inside(self, symbol: int, offset: int, size: int) -> int:
        block = self._variable(symbol)
        if offset + size > block.size:
            raise Refused(Code.INVALID_VALUE)
        return block.start + offset


# Inside a class, Python would mangle a name that starts with two underscores.
for _name, _method in {
    "__cudaRegisterFatBinary": Symbols._register_binary,
    "__cudaRegisterFunction": Symbols._register_kernel,
    "__cudaRegisterVar": Symbols._register_variable,
    "__cudaUnregisterFatBinary": Symbols._finish,
}.items():
    setattr(Symbols, _name, _method)
