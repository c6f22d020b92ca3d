"""An offload program's target regions: the functions that make up each, and which two are the same one."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

from ptxlab.display.names import source_name
from ptxlab.passes.analyses.soft_stack import soft_stack_bytes
from ptxlab.ptx import Directive, Function, Module, ModuleMetrics, images
from ptxlab.ptx.flow import symbols
from ptxlab.toolchains.offload import regions as region_names

_GCC_REGION = re.compile(r"(.+?)\$_omp_fn\$(\d+)")
_OUTLINED = re.compile(rf"\$_omp_|omp_outlined|_omp_reduction_|^{images.CLANG_KERNEL}")


@dataclass(frozen=True)
class TargetRegion:
    """`body` is the kernel, and the functions that the compiler made of the constructs inside it.

    `line` is that of clang's directive, or of GCC's first statement, or 0 without line information.
    """

    kernel: str
    from_gcc: bool
    function: str
    line: int
    number: int
    body: tuple[Function, ...]

    @property
    def name(self) -> str:
        return source_name(self.kernel)


def target_regions(module: Module) -> list[TargetRegion]:
    """In the order of the source, as far as the code shows it. Other PTX has none."""
    kernels = [k for k in module.kernels if _GCC_REGION.match(k.name) or region_names.of_clang(k.name)]
    if not kernels:
        return []
    outlined = {f.name: f for f in module.functions if _OUTLINED.search(f.name)}
    graph, found = symbols.references(module), []
    for kernel in kernels:
        names = [kernel.name]
        for name in names:
            names += sorted((graph[name] & outlined.keys()).difference(names))
        body = tuple(outlined[name] for name in names)
        if clang := region_names.of_clang(kernel.name):
            found.append(TargetRegion(kernel.name, False, clang.function, clang.line, 0, body))
        elif gcc := _GCC_REGION.match(kernel.name):
            function = region_names.function_name(gcc[1])
            found.append(TargetRegion(kernel.name, True, function, _first_line(body), int(gcc[2]), body))
    return sorted(found, key=lambda region: (region.line, region.function, region.number, region.kernel))


def _first_line(body: Sequence[Function]) -> int:
    statements = (statement for function in body for statement in function.statements())
    places = (s.text.split() for s in statements if isinstance(s, Directive) and s.name == ".loc")
    return next((int(place[1]) for place in places if place[1:] and place[1].isdecimal()), 0)


Pair = tuple[TargetRegion | None, TargetRegion | None]


def pair_regions(old: Sequence[TargetRegion], new: Sequence[TargetRegion]) -> list[Pair]:
    """By name; then in order within a function; then by the source's lines; last, the only one left over."""
    partner: dict[str, TargetRegion] = {}
    directives = [region.line for region in (*old, *new) if not region.from_gcc]

    def directive(region: TargetRegion) -> Hashable:
        above = max((line for line in directives if line <= region.line), default=0)
        return (region.function, above) if above else id(region)

    keys: list[Callable[[TargetRegion], Hashable]] = [
        lambda region: region.kernel,
        lambda region: region.name,
        lambda region: region.function,
        directive,
    ]
    for key in keys:
        taken = {region.kernel for region in partner.values()}
        left: dict[Hashable, list[TargetRegion]] = defaultdict(list)
        right: dict[Hashable, list[TargetRegion]] = defaultdict(list)
        for region in old:
            left[key(region)] += [] if region.kernel in partner else [region]
        for region in new:
            right[key(region)] += [] if region.kernel in taken else [region]
        for value, group in left.items():
            if len(group) == len(right[value]):
                partner |= {a.kernel: b for a, b in zip(group, right[value], strict=True)}
    if len(old) == len(new) == 1:
        return [(old[0], new[0])]
    taken = {region.kernel for region in partner.values()}
    pairs: list[Pair] = [(region, partner.get(region.kernel)) for region in old]
    return pairs + [(None, region) for region in new if region.kernel not in taken]


def title(old: TargetRegion, new: TargetRegion) -> str:
    return old.name if old.name == new.name else f"{old.name} → {new.name}"


def region_figures(module: Module, metrics: ModuleMetrics, kernel: str) -> dict[str, int]:
    """The PTX counts of the user's code that a kernel reaches, and the size of the rest."""
    own = metrics.reached_by(kernel) - metrics.runtime
    frames = sum(soft_stack_bytes(function) for function in module.functions if function.name in own)
    return metrics.with_callees(kernel) | {
        "soft_stack_bytes": frames,
        "runtime_ptx_instructions": metrics.runtime_instructions(kernel),
    }
