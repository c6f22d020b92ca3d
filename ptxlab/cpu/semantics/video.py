"""The scalar video instructions on whole words. GCC writes `a + b + c` as `vadd.u32.u32.u32.add`."""

from __future__ import annotations

import numpy as np

from ptxlab.cpu.semantics.forms import DTYPES, Array, Form, Function, Modifiers, Table
from ptxlab.cpu.semantics.integers import saturate

TABLE = Table()

_FIRST: dict[str, Function] = {
    "vadd": np.add,
    "vsub": np.subtract,
    "vabsdiff": lambda a, b: np.abs(a - b),
    "vmin": np.minimum,
    "vmax": np.maximum,
    "vshl": lambda a, count: a << count << 30 >> 30,  # the intermediate result has 34 bits
    "vshr": np.right_shift,
}
# An H100 departs from the ISA's description in the secondary `.min` and `.max`, and where these saturate to
# u32. Neither is implemented, so that no result is right here and wrong there.
_MAY_PASS_32_BITS = ("vadd", "vsub", "vabsdiff")


@TABLE.opcodes(" ".join(_FIRST))
def _video(m: Modifiers) -> Form:
    result, *sources = (m.need("u32", "s32") for _ in "dab")
    first, second = _FIRST[m.opcode], m.take("add")
    sat = (result == "s32" or m.opcode not in _MAY_PASS_32_BITS) and m.take("sat")
    mode = m.need("clamp", "wrap") if m.opcode in ("vshl", "vshr") else ""

    def compute(a: Array, b: Array, *c: Array) -> Array:
        if mode:
            b = np.minimum(b, 32) if mode == "clamp" else b & 31
        value = first(a.astype(np.int64), b.astype(np.int64))
        value = saturate(value, result).astype(np.int64) if sat else value
        return (value + c[0] if second else value).astype(DTYPES[result])

    return Form(compute, (result,), (*sources, result) if second else tuple(sources))
