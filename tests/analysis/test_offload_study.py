"""The logic of the offload study's answer, on its published rows and on altered ones."""

import pytest

import ptxlab
from ptxlab.analysis.subset import with_rows
from scripts import results
from scripts.studies import offload
from scripts.studies.offload import forms
from scripts.studies.offload.forms import CLANG, GCC, NO_SIMD, SIMD
from scripts.studies.prose import OUTDATED


@pytest.fixture(scope="module")
def lab():
    return ptxlab.load(results.ROOT / "results/offload")


def with_costs(lab, cost):
    rows = lab.variants
    return with_rows(lab, rows.assign(cost=[cost(row) for row in rows.itertuples()]))


def test_a_ratio_keeps_to_one_form_and_one_chain_of_passes(lab):
    def cost(row):
        by_form = {NO_SIMD: 8, SIMD: 2}.get(row.benchmark.partition("@")[2], 50)
        return (by_form if row.toolchain == GCC else 1) * (1 if row.passes == "none" else 0.1)

    made_up = with_costs(lab, cost)
    for effect, ratio in [
        (forms.to_clang(made_up, NO_SIMD), 8),
        (forms.to_clang(made_up, SIMD, passes="all"), 2),
        (forms.of_simd(made_up, GCC), 1 / 4),
        (forms.of_simd(made_up, CLANG), 1),
        (forms.of_passes(made_up, SIMD, GCC), 0.1),
    ]:
        assert (effect.mean.min, effect.mean.max) == pytest.approx((ratio, ratio))


def test_wrong_code_is_named_and_in_no_mean(lab):
    rows = lab.variants
    spoilt = (rows["benchmark"] == "triad@simd") & (rows["toolchain"] == GCC)
    made_up = with_rows(lab, rows.assign(status=rows["status"].mask(spoilt, "wrong")))
    assert set(forms.miscompiled(made_up)) == {*forms.miscompiled(lab), "triad"}
    assert forms.to_clang(made_up, SIMD).count == forms.to_clang(lab, SIMD).count - 1
    assert str(offload.answer(made_up)).startswith(OUTDATED)


def test_the_answer_does_not_outlive_its_evidence(lab):
    level = with_costs(lab, lambda row: 1000.0)
    assert offload.finding(level).startswith(OUTDATED) and str(offload.answer(level)).count(OUTDATED) >= 3


def test_programs_are_told_apart_by_their_directives_and_tags(lab):
    assert "jacobi" in forms.with_clause(lab, "collapse") and "triad" not in forms.with_clause(
        lab, "collapse"
    )
    assert "extremes" in forms.with_clause(lab, "reduction")  # on a continued line
    kept = set(forms.uncontended(lab).variants["family"])
    assert "triad" in kept and not kept & {"dot", "deposit"}


def test_the_instructions_that_keep_the_soft_stack_are_counted_and_its_frames_uses_are_not():
    text = """
    .reg.u64 %sspslot;
    mov.u32 %fstmp0,%tid.y;
    sub.u64 %frame,%sspprev,32;
    st.u64 [%frame+8],%r97;
    st.shared.u64 [%sspslot],%sspprev;
    """
    assert forms.stack_keeping(text) == 3
