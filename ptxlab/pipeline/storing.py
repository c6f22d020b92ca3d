"""Adding a build to a results folder.

Rows of earlier builds stay, unless their benchmark's source has changed. A folder never mixes architectures,
nor two compilers under one name, and no measured time leaves it unless the caller says where to.
"""

from __future__ import annotations

import platform
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from msgspec import structs

import ptxlab
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.display.words import counted
from ptxlab.errors import UsageError
from ptxlab.files import digest, write_atomically
from ptxlab.pipeline import cache
from ptxlab.pipeline.building import Results
from ptxlab.pipeline.study import Study
from ptxlab.results import times
from ptxlab.results.folder import MANIFEST, Folder, changing, code_name
from ptxlab.results.manifest import StoredBenchmark
from ptxlab.results.records import Figures, Result, Row, Unchecked, Variant
from ptxlab.signature import Signature

Key = tuple[str, ...]
_ROWS_NAMED = 20


@dataclass(frozen=True)
class Policy:
    """What may become of the folder's earlier rows; docs/studies.md describes each."""

    fresh: bool = False
    drop_times: bool = False
    move_times: Path | None = None

    def __post_init__(self) -> None:
        if self.drop_times and self.move_times:
            raise UsageError("give --drop-times or --move-times, not both")
        if self.move_times and (self.move_times / MANIFEST).exists():
            raise UsageError(f"{self.move_times} holds results already; give --move-times a new folder")


@dataclass(frozen=True)
class Stored:
    """The folder as it now is, the rows that the build made, and the rows whose times have left.

    `outdated` counts the earlier rows that went because their benchmark has changed.
    """

    folder: Folder
    made: list[Row]
    lost_times: list[Row]
    outdated: int


def record(benchmark: Benchmark, seed: int) -> StoredBenchmark:
    sources = benchmark.sources
    return StoredBenchmark(
        benchmark.family, benchmark.defines, benchmark.description, benchmark.tags, benchmark.check_size,
        benchmark.time_size, seed, f"sources/{benchmark.family}-{sources.digest[:8]}", tuple(sources.files),
        sources.kernel, sources.digest, benchmark.outside, benchmark.flags, benchmark.program,
        benchmark.lacks_reference,
    )  # fmt: skip


def route(benchmark: StoredBenchmark, variant: Variant) -> tuple[str, str]:
    """Equal for the rows that must come from one compiler.

    A toolchain may build programs with another compiler than kernels, and IR or PTX has its own producer.
    """
    if benchmark.program:
        return variant.toolchain, benchmark.program.model
    return variant.toolchain, benchmark.family if benchmark.kernel.lower().endswith((".ll", ".ptx")) else ""


def timed_rows(folder: Folder) -> list[Row]:
    return [row for row, own in zip(folder.rows, times.join(folder).columns, strict=True) if "time_us" in own]


def store(
    path: Path,
    study: Study,
    arch: str,
    results: Results,
    policy: Policy,
    foreign: Collection[Key] = (),
    earlier: Folder | None = None,
) -> Stored:
    """`foreign` are the folder's rows that their toolchain, as it is now, would not make."""
    with changing(path, earlier) as old:
        records = old.benchmarks | {name: record(b, study.seed) for name, b in study.benchmarks.items()}
        before = {row.key: row for row in old.rows}
        made = [_row(study, arch, *key, result, before) for key, result in results.items()]
        valid = {key: row for key, row in before.items() if records[key[0]] == old.benchmarks[key[0]]}
        rows = _merged(valid, made, policy.fresh)
        _refuse_mixture(path, rows.values(), made, records, foreign)
        ordered = _in_order(rows, () if policy.fresh else before)
        new = replace(old, benchmarks=records, study=study.about).with_rows(ordered)
        lost, wanted = _times_given_up(old, new, policy), new.files()
        new.contents.add({name: content for name, content in _files(study, results) if name in wanted})
        if new != old:
            new.provenance = _provenance()
            new.save()
            old.contents.remove(old.files() - wanted)
        if policy.move_times:
            for name in {row.benchmark for row in lost} - times.join(new).runs.keys():
                times.path_of(path, name).unlink()
        return Stored(new, made, lost, len(before.keys() - valid.keys() - rows.keys()))


def _merged(valid: dict[Key, Row], made: list[Row], fresh: bool) -> dict[Key, Row]:
    """`valid` are the folder's rows whose benchmarks are unchanged."""
    rows = {} if fresh else dict(valid)
    for row in made:
        known = valid.get(row.key, row)
        # That a compiler is missing here says nothing of what it made before.
        rows[row.key] = row if row.result.compiler or known.arch != row.arch else known
    return rows


def _in_order(rows: dict[Key, Row], before: Iterable[Key]) -> list[Row]:
    """By benchmark, with earlier rows in their places."""
    by_benchmark: dict[str, list[Row]] = {}
    for key in dict.fromkeys([*before, *rows]):
        if key in rows:
            by_benchmark.setdefault(key[0], []).append(rows[key])
    return [row for own in by_benchmark.values() for row in own]


