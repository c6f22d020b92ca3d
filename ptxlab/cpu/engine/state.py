"""A launch as it runs: its blocks, their warps, and the lanes of a warp that are at one instruction."""

from __future__ import annotations

from enum import IntEnum
from typing import Annotated

from ptxlab.cpu.engine.code import WARP, Linkage, Op, Region, Routine, Tally
from ptxlab.cpu.native.primitives import allocate, allocate_zeros, free, independent_lanes, trailing_zeros
from ptxlab.cpu.native.records import Record, Words, size_of

BARRIERS = 16
MOST_WARPS = 32  # in a block
BATCH_THREADS = 16384
MOST_SOURCES = 5
MOST_HAZARDS = 16
SECTOR = 32
PAGE = 512


class Request(IntEnum):
    """Why the engine hands control back. From BAD_ACCESS on, the launch cannot go on."""

    NONE = 0
    FINISHED = 1
    COMPUTE = 2
    LINK = 3
    SYSTEM = 4
    WATCH = 5
    ROUND = 6
    BAD_ACCESS = 7
    BAD_PADDING = 8
    BAD_INDEX = 9
    BAD_BARRIER = 10
    NOT_A_MEMBER = 11
    STACK_OVERFLOW = 12
    OUT_OF_MEMORY = 13
    DEADLOCK = 14
    HAZARD = 15
    STOPPED = 16


class Danger(IntEnum):
    SHARED_RACE = 0
    SPLIT_BARRIER = 1
    GLOBAL_RACE = 2
    WARP_RACE = 3
    STALE_LOAD = 4
    UNSET_SHARED = 5


class Context(Record):
    """A chain of calls from the kernel, which all warps that are in it share."""

    parent: Context
    call: Op
    callee: int
    depth: int
    frames: int
    children: Context
    sibling: Context


class Frame(Record):
    """One call of a function by some lanes of a warp."""

    routine: Routine
    context: Context
    caller: Frame
    linkage: Linkage
    inside: int  # the lanes that have neither returned nor exited
    registers: int
    memory: int  # `routine.size` bytes for each lane
    start: int  # its generic address
    offset: int  # in a thread's stack
    allocas: Region


class Strand(Record):
    """Lanes of one frame that are at the same op."""

    next: Strand
    frame: Frame
    op: Op
    mask: int
    barrier: int  # the number of the one at which it waits


class Warp(Record):
    next: Warp
    block: Block
    index: int  # in its block
    live: int
    scheduled: int
    ready: Strand  # in the order in which they should run
    resting: Strand
    waiting: Strand
    laps: int
    polled_digest: int  # the memory's digest and the lanes at its last lap of a polling loop
    polled_mask: int
    pending: int  # the lanes whose results NumPy is computing, and their registers
    pending_registers: int
    come: Annotated[Words, BARRIERS]  # the lanes that have come to each barrier
    known: Annotated[Words, MOST_WARPS]  # until when each warp's accesses are ordered before this one's
    lanes_known: Words  # the same for each pair of its own lanes, once only some have synchronised
    acquired: int  # the time of the latest write that it has seen through an atomic or volatile read


class Barrier(Record):
    come: int  # whole warps
    wanted: int  # 0 for all that have not exited
    acquired: int
    known: Annotated[Words, MOST_WARPS]


class Block(Record):
    number: int  # in the grid
    index: int  # in the batch
    inner: int
    live: int  # warps
    warps: Warp
    released: Annotated[Words, MOST_WARPS]  # until when a fence has covered each warp's accesses
    barriers: Annotated[Barrier, BARRIERS]


class Place(Record):
    """The warps that wait for their turn at one op."""

    next: Place
    context: Context
    op: Op
    first: Warp
    last: Warp


class Mark(Record):
    """One access: its op and thread, and its time and block. `ordering.py` packs them."""

    who: int
    when: int


class Cell(Record):
    """What is remembered of a few bytes."""

    write: Annotated[Mark, 1]
    reads: Annotated[Mark, 2]
    agreed: int  # a bit for each warp and each block, modulo 32, that has stored the same value again


