"""Device functions written in Python."""

import numpy as np
import pytest

from ptxlab.errors import CompileError, Unsupported
from ptxlab.toolchains.sass import assembler
from tests.toolchains.support import EVERY_KIND, run

# One text for most tests, since Numba's output is cached by it.
DEVICE = """
import math
from numba import cuda
from ptxlab import device_function

print("a stray line")

@cuda.jit(device=True)
def twice(x):
    return x + x

@device_function("float32(float32, int32)", name="grow_status")
@device_function("float32(float32, int32)", abi="C")
def grow(x, n):
    return twice(math.exp(x)) * n

@device_function("UniTuple(int8, 2)(UniTuple(int8, 3))", name="ends_status")
@device_function("UniTuple(int8, 2)(UniTuple(int8, 3))", abi="c")
def ends(three):
    return three[0], three[2]
"""


@pytest.fixture
def benchmark(source):
    def benchmark(kernel, device=DEVICE):
        written = source(kernel)
        written.path.with_name("device.py").write_text(device)
        return written

    return benchmark


@pytest.mark.parametrize("name", EVERY_KIND)
def test_any_toolchain_calls_both_abis(get, benchmark, name):
    kernel = benchmark("""
    struct Two { signed char ends[2]; };
    float grow(float, int);
    int grow_status(float *, float, int);
    int ends_status(struct Two *, int8_t, int8_t, int8_t);
    KERNEL void k(float *out) {
      struct Two two;
      out[0] = grow(1, 3);
      out[2] = grow_status(out + 1, 0, 5) + ends_status(&two, -4, 5, 6);
      out[3] = two.ends[0] * two.ends[1];
    }""")
    with get(name).open(kernel) as unit:
        compiled = unit.compile("O2", "default")
        assert kernel.path.with_name("device.py") in unit.includes()
    out = np.ones(4, np.float32)
    run(compiled, out)
    np.testing.assert_allclose(out, [6 * np.e, 10, 0, -24], rtol=1e-6)
    assert {text.split()[0]: text.split()[-2] for text in compiled.libraries} == {
        "grow": "c", "grow_status": "numba", "ends_status": "numba",
    }  # fmt: skip
    assembler.assemble(str(compiled.module), "k", "sm_90")


@pytest.mark.parametrize(
    ("name", "declaration", "call", "ours", "theirs"),
    [
        ("gcc", "float grow(float, float);", "grow(1, 2)", "grow(float, float)", "grow(float, int32_t)"),
        ("clang", "float grow_status(float, int);", "grow_status(1, 2)", "float grow_status(float, int)",
         "int grow_status(float *, float, int32_t)"),
        ("clang", "int grow_status(double *, float, int);", "grow_status(0, 1, 2)",
         "(double *,", "(float *,"),
        ("gcc", "struct T { char c[3]; } t; int ends_status(void *, struct T);", "ends_status(o, t)",
         "(void *, struct T)", "int8_t, int8_t, int8_t)"),
    ],
)  # fmt: skip
def test_a_wrong_prototype_names_both_signatures(get, benchmark, name, declaration, call, ours, theirs):
    with pytest.raises(CompileError) as raised:
        get(name).compile(benchmark(f"{declaration} KERNEL void k(float *o) {{ *o = {call}; }}"))
    declared, _, compiled = str(raised.value).partition(", but device.py")
    assert ours in declared
    assert theirs in compiled


def test_gcc_cannot_take_a_struct_result_by_the_c_abi(get, benchmark):
    kernel = benchmark("""struct Two { int8_t a, b; }; struct Two ends(int8_t, int8_t, int8_t);
    KERNEL void k(struct Two *out) { *out = ends(1, 2, 3); }""")
    out = np.zeros(2, np.int8)
    run(get("clang").compile(kernel), out)
    assert list(out) == [1, 3]
    with pytest.raises(Unsupported, match=r"this compiler calls `.*ends.*`, but ends .* is `.*func_retval0"):
        get("gcc").compile(kernel)


def test_an_error_in_python_names_the_file(get, benchmark):
    kernel = benchmark("int f(void); KERNEL void k(int *o) { *o = f(); }", "import no_such_module")
    with pytest.raises(
        CompileError, match=r"device.py: error: ModuleNotFoundError.*no_such_module"
    ) as raised:
        get("clang").compile(kernel)
    assert "Traceback" not in str(raised.value)
