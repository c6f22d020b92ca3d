"""Faults planted in right code are caught, and faults that people have met in the field do not come back."""

import re

import pytest

import ptxlab
from ptxlab import cpu, passes, ptx, toolchains
from ptxlab.benchmarks import binding
from ptxlab.errors import Fault
from ptxlab.passes.driver import registry
from ptxlab.toolchains.gcc import abi

TABLE = "struct T { int c[8]; };"
UNION = "union U { struct { char c; long long p; } a; unsigned char raw[16]; };"
WRITES = (
    TABLE + "KERNEL void k(struct T t, int *out) { int i = global_id(); t.c[i] += 5; out[i] = t.c[out[i]]; }"
)


@pytest.fixture
def build(tmp_path):
    """The rows of a kernel whose last argument is `out`, an int for each thread that starts as 0, 1, 2..."""

    def rows(source, arguments, expected, **options):
        folder = tmp_path / "planted"
        folder.mkdir(exist_ok=True)
        (folder / "kernel.c").write_text(f"#include <ptxlab.h>\n{source}\n")
        (folder / "case.py").write_text(f"""import numpy as np
from ptxlab import Case
def case(n, rng):
    args = dict({arguments!r}, out=np.arange({len(expected)}, dtype=np.int32))
    expected = np.int32({expected})
    return Case(threads=expected.size, block=expected.size, args=args, expect=dict(out=expected))""")
        options = {
            "toolchains": "gcc,clang",
            "aggregates": "default,copy,byref",
            "passes": "none",
            "jobs": 1,
        } | options
        return list(ptxlab.build([folder], **options).variants.itertuples())

    return rows


@pytest.fixture
def plant(monkeypatch):
    """Make the pass `planted`, which substitutes in the PTX text."""
    monkeypatch.setattr(registry, "_user", {})

    def register(pattern, replacement, count=0):
        def rewrite(module):
            text, made = re.subn(pattern, replacement, str(module), count=count)
            assert made
            return ptx.parse(text)

        passes.register("planted", rewrite)
        return "planted"

    return register


def verdicts(rows):
    return {(row.status, row.detail if row.status != "ok" else "") for row in rows}


def test_a_dropped_store(build, plant):
    source, dropped = "KERNEL void k(int *out) { out[global_id()] += 7; }", plant(r"\tst\..*", "")
    rows = build(source, {}, [7, 8], aggregates="default", passes=dropped)
    assert verdicts(rows) == {("wrong", "out[0] is 0, expected 7 (2 of 2 differ)")}


def test_a_store_dropped_from_the_copy_of_a_parameter(build, plant):
    rows = build(
        WRITES, {"t": {"c": [3] * 8}}, [8] * 8, aggregates="copy", passes=plant(r"\tst\.local.*", "", 1)
    )
    assert {row.status for row in rows} == {"wrong"}


def test_a_written_parameter_is_each_threads_own(build):
    assert verdicts(build(WRITES, {"t": {"c": [3] * 8}}, [8] * 8)) == {("ok", "")}


@pytest.mark.parametrize(
    ("mode", "reason"), [("byref", "parameter of the kernel"), ("default", "device copy")]
)
def test_reading_in_place_forced_on_a_written_parameter(tmp_path, monkeypatch, mode, reason):
    monkeypatch.setattr(abi, "must_copy", lambda module, signature: {})
    (tmp_path / "k.c").write_text(f"#include <ptxlab.h>\n{WRITES}")
    compiled = toolchains.resolve("gcc").compile(toolchains.Source(tmp_path / "k.c"), "O2", mode)
    case = ptxlab.Case(
        threads=8, block=8, args={"t": {"c": [3] * 8}, "out": list(range(8))}, expect={"out": [8] * 8}
    )
    plan = binding.bind([case], [compiled.signatures["k"]], compiled.module)
    with pytest.raises(Fault, match=rf"PTX line \d+, `st.*thread \(0, 0, 0\).*{reason}"):
        cpu.run(compiled.module, plan.launches)


ESCAPING_UNION = f"""{UNION} NOINLINE int at(const union U *u, int i) {{ return u->raw[i]; }}
KERNEL void k(union U u, int *out) {{ out[global_id()] = at(&u, global_id()); }}"""
BYTES = list(range(1, 17))


def test_a_union_keeps_the_bytes_under_a_members_padding(build):
    assert verdicts(build(ESCAPING_UNION, {"u": {"raw": BYTES}}, BYTES)) == {("ok", "")}


