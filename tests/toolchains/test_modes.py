"""Each aggregate mode does in the PTX what its name says, on each compiler."""

import pickle

import numpy as np
import pytest

from ptxlab.errors import Unsupported
from ptxlab.toolchains.gcc.standalone import loose_bit_field
from ptxlab.toolchains.sass import assembler
from tests.toolchains.support import EVERY_KIND, TABLE, layout, local_bytes, mnemonics, run

READ_IN_A_CALLEE = f"""{TABLE}
NOINLINE float get(struct Table *t, int i) {{ return t->c[i]; }}
KERNEL void k(struct Table t, /* t, */ const int *idx, float *out) {{ out[0] = get(&t, idx[0]) + t.n; }}
"""


@pytest.mark.parametrize("name", [*EVERY_KIND, "clang@19"])
def test_copy_copies_and_byref_reads_in_place(get, source, name):
    with get(name).open(source(READ_IN_A_CALLEE)) as unit:
        default, copy, byref = (unit.compile("O2", mode) for mode in ("default", "copy", "byref"))
    assert layout(default)[0] == ((8, 8) if name.startswith("gcc") else (260, 4))
    assert local_bytes(copy) >= 260
    assert local_bytes(byref) == 0
    assert "cvta.param.u64" in mnemonics(byref)
    assert byref.module.version >= (7, 7)
    for mode, compiled in (("copy", copy), ("byref", byref)):
        assert compiled.aggregates_effective == mode
        assert any(line.startswith("# ptxlab") and line.endswith(f"t {mode}") for line in compiled.commands)
        table, out = (
            np.arange(64, dtype=np.float32).tobytes() + np.int32(100).tobytes(),
            np.zeros(1, np.float32),
        )
        run(compiled, table, np.array([7], np.int32), out)
        assert out[0] == 107


@pytest.mark.parametrize("name", EVERY_KIND)
def test_a_parameter_that_may_be_written_falls_back_to_a_copy(get, source, name):
    kernel = f"""{TABLE}
    NOINLINE void put(struct Table *t, int i) {{ t->c[i] = 1; }}
    KERNEL void k(struct Table written, const struct Table cast_away, struct Table escapes,
                  const struct Table promised, struct Table read, const void **kept, float *out, int i) {{
      put(&written, i);
      put((struct Table *)&cast_away, i);
      kept[0] = &escapes;
      kept[1] = &promised;
      barrier();
      out[0] = written.c[3] + cast_away.c[4] + read.c[i];
    }}"""
    compiled = get(name).compile(source(kernel), aggregates="byref")
    modes = dict(line.split(": ")[1].split() for line in compiled.commands if line.startswith("#"))
    assert modes == {
        "written": "copy", "cast_away": "copy", "escapes": "copy", "promised": "byref", "read": "byref",
    }  # fmt: skip
    assert compiled.aggregates_effective == "copy"
    assert "written is written in put" in compiled.detail
    assert "escapes is not const" in compiled.detail


def test_gcc_never_shares_a_device_copy_that_threads_write(get, source):
    kernel = f"{TABLE} KERNEL void k(struct Table t, float *o) {{ t.c[t.n] += 1; o[0] = t.c[thread_id()]; }}"
    compiled = get("gcc").compile(source(kernel))
    assert compiled.aggregates_effective == "copy"
    assert layout(compiled)[0] == (260, 4)


@pytest.mark.parametrize("name", EVERY_KIND)
def test_every_toolchain_declares_the_same_parameters(get, source, name):
    kernel = """
    struct __attribute__((aligned(16))) Pair { uint64_t a, b; };
    struct Packed { char c; int i; } __attribute__((packed));
    typedef struct { char r, g, b; } Colour;
    union Either { double d; short s[5]; };
    KERNEL void k(char c, struct Pair p, short s, struct Packed q, Colour rgb, union Either e,
                  bool b, long *out) {
      out[0] = c + p.b + s + q.i + rgb.b + e.s[4] + b;
    }"""
    with get(name).open(source(kernel)) as unit:
        for mode in ("copy", "byref"):
            assert layout(unit.compile("O2", mode)) == [
                (1, 1), (16, 16), (2, 2), (5, 1), (3, 1), (16, 8), (1, 1), (8, 8),
            ]  # fmt: skip


def test_a_mode_that_a_release_lacks_is_unsupported(get, source):
    with get("clang@14").open(source(READ_IN_A_CALLEE)) as unit:
        with pytest.raises(Unsupported, match="clang 14 has no byref"):
            unit.compile("O2", "byref")
        copy = unit.compile("O2", "copy")
    assert copy.module.function("k").is_kernel
    assert local_bytes(copy) >= 260


