"""What a route cannot do is named, and what a compiler remarks is kept."""

import pytest

from ptxlab import toolchains
from ptxlab.errors import Unsupported
from ptxlab.signature import Signature
from tests.toolchains.support import EVERY_KIND

VARIADIC = """#include <stdarg.h>
NOINLINE int first(int n, ...) { va_list a; va_start(a, n); return va_arg(a, int); }
KERNEL void k(int *o) { *o = first(o[1], 1, 2); }"""
SIZED_AT_RUN_TIME = "KERNEL void k(int *o) { int a[*o]; store_volatile(a, 1); }"
OWN_SHARED = "KERNEL void k(int *o) { static int s[4] __attribute__((shared)); s[*o] = 1; *o = s[1]; }"
LONG_DOUBLE = "KERNEL void k(long double x, double *o) { *o = x + *o; }"


@pytest.mark.parametrize(
    ("name", "kernel", "limit"),
    [
        ("gcc", VARIADIC, "cannot define a variadic function"),
        ("clang@14", VARIADIC, "cannot define a variadic function"),
        ("nvrtc", VARIADIC, 'no header "stdarg.h"'),
        *((name, SIZED_AT_RUN_TIME, "variable-length arrays") for name in ("gcc", "clang", "nvrtc")),
        *((name, OWN_SHARED, "use SHARED") for name in ("gcc", "clang")),
        ("gcc", "KERNEL void k(_Complex float z, _Complex float *o) { *o = z; }", "wrap it in a struct"),
        ("gcc", LONG_DOUBLE, "mode XF"),
        ("gcc-standalone", LONG_DOUBLE, r"sizeof\(long double\)"),
        ("gcc", "KERNEL void k(_Float16 *h, float *o) { *o = *h; }", "mode HF|_Float16"),
        ("clang", "KERNEL void k(__int128 *w, float *o) { *o = *w; }", "no compiler-rt"),
        ("nvrtc", "KERNEL void k(int __attribute__((vector_size(8))) *v) { *v += *v; }", "no vector types"),
    ],
)
def test_a_known_limit_is_named(get, source, name, kernel, limit):
    with pytest.raises(Unsupported, match=limit):
        get(name).compile(source(kernel))


def test_a_constant_that_the_host_keeps_is_named_with_a_cure_that_works(get, source):
    kernel = "KERNEL void k(int *o) { KIND const short steps[3] = {2, 2, 2}; *o = steps[1]; }"
    with pytest.raises(Unsupported, match=r"constant steps.*declare it static"):
        get("gcc").compile(source(kernel, KIND=""), "O0")
    assert get("gcc").compile(source(kernel, KIND="static"), "O0").kernels == ("k",)


@pytest.mark.parametrize("name", EVERY_KIND)
def test_no_openmp_or_openacc_pragma_is_ignored(get, source, name):
    loop = "KERNEL void k(int *o) {\n%s\nfor (int i = 0; i < 4; i++) o[i] = i; }"
    hidden = source('#include "hints.h"\n' + loop % "HINT(acc loop)")
    hidden.path.with_name("hints.h").write_text("#define HINT(words) _Pragma(#words)\n")
    with pytest.raises(Unsupported, match=r"without OpenACC.*acc loop"):
        get(name).compile(hidden)
    with pytest.raises(Unsupported, match=r"without OpenMP.*omp parallel for"):
        get(name).compile(source(loop % "#  pragma \\\n omp parallel for"))
    assert get(name).compile(source(loop % "#if 0\n#pragma omp simd\n#endif // #pragma omp simd")).kernels


def test_a_toolchains_own_flag_admits_its_pragmas(source, tmp_path):
    gcc = toolchains.define("openmp", {"kind": "gcc", "flags": "-fopenmp"}, tmp_path)
    assert "atom" in str(
        gcc.compile(source("KERNEL void k(int *o) {\n#pragma omp atomic\n*o += 2; }")).module
    )


@pytest.mark.parametrize("name", EVERY_KIND)
def test_warnings_are_kept_and_name_no_folder(get, source, name):
    assert get(name).compile(source("KERNEL void k(int *o) { *o = 1; }")).warnings == ""
    warnings = get(name).compile(source("KERNEL void k(int *o) {\n*o = *o << 40; }")).warnings
    assert "shift" in warnings and "kernel.c" in warnings
    assert "/" not in warnings and "stdin" not in warnings


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_a_signature_tells_pointers_to_const_and_keeps_its_json(get, source, name):
    kernel = "typedef const int C; KERNEL void k(C *a, int *const b, const int (*c)[2], const int **d) {}"
    signature = get(name).compile(source(kernel)).signatures["k"]
    assert [p.type.to_const for p in signature.parameters] == [True, False, True, False]
    element = {"kind": "int", "size": 4, "name": "int"}
    pointer = {"kind": "pointer", "size": 8, "name": "", "element": element}
    assert repr(signature.to_json()["parameters"][1:2]) == repr(
        ({"name": "b", "type": pointer, "const": True, "align": 4},)
    )
    assert Signature.from_json(signature.to_json()).to_json() == signature.to_json()


def test_a_bfloat_is_not_a_half(get, source):
    kernel = "typedef __bf16 Brain; KERNEL void k(Brain a, _Float16 b, __bf16 *c) {}"
    a, b, c = get("clang").compile(source(kernel)).signatures["k"].parameters
    assert (a.type.kind, b.type.kind, c.type.element.kind, c.align) == ("bfloat", "float", "bfloat", 2)
