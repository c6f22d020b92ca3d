"""The machine code of two modules' kernels, each built as it would be run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ptxlab.diagnose.inputs import Code, naming
from ptxlab.ptx import images
from ptxlab.toolchains.offload import linking
from ptxlab.toolchains.offload.image import DeviceImage
from ptxlab.toolchains.sass import assembler, listing
from ptxlab.toolchains.sass.cubin import KernelCode
from ptxlab.toolchains.sass.linked import LinkedCubin

_UNLINKED = (
    "Without the runtime's separate modules nothing can be linked as libgomp would, so this is the user's "
    "code alone, with no registers or stack."
)
_Unlisted = tuple[KernelCode, Mapping[str, object], str]


@dataclass(frozen=True)
class Kernel:
    """`hash` is empty where the code is not all that the kernel runs."""

    listing: str
    figures: Mapping[str, object]
    hash: str


def assembled_kernels(
    sides: Sequence[Code], pairs: Sequence[tuple[str, str]], arch: str
) -> list[tuple[Kernel, Kernel]]:
    found: list[_Unlisted] = []
    for side, names in zip(sides, zip(*pairs, strict=True), strict=True):
        with naming(side.label):
            batch = assembler.assemble_kernels(str(side.whole), names, arch)
        found += [(kernel.code, vars(kernel.resources), kernel.code.hash) for kernel in batch]
    return _listed(found, arch)


def linked_regions(
    sides: Sequence[Code], pairs: Sequence[tuple[str, str]], arch: str
) -> tuple[list[tuple[Kernel, Kernel]], list[str]]:
    """The user's part of each region, and any remarks. ptxas gives merged code other registers."""
    modules = [_to_link(side, other) for side, other in zip(sides, sides[::-1], strict=True)]
    found: list[_Unlisted] = []
    for side, image, names in zip(sides, modules, zip(*pairs, strict=True), strict=True):
        with naming(side.label):
            found += _linked(side, image, names, arch) if all(modules) else _unlinked(side, names, arch)
    return _listed(found, arch), [] if all(modules) else [_UNLINKED]


def _to_link(side: Code, other: Code) -> tuple[str, ...]:
    """What `opt` has merged is linked with the other side's runtime, if that is the one that it came from."""
    if side.is_complete:
        return side.modules
    is_its_source = (
        other.modules[1:]
        and images.merged_in(side.whole)
        and not images.runtimes_differ(side.whole, other.whole)
    )
    return (str(side.own), *other.modules[1:]) if is_its_source else ()


def _linked(side: Code, modules: tuple[str, ...], kernels: Sequence[str], arch: str) -> list[_Unlisted]:
    linked = linking.link(DeviceImage(modules), arch)
    binary, users, found = LinkedCubin(linked.cubin), {f.name for f in side.own.functions}, []
    for kernel in kernels:
        split = binary.split(kernel, users)
        figures = vars(linked.kernels[kernel]) | {
            "spill_bytes": sum(linked.spills.get(name, 0) for name in split.functions),
            "runtime_sass_instructions": sum(split.runtime.values()),
        }
        if figures["spill_bytes"] and not figures["stack_bytes"]:  # nvlink could not size the stack
            del figures["stack_bytes"]
        found.append((split.own, figures, split.own.hash))
    return list(found)


def _unlinked(side: Code, kernels: Sequence[str], arch: str) -> list[_Unlisted]:
    binary = LinkedCubin(linking.assembled(str(side.own), arch, 0)[0])
    users = {function.name for function in side.own.functions}
    return [(binary.split(kernel, users).own, {}, "") for kernel in kernels]


def _listed(found: list[_Unlisted], arch: str) -> list[tuple[Kernel, Kernel]]:
    """`found` has the old side's kernels and then the new side's, for one run of nvdisasm."""
    texts = listing.of_code([code for code, _, _ in found], arch)
    kernels = [
        Kernel(text, {**figures, **vars(listing.metrics(text))}, hash)
        for text, (_, figures, hash) in zip(texts, found, strict=True)
    ]
    half = len(kernels) // 2
    return list(zip(kernels[:half], kernels[half:], strict=True))
