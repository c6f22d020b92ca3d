"""From a row's PTX to each kernel's machine code."""

from collections.abc import Sequence

from ptxlab.figures import Resources
from ptxlab.files import digest
from ptxlab.pipeline.cache import Cache
from ptxlab.toolchains.sass import assembler
from ptxlab.toolchains.sass.assembler import Assembled

CACHE = Cache[list[Assembled]]("assemble", ("toolchains/sass/*.py",))


def assemble(text: str, kernels: tuple[str, ...], arch: str) -> list[Assembled]:
    key = text, kernels, arch, assembler.identity().fingerprint
    return CACHE.made(key, lambda: assembler.assemble_kernels(text, kernels, arch))


def together(kernels: Sequence[Resources]) -> Resources:
    """What the most demanding kernel needs, and the spills and machine code of all."""
    hashes = [kernel.sass_hash for kernel in kernels]
    return Resources(
        registers=max(kernel.registers for kernel in kernels),
        stack_bytes=max(kernel.stack_bytes for kernel in kernels),
        spill_bytes=sum(kernel.spill_bytes for kernel in kernels),
        shared_bytes=max(kernel.shared_bytes for kernel in kernels),
        sass_hash=hashes[0] if len(hashes) == 1 else digest(*hashes)[: len(hashes[0])],
    )
