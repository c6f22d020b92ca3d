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
_SECOND: dict[str, Function] = {"add": np.add, "min": np.minimum, "max": np.maximum}


@TABLE.opcodes(" ".join(_FIRST))
def _video(m: Modifiers) -> Form:
    result, *sources = (m.need("u32", "s32") for _ in "dab")
    first, sat, second = _FIRST[m.opcode], m.take("sat"), _SECOND.get(m.take(*_SECOND))
    mode = m.need("clamp", "wrap") if m.opcode in ("vshl", "vshr") else ""

    def compute(a: Array, b: Array, *c: Array) -> Array:
        if mode:
            b = np.minimum(b, 32) if mode == "clamp" else b & 31
        value = first(a.astype(np.int64), b.astype(np.int64))
        value = saturate(value, result).astype(np.int64) if sat else value
        return (second(value, *c) if second else value).astype(DTYPES[result])

    return Form(compute, (result,), (*sources, result) if second else tuple(sources))
