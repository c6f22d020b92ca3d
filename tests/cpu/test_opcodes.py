"""The opcode tables against a GPU, plain definitions and exact arithmetic."""

import re
from fractions import Fraction

import numpy as np
import pytest

from ptxlab import gpu
from ptxlab.cpu import semantics
from ptxlab.cpu.semantics import rounding
from ptxlab.cpu.semantics.forms import DTYPES
from tests.cpu import reference, sweep
from tests.cpu.support import need_gpu

# The ISA's bounds, a little widened where it gives none: relative error, absolute error, and the largest
# argument for which they hold.
BOUNDS = {"sin": (0, 2**-20.5, np.pi), "cos": (0, 2**-20.5, np.pi), "lg2": (2**-22, 2**-22, np.inf)}
RELATIVE = {"f16": 2**-9, "bf16": 2**-6, "f32": 2**-21, "f64": 2**-19}
SMALLEST = {"f16": 2**-14, "bf16": 2**-126, "f32": 2**-126, "f64": 2**-1022}


def first_word(family):
    return family.split()[0]


def need_sm_90():
    need_gpu()
    if int(gpu.card().arch[3:]) < 90:
        pytest.skip("the sweep has instructions of sm_90")


def test_the_sweep_has_every_opcode():
    swept = {m.split(".")[0] for family in sweep.EXACT + sweep.APPROXIMATE for m in sweep.mnemonics(family)}
    assert swept == semantics.OPCODES


def has_definition(mnemonic):
    """Not packed or exotic types, nor what rounds a float, which is tested against fractions below."""
    opcode, *modifiers = mnemonic.split(".")
    form = sweep.form(mnemonic)
    plain = all(re.fullmatch(r"pred|[bsuf]\d+", type) for type in form.sources + form.results)
    rounds = form.results[0][0] == "f" and (
        opcode in ("add", "sub", "mul") or {*modifiers} & {*rounding.MODES}
    )
    return opcode in reference.DEFINITIONS and plain and not rounds and "pack" not in modifiers


def as_numbers(bits, type, flushed):
    values = bits.astype(f"u{DTYPES[type].itemsize}").view(DTYPES[type])
    if flushed and values.dtype.kind == "f":
        values = np.where(np.abs(values) < np.finfo(values.dtype).tiny, np.copysign(0, values), values)
    return values.tolist() if type != "pred" else bits.tolist()


@pytest.mark.parametrize("family", sweep.EXACT, ids=first_word)
def test_the_sweep_against_plain_definitions(family):
    for mnemonic, out in zip(sweep.mnemonics(family), sweep.results(family, "cpu"), strict=True):
        assert out[:, 0].any(), mnemonic
        if not has_definition(mnemonic):
            continue
        (opcode, *modifiers), form, chosen = mnemonic.split("."), sweep.form(mnemonic), slice(None, None, 7)
        result, types = form.results[0], [*form.sources, *["pred"] * form.carry_in]
        # .ftz leaves alone the values that slct chooses from, and the f16 source of a conversion.
        spared = 2 if opcode == "slct" else (opcode, types[0]) == ("cvt", "f16")
        columns = [
            as_numbers(sweep.inputs(type)[n, chosen], type, "ftz" in modifiers and n >= spared)
            for n, type in enumerate(types)
        ]
        firsts = as_numbers(out[chosen, 0], result, False)
        for operands, *got in zip(zip(*columns, strict=True), firsts, out[chosen, 1].tolist(), strict=True):
            value, second = reference.pair(reference.DEFINITIONS[opcode](modifiers, *operands))
            value = float(value) if result[0] == "f" else reference.wrap(value, result.replace("pred", "u1"))
            assert repr(got) == repr([value, int(second)]), f"{mnemonic} of {operands}"


@pytest.mark.gpu
@pytest.mark.parametrize("family", sweep.EXACT, ids=first_word)
def test_exact_instructions_agree_with_the_gpu(family):
    need_sm_90()
    rows = zip(
        sweep.mnemonics(family), sweep.results(family, "cpu"), sweep.results(family, "gpu"), strict=True
    )
    differences = [
        sweep.describe(mnemonic, differs, ours, theirs)
        for mnemonic, ours, theirs in rows
        if (differs := (sweep.comparable(mnemonic, ours) != sweep.comparable(mnemonic, theirs)).any(1)).any()
    ]
    assert not differences, "\n".join(differences)


def outside_bounds(mnemonic, ours, theirs):
    opcode, type = mnemonic.split(".")[0], sweep.form(mnemonic).results[0]
    element = type.removesuffix("x2")
    a, b, argument = (
        sweep.as_floats(bits, type) for bits in (ours[:, 0], theirs[:, 0], sweep.inputs(type)[0])
    )
    usual = max(RELATIVE[element], 2**-11 * (opcode == "tanh")), SMALLEST[element], np.inf
    relative, absolute, largest = BOUNDS.get(opcode, usual)
    return (~np.isclose(a, b, relative, absolute, equal_nan=True) & ~(np.abs(argument) > largest)).any(1)


