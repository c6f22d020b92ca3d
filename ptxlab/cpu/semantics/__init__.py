"""What instructions compute, as tables of NumPy functions. Nothing here knows of registers or memory."""

from functools import cache

from ptxlab.cpu.semantics import bits, comparisons, conversions, floats, integers, video
from ptxlab.cpu.semantics.forms import FLOATS, Form, Modifiers, Refusal

_TABLE = integers.TABLE | bits.TABLE | video.TABLE | comparisons.TABLE | conversions.TABLE

OPCODES = frozenset(_TABLE | floats.TABLE)


@cache
def form(opcode: str, modifiers: tuple[str, ...], operands: int) -> Form:
    """The meaning of a mnemonic that computes on registers alone, given that many operands."""
    if opcode not in OPCODES:
        raise Refusal(f"the opcode {opcode} is not implemented")
    on_floats = opcode in floats.TABLE and (opcode not in _TABLE or not set(FLOATS).isdisjoint(modifiers))
    remaining = Modifiers(opcode, modifiers, operands)
    found = (floats.TABLE if on_floats else _TABLE)[opcode](remaining)
    remaining.finish()
    return found
