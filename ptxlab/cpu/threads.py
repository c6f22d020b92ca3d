"""Running threads (a batch of blocks, call frames, groups that step together) and the code that they run."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from math import prod

import numpy as np

from ptxlab.arguments import Dimensions
from ptxlab.cpu.memory import GAP, ORIGINS, POISON, WINDOWS, Memory, Region, Storage, Violation
from ptxlab.cpu.semantics.forms import Array, Computation
from ptxlab.cpu.semantics.warps import WARP
from ptxlab.ptx import Body, Function, Instruction
from ptxlab.ptx.isa import WIDEST_ACCESS
from ptxlab.ptx.types import MEMORY_SPACES, aligned

# CUDA's limit on a thread's local memory, and a depth of calls that no GPU's default stack would hold.
MAX_STACK_BYTES = 512 << 10
MAX_DEPTH = 2048
STACK_START = WINDOWS["local"] + ORIGINS["local"]


@dataclass(slots=True)
class SyncPoint:
    """A barrier, or a collective instruction of a warp.

    A warp's instruction has its member mask as the last source, unless it `waits` for nobody. A barrier's
    sources are its number, its thread count or 0, and a predicate. `bar.arrive` does not wait.
    """

    kind: str
    sources: list[Reader]
    results: list[Writer]
    function: Computation | None
    waits: bool = True


@dataclass(slots=True)
class Linkage:
    """How one call hands its arguments to one callee, and takes the results back."""

    arguments: list[Transfer]
    results: list[Transfer]


@dataclass(slots=True, eq=False, repr=False)
class Block:
    """Steps, and then an `ending`: a control opcode, `sync`, `latch`, or `next` for none.

    Threads for which `guard` fails skip the ending and go to `next`. Each kind of ending has its own fields.
    """

    instructions: list[Instruction] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    ending: str = "next"
    guard: Reader | None = None
    next: Block = field(init=False)
    targets: list[Block] = field(default_factory=list)
    selector: Reader = field(init=False)  # the index of a brx, or the address that a call goes to
    linkage: Callable[[Function, int], Linkage] = field(init=False)  # from a callee and a calling thread
    sync: SyncPoint = field(init=False)
    polls: bool = False  # of a latch: its loop may be waiting for another thread
    rank: int = 0
    work: int = 1


@dataclass(slots=True, eq=False, repr=False)
class Routine:
    """A decoded function. Its blocks are in the order of their ranks, and Scope explains the rest."""

    function: Function
    body: Body
    blocks: list[Block]
    poison: dict[str, Array]
    lasting: set[str]
    regions: list[Region]
    span: int
    size: int


@dataclass(slots=True)
class RunningLaunch:
    """What the batches of a launch share: its shape, and the counts that they add to."""

    grid: Dimensions
    block: Dimensions
    shared: int
    traffic: dict[str, int] = field(default_factory=lambda: dict.fromkeys(MEMORY_SPACES, 0))
    instructions: int = 0
    calls: int = 0


class Batch:
    """Blocks that run together. A thread is known by its slot; each block has whole warps of slots."""

    def __init__(self, memory: Memory, launch: RunningLaunch, blocks: range, shared_bytes: int) -> None:
        self.memory, self.launch, self.blocks, self.traffic = memory, launch, blocks, launch.traffic
        threads = prod(launch.block)
        self.block_slots = aligned(threads, WARP)
        self.live = np.tile(np.arange(self.block_slots) < threads, len(blocks))
        self.shared = Storage(len(blocks), shared_bytes)
        self.stack = Storage(self.live.size, 0)
        self.clock = 0  # ticks when it is read

    def thread_index(self, slots: Array) -> tuple[Array, ...]:
        return np.unravel_index(slots % self.block_slots, self.launch.block[::-1])[::-1]

    def block_index(self, slots: Array) -> tuple[Array, ...]:
        x, y, _ = self.launch.grid
        number = self.blocks.start + slots // self.block_slots
        return number % x, number // x % y, number // (x * y)

    def describe(self, slot: int) -> str:
        slots = np.array(slot)
        thread, block = (tuple(map(int, index(slots))) for index in (self.thread_index, self.block_index))
        return f"thread {thread} of block {block}"


@dataclass(slots=True, eq=False)
class Frame:
    """One call of a function by some threads. Its variables are at one place in all their stacks."""

    routine: Routine
    caller: Group | None
    path: tuple[int, ...]  # the ranks of the blocks that made the calls, outermost first
    address: int
    offset: int
    regions: list[Region]
    span: int = 0  # of addresses
    size: int = 0  # in bytes
    holders: dict[int, Array] = field(default_factory=dict)  # the slots that hold each alloca, by its start

    def grow(self, group: Group, span: int, size: int) -> None:
        """Extend the frame, with poison in the new part for the threads of `group`."""
        start, self.span, self.size = self.offset + self.size, span, size
        stop, stack = self.offset + size, group.batch.stack
        if stop > MAX_STACK_BYTES or len(self.path) > MAX_DEPTH:
            reason = f"the stack overflows, at {stop} bytes in {len(self.path)} nested calls"
            raise Violation(reason, group.slots[0])
        if stop > start:
            stack.reserve(stop)
            stack.rows[group.slots, start:stop] = POISON


class Group(dict[str, Array]):
    """Threads of one frame that are at the same instruction, as their registers by name.

    All the threads of a frame make its root group. Any other group has some `lanes` of a `parent`. It
    gathers a register from there when it first reads it, and `publish` scatters what it has written.
    Instructions thus never see a mask, and cost in proportion to the threads that run them.
    """

    __slots__ = ("batch", "block", "frame", "gathered", "lanes", "laps", "parent", "slots")
    block: Block
    lanes: Array

    def __init__(self, batch: Batch, frame: Frame, slots: Array, parent: Group | None = None) -> None:
        self.batch, self.frame, self.slots, self.parent = batch, frame, slots, parent
        self.gathered: dict[str, Array] = {}
        self.laps = 0

    @classmethod
    def entering(cls, routine: Routine, batch: Batch, caller: Group | None = None) -> Group:
        """The root group of a new frame: the kernel's, or that of a call."""
        if caller is None:
            frame, slots = (
                Frame(routine, None, (), STACK_START, 0, routine.regions),
                np.flatnonzero(batch.live),
            )
        else:
            outer, slots = caller.frame, caller.slots
            address = aligned(outer.address + outer.span, GAP)
            offset = aligned(outer.offset + outer.size, WIDEST_ACCESS)
            frame = Frame(routine, caller, (*outer.path, caller.block.rank), address, offset, routine.regions)
        group = cls(batch, frame, slots)
        group.block = routine.blocks[0]
        frame.grow(group, routine.span, routine.size)
        return group

    def __missing__(self, name: str) -> Array:
        if self.parent is None:
            return self.frame.routine.poison[name]
        value = self.parent[name]
        self[name] = self.gathered[name] = value = value if value.size == 1 else value[self.lanes]
        return value

    def part(self, lanes: Array) -> Group:
        """Some of these threads, with this group as their parent."""
        group = Group(self.batch, self.frame, self.slots[lanes], self)
        group.lanes, group.block = lanes, self.block
        return group

    def publish(self, wanted: set[str] | None = None) -> None:
        """Hand the parent what this group wrote to the `wanted` registers, or to any."""
        parent, gathered = self.parent, self.gathered
        if parent is None:
            return
        for name in self if wanted is None else wanted.intersection(self):
            value = self[name]
            if gathered.get(name) is not value:
                old = parent[name].view(value.dtype)
                parent[name] = new = old.repeat(parent.slots.size) if old.size == 1 else old.copy()
                new[self.lanes] = gathered[name] = value

    def branch(self, lanes: Array) -> Group:
        """Some of these threads as a group that goes its own way. Only between blocks."""
        if lanes.size == self.slots.size:
            return self
        if self.parent is None:
            return self.part(lanes)
        self.publish(self.frame.routine.lasting)
        group = self.parent.part(self.lanes[lanes])
        group.block = self.block
        return group

    def where(self, flags: Array) -> Group:
        return self.branch(flags.nonzero()[0])

    def full(self, value: Array) -> Array:
        """A value with an element for each thread, even if they all share it."""
        return value if value.size == self.slots.size else value.repeat(self.slots.size)


def merged(groups: list[Group]) -> Group:
    """One group for several of one frame that have come to the same block."""
    root = groups[0].parent
    assert root is not None
    for group in groups:
        group.publish(root.frame.routine.lasting)
    lanes = np.concatenate([group.lanes for group in groups])
    lanes.sort()
    whole = root.branch(lanes)
    whole.block, whole.laps = groups[0].block, 0
    return whole


Step = Callable[[Group], None]
Reader = Callable[[Group], Array]
Writer = Callable[[Group, Array], None]
# Copies one value from the first group's frame to the second's. They are the same threads.
Transfer = Callable[[Group, Group], None]
