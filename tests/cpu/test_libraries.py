"""Real library code on the executor: newlib as GCC compiled it, and libdevice."""

import math
import re

import numpy as np
import pytest

from ptxlab import toolchains
from ptxlab.errors import Fault
from tests.cpu.support import kernel, launch

ARGUMENTS = [0.0, 1e-30, 0.3, 0.5, 1.0, 2.75, 19.0, 80.5]
REFERENCES = {
    "exp": math.exp,
    "log1p": math.log1p,
    "cbrt": math.cbrt,
    "erfc": math.erfc,
    "tanh": math.tanh,
    "atan": math.atan,
    "sin": math.sin,
    "tan": math.tan,
}


def cases(name, dtype):
    """The trigonometric functions also get arguments that need the long reduction."""
    x = np.array(ARGUMENTS + [-1e9, 3e30] * (name in ("sin", "tan")), dtype)
    return x, pytest.approx(
        np.array(list(map(REFERENCES[name], x)), dtype), rel=5 * float(np.finfo(dtype).eps), abs=0
    )


@pytest.fixture(scope="module")
def newlib(gcc_library):
    """The text that defines a symbol, and all that it needs."""
    texts = [path.read_text(errors="replace") for path in gcc_library]
    defining = {name: text for text in texts for name in re.findall(r"BEGIN GLOBAL \w+ DEF: (\S+)", text)}

    def linked(symbol):
        needed = [defining[symbol]]
        for text in needed:
            others = (defining.get(name) for name in re.findall(r"BEGIN GLOBAL \w+ DECL: (\S+)", text))
            needed += [other for other in dict.fromkeys(others) if other and other not in needed]
        for number, text in enumerate(needed):
            for name in re.findall(r"BEGIN (?:VAR|FUNCTION) DEF: (\S+)", text):
                text = re.sub(rf"(?<![\w$%.]){re.escape(name)}(?![\w$])", f"{name}_{number}", text)
            yield text

    return lambda symbol: "".join(linked(symbol))


@pytest.mark.parametrize("bits", [32, 64])
@pytest.mark.parametrize("name", REFERENCES)
def test_newlib(newlib, name, bits):
    x, expected = cases(name, f"float{bits}")
    symbol = name + "f" * (bits == 32)
    body = f""".reg .f{bits} %x; ld.param.u64 %d0, [x];
    mad.wide.u32 %d0, %t, {bits // 8}, %d0; ld.f{bits} %x, [%d0];
    call (%x), {symbol}, (%x); st.f{bits} [%d0], %x;"""
    launch(kernel(body, newlib(symbol), ", .param .u64 x"), np.zeros(x.size, np.uint32), x, block=x.size)
    assert x == expected


@pytest.mark.parametrize("type", ["float", "double"])
def test_libdevice(tmp_path, type):
    suffix, width = "f" * (type == "float"), 16
    calls = (
        f"y[{row * width} + i] = {name}{suffix}(y[{row * width} + i]);" for row, name in enumerate(REFERENCES)
    )
    path = tmp_path / "kernel.c"
    path.write_text(
        f"#include <ptxlab.h>\nKERNEL void k({type} *y) {{ int i = global_id(); {' '.join(calls)} }}"
    )
    rows = [cases(name, np.dtype(type[0])) for name in REFERENCES]
    y = np.array([np.resize(x, width) for x, _ in rows])
    launch(str(toolchains.resolve("clang").compile(toolchains.Source(path)).module), y, block=width)
    for got, (x, expected) in zip(y, rows, strict=True):
        assert got[: x.size] == expected


SMALL_ATOMICS = """#include <ptxlab.h>
KERNEL void k(unsigned short *count, int cells) {
  __atomic_fetch_add(&count[global_id() % cells], 1, __ATOMIC_RELAXED);
}"""


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_a_small_atomic_may_reach_the_last_element_but_not_the_one_after(toolchain, tmp_path):
    (tmp_path / "k.c").write_text(SMALL_ATOMICS)
    text = str(toolchains.resolve(toolchain).compile(toolchains.Source(tmp_path / "k.c")).module)
    count = np.zeros(7, np.uint16)
    launch(text, count, np.int32(7), block=70)
    assert count.tolist() == [10] * 7
    with pytest.raises(Fault, match="out of bounds: it has 14 bytes"):
        launch(text, count, np.int32(8), block=70)
