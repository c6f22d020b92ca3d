"""libm, and the routines that a compiler calls by itself."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

from ptxlab.errors import CompileError
from ptxlab.toolchains.link import libm
from ptxlab.toolchains.sass import assembler
from ptxlab.toolchains.tools import MissingTool
from tests.toolchains.support import EVERY_KIND, run

IN_NUMPY = "sqrt fabs floor ceil trunc rint exp exp2 expm1 cbrt log log2 log10 log1p sin cos tan"
UNARY = {
    **{name: getattr(np, name) for name in (*IN_NUMPY.split(), "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "tanh")},
    "erf": special.erf, "erfc": special.erfc, "tgamma": special.gamma, "lgamma": special.gammaln,
    "round": np.round, "nearbyint": np.rint, "exp10": special.exp10,
}  # fmt: skip
BINARY = {
    **{name: getattr(np, name) for name in ("copysign", "fmin", "fmax", "hypot", "fmod")},
    "pow": np.power, "atan2": np.arctan2,
}  # fmt: skip


@pytest.mark.parametrize(
    ("name", "suffix"), [*((name, "f") for name in EVERY_KIND), ("gcc", ""), ("clang", "")]
)
def test_libm_gives_numpys_answers(get, source, name, suffix):
    calls = [*(f"{f}{suffix}(x)" for f in UNARY), *(f"{f}{suffix}(x, y)" for f in BINARY)]
    stores = "".join(f"out[{n}] = {call};" for n, call in enumerate(calls))
    dtype, c_type = (np.float32, "float") if suffix else (np.float64, "double")
    compiled = get(name).compile(source(f"KERNEL void k(T x, T y, T *out) {{ {stores} }}", T=c_type))
    x, y, out = dtype(0.7), dtype(-0.3), np.zeros(len(calls), dtype)
    run(compiled, x, y, out)
    expected = [*(f(float(x)) for f in UNARY.values()), *(f(float(x), float(y)) for f in BINARY.values())]
    np.testing.assert_allclose(out, expected, rtol=16 * np.finfo(dtype).eps)
    assert any(library.startswith(f"exp{suffix} (libdevice 13.") for library in compiled.libraries)


def test_every_toolchain_gets_the_same_libm_code(get, source):
    kernel = source("KERNEL void k(float *x) { float s, c; sincosf(x[0], &s, &c); x[1] = expf(s) + c; }")
    modules = [get(name).compile(kernel).module for name in ("gcc", "clang", "nvrtc")]
    for routine in ("libm_expf", "libm_sincosf"):
        assert len({str(module.function(routine)) for module in modules}) == 1
    assert {f.name for f in modules[0].functions} == {"k", "libm_expf", "libm_sincosf"}
    assembler.assemble(str(modules[0]), "k", "sm_90")


@pytest.mark.parametrize("target", ["sm_75", "sm_80"])
@pytest.mark.parametrize("listed", libm.LISTS)
def test_all_of_libm_assembles_at_the_version_that_it_declares(target, listed):
    library = libm.library(target, listed)
    assert {function.name for function in library.module.functions} >= libm.names((listed,))
    assert library.version == (7, 0)
    assembler.run_ptxas(str(library.module), target)


@pytest.mark.parametrize("name", ["gcc", "gcc-standalone"])
def test_gccs_integer_helpers(get, source, name):
    kernel = """KERNEL void k(__int128 *w, long *out) {
      w[2] = w[0] / w[1];
      w[3] = w[0] % w[1];
      w[4] = (unsigned __int128)w[0] / w[1];
      w[5] = w[0] * w[1];
      out[1] = __builtin_bswap64(out[0]);
      out[2] = __builtin_popcountll((short)out[0]) + 100 * __builtin_parityl(out[0]);
    }"""
    a, b, word = -(3**70), 7**13, 0x0102030405060708
    wide = np.frombuffer(
        b"".join(n.to_bytes(16, signed=True)[::-1] for n in (a, b, 0, 0, 0, 0)), np.uint8
    ).copy()
    out = np.array([word, 0, 0])
    compiled = get(name).compile(source(kernel))
    run(compiled, wide, out)
    results = [int.from_bytes(row.tobytes(), "little") for row in wide.reshape(6, 16)[2:]]
    assert results == [n % 2**128 for n in (-(-a // b), -(-a % b), a % 2**128 // b, a * b)]
    assert list(out[1:]) == [0x0807060504030201, 4 + 100 * (word.bit_count() & 1)]
    assert any(re.match(r"__div(mod)?ti[34] \(libgcc of GCC \d", library) for library in compiled.libraries)


@pytest.mark.parametrize("name", ["gcc", "gcc-standalone"])
def test_gcc_gets_libgcc_libatomic_and_newlib(get, source, name):
    kernel = """int atoi(const char *);
    KERNEL void k(unsigned __int128 *wide, double *real, short *count, const char *text) {
      real[thread_id()] = *wide;
      __atomic_fetch_add(count + 1, atoi(text), __ATOMIC_RELAXED);
    }"""
    with get(name).open(source(kernel)) as unit:
        compiled = unit.compile("O2", "default")
        assert {"libc.a", "libgcc.a", "libatomic.a"} <= {path.name for path in unit.includes()}
    assembler.assemble(str(compiled.module), "k", "sm_90")
    real, count = np.zeros(5), np.array([7, 0, 0, 0], np.int16)
    run(
        compiled,
        np.array([0, 3], np.uint64),
        real,
        count,
        np.frombuffer(b" 3".ljust(16, b"\0"), "u1").copy(),
        threads=5,
    )
    assert (set(real), list(count)) == ({3.0 * 2**64}, [7, 15, 0, 0])
    served = {library.partition(" of GCC")[0] for library in compiled.libraries}
    assert served >= {"__floatuntidf (libgcc", "atoi (newlib"}


@pytest.mark.parametrize("name", EVERY_KIND)
def test_the_mem_functions(get, source, name):
    kernel = """KERNEL void k(char *a, const char *b, int n, int *order) {
      memcpy(a, b, n);
      memmove(a + 3, a, n - 3);
      memset(a + n, 9, n / 8);
      *order = memcmp(a, b, n);
    }"""
    a, b, order = np.zeros(96, np.int8), np.arange(1, 97, dtype=np.int8), np.zeros(1, np.int32)
    compiled = get(name).compile(source(kernel))
    run(compiled, a, b, np.int32(75), order)
    assert list(a) == [1, 2, 3, *range(1, 73), *[9] * 9, *[0] * 12]
    assert order[0] < 0
    origin = "newlib of GCC" if name.startswith("gcc") else "ptxlab"
    assert any(library.startswith(f"memcmp ({origin}") for library in compiled.libraries)


@pytest.mark.parametrize("name", EVERY_KIND)
def test_printf_reaches_the_driver(get, source, name):
    kernel = """#include <stdio.h>
    KERNEL void k(int *o) { printf("%d %f\\n", *o, 0.5); printf("plain\\n"); putchar('!'); *o = 4; }"""
    compiled, out = get(name).compile(source(kernel)), np.zeros(1, np.int32)
    assembler.assemble(str(compiled.module), "k", "sm_80")
    run(compiled, out)
    assert out[0] == 4
    assert "vprintf" in {p.name for p in compiled.module.prototypes} - {
        f.name for f in compiled.module.functions
    }


def test_a_gcc_without_libraries_says_what_it_used_or_lacks(get, source, monkeypatch):
    gcc = replace(get("gcc"))
    monkeypatch.setattr(type(gcc), "archives", [])
    copying = gcc.compile(source("KERNEL void k(char *a, char *b, int n) { memcpy(a, b, n); }"))
    assert copying.libraries == ("memcpy (ptxlab)",)
    with pytest.raises(MissingTool, match="__divti3 needs GCC's libraries"):
        gcc.compile(source("KERNEL void k(__int128 *w) { w[0] /= w[1]; }"))


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_complex_arithmetic_keeps_infinities(get, source, name):
    kernel = """KERNEL void k(_Complex double *a, _Complex double *b) {
      int i = thread_id();
      _Complex double product = a[i] * b[i];
      b[i] = a[i] / b[i];
      a[i] = product;
    }"""
    infinity = complex(np.inf, np.nan)
    a, b = np.array([1 + 2j, 3 - 1j, infinity, 1 + 1j, 1]), np.array([3 - 4j, 5 + 1j, 1 + 1j, infinity, 0])
    products, quotients = a.copy(), b.copy()
    run(get(name).compile(source(kernel)), products, quotients, threads=5)
    np.testing.assert_allclose([products[:2], quotients[:2]], [a[:2] * b[:2], a[:2] / b[:2]], rtol=1e-15)
    assert np.isinf([products[2], products[3], quotients[2], quotients[4]]).all()
    assert quotients[3] == 0


@pytest.mark.parametrize("name", EVERY_KIND)
def test_malloc_reaches_the_driver(get, source, name):
    kernel = """#include <stdlib.h>
    KERNEL void k(int *o) {
      int *p = (int *)malloc(8); store_volatile(p, 5); *o = load_volatile(p); free(p); }"""
    compiled, out = get(name).compile(source(kernel)), np.zeros(1, np.int32)
    assembler.assemble(str(compiled.module), "k", "sm_80")
    run(compiled, out)
    assert out[0] == 5


def test_a_function_that_nothing_defines_is_named(get, source):
    with pytest.raises(CompileError, match="k calls mystery, which nothing defines"):
        get("gcc").compile(source("int mystery(int); KERNEL void k(int *o) { *o = mystery(*o); }"))