class Page(Record):
    """What is remembered of PAGE bytes. Each mask has a bit for each sector."""

    next: Page
    entry: Words  # where its region points to it
    cells: Cell
    grain: int  # a cell stands for 2**grain bytes
    read: int
    written: int
    inner_read: int
    inner_written: int
    crowded: int  # touched by several blocks
    blocks: Annotated[Words, PAGE // SECTOR]  # the first to touch each sector, plus one


class Finding(Record):
    danger: int
    name: int  # of the region
    offset: int
    first: Annotated[Mark, 1]
    second: Annotated[Mark, 1]


class Held(Record):
    """The head of some memory that the launch has taken."""

    previous: Held
    next: Held
    size: int
    padding: int


class Machine(Record):
    # What Python sets for a launch, or for a batch of its blocks.
    launch: int
    kernel: Routine
    grid: Annotated[Words, 3]
    shape: Annotated[Words, 3]
    threads: int  # in a block
    warps: int  # in a block
    dynamic_shared: int
    warp_is_thread: int  # GCC's offload code counts on a warp's lanes keeping in step
    skips_idle_lanes: int  # clang's runtime shuffles with a full mask while some lanes are at a barrier
    hazards_fault: int
    regions: Words  # their addresses, in order
    region_count: int
    first_block: int
    block_count: int
    watch_at: int  # the work at which to hand control back, and the same between rounds
    look_at: int
    fair: int
    columns: Words  # the sources for NumPy, and then its results, BATCH_THREADS to a column
    # What a request is about.
    warp: Warp
    frame: Frame
    op: Op
    lane: int
    value: int
    # The scheduler.
    blocks: Block
    cohort: Warp
    queue: Place
    paused: Warp
    last_paused: Warp
    computing: Warp
    last_computing: Warp
    computed: Op
    pending: int
    batch_warps: int
    root: Annotated[Context, 1]
    spare_strands: Strand
    spare_places: Place
    spare_contexts: Context
    held: Annotated[Held, 1]
    held_bytes: int
    work: int
    calls: int
    clock: int
    digest: int  # changes with global and shared memory
    # Hazards, and the sectors that were touched.
    time: int  # ticks with each request to memory
    released: Words  # as in a Block, for all the warps of the grid
    pages: Page
    shared_pages: Page
    cell_bytes: int
    findings: Annotated[Finding, MOST_HAZARDS + 1]  # the last is for the one that is a fault
    finding_count: int
    sectors: Annotated[Words, 6]  # read, written; the same by inner blocks; those of them that are crowded
    # Scratch space for one request.
    found: Annotated[Region, 1]
    addresses: Annotated[Words, WARP]
    positions: Annotated[Words, WARP]
    keys: Annotated[Words, WARP]
    banks: Annotated[Words, WARP]
    sources: Annotated[Words, 4 * WARP]


def row(registers: int, operand: int) -> Words:
    return Words(-operand if operand < 0 else registers + operand)


def agreeing(values: Words, mask: int, kept: int) -> int:
    """Those of some lanes whose value has the same `kept` bits as the first one's."""
    first, found = values[trailing_zeros(mask)], 0
    for lane in independent_lanes(mask):
        found |= ((values[lane] ^ first) & kept == 0) << lane
    return found


def tally_of(warp: Warp, op: Op) -> Tally:
    return op.tally.after(warp.block.inner)


def blame(m: Machine, lane: int, value: int, request: int) -> int:
    m.lane, m.value = lane, value
    return request


def _hold(m: Machine, held: Held, size: int) -> int:
    held.previous, held.next, held.size = m.held, m.held.next, size
    if held.next:
        held.next.previous = held
    m.held.next = held
    m.held_bytes += size
    return held.after(1).address


def take(m: Machine, size: int) -> int:
    """Memory that lasts until it is given back, or to the end of the launch."""
    return _hold(m, Held(allocate(size_of(Held) + size)), size)


def take_zeros(m: Machine, size: int) -> int:
    return _hold(m, Held(allocate_zeros(size_of(Held) + size)), size)


def give_back(m: Machine, address: int) -> None:
    held = Held(address).after(-1)
    held.previous.next = held.next
    if held.next:
        held.next.previous = held.previous
    m.held_bytes -= held.size
    free(held.address)
