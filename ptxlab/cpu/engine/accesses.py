"""Loads, stores and atomics, with every check on the way. A warp's lanes take effect in their order."""

from __future__ import annotations

from ptxlab.cpu.engine.arithmetic import signed, unsigned
from ptxlab.cpu.engine.atomics import Update, updated
from ptxlab.cpu.engine.code import LOCAL_ORIGIN, STACK_START, WINDOW, Code, Op, Region, Space, Tally, Trait
from ptxlab.cpu.engine.ordering import release, stamp
from ptxlab.cpu.engine.pages import MOST_CELL_BYTES, forget_cells
from ptxlab.cpu.engine.races import current, report, watch
from ptxlab.cpu.engine.requests import count_request
from ptxlab.cpu.engine.state import Danger, Frame, Machine, Request, Warp, agreeing, blame, row, tally_of
from ptxlab.cpu.native import primitives as p
from ptxlab.cpu.native.primitives import independent_lanes, lanes, ones, trailing_zeros
from ptxlab.cpu.native.records import NOTHING, Words, layout

_BYTES = layout(Tally)["global_bytes"].index
_MIXER = 0x9E3779B97F4A7C15


def read(address: int, spare: int) -> int:
    if spare == 0:
        return Words(address)[0]
    return p.load32(address) if spare == 32 else p.load16(address) if spare == 48 else p.load8(address)


def write(address: int, spare: int, value: int) -> None:
    if spare == 0:
        Words(address)[0] = value
    elif spare == 32:
        p.store32(address, value)
    elif spare == 48:
        p.store16(address, value)
    else:
        p.store8(address, value)


def _preceding(regions: Words, count: int, address: int) -> Region:
    low, high = 0, count
    while low < high:
        middle = low + high >> 1
        if Region(regions[middle]).start <= address:
            low = middle + 1
        else:
            high = middle
    return Region(regions[low - 1] if low else 0)


def region_at(m: Machine, frame: Frame, address: int) -> Region:
    """The last region to start at or before a generic address. One in a frame is described in `m.found`."""
    if not STACK_START <= address < Space.CONST * WINDOW:
        return _preceding(m.regions, m.region_count, address)
    while address < frame.start:
        frame = frame.caller
    region = frame.allocas
    while region:
        if region.start <= address:
            return region
        region = region.earlier
    routine, found = frame.routine, m.found
    region = _preceding(routine.regions, routine.region_count, address - frame.start)
    if not region:
        return NOTHING
    found.start, found.size, found.space = frame.start + region.start, region.size, Space.LOCAL
    found.data, found.stride = frame.memory + region.offset, routine.size
    found.offset, found.is_parameter = frame.offset + region.offset, region.is_parameter
    found.name = region.name
    return found


def find_region(m: Machine) -> int:
    """For Python, which gives `m.frame` and the address in `m.value`."""
    return region_at(m, m.frame, m.value).address


def may_touch(op: Op, region: Region) -> bool:
    if op.code != Code.LOAD and (
        region.read_only or (op.code == Code.UPDATE and region.space == Space.LOCAL)
    ):
        return False
    if op.space == Space.PARAM and region.is_parameter:
        return True
    return op.space == Space.GENERIC or op.space == region.space


def _generic_addresses(m: Machine, frame: Frame, op: Op, mask: int) -> None:
    base, addresses, traits = row(frame.registers, op.operands[0]), m.addresses, op.traits
    offset = op.offset + (frame.start if traits & Trait.IN_FRAME else 0)
    kept = 0xFFFFFFFF if traits & Trait.NARROW else -1
    for lane in independent_lanes(mask):
        addresses[lane] = (base[lane] & kept) + offset
    if traits & Trait.ON_STACK:
        for lane in lanes(mask):
            if base[lane] >= LOCAL_ORIGIN:
                addresses[lane] += (Space.LOCAL - Space.PARAM) * WINDOW


def _change(m: Machine, at: int, spare: int, old: int, new: int) -> int:
    """Write to global or shared memory, and give the bits that differ."""
    new = unsigned(new, spare)
    write(at, spare, new)
    m.digest += (new - old) * (at * _MIXER | 1)
    return old ^ new


def _move_unwatched(m: Machine, frame: Frame, op: Op, region: Region, members: int) -> None:
    """Local memory is a thread's own, and nothing writes constants or a kernel's parameters."""
    addresses, spare, stride, is_signed = m.addresses, op.spare, region.stride, op.traits & Trait.SIGNED
    for element in range(op.count):
        data = region.data - region.start + element * (64 - spare >> 3)
        values = row(frame.registers, op.operands[1 + element])
        if op.code == Code.STORE:
            for lane in lanes(members):
                write(data + addresses[lane] + stride * lane, spare, values[lane])
        else:
            for lane in lanes(members):
                value = read(data + addresses[lane] + stride * lane, spare)
                values[lane] = signed(value, spare) if is_signed else value


def _move(m: Machine, warp: Warp, frame: Frame, op: Op, region: Region, members: int) -> int:
    addresses, spare, stores = m.addresses, op.spare, op.code == Code.STORE
    data, is_signed = region.data + region.stride * warp.block.index, op.traits & Trait.SIGNED
    unset = 0 if stores or op.traits & Trait.PEEKS else members
    for element in range(op.count):
        values = row(frame.registers, op.operands[1 + element])
        origin = region.start - element * (64 - spare >> 3)
        for lane in lanes(members):
            offset, difference = addresses[lane] - origin, 0
            value = read(data + offset, spare)
            if stores:
                difference = _change(m, data + offset, spare, value, values[lane])
            else:
                values[lane] = signed(value, spare) if is_signed else value
            unset &= ~(watch(m, warp, op, lane, region, offset, difference) << lane)
            if current(m).first.who:
                return Request.HAZARD
    if unset:
        _report_unset(m, warp, op, region, trailing_zeros(unset))
    return Request.NONE


