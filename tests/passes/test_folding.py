"""Constant folding against the executor, with which it shares no code."""

import random

import numpy as np
import pytest

from ptxlab import ptx
from ptxlab.passes.driver.folding import Known, fold
from tests.cpu.support import kernel, launch

ORDERS = {"s": ("eq", "ne", "lt", "le", "gt", "ge"), "u": ("lt", "ge", "lo", "ls", "hi", "hs")}


def forms(bits):
    """Each mnemonic, with the widths of its result and its sources. A width of 1 is a predicate."""
    yield from ((f"{opcode}.b{bits}", bits, bits, bits) for opcode in ("and", "or", "xor"))
    yield from ((mnemonic, bits, bits) for mnemonic in (f"not.b{bits}", f"neg.s{bits}", f"mov.b{bits}"))
    yield f"shl.b{bits}", bits, bits, 32
    for type in (f"s{bits}", f"u{bits}"):
        yield from (
            (f"{opcode}.{type}", bits, bits, bits) for opcode in ("add", "sub", "min", "max", "mul.lo")
        )
        yield f"mad.lo.{type}", bits, bits, bits, bits
        yield f"shr.{type}", bits, bits, 32
        yield f"selp.{type}", bits, bits, bits, 1
        yield from ((f"setp.{order}.{type}", 1, bits, bits) for order in ORDERS[type[0]])
        yield from ((f"cvt.{kind}{to}.{type}", to, bits) for kind in "su" for to in (16, 32, 64))
        if bits < 64:
            yield f"mul.wide.{type}", 2 * bits, bits, bits


def sample(rng, bits):
    edges = [0, 1, -1, 15, 16, 31, 32, 63, 64, 1 << bits - 1, (1 << bits - 1) - 1]
    return rng.choice([*edges, rng.getrandbits(bits), rng.getrandbits(bits)]) % (1 << bits)


@pytest.mark.parametrize("width", [16, 32, 64])
def test_folding_gives_what_the_executor_computes(width):
    rng, folded = random.Random(width), []
    lines = [".reg .pred %w1_<4>; .reg .b16 %w16_<4>; .reg .b32 %w32_<4>; .reg .b64 %w64_<4>;"]
    for mnemonic, result, *sources in list(forms(width)) * 12:
        numbers = [sample(rng, bits) for bits in sources]
        names = [f"%w{bits}_{at}" for at, bits in enumerate([result, *sources])]
        for name, bits, number in zip(names[1:], sources, numbers, strict=True):
            lines.append(
                f"setp.ne.u32 {name}, {number}, 0;" if bits == 1 else f"mov.b{bits} {name}, {number};"
            )
        text = f"{mnemonic} {', '.join(names)};"
        widen = f"selp.u64 %d0, 1, 0, {names[0]};" if result == 1 else f"cvt.u64.u{result} %d0, {names[0]};"
        lines += [text, widen, f"st.u64 [%out+{8 * len(folded) + 8}], %d0;"]
        known = fold(ptx.parse_statements(text)[0], [Known("", number) for number in numbers])
        folded.append((mnemonic, numbers, known.offset % (1 << result)))
    out = np.zeros(len(folded) + 1, np.uint64)
    launch(kernel("\n".join(lines)), out)
    assert folded == [(*case[:2], value) for case, value in zip(folded, out[1:].tolist(), strict=True)]
