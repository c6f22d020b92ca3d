"""Every compiler works under the same rules."""

import numpy as np
import pytest

from ptxlab.signature import CType
from ptxlab.toolchains.sass import assembler
from tests.toolchains.support import EVERY_KIND, mnemonics, run


@pytest.mark.parametrize("name", [*EVERY_KIND, "clang@14"])
def test_the_same_target_contraction_and_precision(get, source, name):
    kernel = """KERNEL void k(float *f, double *d, char *c) {
      float product = f[1] * f[2];
      f[0] = product + f[3];
      f[4] = f[5] / f[6];
      f[7] = sqrtf(f[8]);
      d[0] = d[1] * d[2] + d[3];
      d[4] = d[5] / d[6];
      d[7] = sqrt(d[8]);
      c[0] = c[1] < 0;
    }"""
    compiled = get(name).compile(source(kernel))
    used = set(mnemonics(compiled))
    assert compiled.module.directive(".target") == "sm_80"
    assert used >= {f"{opcode}.rn.{type}" for opcode in ("fma", "div", "sqrt") for type in ("f32", "f64")}
    assert not [m for m in used if any(word in m for word in ("approx", "full", "ftz", "call"))]
    chars = np.array([0, -1], np.int8)
    run(compiled, np.ones(9, np.float32), np.ones(9), chars)
    assert chars[0] == 1


@pytest.mark.parametrize("name", [*EVERY_KIND, "clang@14"])
def test_the_declared_version_admits_inline_ptx_and_large_parameters(get, source, name):
    kernel = """struct Large { int words[WORDS]; };
    KERNEL void k(struct Large l, int *o) {
      __asm__("ld.global.nc.L2::128B.u32 %0, [%1];" : "=r"(o[0]) : REG_64(o + l.words[3]));
    }"""
    for words, version in ((4, (7, 8)), (1100, (8, 1))):
        compiled = get(name).compile(source(kernel, WORDS=words), aggregates="copy")
        assert compiled.module.version >= version
        assembler.assemble(str(compiled.module), "k", "sm_80")


def test_no_host_setting_reaches_gccs_code(get, source, tmp_path, monkeypatch):
    kernel = """
    #include <limits.h>
    struct Two { float x, y; };
    int counter;
    NOINLINE struct Two swap(struct Two t) { struct Two r = {t.y + counter, t.x}; return r; }
    KERNEL void k(struct Two *t, char *text, int i) {
      char buffer[64];
      memcpy(buffer, text, i);
      text[0] = buffer[i & 63] + (i == INT_MAX);
      t[0] = swap(t[1]);
    }"""
    plain = get("gcc").compile(source(kernel))
    text = str(plain.module)
    assert not [word for word in ("stack_chk", "_chk", "GLOBAL_OFFSET", "__nvptx_stacks") if word in text]
    assembler.assemble(text, "k", "sm_80")
    (tmp_path / "limits.h").write_text("#error the shell's include path was searched")
    monkeypatch.setenv("CPATH", str(tmp_path))
    assert str(get("gcc").compile(source(kernel)).module) == text


def test_the_hosts_modes_for_small_structs_do_no_harm(get, source):
    kernel = """
    struct One { char x; }; struct Four { char c[4]; }; struct Eight { int a, b; };
    struct Floats { float x, y; };
    NOINLINE int sum(struct One *o, struct Four *f, struct Eight *e) { return o->x++ + f->c[3]++ + e->b++; }
    NOINLINE float first(struct Floats f, int i) { return f.x + i; }
    KERNEL void k(struct One o, struct Four f, struct One p, struct Eight e, struct Floats *v) {
      v->y = first(*v, sum(&o, &f, &e) + sum(&p, &f, &e));
    }"""
    compiled = get("gcc").compile(source(kernel), aggregates="copy")
    assembler.assemble(str(compiled.module), "k", "sm_80")
    v = np.array([0.5, 0], np.float32)
    run(compiled, b"\1", b"\0\0\0\2", b"\4", np.array([0, 100], np.int32).tobytes(), v)
    assert v[1] == 0.5 + (1 + 2 + 100) + (4 + 3 + 101)