def _report_unset(m: Machine, warp: Warp, op: Op, region: Region, lane: int) -> None:
    now = current(m)
    now.offset = m.addresses[lane] - region.start
    stamp(m, now.second, warp, op, lane)
    report(m, Danger.UNSET_SHARED, now.second)


def _update(m: Machine, warp: Warp, frame: Frame, op: Op, region: Region, members: int) -> int:
    """A value of 128 bits is two elements."""
    registers, operands, spare, width = frame.registers, op.operands, op.spare, 64 - op.spare >> 3
    data = region.data + region.stride * warp.block.index
    for lane in lanes(members):
        offset, matches = m.addresses[lane] - region.start, True
        for half in range(op.count):
            m.keys[half], m.keys[2 + half] = (
                row(registers, operands[3 + half])[lane],
                row(registers, operands[5 + half])[lane],
            )
            matches = matches and not (read(data + offset + width * half, spare) ^ m.keys[half]) << spare
        for half in range(op.count):
            at = offset + width * half
            new = old = read(data + at, spare)
            if op.variant != Update.CAS:
                new = updated(op, old, m.keys[half], region.space)
            elif matches:
                new = m.keys[2 + half]
            inside = region.size - at
            if inside < width and unsigned(old ^ new, spare) >> 8 * inside:
                return blame(m, lane, m.addresses[lane], Request.BAD_PADDING)
            is_set = watch(m, warp, op, lane, region, at, _change(m, data + at, spare, old, new))
            if current(m).first.who:
                return Request.HAZARD
            if not is_set and op.variant != Update.EXCH:
                _report_unset(m, warp, op, region, lane)
            row(registers, operands[1 + half])[lane] = signed(old, spare) if op.traits & Trait.SIGNED else old
    return Request.NONE


def _paying_space(op: Op, region: Region) -> int:
    """Which part of the hardware serves an access. A call's parameters are passed in registers: none."""
    if region.space == Space.LOCAL:
        return Space.GENERIC if op.space == Space.PARAM else Space.LOCAL
    if region.space >= Space.CONST:
        return Space.GLOBAL if op.space == Space.GENERIC else Space.CONST
    return region.space


def _serve(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int, idle: int) -> int:
    """Carry out an access, region by region. So many `idle` lanes only add to its bytes."""
    addresses, positions, tally = m.addresses, m.positions, tally_of(warp, op)
    size, served = op.count * (64 - op.spare >> 3), m.sources  # the lanes that each space serves
    for space in range(Space.GENERIC + 1):
        served[space] = 0
    while mask:
        first = trailing_zeros(mask)
        region = region_at(m, frame, addresses[first])
        if not region or not may_touch(op, region):
            return blame(m, first, addresses[first], Request.BAD_ACCESS)
        start, space, members = region.start, region.space, 0
        room = max(region.size - (0 if op.traits & Trait.OVERHANGS else size - 1), 0)
        shift = region.offset - start if space == Space.LOCAL else 0
        for lane in independent_lanes(mask):
            address = addresses[lane]
            positions[lane] = address + shift
            members |= (p.below(address - start, room) & (address & size - 1 == 0)) << lane
        if not members >> first & 1:
            return blame(m, first, addresses[first], Request.BAD_ACCESS)
        mask &= ~members
        served[_paying_space(op, region)] |= members
        Words(tally.address)[_BYTES + (Space.PARAM if op.space == Space.PARAM else space)] += size * (
            ones(members) + idle
        )
        request = 0
        if space > Space.SHARED:
            _move_unwatched(m, frame, op, region, members)
        elif op.code == Code.UPDATE:
            request = _update(m, warp, frame, op, region, members)
        else:
            request = _move(m, warp, frame, op, region, members)
        if request:
            return request
    for space in range(Space.PARAM):
        if served[space]:
            count_request(m, tally, op, space, served[space], size)
    return Request.NONE


def _acts_as_one(m: Machine, frame: Frame, op: Op, mask: int) -> bool:
    """Whether all lanes load from one place, or store one value there."""
    if op.code == Code.UPDATE or m.addresses[trailing_zeros(mask)] // WINDOW == Space.LOCAL:
        return False
    for element in range(op.count if op.code == Code.STORE else 0):
        if agreeing(row(frame.registers, op.operands[1 + element]), mask, unsigned(-1, op.spare)) != mask:
            return False
    return agreeing(m.addresses, mask, -1) == mask


def access(m: Machine, warp: Warp, frame: Frame, op: Op, mask: int) -> int:
    """Where the lanes act as one, the first and the last stand for them all: a race needs no third."""
    if op.traits & Trait.RELEASES:
        release(m, warp, op)
    if m.cell_bytes > MOST_CELL_BYTES:
        forget_cells(m)
    m.time += 1
    _generic_addresses(m, frame, op, mask)
    first, acting = trailing_zeros(mask), mask
    if ones(mask) > 2 and _acts_as_one(m, frame, op, mask):
        acting = 1 << first | (not m.warp_is_thread) << 63 - p.leading_zeros(mask)
    request = _serve(m, warp, frame, op, acting, ones(mask & ~acting))
    for element in range(op.count if acting != mask and op.code == Code.LOAD else 0):
        values = row(frame.registers, op.operands[1 + element])
        value = values[first]
        for lane in independent_lanes(mask):
            values[lane] = value
    return request
