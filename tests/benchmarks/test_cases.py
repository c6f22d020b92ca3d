"""No case lets a kernel pass that did not do its work, and none calls a right kernel wrong."""

import numpy as np
import pytest

from ptxlab import Case
from ptxlab.benchmarks import numbers
from ptxlab.benchmarks.case import BadCase, poisoning
from ptxlab.errors import Wrong
from tests.benchmarks.test_binding import compiled, run

KERNELS = """
struct Pair { int kept, bumped; };
struct Flags { unsigned low : 3, high : 3; };
struct View { int *data; };
KERNEL void first(int *a, int *b) { a[thread_id()] = 1; }
KERNEL void twice(const int *x, int *y) { y[thread_id()] = 2 * x[thread_id()]; }
KERNEL void through(int *a, int *b, int *seen) { a[2] = 7; *seen = b[0]; }
KERNEL void bump(struct Pair *p, int both) { p[thread_id()].bumped++; p[thread_id()].kept += both; }
KERNEL void flag(struct Flags *f, int both) { f->low = 5; f->high += both; }
KERNEL void idle(struct View v, int *done) { *done = 1; }
KERNEL void bytes(unsigned char *x, int *y) { *y = x[0]; }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("kernels"), KERNELS)


@pytest.fixture(autouse=True)
def poisoned():
    with poisoning():
        yield


def empty(n=4):
    return np.empty(n, np.int32)


def own_output():
    b = np.add(np.arange(4, dtype=np.int32), 1, out=empty())
    return Case(4, dict(a=empty(), b=b), dict(a=1, b=b), kernel="first")


def own_view():
    b = np.zeros(4, np.int32)
    return Case(4, dict(a=empty(), b=b), dict(a=1, b=b.reshape(2, 2)), kernel="first")


def strided_overlap():
    x = np.arange(8, dtype=np.int32)
    return Case(4, dict(x=x[::2], y=x[:4]), dict(y=[0, 4, 8, 12]), kernel="twice")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (own_output, "gives b its own array"),
        (own_view, "gives b its own array"),
        (strided_overlap, "x overlaps y"),
        (lambda: Case(4, dict(a=empty(), b=empty()), dict(a=1), kernel="first"), "b comes from np.empty"),
        (
            lambda: Case(4, dict(a=np.ones(4, np.int32), b=None), dict(a=1), kernel="first"),
            "does nothing would pass",
        ),
        (
            lambda: Case(4, dict(a=empty(), b=None), dict(a=empty()), kernel="first"),
            "does nothing would pass",
        ),
        (lambda: Case(4, dict(a=empty(), b=None), dict(a=...), kernel="first"), "gives no values"),
        (lambda: Case(4, dict(a=empty(0), b=None), dict(a=[]), kernel="first"), "gives no values"),
        (lambda: Case(4, dict(a=empty(), b=None), {}, kernel="first"), "gives no values"),
        (lambda: Case(4, [None, None], kernel="first"), "args has no buffer"),
        (lambda: Case(4, [empty()], {0: 1}, kernel="first"), "takes 2 arguments, not 1"),
        (
            lambda: Case(1, dict(v=dict(data=empty()), done=empty(1)), dict(v={}, done=1), kernel="idle"),
            "v.data comes",
        ),
        (
            lambda: Case(
                4, dict(p=dict(kept=empty(), bumped=[0] * 4), both=0), dict(p=dict(bumped=1)), kernel="bump"
            ),
            "p.kept comes from np.empty",
        ),
        (lambda: Case(4, dict(a=empty(), b=None), dict(a=1)), "name one of the kernels"),
        (lambda: Case(4, dict(a=empty(), b=None), dict(a=1), kernel="frist"), "did you mean 'first'"),
    ],
)
def test_a_case_that_proves_nothing_is_refused(program, case, message):
    with pytest.raises(BadCase, match=message):
        run(program, case())


def test_an_output_may_be_left_to_the_kernel(program):
    assert run(program, Case(4, dict(a=empty(), b=empty()), dict(a=1, b=...), kernel="first")).is_met()


def test_a_const_input_may_be_expected_to_stay(program):
    x = np.arange(4, dtype=np.int32)
    assert run(program, Case(4, dict(x=x, y=empty()), dict(x=x, y=2 * x), kernel="twice")).is_met()


def test_an_input_that_looks_like_poison_is_an_input(program):
    case = Case(1, dict(x=np.full(4, 0xA5, np.uint8), y=empty(1)), dict(y=0xA5), kernel="bytes")
    assert [blob.name for blob in run(program, case).outputs] == ["y"]


@pytest.mark.parametrize(
    ("kernel", "args", "expect", "changed"),
    [
        ("bump", dict(p=dict(kept=[3], bumped=[0])), dict(p=dict(bumped=1)), r"p\[0\].kept"),
        ("flag", dict(f=dict(low=0, high=2)), dict(f=dict(low=5)), r"f\[0\].high"),
    ],
)
def test_a_member_that_expect_leaves_out_must_not_change(program, kernel, args, expect, changed):
    run(program, Case(1, args | dict(both=0), expect, kernel=kernel))
    with pytest.raises(Wrong, match=f"{changed} is .*must not change"):
        run(program, Case(1, args | dict(both=1), expect, kernel=kernel))


@pytest.mark.parametrize("named", ["a", "b", "ab"])
def test_overlapping_views_are_one_memory(program, named):
    x = np.arange(5, dtype=np.int32)
    after = dict(a=[0, 1, 7, 3], b=[7, 3, 4])
    args = dict(a=x[:4], b=x[2:], seen=empty(1))
    run(program, Case(1, args, {name: after[name] for name in named} | dict(seen=7), kernel="through"))
    with pytest.raises(Wrong, match=r"a\[2\] is 7, expected 2.*must not change"):
        run(program, Case(1, args | dict(b=x[3:]), dict(b=[3, 4], seen=3), kernel="through"))


@pytest.mark.parametrize(("midway", "right"), [(2, True), (3, False)])
def test_each_step_of_a_sequence_is_held_to_its_own_expectation(program, midway, right):
    y = np.ones(4, np.int32)
    cases = [Case(4, dict(x=y, y=y), dict(y=value), kernel="twice") for value in (midway, 4)]
    if right:
        assert run(program, cases).overtaken == [0]
    else:
        with pytest.raises(Wrong, match="is 2, expected 3"):
            run(program, cases)


@pytest.mark.parametrize("mode", ["default", "byref"])
@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_vectors_and_wide_integers_reach_the_kernel(tmp_path, toolchain, mode):
    text = """
    typedef short s4 __attribute__((vector_size(8)));
    KERNEL void k(s4 v, __int128 big, const __int128 *in, __int128 *out) {
      for (int i = 0; i < 2; i++) out[i] = big + in[i] + v[3 * i];
    }
    """
    program, big = compiled(tmp_path, text, toolchain, mode), -(5**40)
    args = {"v": [1, 2, 3, -4], "big": big, "in": [2**100, -1], "out": np.empty(2, object)}
    run(program, Case(1, args, dict(out=[big + 2**100 + 1, big - 5])))
    with pytest.raises(Wrong, match=rf"out\[1\] is {big - 5}, expected {big - 5 + 2**64}"):
        run(program, Case(1, args, dict(out=[big + 2**100 + 1, big - 5 + 2**64])))
    with pytest.raises(BadCase, match="does not fit big"):
        run(program, Case(1, args | dict(big=2**127), dict(out=0)))


def test_bfloat_is_not_half(tmp_path):
    text = "KERNEL void k(__bf16 a, const __bf16 *x, __bf16 *y, float *z, int n) { *z = a; if (n) *y = *x; }"
    program = compiled(tmp_path, text)
    args = dict(a=1e30, x=np.float32([-2.5]), y=np.empty(1, np.float32), z=np.empty(1, np.float32), n=1)
    run(program, Case(1, args, dict(y=-2.5, z=1e30), rtol=2**-8))
    run(program, Case(1, args | dict(x=np.uint16([0xC020])), dict(y=-2.5, z=...), rtol=0))
    with pytest.raises(Wrong, match=r"y\[0\] was never written"):
        run(program, Case(1, args | dict(n=0), dict(y=-2.5, z=...)))


def test_bfloat_rounds_to_the_nearest():
    values = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    assert (abs(numbers.from_bfloat(numbers.to_bfloat(values)) / values - 1) <= 2**-8).all()
    ties = np.float32([1 + 2**-8, 1 + 3 * 2**-8])
    assert numbers.from_bfloat(numbers.to_bfloat(ties)).tolist() == [1, 1 + 2**-6]
