"""Stopping a chain after its first sites."""

import pytest

from ptxlab import passes, ptx
from ptxlab.errors import UsageError
from ptxlab.toolchains.sass.assembler import run_ptxas
from tests.passes.support import compile_c, outputs

TABLE = bytes(range(64))
SOURCE = """struct T { int c[16]; };
struct P { short a; char b, c; int d; };
NOINLINE int get(const struct T *t, int i) { return t->c[i] / 7; }
NOINLINE struct P turn(struct P p, int i) { p.b += i; p.d -= p.a; return p; }
NOINLINE int spread(struct P p, unsigned i) { return p.d + p.c + i % 10; }
int twice(int x) { return x > 5 ? get == 0 : 2 * x; }
KERNEL void k(int *restrict out, struct T t) {
  int i = global_id(), a[4], b[4];
  struct P p = {i, 2, 3, out[i + 8]};
  for (int j = 0; j < 4; j++) a[j] = out[16 + 65 * i + j] + i + t.c[j];
  memcpy(b, a, sizeof a);
  for (int j = 0; j < 4; j++) if (b[j] & 1) p.d += b[j];
  out[i] = get(&t, i) + spread(turn(p, i), i) + twice(i) + twice(p.d);
}"""
CHAINS = ["all", "reg-args+predicate+reuse-regs", "simplify+mul-wide"]


@pytest.mark.parametrize(
    ("toolchain", "opt", "chain"), [*(("gcc", "O1", chain) for chain in CHAINS), ("clang", "O2", "all")]
)
def test_the_code_is_right_after_every_site(toolchain, opt, chain):
    compiled = compile_c(SOURCE, toolchain, "copy", opt)
    context = passes.Context(True, compiled.signatures, compiled.noinline)
    whole, expected = passes.apply(compiled.module, chain, context), outputs(compiled.module, TABLE)
    texts = []
    for limit in range(whole.sites + 1):
        part = passes.apply(compiled.module, chain, context, limit=limit)
        assert part.sites == limit
        assert outputs(part.module, TABLE) == expected, limit
        texts.append(str(part.module))
    assert (texts[0], texts[-1]) == (str(compiled.module), str(whole.module))
    assert len(set(texts)) > 0.8 * len(texts) > 10  # a store to a slot that is not yet read leaves no trace
    for text in texts[:: len(texts) // 5]:
        run_ptxas(text, "sm_90")


def test_a_negative_limit_is_refused():
    with pytest.raises(UsageError, match="number of sites"):
        passes.apply(ptx.parse(".version 7.8"), "all", limit=-1)
