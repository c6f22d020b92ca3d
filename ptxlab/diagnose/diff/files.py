"""The diff of two PTX modules."""

from collections.abc import Iterator, Sequence

from ptxlab.diagnose import offload
from ptxlab.diagnose.diff import abi
from ptxlab.diagnose.diff.listing import (
    ListingDiff,
    Row,
    pair_functions,
    plain_functions,
    ptx_diff,
    sass_diff,
)
from ptxlab.diagnose.diff.machine import Kernel, assembled_kernels, linked_regions
from ptxlab.diagnose.diff.result import Change, Diff, changes, runtime_remark, same_code_remark
from ptxlab.diagnose.inputs import Code, Input, naming
from ptxlab.display.names import short_names, source_name
from ptxlab.errors import UsageError
from ptxlab.ptx import ModuleMetrics
from ptxlab.toolchains.sass.assembler import default_arch

Sides = tuple[Code, Code]


def diff_modules(old: Input, new: Input, sass: bool, arch: str | None, context: int | None) -> Diff:
    sides = Code.of(old, "old"), Code.of(new, "new")
    before, after = sides[0].whole, sides[1].whole
    labels = sides[0].label, sides[1].label
    counts = [_counts(side) for side in sides]
    remarks, metrics = [], []
    regions = offload.pair_regions(*(offload.target_regions(side.own) for side in sides))
    for first, second in regions:
        if first and second:
            figures = map(offload.region_figures, (before, after), counts, (first.kernel, second.kernel))
            metrics += changes(offload.title(first, second), *figures)
        elif region := first or second:
            remarks.append(f"Only {labels[bool(second)]} has the region {region.name}.")
    for a, b in pair_functions(*(plain_functions(side.own) for side in sides)):
        if a and b:
            metrics += changes(source_name(a.name), counts[0].functions[a.name], counts[1].functions[b.name])
        elif only := a or b:
            remarks.append(f"Only {labels[bool(b)]} defines {source_name(only.name)}.")
    if sass:
        arch = (arch or default_arch(before, after)).lower()
        said, changed, rows = _machine_code(sides, regions, arch)
        remarks, metrics, code = remarks + said, metrics + changed, ListingDiff(rows, context=context)
    else:
        code = ptx_diff(before, after, context=context)
    runtime = runtime_remark(before, after)
    language = "SASS" if sass else "PTX"
    return Diff(
        labels, remarks + runtime, metrics, abi.differences(before, after), language, code, bool(runtime)
    )


def _counts(side: Code) -> ModuleMetrics:
    module = side.whole
    with naming(side.label):
        return ModuleMetrics(module)


def _machine_code(
    sides: Sides, regions: Sequence[offload.Pair], arch: str
) -> tuple[list[str], list[Change], list[Row]]:
    kernels = ([f for f in plain_functions(side.own) if f.is_kernel] for side in sides)
    named = {offload.title(a, b): (a.kernel, b.kernel) for a, b in regions if a and b}
    named |= dict(_titled([(a.name, b.name) for a, b in pair_functions(*kernels) if a and b]))
    if not named:
        old, new = (side.label for side in sides)
        raise UsageError(f"only kernels have SASS, and {old} and {new} have no kernel in common")
    pairs = list(named.values())
    found, remarks = (
        linked_regions(sides, pairs, arch) if regions else (assembled_kernels(sides, pairs, arch), [])
    )
    metrics: list[Change] = []
    rows: list[Row] = []
    for title, (before, after) in zip(named, found, strict=True):
        metrics += changes(f"{title}, {arch}", before.figures, after.figures)
        rows += [(f"// {title}", f"// {title}"), *sass_diff(before.listing, after.listing).rows]
    return remarks + same_code_remark(*map(_hashes, zip(*found, strict=True))), metrics, rows


def _titled(pairs: list[tuple[str, str]]) -> Iterator[tuple[str, tuple[str, str]]]:
    short = short_names(name for name, _ in pairs)
    return ((short[pair[0]], pair) for pair in pairs)


def _hashes(kernels: Sequence[Kernel]) -> list[str]:
    return [kernel.hash for kernel in kernels if kernel.hash]
