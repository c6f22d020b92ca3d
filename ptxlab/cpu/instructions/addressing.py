"""From the addresses of a group's threads to places in storage, with every check on the way."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ptxlab.cpu.memory import GAP, GLOBAL_GAP, ORIGINS, POISON, WINDOWS, Region, Storage, Violation
from ptxlab.cpu.semantics.forms import Array
from ptxlab.cpu.threads import STACK_START, Group
from ptxlab.devices import preceding

# Which lanes (None for all of them), the words that they reach, each lane's index there, and their space.
Place = tuple[Array | None, Array, Array, str]

_LOCAL_END = WINDOWS["const"]


def _nearest(group: Group, address: int) -> tuple[Region | None, int, int]:
    """The last region to start at or before a generic address, its start, and its offset in storage."""
    if not STACK_START <= address < _LOCAL_END:
        region = preceding(group.batch.memory.regions, address)
        return (region, region.start, region.offset) if region else (None, 0, 0)
    frame = group.frame
    while address < frame.address and frame.caller is not None:
        frame = frame.caller.frame
    region = preceding(frame.regions, address - frame.address)
    return (region, frame.address + region.start, frame.offset + region.offset) if region else (None, 0, 0)


@dataclass(slots=True)
class Access:
    """What one instruction does to memory: `size` bytes at once, as words of `width` bytes.

    Its last `overhang` bytes may lie past the end of a region, in padding that must stay as it is.
    """

    space: str
    width: int
    size: int
    verb: str  # load, store or update
    displacement: int = 0
    overhang: int = 0
    _paddings: list[tuple[Region, Array, int]] = field(
        default_factory=list
    )  # each with a thread that reached it

    def check_padding(self) -> None:
        """After an update that may overhang."""
        while self._paddings:
            region, padding, slot = self._paddings.pop()
            if (padding != POISON).any():
                raise Violation(
                    f"an update past the end of {region.name} is out of bounds: it has {region.size} bytes",
                    slot,
                )

    def places(self, group: Group, addresses: Array) -> list[Place]:
        """Where `addresses` (int64, before the displacement) lead: one place for each region among them."""
        place, rest = self._lowest(group, addresses, None)
        places = [place]
        while rest is not None:
            place, rest = self._lowest(group, addresses[rest], rest)
            places.append(place)
        return places

    def _lowest(self, group: Group, addresses: Array, lanes: Array | None) -> tuple[Place, Array | None]:
        """The place in the region of the lowest address, and the lanes that lead beyond it, if any do."""
        bias, size = WINDOWS[self.space] + self.displacement, self.size
        slots = group.slots if lanes is None else group.slots[lanes]
        shared = addresses.size == 1
        lowest = 0 if shared else addresses.argmin()
        low = addresses.item(lowest) + bias
        region, start, offset = _nearest(group, low)
        room = region.size - size + self.overhang if region else 0
        if region is None or low > start + room or not self._may_touch(region):
            raise Violation(self._diagnosis(group, low), slots[lowest])
        last, rest = start + room - bias, None
        if not shared and addresses.item(addresses.argmax()) > last:
            inside, all_lanes = addresses <= last, np.arange(slots.size) if lanes is None else lanes
            addresses, slots, lanes, rest = (
                addresses[inside],
                slots[inside],
                all_lanes[inside],
                all_lanes[~inside],
            )
        columns = addresses + (bias - start + offset)
        if low % size if shared else size > 1 and np.count_nonzero(columns & size - 1):
            lane = (columns & size - 1).argmax()
            raise Violation(self._diagnosis(group, addresses.item(lane) + bias), slots[lane])
        batch, space, storage = group.batch, region.space, region.storage
        batch.traffic["param" if self.space == "param" else space] += size * slots.size
        if storage is None:
            storage = batch.stack if space == "local" else batch.shared
            columns = columns + (slots if space == "local" else slots // batch.block_slots) * storage.width
        if self.overhang and self.verb == "update" and (spare := -region.size % size):
            padding = storage.rows[:, offset + region.size :][:, :spare]
            self._paddings.append((region, padding, slots[addresses.argmax()]))
        return (lanes, storage.words[self.width], columns >> self.width.bit_length() - 1, space), rest

    def _may_touch(self, region: Region) -> bool:
        if self.verb != "load" and (region.read_only or (self.verb == "update" and region.space == "local")):
            return False
        return self.space in ("generic", region.space) or (self.space == "param" and region.is_parameter)

    def _diagnosis(self, group: Group, address: int) -> str:
        """Why this access to a generic address is illegal."""
        what = f"{self.size}-byte {self.verb}"
        region, start, _ = _nearest(group, address)
        reach = (GLOBAL_GAP if address >= ORIGINS["global"] - GLOBAL_GAP else GAP) // 2
        if region is None or address - start >= region.size:
            region, start, _ = _nearest(group, address + reach)
        if region and address - start < region.size + reach:
            where = f"{what} at byte {address - start} of {region.name}"
            if self.space not in ("generic", region.space) and not region.is_parameter:
                return f"{where}: it is in .{region.space}, not in .{self.space}"
            if not 0 <= address - start <= region.size - self.size:
                return f"{where} is out of bounds: it has {region.size} bytes"
            if not self._may_touch(region):
                return f"{where}: it is {region.read_only or 'local memory, which has no atomics'}"
            return f"{where} is misaligned"
        given = address - WINDOWS[self.space]
        # The address as another space would read it, and as it was before a cvta of the wrong space.
        for shift in {a - b for a in WINDOWS.values() for b in WINDOWS.values()}:
            region, start, _ = _nearest(group, address + shift)
            if region and address + shift < start + region.size:
                return (
                    f"{what} through a {self.space} address that does not match its state space: it was made "
                    f"from that of {region.name} in .{region.space}; a cvta is missing or wrong"
                )
        return f"{what} at the {self.space} address {given % 2**64:#x} is out of bounds: nothing is there"


def frame_words(group: Group, offset: int, width: int) -> tuple[Array, Array]:
    """The words of the stack, and each thread's index of the one at `offset` in the group's frame."""
    stack: Storage = group.batch.stack
    return stack.words[width], group.slots * (stack.width // width) + (group.frame.offset + offset) // width