@pytest.mark.gpu
@pytest.mark.parametrize("family", sweep.APPROXIMATE, ids=first_word)
def test_approximate_instructions_are_near_the_gpus(family):
    need_sm_90()
    rows = zip(
        sweep.mnemonics(family), sweep.results(family, "cpu"), sweep.results(family, "gpu"), strict=True
    )
    differences = [
        sweep.describe(mnemonic, differs, ours, theirs)
        for mnemonic, ours, theirs in rows
        if (differs := outside_bounds(mnemonic, ours, theirs)).any()
    ]
    assert not differences, "\n".join(differences)


@pytest.mark.parametrize(
    ("mnemonic", "operands", "expected"),
    [
        ("ex2.approx.f32", [0.5], 2**0.5),
        ("ex2.approx.f32", [-140], 2**-140),
        ("ex2.approx.ftz.f32", [-140], 0),
        ("lg2.approx.f32", [10], 3.321928),
        ("sin.approx.f32", [1], 0.841471),
        ("cos.approx.f32", [1], 0.5403023),
        ("tanh.approx.f32", [1], 0.7615942),
        ("rsqrt.approx.f32", [2], 0.5**0.5),
        ("rcp.approx.ftz.f32", [1e-40], np.inf),
        ("div.full.f32", [2.0**127, 2.0**127], 1),
        ("div.approx.f32", [2.0**127, 2.0**127], 0),
        ("rcp.approx.ftz.f64", [3], 1 / 3),
    ],
)
def test_approximate_instructions(mnemonic, operands, expected):
    dtype = np.dtype(f"float{mnemonic[-2:]}")
    with np.errstate(all="ignore"):
        result = sweep.form(mnemonic).function(*(np.array([x], dtype) for x in operands))
    assert result.dtype == dtype
    assert result[0] == pytest.approx(expected, rel=1e-6, abs=0)


def test_fma_is_fused_where_the_sum_cancels():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(1, 2, (2, 2000))
    c = -a * b * (1 + rng.integers(-2, 3, a.size) * 2.0 ** rng.integers(-53, 3, a.size))
    exact = [float(Fraction(x) * Fraction(y) + Fraction(z)) for x, y, z in zip(a, b, c, strict=True)]
    assert rounding.fma64(a, b, c).tolist() == exact != (a * b + c).tolist()


def test_fma_f32_does_not_round_twice():
    # The product lies halfway between two floats, and an f64 sum would lose the addend that decides.
    a, c = np.float32([1 + 2**-12]), np.float32([2**-80, -(2**-80)])
    assert rounding.fma32(a, a, c).tolist() == [1 + 2**-11 + 2**-23, 1 + 2**-11]


def rounded(exact, mode, dtype):
    """By looking at the neighbours of the nearest f64, which shares nothing with the executor's way."""
    guess = dtype(float(exact))
    near = [np.nextafter(guess, dtype(-np.inf)), guess, np.nextafter(guess, dtype(np.inf))]
    below = max(x for x in near if Fraction(float(x)) <= exact)
    above = min(x for x in near if Fraction(float(x)) >= exact)
    nearest = min(below, above, key=lambda x: (abs(Fraction(float(x)) - exact), x.tobytes()[0] & 1))
    return {"rn": nearest, "rm": below, "rp": above, "rz": below if exact > 0 else above}[mode]


@pytest.mark.parametrize("mode", rounding.MODES)
@pytest.mark.parametrize(
    ("mnemonic", "exact"),
    [
        *((f"add.{{}}.f{bits}", lambda a, b: a + b) for bits in (32, 64)),
        *((f"mul.{{}}.f{bits}", lambda a, b: a * b) for bits in (32, 64)),
        *((f"div.{{}}.f{bits}", lambda a, b: a / b) for bits in (32, 64)),
        *((f"fma.{{}}.f{bits}", lambda a, b, c: a * b + c) for bits in (32, 64)),
        *((f"cvt.{{}}.{types}", lambda a: a) for types in ("f32.f64", "f16.f64", "f32.s64", "f64.u64")),
    ],
)
def test_rounding_against_fractions(mnemonic, exact, mode):
    form, chosen = sweep.form(mnemonic.format(mode)), slice(None, None, 5)
    dtype, source = DTYPES[form.results[0]].type, DTYPES[form.sources[0]]
    bits = sweep.inputs(form.sources[0])[: len(form.sources), chosen]
    operands = bits.astype(f"u{source.itemsize}").view(source)
    operands = operands[:, (np.isfinite(operands) & (operands != 0)).all(axis=0)]
    fractions = [exact(*map(Fraction, row)) for row in operands.T.tolist()]
    with np.errstate(all="ignore"):
        results = form.function(*map(np.ascontiguousarray, operands))
    pairs = [
        pair for pair in zip(results, fractions, strict=True) if abs(pair[1]) < float(np.finfo(dtype).max) / 2
    ]
    assert len(pairs) > 200
    assert [got for got, _ in pairs] == [rounded(fraction, mode, dtype) for _, fraction in pairs]
