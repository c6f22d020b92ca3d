"""From a compiler's PTX, through a chain of passes, to a row's PTX and its static counts."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ptxlab import passes
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.stages.compiling import Compiled
from ptxlab.ptx import Module, ModuleMetrics
from ptxlab.ptx.metrics import PtxMetrics
from ptxlab.results.records import PassReport

Parser = Callable[[str], Module]


@dataclass(frozen=True)
class Rewritten:
    text: str
    reports: tuple[PassReport, ...]


@dataclass(frozen=True)
class Counted:
    whole: PtxMetrics
    kernels: dict[str, PtxMetrics]


CACHE = Cache[Rewritten]("rewrite", ("passes/**/*.py",))
COUNTS = Cache[Counted]("count", ())


def rewrite(compiled: Compiled, chain: str, sites: int | None, parse: Parser) -> Rewritten:
    code = compiled.code

    def apply() -> Rewritten:
        done = passes.apply(
            parse(compiled.text), chain, passes.Context(True, code.signatures, code.noinline), sites
        )
        return Rewritten(
            str(done.module), tuple(PassReport(r.name, r.changed, r.reasons) for r in done.reports)
        )

    if not passes.expand(chain):
        return Rewritten(compiled.text, ())
    if passes.user_passes(chain):  # nothing tells when one of those has changed
        return apply()
    return CACHE.made((compiled.text, chain, sites, code.signatures, sorted(code.noinline)), apply)


def count(text: str, kernels: tuple[str, ...], parse: Parser) -> Counted:
    def counted() -> Counted:
        metrics = ModuleMetrics(parse(text))
        return Counted(metrics.of_kernels(*kernels), {name: metrics.of_kernels(name) for name in kernels})

    return COUNTS.made((text, kernels), counted)
