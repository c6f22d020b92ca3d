"""Writing files so that a reader never sees half of one, and naming content."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from ptxlab.errors import Error


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file whole or not at all, whatever interrupts: a kill, a full disk, another writer."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(content.encode() if isinstance(content, str) else content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Error(f"cannot write {path}: {error.strerror}") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock file, waiting for any other process that does."""
    from filelock import FileLock

    lock = FileLock(path, fallback_to_soft=False)
    try:
        lock.acquire()
    except (OSError, NotImplementedError) as error:
        raise Error(f"cannot lock {path}: {error}") from error
    try:
        yield
    finally:
        lock.release()


def digest(*parts: object) -> str:
    """A short name for bytes, text, and values whose `repr` says all that there is to say about them."""
    hashed = hashlib.sha256()
    for part in parts:
        content = (
            part if isinstance(part, bytes) else (part if isinstance(part, str) else repr(part)).encode()
        )
        hashed.update(len(content).to_bytes(8))
        hashed.update(content)
    return hashed.hexdigest()[:20]


def stamp(path: Path | str) -> tuple[int, ...]:
    """What changes whenever a file is rebuilt or replaced. Hashing a compiler would take a second."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ino
