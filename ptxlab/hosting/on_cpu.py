"""The CPU executor as a `Machine`, with the attributes of a real card and of the really linked kernels."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from math import prod

from ptxlab import ptx
from ptxlab.arguments import MAX_BLOCK_THREADS, Dimensions, dimensions
from ptxlab.cpu import Counts, CpuDevice, Stopped
from ptxlab.devices import Extent, LoadedModule
from ptxlab.errors import CompileError, RowError, Unsupported, UsageError
from ptxlab.hosting.cards import DEFAULT_SHARED_BYTES, WARP, Card, card_for
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.machine import FunctionAttribute, Limit
from ptxlab.hosting.session import Trap
from ptxlab.ptx.merging import merged
from ptxlab.toolchains.offload.image import DeviceImage
from ptxlab.toolchains.offload.linking import Attributes, link

_DEFAULT_LIMITS: dict[int, int] = {
    Limit.STACK_SIZE: 1 << 10,
    Limit.PRINTF_FIFO_SIZE: 1 << 20,
    Limit.MALLOC_HEAP_SIZE: 8 << 20,
}
_REVERSE_OFFLOAD = "$nohost"  # in the name of such a region, which libgomp looks up as it does kernels
_GCC_REGION = "$_omp_fn$"
_CALLERS = 4  # how many of them a message names


class CpuMachine:
    """`replacement` is loaded in place of the program's own code.

    With `undo`, each launch leaves memory as it found it.
    """

    def __init__(
        self,
        arch: str,
        chain: str | None,
        replacement: DeviceImage | None,
        device: CpuDevice,
        undo: bool,
    ) -> None:
        self._arch, self._chain, self._replacement = arch, chain, replacement
        self._card, self._limits = card_for(arch), dict(_DEFAULT_LIMITS)
        self.device, self._undo = device, undo
        self.name, self.memory_bytes = f"{self._card.name} (on the CPU)", self._card.memory_gb << 30

    def attribute(self, which: int) -> int:
        if (value := self._card.attribute(which)) is None:
            raise Refused(Code.INVALID_VALUE)
        return value

    def limit(self, which: int) -> int:
        return self._limits.get(which, 0)

    def set_limit(self, which: int, value: int) -> None:
        self._limits[which] = value
        self.device.heap_limit = self._limits[Limit.MALLOC_HEAP_SIZE]

    def load(self, image: DeviceImage | None) -> _Module:
        if self._replacement and (image is None or set(image.kernels) <= set(self._replacement.kernels)):
            image = self._replacement
        if image is None:
            raise Unsupported(
                "the program loads machine code, and the CPU runs only PTX; "
                "keep the PTX from its build with -save-temps, and give it with --ptx"
            )
        try:
            if self._chain:
                image, _ = image.rewritten(self._chain)
            with ThreadPoolExecutor(1) as pool:  # ptxas works while the text is parsed
                linking = pool.submit(link, image, self._arch)
                try:
                    module = merged(image.modules)
                finally:  # where both refuse the code, it is ptxas's complaint that counts
                    linked = linking.result()
        except ptx.ParseError as error:
            raise Unsupported(f"ptxlab cannot read the device code: {error}") from None
        except CompileError as error:
            raise CompileError(f"the device code does not link for {self._arch}: {error}") from None
        loaded = self.device.load(module)
        functions = {
            kernel.name: _Function(
                kernel, linked.kernels[kernel.name], loaded, image, self._card, self._around
            )
            for kernel in module.kernels
            if kernel.name in linked.kernels
        }
        return _Module(loaded, functions)

    def _around(self, kernel: str, parameters: Sequence[bytes]) -> AbstractContextManager[None]:
        """The second parameter of GCC's OpenMP kernels leads to hundreds of megabytes of soft stacks."""
        stacks = [int.from_bytes(own, "little") for own in parameters[1:2] if _GCC_REGION in kernel]
        return self.device.undoing(stacks) if self._undo else nullcontext()


class _Module:
    def __init__(self, loaded: LoadedModule[Counts], functions: dict[str, _Function]) -> None:
        self._loaded, self._functions = loaded, functions

    def function(self, name: str) -> _Function | None:
        if _REVERSE_OFFLOAD in name:
            raise Unsupported(f"{name} is for reverse offload, which needs the host to run during a launch")
        return self._functions.get(name)

    def variable(self, name: str) -> Extent | None:
        return self._loaded.variable(name)


