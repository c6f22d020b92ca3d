"""Loads, stores and address conversions, as steps."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ptxlab.cpu.instructions.addressing import Access, Place, frame_words
from ptxlab.cpu.memory import ORIGINS, WINDOWS, Violation
from ptxlab.cpu.scope import Operands, Scope, expect_operands
from ptxlab.cpu.semantics.forms import DTYPES, SCALARS, UNSIGNED, Array, Modifiers, Refusal
from ptxlab.cpu.threads import Group, Step
from ptxlab.ptx import Address, Operand
from ptxlab.ptx.isa import WIDEST_ACCESS

Locator = Callable[[Group], list[Place]]

_SPACES = ("global", "shared", "shared::cta", "local", "const", "param", "param::entry", "param::func")
# Threads run one step at a time on one memory, which satisfies every ordering and has no caches.
ORDERINGS = ("weak", "relaxed", "acquire", "release", "acq_rel", "volatile", "sc", "mmio")
SCOPES = ("cta", "cluster", "gpu", "sys", "gl")
_HINTS = (
    *("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc", "L1::no_allocate", "L2::64B", "L2::128B", "L2::256B"),
    *(f"L{level}::evict_{when}" for level in "12" for when in ("normal", "unchanged", "first", "last")),
)
_WINDOW_SIZE = WINDOWS["shared"]


def space_of(m: Modifiers) -> str:
    """The state space that an access names. Its ordering, scope and cache hints are taken as well."""
    while m.take(*ORDERINGS, *SCOPES, *_HINTS):
        pass
    return m.take(*_SPACES).partition("::")[0] or "generic"


def locator(scope: Scope, operand: Operand, access: Access) -> Locator:
    if not isinstance(operand, Address):
        raise Refusal(f"{operand} is not an address in brackets")
    base, access.displacement = operand.base, operand.offset
    if base is None:
        return lambda group: access.places(group, np.zeros(1, np.int64))
    if key := scope.register(base):
        if scope.poison[key].itemsize == 8:
            read = scope.reader(base, "s64")
            if access.space == "param" and not scope.is_kernel:
                return lambda group: access.places(group, _as_parameter(read(group)))
            return lambda group: access.places(group, read(group))
        read = scope.reader(base, "u32")
        return lambda group: access.places(group, read(group).astype(np.int64))
    region, offset, size = scope.framed.get(base.name), operand.offset, access.size
    if region and access.verb != "update" and 0 <= offset <= region.size - size:
        space, offset = "param" if region.is_parameter else "local", offset + region.offset
        if access.space in (space, "generic") and offset % size == 0:

            def in_frame(group: Group) -> list[Place]:
                group.batch.traffic[space] += size * group.slots.size
                return [(None, *frame_words(group, offset, access.width), space)]

            return in_frame
    read = scope.address_of(base.name, "s64", generic=True)
    access.displacement -= WINDOWS[access.space]
    return lambda group: access.places(group, read(group))


def _as_parameter(addresses: Array) -> Array:
    """In a device function, a .param address is a kernel's, or that of a parameter on the stack."""
    return np.where(
        addresses >= ORIGINS["local"], addresses + (WINDOWS["local"] - WINDOWS["param"]), addresses
    )


def _shape(m: Modifiers, scope: Scope, data: Operand, verb: str) -> tuple[Access, str, Operands]:
    space, count = space_of(m), int(m.take("v2", "v4", "v8")[1:] or 1)
    type = m.need(*SCALARS, "b8", "u8", "s8", "b128")
    if type == "b128":
        type, count = "b64", 2 * count
    elements, width = scope.elements(data), DTYPES[type].itemsize
    if len(elements) != count or width * count > WIDEST_ACCESS:
        raise Refusal(f"{data} is not {count} of .{type}")
    return Access(space, width, width * count, verb), type, elements


def gathered(group: Group, places: list[Place], values: list[Array]) -> Array:
    """One value from those of each place's lanes."""
    if len(places) == 1:
        return values[0]
    whole = np.empty(group.slots.size, values[0].dtype)
    for (lanes, *_), value in zip(places, values, strict=True):
        whole[lanes] = value
    return whole


def load(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 2 + bool(m.take("L2::cache_hint")))
    access, type, elements = _shape(m, scope, operands[0], "load")
    if scope.works_by_words and access.size == access.width:
        access.overhang = access.size - 1
    locate = locator(scope, operands[1], access)
    writers = list(enumerate(scope.writer(element, type) for element in elements))

    def step(group: Group) -> None:
        places = locate(group)
        for n, write in writers:
            values = [words[index + n if n else index] for _, words, index, _ in places]
            write(group, gathered(group, places, values))

    return step


def store(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 2 + bool(m.take("L2::cache_hint")))
    access, type, elements = _shape(m, scope, operands[1], "store")
    locate, word = locator(scope, operands[0], access), UNSIGNED[access.width]
    readers = list(enumerate(scope.reader(element, type) for element in elements))

    def step(group: Group) -> None:
        for lanes, words, index, _ in locate(group):
            for n, read in readers:
                value = read(group).view(word)
                if lanes is not None and value.size > 1:
                    value = value[lanes]
                words[index + n if n else index] = value if index.size > 1 else value[-1]

    return step


def convert_address(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 2)
    to, space, type = m.take("to"), m.need(*_SPACES).partition("::")[0], m.need("u64")
    read, write = scope.reader(operands[1], type), scope.writer(operands[0], type)
    if space == "param" and not scope.is_kernel:

        def outside(group: Group) -> None:
            raise Violation("cvta.param outside a kernel", group.slots[0])

        return outside
    if space == "global":
        return lambda group: write(group, read(group))
    window = np.array([-WINDOWS[space] if to else WINDOWS[space]]).view(np.uint64)
    return lambda group: write(group, read(group) + window)


def is_in_space(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    expect_operands(operands, 2)
    space = m.need(*_SPACES).partition("::")[0]
    read, write = scope.reader(operands[1], "u64"), scope.writer(operands[0], "pred")
    # The ISA puts the window of the kernel's parameters inside the global one.
    others = ("shared", "local", "const") if space == "global" else (space,)
    windows = [WINDOWS[other] // _WINDOW_SIZE for other in others]
    return lambda group: write(group, np.isin(read(group) // _WINDOW_SIZE, windows, invert=space == "global"))


def create_policy(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    """A cache policy is opaque, and nothing here reads it."""
    expect_operands(operands, 1, 2)
    _, _, type = space_of(m), m.need("fractional"), m.need("b64")
    write, policy = scope.writer(operands[0], type), np.zeros(1, np.uint64)
    return lambda group: write(group, policy)


def no_effect(m: Modifiers, scope: Scope, operands: Operands) -> Step:
    """Fences, prefetches and sleeps."""
    space_of(m)
    m.take(*{"nanosleep": ("u32",), "prefetch": ("L1", "L2"), "prefetchu": ("L1",)}.get(m.opcode, ()))
    return lambda group: None
