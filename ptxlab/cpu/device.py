"""The executor as a `ptxlab.devices.Device`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from math import prod

import numpy as np

from ptxlab.arguments import Bytes, Dimensions, check_sizes, dimensions
from ptxlab.cpu import watchdog
from ptxlab.cpu.counts import Counts
from ptxlab.cpu.hazards import TimedOut
from ptxlab.cpu.image import MAX_SHARED, Image
from ptxlab.cpu.launching import Host, Running
from ptxlab.cpu.memory import Memory, Region
from ptxlab.cpu.program import Program
from ptxlab.cpu.sampling import Sampled
from ptxlab.cpu.semantics.forms import Refusal
from ptxlab.devices import holding
from ptxlab.errors import Unsupported, UsageError
from ptxlab.ptx import Function, Module, Variable, parse

FROM_ENVIRONMENT = -1


class CpuDevice:
    """After a launch that raises, memory holds whatever its threads had stored by then.

    `output` takes what kernels print. `poll` is called now and then during a launch, and may raise to end it.
    `step_limit` may be None for no limit. A `lazy` device decodes a function when it is first called, and
    refuses an instruction only when a thread comes to it. Without `hazards_fault`, no hazard ends a launch.
    `progress` is told what shares of a launch's blocks are done and begun. With `sample_steps`, a launch
    gives an Estimate from some blocks: the first gets about so many steps, and the nth an nth of them.
    """

    def __init__(
        self,
        output: Callable[[bytes], None] | None = None,
        poll: Callable[[], None] | None = None,
        step_limit: int | None = FROM_ENVIRONMENT,
        lazy: bool = False,
        hazards_fault: bool = True,
        progress: Callable[[float, float], None] | None = None,
        sample_steps: int | None = None,
    ) -> None:
        limit = watchdog.step_limit if step_limit == FROM_ENVIRONMENT else lambda: step_limit
        self._host = Host(output, poll, limit, hazards_fault, progress, sample_steps)
        self._lazy, self._memory = lazy, Memory()
        self._allocations: dict[int, Region] = {}
        self._numbers = count()

    @property
    def heap_limit(self) -> int:
        """The bytes that kernels may hold from `malloc`."""
        return self._memory.heap_limit

    @heap_limit.setter
    def heap_limit(self, size: int) -> None:
        self._memory.heap_limit = size

    def load(self, ptx: str | Module) -> CpuModule:
        module = parse(ptx) if isinstance(ptx, str) else ptx
        return CpuModule(self._host, Program(Image(module, self._memory, next(self._numbers))), self._lazy)

    def unload(self, module: CpuModule) -> None:
        """Free a module's variables."""
        module.program.image.unload()

    def allocate(self, size: int, name: str = "an allocation", read_only: bool = False) -> int:
        reason = "the device copy of a parameter, which all threads share" if read_only else ""
        region = self._memory.allocate(name, "global", size, read_only=reason)
        self._allocations[region.start] = region
        return region.start

    def free(self, address: int) -> None:
        if address not in self._allocations:
            raise UsageError(f"no allocation starts at {address:#x}")
        self._memory.unmap(self._allocations.pop(address))

    def write(self, address: int, data: Bytes) -> None:
        self._bytes(address, data.size)[:] = data

    def read(self, address: int, size: int) -> Bytes:
        return self._bytes(address, size).copy()

    @contextmanager
    def undoing(self, spared: Collection[int] = ()) -> Iterator[None]:
        """Put global memory back as it was afterwards, but for the heap and the allocations at `spared`."""
        memory = self._memory
        regions = (r for r in memory.regions if r.start not in spared and r.start not in memory.heap)
        before = [(region, region.data.copy()) for region in regions if region.space == "global"]
        yield
        for region, data in before:
            region.data[:] = data

    def _bytes(self, address: int, size: int) -> Bytes:
        region = holding(self._memory.regions, address, size)
        return region.data[address - region.start :][:size]


class CpuModule:
    def __init__(self, host: Host, program: Program, lazy: bool) -> None:
        self.program, self._host, self._lazy = program, host, lazy
        self._kernels: dict[str, CpuKernel] = {}

    def kernel(self, name: str) -> CpuKernel:
        """Unless the device is lazy, raises Unsupported if the kernel can reach what is not implemented."""
        if name not in self._kernels:
            function = self.program.image.declared.get(name)
            if not isinstance(function, Function) or function.body is None:
                raise UsageError(f"the PTX has no kernel named {name!r}")
            if not function.is_kernel:
                raise UsageError(f"{name} is a .func; only an .entry can be launched")
            with np.errstate(all="ignore"):
                self._kernels[name] = CpuKernel(self._host, self.program, function, self._lazy)
        return self._kernels[name]

    def variable(self, name: str) -> Region | None:
        found = self.program.image.declared.get(name)
        if (
            not isinstance(found, Variable)
            or found.space not in ("global", "const")
            or found.linkage == "extern"
        ):
            return None
        try:
            with np.errstate(all="ignore"):
                return self.program.image.variable(found, name)
        except Refusal as refusal:
            raise Unsupported(f"the CPU executor cannot lay out {name}: {refusal}") from None


class CpuKernel:
    def __init__(self, host: Host, program: Program, function: Function, lazy: bool) -> None:
        self._host, self._program, self._function = host, program, function
        self._routine = program.routine(function)
        reached = [self._routine] if lazy else program.reached_from(function)
        self._stack_bytes = sum(routine.scope.size for routine in reached)
        self._parameters = list(self._routine.scope.kernel_parameters.values())
        self.parameter_sizes = [parameter.size for parameter in function.params]

    def launch(self, grid: Dimensions, block: Dimensions, shared: int, parameters: Sequence[bytes]) -> Counts:
        """Raises Fault for an illegal action, and Timeout for an endless loop."""
        check_sizes(self._function.name, self.parameter_sizes, list(enumerate(map(len, parameters))))
        grid, block, image = dimensions("grid", grid), dimensions("block", block), self._program.image
        self._check(block, shared)
        image.dynamic_shared.size = shared
        for region, value in zip(self._parameters, parameters, strict=True):
            image.memory.map(region)
            region.data[: len(value)] = np.frombuffer(value, np.uint8)
        try:
            with np.errstate(all="ignore"):
                return self._run(grid, block)
        finally:
            for region in self._parameters:
                image.memory.unmap(region)

    def _run(self, grid: Dimensions, block: Dimensions) -> Counts:
        host = self._host
        launch = host, self._program, self._routine, grid, block
        if host.sample_steps is None:
            return Running(*launch).run(self._stack_bytes)
        host.launches += 1
        steps = host.sample_steps / host.launches
        try:
            return Sampled(*launch, steps, in_order=False).run(self._stack_bytes)
        except TimedOut:  # a block waits for earlier ones, as in clang's reductions
            return Sampled(*launch, steps, in_order=True).run(self._stack_bytes)

    def _check(self, block: Dimensions, shared: int) -> None:
        """Refuse a launch that a driver would."""
        if not 0 <= shared <= MAX_SHARED:
            raise UsageError(f"shared must be from 0 to {MAX_SHARED} bytes, not {shared}")
        for directive in self._function.directives:
            if directive.name in (".maxntid", ".reqntid"):
                shape = dimensions("block", [int(length, 0) for length in directive.text.split(",")])
                if prod(block) > prod(shape) or (directive.name == ".reqntid" and block != shape):
                    name = self._function.name
                    raise UsageError(f"{name} declares `{directive}`, which a block of {block} breaks")
