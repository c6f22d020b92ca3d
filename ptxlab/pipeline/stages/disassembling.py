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
from ptxlab.toolchains.sass.sections import Unlisted

# Less code than the first is not worth another start of nvdisasm. The second bounds its time and memory.
_LEAST_BATCH_BYTES, _MOST_BATCH_BYTES = 256 << 10, 4 << 20


@dataclass(frozen=True)
class Listed:
    text: str
    metrics: SassMetrics


Listings = dict[KernelCode, Listed | Error]
CACHE = Cache[Listed]("disassemble", ("toolchains/sass/*.py",))


def disassemble(kernels: Iterable[Assembled | Unlisted], arch: str, runner: Runner) -> Listings:
    tools = None
    with suppress(RowError):  # a cluster's workers may have nvdisasm all the same
        tools = assembler.identity().fingerprint
    distinct = dict.fromkeys(kernel.code for kernel in kernels)
    keys = {code: (tools, arch, code.text, code.callees, code.calls) for code in distinct}
    found: Listings = {code: known for code, key in keys.items() if tools and (known := CACHE.get(key))}
    batches = _batches([code for code in distinct if code not in found], runner.processes)
    with progress("Disassembling", sum(map(len, batches))) as advance:
        for index, listed in runner(partial(_listed, arch=arch), batches):
            for place, code in enumerate(batches[index]):
                found[code] = listed if isinstance(listed, Error) else CACHE.put(keys[code], listed[place])
            advance(len(batches[index]), "")
    return found


def text_of(kernel: Assembled | Unlisted, listings: Listings) -> str:
    """Raises what kept nvdisasm from listing it."""
    if isinstance(listed := listings[kernel.code], Error):
        raise listed
    return listed.text


def together(kernels: dict[str, Listed]) -> Listed:
    """Several kernels as one listing, each under its name."""
    if len(kernels) == 1:
        return next(iter(kernels.values()))
    sums = map(sum, zip(*(astuple(listed.metrics) for listed in kernels.values()), strict=True))
    return Listed(
        "".join(f"// {name}\n{listed.text}" for name, listed in kernels.items()), SassMetrics(*sums)
    )


def _batches(kernels: list[KernelCode], processes: int) -> list[list[KernelCode]]:
    """Of about one size, and as few as keep the processes busy."""
    total = sum(len(kernel.text) for kernel in kernels)
    rounds = ceil(total / (processes * _MOST_BATCH_BYTES))
    count = min(ceil(total / _LEAST_BATCH_BYTES), rounds * processes)
    batches: list[list[KernelCode]] = []
    room = 0
    for kernel in kernels:
        if room <= 0:
            batches.append([])
            room = ceil(total / count)
        batches[-1].append(kernel)
        room -= len(kernel.text)
    return batches


def _listed(batch: Sequence[KernelCode], arch: str) -> list[Listed] | Error:
    try:
        return [Listed(text, listing.metrics(text)) for text in listing.of_code(batch, arch)]
    except RowError as error:
        return error
