"""From machine code to listings and their counts, in batches, since nvdisasm is slow to start."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from functools import partial
from math import ceil

from ptxlab.errors import Error, RowError
from ptxlab.figures import SassMetrics
from ptxlab.pipeline.cache import Cache
from ptxlab.pipeline.progress import progress
from ptxlab.runners import Runner
from ptxlab.toolchains.sass import assembler, listing
from ptxlab.toolchains.sass.assembler import Assembled
from ptxlab.toolchains.sass.cubin import KernelCode

# Less code than the first is not worth another start of nvdisasm. The second bounds its time and memory.
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 256 << 10, 4 << 20


@dataclass(frozen=True)
class Listed:
    text: str
    metrics: SassMetrics


CACHE = Cache[Listed]("disassemble", ("toolchains/sass/*.py",))


def disassemble(kernels: Iterable[Assembled], arch: str, runner: Runner) -> dict[KernelCode, Listed | Error]:
    tools = None
    with suppress(RowError):  # a cluster's workers may have nvdisasm all the same
        tools = assembler.identity().fingerprint
    distinct = {kernel.code: kernel for kernel in kernels}
    keys = {code: (tools, arch, code.text, code.callees, code.calls) for code in distinct}
    found: dict[KernelCode, Listed | Error] = {
        code: known for code, key in keys.items() if tools and (known := CACHE.get(key))
    }
    batches = _batches([kernel for code, kernel in distinct.items() if code not in found], runner.processes)
    with progress("Disassembling", sum(map(len, batches))) as advance:
        for index, listed in runner(partial(_listed, arch=arch), batches):
            for place, code in enumerate(kernel.code for kernel in batches[index]):
                found[code] = listed if isinstance(listed, Error) else CACHE.put(keys[code], listed[place])
            advance(len(batches[index]), "")
    return found


def together(kernels: dict[str, Listed]) -> Listed:
    """Several kernels as one listing, each under its name."""
    if len(kernels) == 1:
        return next(iter(kernels.values()))
    sums = map(sum, zip(*(astuple(listed.metrics) for listed in kernels.values()), strict=True))
    return Listed(
        "".join(f"// {name}\n{listed.text}" for name, listed in kernels.items()), SassMetrics(*sums)
    )


def _batches(kernels: list[Assembled], processes: int) -> list[list[Assembled]]:
    """Of about one size, and as few as keep the processes busy."""
    total = sum(len(kernel.code.text) for kernel in kernels)
    rounds = ceil(total / (processes * _MOST_BATCH_BYTES))
    count = min(ceil(total / _LEAST_BATCH_BYTES), rounds * processes)
    batches: list[list[Assembled]] = []
    room = 0
    for kernel in kernels:
        if room <= 0:
            batches.append([])
            room = ceil(total / count)
        batches[-1].append(kernel)
        room -= len(kernel.code.text)
    return batches


def _listed(batch: Sequence[Assembled], arch: str) -> list[Listed] | Error:
    try:
        return [Listed(text, listing.metrics(text)) for text in listing.disassemble(batch, arch)]
    except RowError as error:
        return error
