"""Adding a build to a results folder.

Rows of earlier builds stay, unless their benchmark's source has changed. A folder never mixes architectures,
nor two compilers under one name.
"""

from __future__ import annotations

import fcntl
import json
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import ptxlab
from ptxlab.benchmarks.benchmark import Benchmark
from ptxlab.errors import UsageError
from ptxlab.files import write_atomically
from ptxlab.pipeline import cache
from ptxlab.pipeline.study import Study
from ptxlab.results.folder import MANIFEST, Entry, Folder, Row, code_name, key


def prepare(path: Path) -> Folder:
    """The folder as it is, or a new empty one: a bad place should be refused before the work, not after."""
    with _locked(path):
        if not (path / MANIFEST).exists():
            Folder(path).save()
        return Folder.open(path)


def store(path: Path, study: Study, entries: list[Entry], fresh: bool) -> Folder:
    """With `fresh`, the folder then holds this build's rows alone."""
    with _locked(path):
        old, new = Folder.open(path), Folder(path)
        contents: dict[str, bytes] = {}
        records = {name: _record(benchmark, study.seed) for name, benchmark in study.benchmarks.items()}
        for name, benchmark in study.benchmarks.items():
            contents |= {f"{records[name]['folder']}/{n}": c for n, c in benchmark.sources.files.items()}
        rows = {key(entry.row): _row(entry, contents) for entry in entries}
        unchanged = {name for name, record in old.benchmarks.items() if records.get(name, record) == record}
        earlier = {key(row): row for row in old.rows if row["benchmark"] in unchanged}
        # That a compiler is missing here says nothing of what it made before.
        missing = [k for k, row in rows.items() if "compiler" not in row and k in earlier]
        rows |= {k: earlier[k] for k in missing if earlier[k]["arch"] == rows[k]["arch"]}
        kept = {} if fresh else {k: row for k, row in earlier.items() if k not in rows}
        _refuse_mixture(path, list(kept.values()), list(rows.values()))
        merged = list((earlier | rows).values()) if kept else list(rows.values())
        order = {name: place for place, name in enumerate(dict.fromkeys(row["benchmark"] for row in merged))}
        new.rows = sorted(merged, key=lambda row: order[row["benchmark"]])
        new.benchmarks = {name: (old.benchmarks | records)[name] for name in order}
        new.study = {name: getattr(study, name) for name in ("name", "description", "baseline", "measure")}
        for name, content in contents.items():
            if not _holds(path / name, content):
                write_atomically(path / name, content)
        if (new.rows, new.benchmarks, new.study) == (old.rows, old.benchmarks, old.study):
            return old
        new.provenance = _provenance()
        new.save()
        for name in old.files() - new.files():
            _remove(old, name)
        return new


def _record(benchmark: Benchmark, seed: int) -> dict[str, Any]:
    sources = benchmark.sources
    record = {name: value for name, value in vars(benchmark).items() if name not in ("name", "sources")}
    return record | {
        "tags": list(benchmark.tags),
        "seed": seed,
        "folder": f"sources/{benchmark.family}-{sources.digest[:8]}",
        "files": list(sources.files),
        "kernel": sources.kernel,
        "digest": sources.digest,
    }


def _row(entry: Entry, contents: dict[str, bytes]) -> Row:
    row = entry.row | {"signature": entry.signature and json.dumps(entry.signature, separators=(",", ":"))}
    for kind, text in (("ptx", entry.ptx), ("sass", entry.sass)):
        if text:
            row[f"{kind}_file"] = file = f"code/{row['benchmark']}/{code_name(text)}.{kind}"
            contents[file] = text.encode()
    return {name: value for name, value in row.items() if value is not None and value != ""}


def _refuse_mixture(path: Path, kept: list[Row], rows: list[Row]) -> None:
    compilers = {row["toolchain"]: row["compiler_id"] for row in rows if "compiler_id" in row}
    for row in kept:
        compiler = row.get("compiler_id")
        if row["arch"] != rows[0]["arch"]:
            clash = f"for {row['arch']}"
        elif compiler and compiler != compilers.get(row["toolchain"], compiler):
            clash = f"from another build of {row['toolchain']}, or with other flags,"
        else:
            continue
        raise UsageError(
            f"{path} has rows {clash} that this build would leave, such as {'/'.join(key(row))}. "
            "Build those too, choose another folder, or drop them with --fresh."
        )


def _holds(path: Path, content: bytes) -> bool:
    with suppress(OSError):
        return path.read_bytes() == content
    return False


def _remove(folder: Folder, name: str) -> None:
    """A file that ptxlab wrote, and the folders that this leaves empty."""
    if name.startswith(("code/", "sources/")):
        with suppress(OSError, UsageError):
            folder.inside(name).unlink()
            for parent in Path(name).parents[:-1]:
                (folder.path / parent).rmdir()


def _provenance() -> dict[str, Any]:
    return {
        "ptxlab": ptxlab.__version__,
        "ptxlab_code": cache.own_code(),
        "built": datetime.now(UTC).isoformat(timespec="seconds"),
        "python": platform.python_version(),
        "host": f"{platform.system()} {platform.machine()}",
    }


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    try:
        path.mkdir(parents=True, exist_ok=True)
        handle = os.open(path, os.O_RDONLY)
    except OSError as error:
        raise UsageError(f"cannot use {path} as a results folder: {error.strerror}") from None
    try:
        with suppress(OSError):  # some network file systems have no locks
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
