"""Loads, stores, atomics, fences, address conversions and the stack."""

from __future__ import annotations

from ptxlab.cpu.engine import arithmetic
from ptxlab.cpu.engine.atomics import Update
from ptxlab.cpu.engine.code import WINDOW, Code, Space, Trait
from ptxlab.cpu.engine.special import Special
from ptxlab.cpu.memory import SPACES, WINDOWS
from ptxlab.cpu.scope import SINK, Operands, Scope, expect_operands, spare_bits
from ptxlab.cpu.semantics.forms import BITS, DTYPES, FLOATS, HALVES, SCALARS, Modifiers, Refusal, bits_of
from ptxlab.ptx import Address, Operand
from ptxlab.ptx.isa import WIDEST_ACCESS

_SPACES = ("global", "shared", "shared::cta", "local", "const", "param", "param::entry", "param::func")
# Threads run one step at a time on one memory, which satisfies every ordering and has no caches.
# What the qualifiers promise matters to the search for hazards alone.
_QUALIFIERS = {
    **dict.fromkeys(["relaxed", "acquire", "volatile", "mmio"], Trait.STRONG),
    **dict.fromkeys(["release", "acq_rel", "sc"], Trait.STRONG | Trait.RELEASES),
    "cta": Trait.IN_BLOCK,
    "nc": Trait.NONCOHERENT,
    **dict.fromkeys(["weak", "cluster", "gpu", "sys", "gl", "ca", "cg", "cs", "lu", "cv", "wb", "wt"], 0),
    **dict.fromkeys(["L1::no_allocate", "L2::64B", "L2::128B", "L2::256B"], 0),
    **{f"L{level}::evict_{when}": 0 for level in "12" for when in ("normal", "unchanged", "first", "last")},
}
_WORDS = ("u32", "s32", "u64", "s64")
# The types that each atomic operation has.
_UPDATES = {
    "add": (*_WORDS, *FLOATS),
    **dict.fromkeys(["min", "max"], _WORDS),
    **dict.fromkeys(["and", "or", "xor"], BITS[1:]),
    "exch": (*BITS[1:], "b128"),
    "cas": (*BITS, "b128"),
    **dict.fromkeys(["inc", "dec"], ("u32",)),
}


def _qualifiers(m: Modifiers) -> tuple[str, int]:
    """The state space that an instruction names, and the traits of its ordering, scope and cache hints."""
    traits = 0
    for name in _QUALIFIERS.keys() & m.left:
        traits |= int(_QUALIFIERS[m.take(name)])
    return m.take(*_SPACES).partition("::")[0] or "generic", traits


def sign_trait(type: str) -> int:
    return Trait.SIGNED if type[0] == "s" else 0


def _emit_access(
    scope: Scope, code: Code, operand: Operand, data: list[int], space: str, traits: int, **fields: int
) -> None:
    if not isinstance(operand, Address):
        raise Refusal(f"{operand} is not an address in brackets")
    base, row, offset = operand.base, scope.constant(0), operand.offset + WINDOWS[space]
    is_private = space in ("local", "param", "const")
    if base and (key := scope.register(base)):
        is_wide = bits_of(scope.types[key]) == 64
        row = scope.source(base, "u64" if is_wide else "u32")
        if not is_wide:
            traits |= Trait.NARROW
        elif space == "param" and not scope.is_kernel:
            traits |= Trait.ON_STACK
    elif base:
        found = scope.symbol(base.name)
        offset = operand.offset + (found if isinstance(found, int) else found.start)
        if region := scope.framed.get(base.name):
            traits |= Trait.IN_FRAME
            is_private, space = True, "param" if region.is_parameter and space == "generic" else space
    if not is_private:
        traits |= Trait.MEETS
    offset = (offset + 2**63) % 2**64 - 2**63
    scope.emit(code, (row, *data), offset=offset, space=SPACES[space], traits=traits, **fields)


def load_or_store(m: Modifiers, scope: Scope, operands: Operands) -> None:
    expect_operands(operands, 2 + bool(m.take("L2::cache_hint")))
    stores = m.opcode == "st"
    address, data = operands[:2] if stores else operands[1::-1]
    (space, traits), count = _qualifiers(m), int(m.take("v2", "v4", "v8")[1:] or 1)
    type = m.need(*SCALARS, "b8", "u8", "s8", "b128")
    if type == "b128":
        type, count = "b64", 2 * count
    elements, spare, traits = scope.elements(data), spare_bits(type), traits | sign_trait(type)
    if len(elements) != count or DTYPES[type].itemsize * count > WIDEST_ACCESS:
        raise Refusal(f"{data} is not {count} of .{type}")
    rows = [scope.source(e, type) if stores else scope.target(e, type, extended=True) for e in elements]
    if isinstance(address, Address) and address.base and (name := address.base.name) in scope.passed:
        ends = (scope.write(name), rows[0]) if stores else (rows[0], scope.read(name))
        scope.emit(Code.PASS, ends, spare=spare, traits=traits)
    else:
        code = Code.STORE if stores else Code.LOAD
        _emit_access(scope, code, address, rows, space, traits, count=count, spare=spare)


