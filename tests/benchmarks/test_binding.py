"""Cases against real compilers' layouts: what reaches the kernel, and what counts as wrong."""

import numpy as np
import pytest

import ptxlab
from ptxlab import Case, cpu, toolchains
from ptxlab.arguments import buffers_of
from ptxlab.benchmarks.binding import plans_to_check
from ptxlab.benchmarks.case import BadCase, poisoning
from ptxlab.errors import Wrong
from tests.support import write_benchmark

LAYOUTS = """
struct __attribute__((packed)) Odd { char c; int i; };
struct Item { short id; double weight; float at[2]; };
struct All {
  int small : 3; unsigned wide : 17; _Bool flag;
  union { float f; unsigned u; };
  struct Odd odd; struct Item items[2]; int grid[2][3]; const float *data; float *sink; int *nothing;
};
KERNEL void k(signed char c, const struct All a, unsigned short s, const struct Item *in, struct Item *back,
              double *out) {
  double read[] = {c, s, a.small, a.wide, a.flag, a.u, a.odd.i, a.items[1].weight, a.items[1].at[0],
                   a.grid[1][2], a.data[1], !a.nothing};
  for (int i = 0; i < 12; i++) out[i] = read[i];
  for (int i = 0; i < 3; i++) back[i] = in[2 - i];
  a.sink[0] = 2.5f;
}
"""
COPY = """
struct P { int a; float b[2]; };
KERNEL void k(struct P p, const float *x, float *y, int *count, unsigned char n) {
  for (int i = 0; i < n; i++) y[i] = x[i];
  *count = n + p.a;
}
"""


def compiled(folder, text, toolchain="clang", mode="default"):
    source = toolchains.Source(write_benchmark(folder, text) / "kernel.c")
    return toolchains.resolve(toolchain).compile(source, "O2", mode)


def run(program, case):
    cases = case if isinstance(case, list) else [case]
    for plan in plans_to_check(cases, [program.signatures[name] for name in program.kernels], program.module):
        cpu.run(program.module, plan.launches)
        plan.check()
    return plan


@pytest.fixture(scope="module")
def copier(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("copy"), COPY)


def copying(values=(1, 2, 3), expect=None, options=None, **changes):
    x = np.array(values, np.float32)
    with poisoning():
        args = dict(p=dict(a=0, b=[0, 0]), x=x, y=np.empty_like(x), count=np.empty(1, np.int32), n=len(x))
    args = {name: value for name, value in (args | changes).items() if value is not ...}
    return Case(1, args, dict(y=x, count=len(x)) | (expect or {}), **(options or {}))


@pytest.mark.parametrize("mode", ["default", "byref"])
@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_every_kind_of_member_reaches_the_kernel(tmp_path, toolchain, mode):
    items = np.array(
        [(1, 0.5, (1, 2)), (2, 1.5, (3, 4)), (3, 2.5, (5, 6))],
        [("id", "i2"), ("weight", "f8"), ("at", "f4", 2)],
    )
    with poisoning():
        a = dict(
            small=-3, wide=100_000, flag=True, u=7, odd=dict(c=1, i=-9), grid=np.arange(6).reshape(2, 3),
            items=[dict(id=1, weight=0, at=0), dict(id=2, weight=0.25, at=[8, 9])],
            data=np.float32([0, 6]), sink=np.empty(1, np.float32), nothing=None,
        )  # fmt: skip
        back = dict(id=np.empty(3, np.int16), weight=np.empty(3), at=np.empty((3, 2), np.float32))
        args = {"c": -5, "a": a, "s": 65535, "in": items, "back": back, "out": np.empty(12)}
    out = [-5, 65535, -3, 100_000, 1, 7, -9, 0.25, 8, 5, 6, 1]
    case = Case(1, args, dict(out=out, back=items[::-1], a=dict(sink=[2.5])))
    bound = run(compiled(tmp_path, LAYOUTS, toolchain, mode), case)
    assert sorted(blob.name for blob in bound.outputs) == ["a.sink", "back", "out"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(n=...), "args lacks n"),
        (dict(conut=1), "unknown argument 'conut'; did you mean 'count'"),
        (dict(N=1), "unknown argument 'N'; did you mean 'n'"),
        (dict(p=dict(a=0)), "p lacks b"),
        (dict(p=dict(a=0, b=[1, 2, 3])), "p.b takes 2 values, not 3"),
        (dict(p=b"short"), "p takes 12 bytes, not 5"),
        (dict(p=3), "p is a struct"),
        (dict(x=np.ones(3)), "x points to float, but its array holds float64"),
        (dict(x=1.0), "x is a pointer"),
        (dict(n=256), "256 does not fit n"),
        (dict(n=-1), "-1 does not fit n"),
        (dict(n=1.5), "n takes whole numbers"),
        (dict(n="3"), "n takes numbers"),
        (dict(expect=dict(y=[1, 2])), "y takes 3 values, not 2"),
        (dict(expect=dict(n=3)), "n is passed by value"),
    ],
)
def test_a_case_that_does_not_fit_says_why(copier, changes, message):
    with pytest.raises(BadCase, match=f"case.py does not fit k: {message}"):
        run(copier, copying(**changes))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (dict(expect=dict(y=[1, 2.5, 3.5])), r"y\[1\] is 2.0, expected 2.5 \(2 of 3 differ\)"),
        (dict(expect=dict(count=4)), r"count\[0\] is 3, expected 4"),
        (dict(n=2), r"y\[2\] was never written"),
        (dict(values=[1, 2, np.nan], n=2), r"y\[2\] was never written, expected nan"),
        (dict(values=[1, 2, 0], n=2), r"y\[2\] was never written, expected 0"),
        (dict(values=[np.nan], expect=dict(y=[1]), options=dict(atol=1e30)), r"y\[0\] is nan"),
        (dict(values=[1], expect=dict(y=[np.nan])), r"y\[0\] is 1.0, expected nan"),
        (dict(values=[1], expect=dict(y=[np.inf])), r"y\[0\] is 1.0, expected inf"),
        (dict(values=[1e30, 1, 2], expect=dict(y=[1e30, 1.001, 2])), r"y\[1\]"),
        (dict(values=[1e-20], expect=dict(y=[2e-20])), r"y\[0\]"),
        (dict(values=[1], expect=dict(y=[1 + 2e-7]), options=dict(rtol=0)), r"y\[0\]"),
    ],
)
def test_wrong_output_names_the_place_and_both_values(copier, case, message):
    with pytest.raises(Wrong, match=message):
        run(copier, copying(**case))