@pytest.mark.parametrize(
    ("name", "mode", "fourth"),
    [
        ("clang@14", "default", None),
        ("clang@19", "default", None),
        ("clang@19", "byref", 4),
        ("clang", "copy", 4),
    ],
)
def test_older_clang_loses_the_padding_of_a_union(get, source, name, mode, fourth):
    kernel = """
    union U { struct { char c; long long p; } a; unsigned char raw[16]; };
    NOINLINE int byte(const union U *u, int i) { return u->raw[i]; }
    KERNEL void k(union U u, int i, int *out) { out[0] = byte(&u, i); }"""
    out = np.zeros(1, np.int32)
    run(get(name).compile(source(kernel), aggregates=mode), bytes(range(1, 17)), np.int32(3), out)
    assert out[0] == fourth if fourth else out[0] != 4


def test_nvrtc_says_what_it_cannot_do(get, source):
    nvrtc = get("nvrtc")
    with pytest.raises(Unsupported, match="NVRTC has no Os"):
        nvrtc.compile(source(READ_IN_A_CALLEE), "Os")
    with pytest.raises(Unsupported, match=r"C\+\+.*kernel.c\(2\)"):
        nvrtc.compile(source("KERNEL void k(_Complex float *z) { z[0] += z[1]; }"))
    hidden = f"{TABLE}#define ARGUMENTS struct Table t, int *o\nKERNEL void k(ARGUMENTS) {{ *o = t.n; }}"
    with pytest.raises(Unsupported, match="a macro, a header or a parameter pack hides"):
        nvrtc.compile(source(hidden), aggregates="copy")
    empty = "struct S { struct {} none; int i; }; KERNEL void k(struct S s, int *o) { *o = s.i; }"
    with pytest.raises(Unsupported, match=r"layouts differ .*sizeof\(struct S\) == 4"):
        nvrtc.compile(source(empty))


@pytest.mark.parametrize(("width", "loose"), [(12, None), (20, "b")])
def test_a_bit_field_that_standalone_gcc_would_move_is_found(get, source, width, loose):
    kernel = f"struct B {{ int a : 20, b : {width}; long c; }}; KERNEL void k(struct B *p) {{ p->c = p->b; }}"
    assert loose_bit_field(get("gcc").compile(source(kernel)).signatures["k"].parameters[0].type) == loose


@pytest.mark.parametrize("name", EVERY_KIND)
def test_each_of_several_kernels_is_linked_and_gets_the_mode(get, source, name):
    kernel = f"""{TABLE}
    KERNEL void zeta(struct Table t, float *o) {{ *o = expf(t.c[t.n]); }}
    KERNEL void k(struct Table t, float *o) {{ t.c[t.n] += 1; *o = t.c[thread_id()]; }}
    KERNEL void middle(void) {{}}"""
    with get(name).open(source(kernel)) as unit:
        code = unit.compile("O2", "byref")
    assert code.kernels == ("zeta", "k", "middle")
    assert [code.module.function(n).params[0].size for n in ("zeta", "k")] == [260, 260]
    assert [line.split()[-1] for line in code.commands if line.startswith("# ptxlab")] == ["byref", "copy"]
    assert (code.aggregates_effective, code.detail) == ("copy", "copied, since t is written in k")
    assert len(assembler.assemble_kernels(str(code.module), code.kernels, "sm_90")) == 3
    assert str(pickle.loads(pickle.dumps(code)).module) == str(code.module)


@pytest.mark.parametrize("name", ["gcc", "gcc-standalone"])
@pytest.mark.parametrize(
    ("type", "part"),
    [
        ("short __attribute__((vector_size(8)))", "short"),
        ("unsigned char __attribute__((vector_size(2)))", "char"),
        ("__int128", "long"),
    ],
)
def test_what_gcc_passes_by_address_has_modes_and_a_safe_copy(get, source, name, type, part):
    kernel = f"""typedef {type} T; typedef {part} __attribute__((may_alias)) Part;
    NOINLINE long use(Part *p) {{ return USE; }}
    KERNEL void k(T value, long *out) {{ out[thread_id()] = use((Part *)&value); }}"""
    value = np.zeros(4, "i2") if part == "short" else np.zeros(2, "i1" if part == "char" else "i8")
    value[1] = 20
    for use, mode, effective, want in (
        *(("p[1]", mode, {mode}, 20) for mode in ("default", "copy", "byref")),
        *(("++p[1]", mode, {mode, "copy"}, 21) for mode in ("default", "byref")),  # GCC may copy by itself
    ):
        code, out = get(name).compile(source(kernel, USE=use), aggregates=mode), np.zeros(3, np.int64)
        assert code.aggregates_effective in effective
        in_memory = code.aggregates_effective == "default"
        assert layout(code)[0] == ((8, 8) if in_memory else (value.nbytes, value.nbytes))
        passed = value.copy()
        run(code, passed if in_memory else value.tobytes(), out, threads=3)
        assert list(passed) == list(value)
        assert list(out) == [want] * 3