def atomic(m: Modifiers, scope: Scope, operands: Operands) -> None:
    (space, traits), name = _qualifiers(m), m.need(*_UPDATES)
    type, update = m.need(*_UPDATES[name]), Update[name.upper()]
    if type in HALVES:
        m.need("noftz")
        update = Update.ADD_BF16 if type[0] == "b" else Update.ADD_F16
    elif type in FLOATS:
        update = Update.ADD_FLOAT
    expect_operands(operands, 2 + (m.opcode == "atom") + (name == "cas"))
    result, address, *sources = operands if m.opcode == "atom" else (SINK, *operands)
    count, element = (2, "b64") if type == "b128" else (1, type)

    def halves(operand: Operand) -> Operands:
        elements = scope.elements(operand) if count == 2 and operand != SINK else (operand, operand)
        if len(elements) != 2:
            raise Refusal(f"{operand} is not a .b128 register")
        return elements

    rows = [scope.target(half, element, extended=True) for half in halves(result)]
    rows += [scope.source(half, element) for source in (sources[0], sources[-1]) for half in halves(source)]
    traits |= Trait.STRONG | sign_trait(type) | (Trait.OVERHANGS if name == "cas" and count == 1 else 0)
    spare = spare_bits(element)
    _emit_access(scope, Code.UPDATE, address, rows, space, traits, count=count, spare=spare, variant=update)


def convert_address(m: Modifiers, scope: Scope, operands: Operands) -> None:
    expect_operands(operands, 2)
    to, space, type = m.take("to"), m.need(*_SPACES).partition("::")[0], m.need("u64")
    source, result = scope.source(operands[1], type), scope.target(operands[0], type)
    if space == "param" and not scope.is_kernel:
        scope.emit(Code.STOP)
    else:
        scope.compute(
            arithmetic.subtract if to else arithmetic.add, result, source, scope.constant(WINDOWS[space])
        )


def is_in_space(m: Modifiers, scope: Scope, operands: Operands) -> None:
    expect_operands(operands, 2)
    space = SPACES[m.need(*_SPACES).partition("::")[0]]
    # The ISA puts the window of the kernel's parameters inside the global one.
    first, stop = (Space.SHARED, Space.PARAM) if space is Space.GLOBAL else (space, space + 1)
    holds = arithmetic.GREATER | arithmetic.EQUAL if space is Space.GLOBAL else arithmetic.LESS
    source, result = scope.source(operands[1], "u64"), scope.target(operands[0], "pred")
    offset = scope.compute(arithmetic.subtract, scope.temporary(), source, scope.constant(first * WINDOW))
    size = scope.constant((stop - first) * WINDOW)
    scope.compute(arithmetic.compare_unsigned, result, offset, size, scope.constant(holds))


def create_policy(m: Modifiers, scope: Scope, operands: Operands) -> None:
    """A cache policy is opaque, and nothing here reads it."""
    expect_operands(operands, 1, 2)
    _, _, type = _qualifiers(m), m.need("fractional"), m.need("b64")
    scope.compute(arithmetic.move, scope.target(operands[0], type))


def fence(m: Modifiers, scope: Scope, operands: Operands) -> None:
    scope.emit(Code.FENCE, traits=_qualifiers(m)[1])


def no_effect(m: Modifiers, scope: Scope, operands: Operands) -> None:
    """Prefetches and sleeps."""
    _qualifiers(m)
    m.take(*{"nanosleep": ("u32",), "prefetch": ("L1", "L2"), "prefetchu": ("L1",)}[m.opcode])
    scope.compute(arithmetic.move, 0)


def allocate(m: Modifiers, scope: Scope, operands: Operands) -> None:
    expect_operands(operands, 2, 3)
    _, type = m.take("local"), m.need("u64")
    scope.emit(Code.ALLOCATE, (scope.target(operands[0], type), scope.source(operands[1], type)))


def save_stack(m: Modifiers, scope: Scope, operands: Operands) -> None:
    expect_operands(operands, 1)
    scope.emit(Code.SPECIAL, (scope.target(operands[0], m.need("u64")),), variant=Special.STACK_TOP)


def restore_stack(m: Modifiers, scope: Scope, operands: Operands) -> None:
    expect_operands(operands, 1)
    scope.emit(Code.RESTORE, (scope.source(operands[0], m.need("u64")),))