def _row(study: Study, arch: str, name: str, variant: Variant, result: Result, before: dict[Key, Row]) -> Row:
    benchmark, key = study.benchmarks[name], None
    if benchmark.has_case and result.ptx:
        signatures = (signature.to_json() for signature in result.signatures)
        case = benchmark.sources.case_digest, benchmark.defines, study.seed, *benchmark.outside
        key = digest(result.ptx, *signatures, *case)
    elif benchmark.program and result.ptx:
        key = digest(
            result.ptx, result.attachments.get("binary"), benchmark.program, benchmark.sources.case_digest
        )
    attached = {name: _attachment_file(content) for name, content in result.attachments.items()}
    files = code_file(name, result.ptx, "ptx"), code_file(name, result.sass, "sass")
    result = structs.replace(
        result, ptx="", sass="", attachments={}, signatures=tuple(map(_as_stored, result.signatures))
    )
    known = before.get((name, *variant))
    was_skipped = result.failure and result.failure.why_unchecked is Unchecked.NOT_ASKED
    if was_skipped and known and known.run_key == key and known.result.was_run:
        result = _with_verdict(result, known.result)
    return Row(
        name,
        variant,
        arch,
        result,
        study.expects(name, variant, result.status),
        key,
        *files,
        attached or None,
    )


@lru_cache(maxsize=64)
def _as_stored(signature: Signature) -> Signature:
    """Without what only the check uses, so that an unchanged row equals the one that was read back."""
    return Signature.from_json(signature.to_json())


def _with_verdict(unchecked: Result, checked: Result) -> Result:
    """What a check found holds as long as the code and the case do."""

    def with_counts(figures: Figures, earlier: Figures) -> Figures:
        stages = "executed", "counters", "totals", "predicted"
        return structs.replace(figures, **{stage: getattr(earlier, stage) for stage in stages})

    kernels = {name: with_counts(own, checked.kernels[name]) for name, own in unchecked.kernels.items()}
    figures = with_counts(unchecked.figures, checked.figures)
    return structs.replace(
        unchecked,
        failure=checked.failure,
        hazards=checked.hazards,
        printed=checked.printed,
        figures=figures,
        kernels=kernels,
    )


def code_file(benchmark: str, text: str, kind: str) -> str | None:
    return f"code/{benchmark}/{code_name(text)}.{kind}" if text else None


def _attachment_file(content: bytes) -> str:
    return f"code/{code_name(content)}.bin"


def _files(study: Study, results: Results) -> Iterator[tuple[str, bytes]]:
    for benchmark in study.benchmarks.values():
        yield from zip(record(benchmark, study.seed).paths, benchmark.sources.files.values(), strict=True)
    for (name, _), result in results.items():
        for kind, text in (("ptx", result.ptx), ("sass", result.sass)):
            if file := code_file(name, text, kind):
                yield file, text.encode()
        yield from ((_attachment_file(content), content) for content in result.attachments.values())


def _refuse_mixture(
    path: Path,
    rows: Iterable[Row],
    made: list[Row],
    records: dict[str, StoredBenchmark],
    foreign: Collection[Key],
) -> None:
    compilers = {
        route(records[row.benchmark], row.variant): row.result for row in made if row.result.compiler
    }
    for row in rows:
        toolchain, own = row.variant.toolchain, row.result
        current = compilers.get(route(records[row.benchmark], row.variant), own) if own.compiler else own
        if row.arch != made[0].arch:
            clash = f"for {row.arch}"
        elif (own.compiler, own.compiler_flags) != (current.compiler, current.compiler_flags):
            clash = f"from another build of {toolchain} ({own.compiler}, {own.compiler_flags or 'no flags'})"
        elif row.key in foreign:
            clash = f"from another build of {toolchain}, which gave other code,"
        else:
            continue
        raise UsageError(
            f"{path} has rows {clash} that this build would leave, such as {row.name}. "
            "Build those too, choose another folder, or drop them with --fresh."
        )


def _times_given_up(old: Folder, new: Folder, policy: Policy) -> list[Row]:
    """The rows whose times `new` lacks, once they are moved or the caller has given them up."""
    timed = timed_rows(old)
    still = {row.key for row in timed_rows(new)} if timed else set()
    lost = [row for row in timed if row.key not in still]
    rows = {row.key: row for row in new.rows}
    unasked = [row for row in lost if row.key in rows or not policy.fresh]
    if lost and policy.move_times:
        for name in dict.fromkeys(row.benchmark for row in lost):
            write_atomically(
                times.path_of(policy.move_times, name), times.path_of(old.path, name).read_bytes()
            )
        old.with_rows(lost).copy_to(policy.move_times)
    elif unasked and not policy.drop_times:
        raise UsageError(
            f"{old.path} is unchanged, since this build would drop the times of "
            f"{counted(len(unasked), 'row')}:\n"
            + listed([f"{row.name}: {_what_changed(row, rows.get(row.key))}" for row in unasked])
            + "\nBuild into another folder, move those rows out with --move-times DIR, or give --drop-times."
        )
    return lost


def _what_changed(row: Row, successor: Row | None) -> str:
    if successor is None:
        return "its benchmark has changed, and this build cannot make the row again"
    if not successor.result.status.has_code:
        return f"it is now {successor.result.status}: {successor.result.detail.splitlines()[0]}"
    return "its PTX has changed" if successor.ptx_file != row.ptx_file else "its case or seed has changed"


def listed(lines: list[str]) -> str:
    """Indented, and cut short where there are very many."""
    rest = [f"and {len(lines) - _ROWS_NAMED:,} more"] if len(lines) > _ROWS_NAMED else []
    return "\n".join(f"  {line}" for line in [*lines[:_ROWS_NAMED], *rest])


def _provenance() -> dict[str, str]:
    return {
        "ptxlab": ptxlab.__version__,
        "ptxlab_code": cache.own_code(data=("include/**/*", "support/**/*")),
        "built": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "host": f"{platform.system()} {platform.machine()}",
    }
