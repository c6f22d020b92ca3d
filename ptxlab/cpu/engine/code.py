"""Decoded functions and the memory that they address, as the engine reads them."""

from __future__ import annotations

from enum import IntEnum, IntFlag
from typing import Annotated

from ptxlab.cpu.native.records import Record, Words

WARP = 32
WHOLE_WARP = 2**WARP - 1
# A register is a row with a word for each lane. Bits beyond the register's width mean nothing.
ROW = 8 * WARP
# Every byte of a register or of memory that nothing has written. As a float of any width it is a NaN, as
# an integer it is far from what a forgotten zero would give, and as an address it leads nowhere.
POISON = 0xFF

WINDOW = 1 << 40  # the generic addresses of one state space
GAP = 1 << 16  # the unmapped addresses between two variables
LOCAL_ORIGIN = 1 << 30


class Space(IntEnum):
    """The number of a space is that of its window. Global addresses are generic ones as they are."""

    GLOBAL = 0
    SHARED = 1
    LOCAL = 2
    CONST = 3
    PARAM = 4
    GENERIC = 5


STACK_START = Space.LOCAL * WINDOW + LOCAL_ORIGIN


class Code(IntEnum):
    """What an op does, and what its operands are. From BRANCH on, lanes may part or wait."""

    COMPUTE = 0  # a result and three sources; `variant` is a place in OPERATIONS
    LOAD = 1  # an address and `count` results
    STORE = 2  # an address and `count` sources
    UPDATE = 3  # an address, and the two halves of a result and of each of two sources
    SPECIAL = 4  # a result
    PASS = 5  # a result and a source: `ld.param` or `st.param` of a parameter that is kept in a register
    FENCE = 6
    ALLOCATE = 7  # a result and a size
    RESTORE = 8  # what stacksave gave
    BRANCH = 9
    LATCH = 10  # a loop's one way back to its head
    SWITCH = 11  # an index; a branch for a false guard follows, and then one for each of `count` targets
    CALL = 12  # the callee's address
    RETURN = 13
    EXIT = 14
    BARRIER = 15  # a result, the barrier's number, its thread count or 0, and a predicate
    COLLECTIVE = 16  # two results, three sources and a member mask
    TABLE = 17  # two results and `count` sources, for NumPy to compute
    SYSTEM = 18  # the body of a function of the driver's
    STOP = 19  # a trap, or an instruction that is refused


class Trait(IntFlag):
    MEETS = 1  # every warp that is further back in the program goes first
    WATCHED = 2  # the watchdog may step in here
    POLLS = 4  # the loop may be waiting for another thread
    SIGNED = 8
    IN_FRAME = 16  # the address counts from the frame's
    NARROW = 32  # the address has 32 bits
    ON_STACK = 64  # a .param address in a device function, which may be that of a parameter on the stack
    OVERHANGS = 128  # the word may reach into the padding after a variable
    STRONG = 256  # atomic, volatile, or with an ordering
    RELEASES = 512
    IN_BLOCK = 1024  # of the scope .cta
    NONCOHERENT = 2048
    PEEKS = 4096  # a load that is meant to race
    ALIGNED = 8192
    WAITS = 16384
    DIVIDES = 32768  # in 64 bits
    OVERTAKES = 65536  # a store to shared memory that is not held to the reads before it


class Tally(Record):
    """What one instruction has done in a launch. docs/cpu.md defines each figure."""

    issues: int
    threads: int
    global_bytes: int  # these five are in the order of the spaces
    shared_bytes: int
    local_bytes: int
    const_bytes: int
    param_bytes: int
    global_requests: int
    global_sectors: int
    global_lines: int
    local_requests: int
    local_sectors: int
    local_lines: int
    shared_requests: int
    shared_wavefronts: int
    shared_bank_conflicts: int
    const_requests: int
    const_addresses: int
    atomic_depth: int
    long_divisions: int
    divergent_branches: int


class Op(Record):
    """An instruction is one op or a few. An operand is the offset of a row among the frame's registers, or
    the negated address of a constant row. The first row takes results that nobody wants."""

    code: int
    traits: int
    counted: int  # 1 in the first op of an instruction
    work: int  # in the watchdog's steps
    tally: Tally  # for the outer blocks; that for the inner ones follows it
    guard: int
    negated: int
    variant: int
    spare: int  # the bits of a word that its type leaves over
    operands: Annotated[Words, 9]
    count: int
    offset: int  # added to an address, or the number of ops to a branch's target
    space: int
    linkage: Linkage
    instruction: int  # its number in the program


class Region(Record):
    """One buffer or variable. In a function's table, `start` and `offset` count from the frame's."""

    start: int
    size: int
    space: int
    name: int  # this and the next are numbers of texts in `Memory`
    read_only: int
    is_parameter: int  # of a device function, which both .param and .local may address
    is_excused: int  # from the search for hazards
    data: int
    stride: int  # between the copies of a block or a lane
    offset: int  # in a thread's stack
    pages: Words  # the addresses of its Pages, as far as `launch` has touched them
    launch: int
    earlier: Region  # the frame's previous alloca
    holders: int  # the lanes that have not let go of this alloca


class Routine(Record):
    ops: Op
    rows: int
    unset: Words  # the registers that may be read before they are written
    unset_count: int
    regions: Words  # the addresses of its Regions, in order
    region_count: int
    span: int  # of addresses
    size: int  # in bytes
    launch: int  # the last that entered it
    spare_frames: int  # from that launch


class Transfer(Record):
    """One value of a call. Each end is an operand, or an offset in the frame's memory."""

    source: int
    source_in_memory: int
    target: int
    target_in_memory: int
    size: int


class Linkage(Record):
    """How one call hands its arguments to one callee, and takes the results, which follow them."""

    callee: int
    routine: Routine
    transfers: Transfer
    arguments: int
    results: int
    next: Linkage
