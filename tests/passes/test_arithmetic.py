"""mul-wide, divide-by-constant and plain-adds."""

import pytest

from tests.passes.support import mnemonics, reasons, rewrite

FOLD_64 = "mov.b64 {%r5, %r6}, %d3; mad.lo.u32 %v, %v, 31, %r5; mad.lo.u32 %v, %v, 31, %r6;"


@pytest.mark.parametrize("type", ["u32", "s32", "u64", "s64"])
def test_division_by_a_constant_is_exact_at_the_edges(type):
    bits = int(type[1:])
    top = 1 << bits - 1
    divisors = [2, 3, 5, 7, 10, 14, 16, 255, 641, 1018, 1000003, top - 1, -top, -top + 1, -2, -3, -7]
    n, q, fold = ("%d1", "%d3", FOLD_64) if bits == 64 else ("%r1", "%r3", "mad.lo.u32 %v, %v, 31, %r3;")
    lines = []
    for divisor in divisors:
        # Eight threads take the dividends around each of these.
        for centre in (0, top, divisor, top // abs(divisor) * abs(divisor), 0x5DEECE66D9E3779B % top):
            start = (centre - 4 + top) % (2 * top) - top
            lines.append(f"cvt.u{bits}.u32 {n}, %t; add.s{bits} {n}, {n}, {start};")
            lines += [f"{opcode}.{type} {q}, {n}, {divisor}; {fold}" for opcode in ("div", "rem")]
    outcome = rewrite("divide-by-constant", "\n".join(lines))
    assert outcome.sites == 10 * len(divisors)


def test_division_by_zero_one_or_a_register_stays():
    outcome = rewrite("divide-by-constant", "add.u32 %r1, %t, 1; div.u32 %v, 99, %r1; div.s32 %v, %v, 1;")
    assert (outcome.sites, reasons(outcome)) == (0, "the divisor is not a literal")


@pytest.mark.parametrize(
    "extension",
    ["cvt.s64.s32 %d1, %r1;", "cvt.u64.u32 %d1, %r1;", "cvt.s64.s8 %d1, %r1;", "ld.s32 %d1, [%o];"],
)
def test_shifts_and_adds_of_an_extended_index_become_one_product(extension):
    body = f"""ld.u32 %r1, [%o]; {extension} add.u64 %d4, %d1, 3; shl.b64 %d2, %d4, 6; add.u64 %d5, %d2, %d4;
    shl.b64 %d3, %d5, 2; {FOLD_64}"""
    outcome = rewrite("mul-wide", body)
    assert outcome.sites == 1
    assert "shl.b64" not in mnemonics(outcome)


@pytest.mark.parametrize(
    "body",
    [
        "cvt.s64.s32 %d1, %r1; add.u32 %r1, %r1, 1; shl.b64 %d3, %d1, 3;",  # the index moves on
        "cvt.s64.s32 %d1, %r1; shl.b64 %d3, %d1, 31;",  # the factor does not fit
        "cvt.u64.u32 %d1, %r1; mul.lo.u64 %d3, %d1, -4;",
        "cvt.s64.s32 %d1, %r1; cvt.u64.u32 %d2, %r1; mul.lo.u64 %d3, %d1, %d2;",  # the signs differ
        "cvt.s64.s32 %d1, %r1; mul.lo.u64 %d3, %d1, %d1;",
    ],
)
def test_products_keep_their_value(body):
    outcome = rewrite("mul-wide", f"ld.u32 %r1, [%o]; {body} {FOLD_64}")
    assert mnemonics(outcome).count("mul.wide.s32") == outcome.sites


@pytest.mark.parametrize(("between", "sites"), [("", 1), ("add.u32 %r1, %r1, %t;", 0)])
def test_a_shift_and_a_subtraction_become_a_product_unless_the_register_changes(between, sites):
    body = f"ld.u32 %r1, [%o]; shl.b32 %r2, %r1, 5; {between} sub.u32 %v, %r2, %r1;"
    assert rewrite("mul-wide", body).sites == sites


def test_an_index_that_is_extended_in_two_places():
    body = f"""ld.u32 %r1, [%o]; cvt.s64.s32 %d1, %r1; setp.lt.u32 %p, %t, 4; @%p bra on;
    ld.s16 %d1, [%o+64]; on: shl.b64 %d3, %d1, 4; {FOLD_64}"""
    assert rewrite("mul-wide", body).sites == 1


def test_video_additions_become_plain_unless_they_saturate():
    body = """ld.u32 %r1, [%o]; vsub.u32.u32.u32.add %v, %t, %r1, %r1; vadd.u32.u32.u32.add %v, %v, %r1, %v;
    vadd.s32.s32.s32.sat %v, %v, %t;"""
    outcome = rewrite("plain-adds", body)
    assert (outcome.sites, len(outcome.reports[0].skipped)) == (2, 1)