class _Function:
    def __init__(
        self,
        kernel: ptx.Function,
        linked: Attributes,
        loaded: LoadedModule[Counts],
        image: DeviceImage,
        card: Card,
        around: Callable[[str, Sequence[bytes]], AbstractContextManager[None]],
    ) -> None:
        self.name, self._linked, self._loaded = kernel.name, linked, loaded
        self._image, self._card, self._around = image, card, around
        offsets, _ = ptx.parameter_offsets(kernel.params)
        self.parameters = [(offset, p.size) for offset, p in zip(offsets, kernel.params, strict=True)]
        declared = (d.text for d in kernel.directives if d.name in (".maxntid", ".reqntid"))
        bounds = (prod(int(length, 0) for length in text.split(",")) for text in declared)
        self._most_threads = min([MAX_BLOCK_THREADS, WARP * card.warps_with(linked.registers), *bounds])
        self._attributes: dict[int, int] = {
            FunctionAttribute.MAX_THREADS_PER_BLOCK: self._most_threads,
            FunctionAttribute.SHARED_SIZE_BYTES: linked.shared_bytes,
            FunctionAttribute.CONST_SIZE_BYTES: 0,
            FunctionAttribute.LOCAL_SIZE_BYTES: linked.stack_bytes + linked.local_bytes,
            FunctionAttribute.NUM_REGS: linked.registers,
            FunctionAttribute.PTX_VERSION: int("".join(re.findall(r"\.target\s+sm_(\d+)", image.own)[:1])),
            FunctionAttribute.BINARY_VERSION: card.capability,
            FunctionAttribute.CACHE_MODE_CA: 0,
            FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES: DEFAULT_SHARED_BYTES - linked.shared_bytes,
            FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT: -1,
        }

    def attribute(self, which: int) -> int:
        return self._attributes.get(which, 0)

    def set_attribute(self, which: int, value: int) -> None:
        most: dict[int, int] = {
            FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES: self._card.most_shared_bytes
            - self._linked.shared_bytes,
            FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT: 100,
        }
        if which not in most or value > most[which]:
            raise Refused(Code.INVALID_VALUE)
        self._attributes[which] = value

    def resident_blocks(self, threads: int, shared: int) -> int:
        if not 0 < threads <= self._most_threads:
            return 0
        return self._card.resident_blocks(self._linked.registers, threads, self._linked.shared_bytes + shared)

    def best_launch(self, shared: int, most_threads: int) -> tuple[int, int]:
        most = min(most_threads or self._most_threads, self._most_threads)
        sizes = [most, *reversed(range(WARP, most, WARP))]
        best = max(sizes, key=lambda threads: threads * self.resident_blocks(threads, shared))
        return self.resident_blocks(best, shared) * self._card.multiprocessors, best

    def launch(self, grid: Dimensions, block: Dimensions, shared: int, parameters: Sequence[bytes]) -> Counts:
        try:
            dimensions("grid", grid), dimensions("block", block)
        except UsageError:
            raise Refused(Code.INVALID_VALUE) from None
        if shared > self._attributes[FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES]:
            raise Refused(Code.INVALID_VALUE)
        if prod(block) > self._most_threads:
            raise Refused(Code.LAUNCH_OUT_OF_RESOURCES)
        try:
            with self._around(self.name, parameters):
                return self._loaded.kernel(self.name).launch(grid, block, shared, parameters)
        except Stopped as error:
            raise self._located(error) from None

    def _located(self, error: Stopped) -> RowError:
        """The executor's error, with the kernel, the function and the line of the source before it."""
        place = self._image.place(error.line)
        notes = ", ".join(filter(None, [self._image.library_of(place.module), place.source]))
        where = f"in kernel {self.name}, function {place.function}" + (f" ({notes})" if notes else "")
        callers = [name for name in reversed(error.calls[1:]) if name != place.function]
        calls = (
            f"\n  called from {', from '.join(list(dict.fromkeys(callers))[:_CALLERS])}" if callers else ""
        )
        if error.reason == "trap":
            cause = "abort was called" if "abort" in error.calls else "a trap"
            return Trap(f"{cause} {where}: {str(error).removesuffix(': trap')}{calls}")
        error.args = (f"{where}: {error}{calls}",)
        return error
