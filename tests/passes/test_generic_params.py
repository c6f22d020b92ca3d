"""generic-params, and the estimate of which values differ between lanes."""

import pytest

from tests.passes.support import mnemonics, reasons, rewrite_c

KERNEL = """
    struct Table { unsigned entry[64]; int count; };
    KERNEL void k(unsigned *out, const struct Table t) { int i = global_id(); unsigned v = 0; %s out[i] = v; }
"""
TABLE = b"".join((7 * n % 64).to_bytes(4, "little") for n in range(64)) + (9).to_bytes(4, "little")


def rewritten(body, toolchain):
    return rewrite_c("generic-params", KERNEL % body, toolchain, aggregate=TABLE)


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
@pytest.mark.parametrize(
    "body",
    [
        "v = t.entry[out[i] % 64];",
        # Only the way that a lane took tells its index from the others'.
        "int n = 0; while (n < 63 && out[64 + n] % 8 != i) n++; v = t.entry[n];",
    ],
)
def test_an_index_of_the_lanes_own_goes_through_a_generic_address(body, toolchain):
    outcome = rewritten(body, toolchain)
    assert outcome.sites and "cvta.param.u64" in mnemonics(outcome)


@pytest.mark.parametrize("toolchain", ["gcc", "clang"])
def test_an_index_that_all_lanes_share_stays_in_the_constant_cache(toolchain):
    outcome = rewritten(
        "if (i > 5) return; for (int n = 0; n < t.count; n++) v += t.entry[n] * i;", toolchain
    )
    assert not outcome.sites and "all lanes read one address" in reasons(outcome)
