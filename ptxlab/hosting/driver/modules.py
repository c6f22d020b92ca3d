"""Linking and loading code, what is known of its kernels, and launching them."""

from __future__ import annotations

from itertools import count

from ptxlab.errors import Unsupported
from ptxlab.hosting.api import Api, Int, Unsigned
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.machine import Function, Module
from ptxlab.hosting.session import Handles, Session
from ptxlab.toolchains.offload.image import DeviceImage

# How a cubin, a fat binary and the wrapper of one start.
_MACHINE_CODE = ("\x7fELF", "P\ufffdU\ufffd", "\ufffdCbF")
_LINKED = "// ptxlab: the result of link "
_INPUT_PTX = 1
# The CUjit_option of each log, whose size is the next option.
_LOGS = (3, 5)
# The keys in cuLaunchKernel's list of extra options.
_END, _BUFFER, _BUFFER_SIZE = range(3)


class Modules(Api):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._links: Handles[list[str]] = Handles()
        self.modules: Handles[Module[object]] = Handles()
        self.functions: Handles[Function[object]] = Handles()
        self._function_handles: dict[tuple[int, str], int] = {}

    def cuLinkCreate(self, options: Unsigned, names: int, values: int, out: int) -> None:
        self._clear_logs(options, names, values)
        self.host.put("P", out, self._links.add([]))

    def cuLinkAddData(self, link: int, kind: Int, data: int, size: int) -> None:
        if kind != _INPUT_PTX:
            raise Unsupported("the program links machine code, and ptxlab's stand-in for CUDA links only PTX")
        self._links[link].append(self.host.read(data, size).partition(b"\0")[0].decode(errors="replace"))

    def cuLinkComplete(self, link: int, out: int, size: int) -> None:
        """The linking waits until the result is loaded."""
        self._links[link]
        self.host.put("P", out, self.host.lasting_string(token := f"{_LINKED}{link}"))
        self.host.put("N", size, len(token) + 1)

    def cuLinkDestroy(self, link: int) -> None:
        """The modules stay, since the program may have copied the result."""
        self._links[link]

    def cuModuleLoadData(self, out: int, data: int) -> None:
        self._load(out, self.host.string(data))

    cuModuleLoadFatBinary = cuModuleLoadData

    def cuModuleLoadDataEx(self, out: int, data: int, options: Unsigned, names: int, values: int) -> None:
        self._clear_logs(options, names, values)
        self.cuModuleLoadData(out, data)

    def cuModuleLoad(self, out: int, path: int) -> None:
        """The process opens the file, since the path may be relative to its folder."""
        descriptor = self.host.call("open", path, 0) % 2**32
        if descriptor >= 2**31:
            raise Refused(Code.FILE_NOT_FOUND)
        size = self.host.call("lseek", descriptor, 0, 2)
        text = self.host.call("calloc", size + 1, 1)
        self.host.call("pread", descriptor, text, size, 0)
        self.host.call("close", descriptor)
        self.cuModuleLoadData(out, text)
        self.host.call("free", text)

    def _load(self, out: int, text: str) -> None:
        if text.startswith(_LINKED):
            text = "\0".join(self._links[int(text.removeprefix(_LINKED))])
        image = None if text.startswith(_MACHINE_CODE) else DeviceImage.split(text)
        self.host.put("P", out, self.modules.add(self.session.machine.load(image)))

    def _clear_logs(self, options: int, names: int, values: int) -> None:
        """libgomp prints the logs, and leaves it to the driver to write them."""
        given = dict(
            zip(self.host.get(f"{options}i", names), self.host.get(f"{options}P", values), strict=True)
        )
        for log in _LOGS:
            if given.get(log + 1):
                self.host.put("B", given.get(log, 0), 0)

    def cuModuleUnload(self, module: int) -> None:
        self.modules.remove(module)

    def cuModuleGetGlobal(self, start: int, size: int, module: int, name: int) -> None:
        variable = self.session.variable(self.modules[module], self.host.string(name))
        self.host.put("Q", start, variable.start)
        self.host.put("N", size, variable.size)

    def cuModuleGetFunction(self, out: int, module: int, name: int) -> None:
        key = module, self.host.string(name)
        if key not in self._function_handles:
            if (function := self.modules[module].function(key[1])) is None:
                raise Refused(Code.NOT_FOUND)
            self._function_handles[key] = self.functions.add(function)
        self.host.put("P", out, self._function_handles[key])

    def cuFuncGetAttribute(self, out: int, which: Int, function: int) -> None:
        self.host.put("i", out, self.functions[function].attribute(which))

    def cuFuncSetAttribute(self, function: int, which: Int, value: Int) -> None:
        self.functions[function].set_attribute(which, value)

    def cuFuncGetParamInfo(self, function: int, index: int, offset: int, size: int) -> None:
        parameters = self.functions[function].parameters
        if index >= len(parameters):
            raise Refused(Code.INVALID_VALUE)
        self.host.put("N", offset, parameters[index][0])
        self.host.put("N", size, parameters[index][1])

    def cuOccupancyMaxActiveBlocksPerMultiprocessor(
        self, out: int, function: int, threads: Int, shared: int
    ) -> None:
        self.host.put("i", out, self.functions[function].resident_blocks(threads, shared))

    def cuOccupancyMaxPotentialBlockSize(
        self, grid: int, block: int, function: int, shared_for: int, shared: int, most_threads: Int
    ) -> None:
        if shared_for:
            raise Unsupported("ptxlab's cuOccupancyMaxPotentialBlockSize takes no function for shared memory")
        blocks, threads = self.functions[function].best_launch(shared, most_threads)
        self.host.put("i", grid, blocks)
        self.host.put("i", block, threads)

    def cuLaunchKernel(
        self,
        function: int,
        grid_x: Unsigned,
        grid_y: Unsigned,
        grid_z: Unsigned,
        block_x: Unsigned,
        block_y: Unsigned,
        block_z: Unsigned,
        shared: Unsigned,
        stream: int,
        pointers: int,
        extra: int,
    ) -> None:
        kernel = self.functions[function]
        parameters = self._packed(kernel, extra) if extra else self.parameters_at(kernel, pointers)
        self.session.launch(kernel, (grid_x, grid_y, grid_z), (block_x, block_y, block_z), shared, parameters)

    def parameters_at(self, kernel: Function[object], pointers: int) -> list[bytes]:
        """From an array with the address of each."""
        if kernel.parameters and not pointers:
            raise Refused(Code.INVALID_VALUE)
        addresses = self.host.get(f"{len(kernel.parameters)}P", pointers)
        return [
            bytes(self.host.read(at, size))
            for at, (_, size) in zip(addresses, kernel.parameters, strict=True)
        ]

    def _packed(self, kernel: Function[object], extra: int) -> list[bytes]:
        """From one buffer that holds them all. Any that it leaves out are zero."""
        given = {}
        for address in count(extra, 16):
            if self.host.get("P", address) == (_END,):
                break
            key, given[key] = self.host.get("PP", address)
        if given.keys() != {_BUFFER, _BUFFER_SIZE}:
            raise Refused(Code.INVALID_VALUE)
        (size,) = self.host.get("N", given[_BUFFER_SIZE])
        end = max((offset + length for offset, length in kernel.parameters), default=0)
        buffer = bytes(self.host.read(given[_BUFFER], min(size, end))).ljust(end, b"\0")
        return [buffer[offset : offset + length] for offset, length in kernel.parameters]