@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_the_level_reaches_the_compiler(get, source, name):
    kernel = """static int twice(int x) { return 2 * x; }
    KERNEL void k(int *o) { for (int i = 0; i < COUNT; i++) o[i] = twice(o[i]); }"""
    with get(name).open(source(kernel, COUNT=8)) as unit:
        slow, fast = (mnemonics(unit.compile(opt, "default")) for opt in ("O0", "O3"))
    assert any(m.startswith("call") for m in slow)
    assert not any(m.startswith(("call", "bra")) for m in fast)


def test_both_front_ends_describe_a_source_alike(get, source):
    kernel = """
    typedef struct { char c; int i; } __attribute__((packed)) Packed;
    typedef int __attribute__((aligned(1))) Loose;
    enum Kind { A, B };
    struct Node {
      struct Node *next; unsigned low : 3, high : 9; union { double d; short s[2][3]; }; enum Kind k;
    };
    NOINLINE struct Node same(struct Node n) { return n; }
    #if __has_attribute(noinline)
    static int one(void) { return 1; }
    #endif
    KERNEL void k(const struct Node n, Packed *p, Loose *l, double *d, void *v) { *d = same(n).d + one(); }"""
    with get("gcc").open(source(kernel)) as gcc, get("clang").open(source(kernel)) as clang:
        descriptions = gcc.description, clang.description

    def shape(type: CType):
        members = [(m.name, m.bit_offset, m.bits, shape(m.type)) for m in type.members]
        return type.kind, type.size, type.count, type.element and shape(type.element), members

    for description in descriptions:
        parameters = description.signatures["k"].parameters
        assert (description.kernels, description.noinline) == (("k",), {"same"})
        assert [(p.align, p.const) for p in parameters] == [(8, True), *((a, False) for a in (1, 1, 8, 0))]
        assert description.signatures["same"].result.align == 8
    ours, theirs = ([shape(p.type) for p in d.signatures["k"].parameters] for d in descriptions)
    assert ours == theirs


ALIGNED_TYPES = """
enum Kind { A, B };
struct Bytes { char c[3]; _Bool b; };
struct Bits { char c; unsigned short low : 3; long : 5; };
struct Nested { struct Bytes b[2][2]; union { short s; enum Kind k; }; struct {} nothing; };
struct Linked { char c; struct Linked *next; };
struct Open { short n; double rest[]; };
"""


@pytest.mark.parametrize("name", ["gcc", "clang"])
@pytest.mark.parametrize(
    ("odd", "runs"),
    [
        ("struct Odd { float f; };", 1),
        ("struct Odd { int i __attribute__((aligned(32))); };", 2),
        ("struct __attribute__((aligned(16))) Odd { int i; };", 2),
        ("typedef int Loose __attribute__((aligned(1))); struct Odd { Loose i; };", 2),
        ("struct Odd { float v __attribute__((vector_size(16))); };", 2),
        ("struct Odd { _Atomic struct { char c[8]; } a; };", 2),
        ("struct Odd { _Complex float z; };", 2),
        ("#define WITH(x) __attribute__((x))\nstruct WITH(packed) Odd { int i; };", 2),
    ],
)
def test_alignments_are_the_compilers_and_plain_ones_take_no_second_run(get, source, name, odd, runs):
    types = [f"struct {tag}" for tag in ("Bytes", "Bits", "Nested", "Linked", "Open", "Odd")]
    text = (
        f"{ALIGNED_TYPES}{odd}\n"
        f"KERNEL void k({', '.join(f'{type} *p{n}' for n, type in enumerate(types))}) {{}}\n"
        f"void told({', '.join(f'char (*p{n})[_Alignof({type})]' for n, type in enumerate(types))}) {{}}"
    )
    with get(name).open(source(text)) as unit:
        found = unit.description.signatures
        assert len(unit.runs) == runs
    assert [p.align for p in found["k"].parameters] == [
        p.type.element.count for p in found["told"].parameters
    ]