def test_a_copy_that_skips_a_unions_padding(build, plant):
    first_byte_only = plant(r"st\.local\.[bu]64 (\[[^\]+]*\])", r"st.local.b8 \1")
    rows = build(ESCAPING_UNION, {"u": {"raw": BYTES}}, BYTES, aggregates="copy", passes=first_byte_only)
    assert verdicts(rows) == {("wrong", "out[1] is 255, expected 2 (7 of 16 differ)")}


def test_copying_padding_is_legal(build):
    source = """struct P { char c; long long p; }; NOINLINE int f(struct P *q) { return q->c + q->p++; }
    KERNEL void k(int *out) {
      struct P a, b; a.c = out[0]; a.p = 4; memcpy(&b, &a, sizeof a); out[0] = f(&b);
    }"""
    assert verdicts(build(source, {}, [4], aggregates="default", opt="O0,O2")) == {("ok", "")}


def test_a_callee_that_stores_through_its_parameters_address(build):
    """The callee sees the store and the caller does not, also where the address is passed on."""
    source = f"""{TABLE} NOINLINE void put(struct T *t, int i) {{ t->c[i] = 100; }}
    NOINLINE int change(struct T t, int i) {{ put(&t, i); return t.c[0] + t.c[1]; }}
    KERNEL void k(struct T t, int *out) {{
      int i = global_id(); int seen = change(t, i); out[i] = seen + t.c[i];
    }}"""
    rows = build(source, {"t": {"c": list(range(1, 9))}}, [103, 103, 6], passes="none,all")
    assert verdicts(rows) == {("ok", "")}


def test_an_overaligned_struct_between_a_char_and_a_pointer(build):
    source = """struct __attribute__((aligned(16))) Pair { uint64_t a, b; };
    KERNEL void k(signed char c, struct Pair p, int *out) {
      out[global_id()] = c + (global_id() ? p.b : p.a);
    }"""
    assert verdicts(build(source, {"c": -3, "p": {"a": 10, "b": 20}}, [7, 17])) == {("ok", "")}


def test_small_and_overaligned_structs_between_functions(build):
    source = """struct C3 { char a, b, c; }; struct __attribute__((aligned(16))) D2 { double x, y; };
    NOINLINE struct D2 f(struct C3 s, int i) { struct D2 d = {s.a + i, s.b * s.c}; return d; }
    KERNEL void k(struct C3 s, int *out) { struct D2 d = f(s, global_id()); out[global_id()] = d.x + d.y; }"""
    assert verdicts(build(source, {"s": {"a": 1, "b": 5, "c": 7}}, [36, 37])) == {("ok", "")}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            'int at = 1; const char *names[] = {"ab", "cd"};'
            "KERNEL void k(int *out) { *out = names[at++][*out + 1] + at; }",
            102,
        ),
        ("int f(int x) { return x + 4; } int (*g)(int) = f; KERNEL void k(int *out) { *out = g(*out); }", 4),
        ("KERNEL void k(int *out) { static int calls = 6; *out = ++calls; }", 7),
        (
            "KERNEL void k(int *out) { __int128 x = (__int128)(*out + 9) << 70;"
            "*out = x * 5 / (*out + 3) >> 70; }",
            15,
        ),
        ("KERNEL void k(int *out) { _Complex double z = *out + 2.0 + 1.0i; z *= z; *out = __imag__ z; }", 4),
        (
            "KERNEL void k(int *out) {"
            "__atomic_fetch_add(out, 2, __ATOMIC_SEQ_CST); __sync_fetch_and_or(out, 4); }",
            6,
        ),
    ],
)
def test_any_c_on_one_thread(build, source, expected):
    assert verdicts(build(source, {}, [expected], aggregates="default")) == {("ok", "")}


def test_variable_arguments_alloca_and_the_heap(build):
    source = """#include <stdarg.h>
    void *malloc(size_t); void free(void *);
    NOINLINE int sum(int n, ...) {
      va_list a; va_start(a, n); n += va_arg(a, int); n += va_arg(a, double); va_end(a); return n;
    }
    KERNEL void k(int *out) {
      int i = global_id();
      volatile int *p = malloc(4), *array = __builtin_alloca(4 * i + 4);
      *p = array[i] = 3; out[i] = sum(i, *p + array[i], 2.0); free((void *)p);
    }"""
    assert verdicts(build(source, {}, [8, 9], toolchains="clang", aggregates="default")) == {("ok", "")}


def test_a_refused_instruction_leaves_the_row_unchecked(build):
    source = 'KERNEL void k(int *out) { __asm__ volatile("cp.async.commit_group;"); *out = 1; }'
    for row in build(source, {}, [1], aggregates="default"):
        assert "the opcode cp is not implemented" in row.detail
        assert not isinstance(row.checked_on, str) and row.sass_instructions > 0