def test_rounding_and_expected_nan_pass(copier):
    bound = run(copier, copying([1, np.nan, -np.inf], dict(y=[1 + 3e-7, np.nan, -np.inf])))
    assert len(bound.expectations) == 3


def test_an_input_that_changes_unannounced_is_wrong(copier):
    case = copying(count=np.zeros(1, np.int32))
    with pytest.raises(Wrong, match=r"count\[0\] is 3, expected 0.*must not change"):
        run(copier, Case(1, case.args, dict(y=case.expect["y"])))


def test_one_array_given_twice_is_one_buffer(copier):
    case = copying()
    bound = run(copier, Case(1, case.args | dict(y=case.args["x"]), dict(count=3)))
    assert len(buffers_of(bound.launches)) == 2


def test_bit_fields_of_random_widths_round_trip(tmp_path):
    rng = np.random.default_rng(1)
    widths = rng.integers(1, 64, 12).tolist()
    members = " ".join(f"{'un' * (n % 2)}signed long m{n} : {width};" for n, width in enumerate(widths))
    text = f"struct B {{ {members} }}; KERNEL void k(struct B b, long *out, struct B *echo) {{ *echo = b;"
    text += "".join(f"out[{n}] = b.m{n};" for n in range(12)) + "}"
    program = compiled(tmp_path, text, "gcc")
    for _ in range(10):
        values = [int(rng.integers(1 << w)) - (n % 2 == 0) * (1 << w - 1) for n, w in enumerate(widths)]
        b = {f"m{n}": value for n, value in enumerate(values)}
        args = dict(b=b, out=np.zeros(12, np.int64), echo=dict.fromkeys(b, 0))
        assert run(program, Case(1, args, dict(out=values, echo=b))).expectations


@pytest.mark.parametrize(
    ("threads", "block", "shape"),
    [
        (1, None, ((1, 1, 1), (1, 1, 1))),
        (1000, None, ((4, 1, 1), (256, 1, 1))),
        ((33, 9), (32, 8), ((2, 2, 1), (32, 8, 1))),
    ],
)
def test_threads_are_rounded_up_to_blocks(threads, block, shape):
    assert Case(threads, {}, dict(out=0), block).shape() == shape


def test_launch_updates_strided_arrays_and_refuses_untyped_numbers(copier):
    table, count = np.zeros((3, 2), np.float32), np.zeros(1, np.int32)
    args = [bytes(12), np.float32([1, 2, 3]), table[:, 1], count, np.uint8(3)]
    ptxlab.launch(str(copier.module), "k", args)
    assert table.tolist() == [[0, 1], [0, 2], [0, 3]]
    with pytest.raises(ptxlab.Error, match="argument 4 must be"):
        ptxlab.launch(str(copier.module), "k", [*args[:4], 3])
    with pytest.raises(ptxlab.Error, match="takes 12 bytes"):
        ptxlab.launch(str(copier.module), "k", [bytes(8), *args[1:]])
