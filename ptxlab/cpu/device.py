"""The executor as a `ptxlab.devices.Device`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import count
from math import prod

import numpy as np

from ptxlab.arguments import Bytes, Dimensions, check_sizes, dimensions
from ptxlab.cpu.counts import Counts
from ptxlab.cpu.image import MAX_SHARED, Image
from ptxlab.cpu.memory import Memory, Region
from ptxlab.cpu.program import Program
from ptxlab.cpu.scheduler import Scheduler
from ptxlab.cpu.semantics.forms import Refusal
from ptxlab.cpu.semantics.warps import WARP
from ptxlab.cpu.threads import Batch, RunningLaunch
from ptxlab.cpu.watchdog import step_limit
from ptxlab.devices import holding
from ptxlab.errors import Unsupported, UsageError
from ptxlab.ptx import Function, Module, Variable, parse

# Blocks run in batches: large enough to spread Python's cost per step, small enough to stay in the caches,
# and smaller still where their stacks and shared memory would be large.
_BATCH_THREADS = 16384
_BATCH_BYTES = 64 << 20


class CpuDevice:
    """After a launch that raises, memory holds whatever its threads had stored by then."""

    def __init__(self) -> None:
        self._memory = Memory()
        self._allocations: dict[int, Region] = {}
        self._numbers = count()

    def load(self, ptx: str | Module) -> CpuModule:
        module = parse(ptx) if isinstance(ptx, str) else ptx
        return CpuModule(Program(Image(module, self._memory, next(self._numbers))))

    def allocate(self, size: int, name: str = "an allocation", read_only: bool = False) -> int:
        region = self._memory.allocate(name, "global", size)
        if read_only:
            region.read_only = "the device copy of a parameter, which all threads share"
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

    def _bytes(self, address: int, size: int) -> Bytes:
        region = holding(self._memory.regions, address, size)
        return region.data[address - region.start :][:size]


class CpuModule:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._kernels: dict[str, CpuKernel] = {}

    def kernel(self, name: str) -> CpuKernel:
        """Raises Unsupported if the kernel can reach PTX that the executor does not implement."""
        if name not in self._kernels:
            function = self._program.image.declared.get(name)
            if not isinstance(function, Function) or function.body is None:
                raise UsageError(f"the PTX has no kernel named {name!r}")
            if not function.is_kernel:
                raise UsageError(f"{name} is a .func; only an .entry can be launched")
            with np.errstate(all="ignore"):
                self._kernels[name] = CpuKernel(self._program, function)
        return self._kernels[name]

    def variable(self, name: str) -> Region | None:
        found = self._program.image.declared.get(name)
        if (
            not isinstance(found, Variable)
            or found.space not in ("global", "const")
            or found.linkage == "extern"
        ):
            return None
        try:
            with np.errstate(all="ignore"):
                region = self._program.image.variable(found, name)
                self._program.update()  # its initialiser may hold the addresses of functions
        except Refusal as refusal:
            raise Unsupported(f"the CPU executor cannot lay out {name}: {refusal}") from None
        return region


class CpuKernel:
    def __init__(self, program: Program, function: Function) -> None:
        self._program, self._function = program, function
        self._stack_bytes = sum(routine.size for routine in program.reached_from(function.name))
        self._parameters = list(program.scopes[function.name].kernel_parameters.values())
        self.parameter_sizes = [region.size for region in self._parameters]

    def launch(self, grid: Dimensions, block: Dimensions, shared: int, parameters: Sequence[bytes]) -> Counts:
        """Raises Fault for an illegal action, and Timeout for an endless loop."""
        check_sizes(self._function.name, self.parameter_sizes, list(enumerate(map(len, parameters))))
        launch, image = (
            RunningLaunch(dimensions("grid", grid), dimensions("block", block), shared),
            self._program.image,
        )
        self._check(launch)
        for region, value in zip(self._parameters, parameters, strict=True):
            region.data[:] = np.frombuffer(value, np.uint8)
        image.dynamic_shared.size = shared
        passing = [*self._parameters, *image.static_shared, image.dynamic_shared]
        for region in passing:
            image.memory.map(region)
        try:
            with np.errstate(all="ignore"):
                self._run(launch, image.dynamic_shared.offset + shared)
        finally:
            for region in passing:
                image.memory.unmap(region)
        traffic = {f"{space}_bytes": total for space, total in launch.traffic.items()}
        return Counts(prod(grid) * prod(block), launch.instructions, calls=launch.calls, **traffic)

    def _check(self, launch: RunningLaunch) -> None:
        """Refuse a launch that a driver would."""
        if not 0 <= launch.shared <= MAX_SHARED:
            raise UsageError(f"shared must be from 0 to {MAX_SHARED} bytes, not {launch.shared}")
        name, block = self._function.name, launch.block
        for directive in self._function.directives:
            if directive.name in (".maxntid", ".reqntid"):
                shape = dimensions("block", [int(length, 0) for length in directive.text.split(",")])
                if prod(block) > prod(shape) or (directive.name == ".reqntid" and block != shape):
                    raise UsageError(f"{name} declares `{directive}`, which a block of {block} breaks")

    def _run(self, launch: RunningLaunch, shared_bytes: int) -> None:
        program, limit = self._program, step_limit()
        threads, blocks = prod(launch.block), range(prod(launch.grid))
        block_bytes = 1 + shared_bytes + threads * self._stack_bytes
        together = max(1, min(_BATCH_THREADS // max(threads, WARP), _BATCH_BYTES // block_bytes))
        for first in blocks[::together]:
            batch = Batch(program.image.memory, launch, blocks[first : first + together], shared_bytes)
            Scheduler(batch, program, program.routines[self._function.name], limit).run()
