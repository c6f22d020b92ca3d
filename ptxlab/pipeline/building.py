"""From a study to its rows: what the cache lacks goes to a runner, and all new code to one disassembler."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from functools import cache as remembered
from functools import partial
from typing import Any

from ptxlab import passes
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.cpu.watchdog import LIMIT_VARIABLE
from ptxlab.errors import Error, RowError
from ptxlab.files import digest, stamp
from ptxlab.pipeline import cache, task
from ptxlab.pipeline.progress import progress
from ptxlab.pipeline.runner import Runner
from ptxlab.pipeline.study import Study, Variant
from ptxlab.pipeline.task import Built, Settings, Task
from ptxlab.results.folder import Entry
from ptxlab.toolchains.sass import assembler
from ptxlab.toolchains.sass import listing as sass
from ptxlab.toolchains.sass.assembler import Assembled

Key = tuple[str, Variant]

# nvdisasm takes 0.2 s to start, and about as long again for this much code.
_BATCH_BYTES = 256 << 10


def build(study: Study, settings: Settings, runner: Runner) -> list[Entry]:
    """An entry for each benchmark and variant, whatever became of it."""
    rows = _compiled(study, settings, runner)
    listings = _disassembled(
        {row.ptx: row.assembled for row in rows.values() if row.assembled}, settings, runner
    )
    entries = []
    for name, variants in study.variants.items():
        for variant in variants:
            built = rows[name, variant]
            listing, counts = "", dict[str, int]()
            if isinstance(found := listings.get(built.ptx), Error):
                built.fail(found)
            elif found:
                listing, counts = found
            row = {"benchmark": name, **variant._asdict(), "arch": settings.arch, **built.columns, **counts}
            row["expected"] = row["status"] in ("ok", "unsupported") or study.expects(row)
            row["run_key"] = _run_key(study.benchmarks[name], built, settings.seed)
            entries.append(Entry(row, built.ptx, listing, built.signature))
    return entries


def _run_key(benchmark: Benchmark, built: Built, seed: int) -> str | None:
    """What a time depends on, apart from the GPU."""
    if not benchmark.has_case or not built.ptx:
        return None
    return digest(built.ptx, built.signature, benchmark.sources.case_digest, benchmark.defines, seed)


def _compiled(study: Study, settings: Settings, runner: Runner) -> dict[Key, Built]:
    rows: dict[Key, Built] = {}
    tasks = []
    stamp_of, user_passes = remembered(stamp), remembered(passes.user_passes)
    used = dict.fromkeys(variant.toolchain for variants in study.variants.values() for variant in variants)
    toolchains = {name: replace(study.toolchains[name]) for name in used}
    tools: dict[str, tuple[str, str]] = {}
    for name, toolchain in toolchains.items():
        with suppress(RowError):  # its rows will say so, unless a cluster's workers do have it
            tools[name] = (
                task.live(toolchain, settings.session).identity.fingerprint,
                assembler.identity().label,
            )
    for name, benchmark in study.benchmarks.items():
        wanted: dict[str, list[Variant]] = {}
        for variant in study.variants[name]:
            key = _key(benchmark, variant, study, settings, tools.get(variant.toolchain))
            found = cache.get(key)
            if found and all(stamp_of(path) == known for path, known in found.inputs.items()):
                rows[name, variant] = found
            else:
                wanted.setdefault(variant.toolchain, []).append(variant)
        for toolchain_name, variants in wanted.items():
            own = {key: function for v in variants for key, function in user_passes(v.passes).items()}
            tasks.append(Task(benchmark, toolchains[toolchain_name], tuple(variants), settings, own))
    with progress("Building", sum(len(each.variants) for each in tasks)) as advance:
        for index, result in runner(task.run, tasks):
            benchmark, variants = tasks[index].benchmark, list(tasks[index].variants)
            results = [Built({}).fail(result) for _ in variants] if isinstance(result, Error) else result
            for variant, built in zip(variants, results, strict=True):
                rows[benchmark.name, variant] = built
                # A failure may lie in the machine, and nothing tells when a user's own pass has changed.
                if built.columns["status"] in ("ok", "wrong", "fault") and not user_passes(variant.passes):
                    made_by = built.columns["compiler_id"], built.columns["assembler"]
                    cache.put(_key(benchmark, variant, study, settings, made_by), built)
            advance(len(variants), benchmark.name)
    return rows


def _key(benchmark: Benchmark, variant: Variant, study: Study, settings: Settings, tools: Any) -> str:
    source = benchmark.sources.digest, benchmark.defines, benchmark.check_size
    check = settings.check, settings.seed, os.environ.get(LIMIT_VARIABLE)
    toolchain = study.toolchains[variant.toolchain]
    return digest(cache.own_code(), source, variant, toolchain, tools, settings.arch, check)


def _disassembled(
    codes: dict[str, Assembled], settings: Settings, runner: Runner
) -> dict[str, tuple[str, dict[str, int]] | Error]:
    """The listing and its counts for each PTX text."""
    tools = None
    with suppress(RowError):
        tools = assembler.identity().fingerprint
    keys = {ptx: digest(cache.own_code(), tools, settings.arch, ptx) for ptx in codes}
    listings = {ptx: found for ptx, key in keys.items() if tools and (found := cache.get(key))}
    batches: list[list[str]] = []
    room = 0
    for ptx in sorted(codes.keys() - listings.keys(), key=lambda ptx: codes[ptx].code.text):
        if room <= 0:
            batches.append([])
            room = _BATCH_BYTES
        if not batches[-1] or codes[batches[-1][-1]].code.text != codes[ptx].code.text:
            room -= len(codes[ptx].code.text)
        batches[-1].append(ptx)
    jobs = [[codes[ptx] for ptx in batch] for batch in batches]
    with progress("Disassembling", sum(map(len, batches))) as advance:
        for index, result in runner(partial(_listed, arch=settings.arch), jobs):
            for number, ptx in enumerate(batches[index]):
                listings[ptx] = result if isinstance(result, Error) else result[number]
                if not isinstance(result, Error):
                    cache.put(keys[ptx], result[number])
            advance(len(batches[index]), "")
    return listings


def _listed(batch: list[Assembled], arch: str) -> list[tuple[str, dict[str, int]]] | Error:
    try:
        return [(listing, vars(sass.metrics(listing))) for listing in sass.disassemble(batch, arch)]
    except RowError as error:
        return error
