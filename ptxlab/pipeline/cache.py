"""Results of work already done, under a key made of everything that went into it."""

import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from ptxlab import paths
from ptxlab.errors import Error
from ptxlab.files import digest, write_atomically

_OWN_PARTS = ("ptx", "passes", "toolchains", "cpu", "benchmarks", "pipeline")


def get(key: str) -> Any:
    """The value, or None. A damaged entry is only a miss."""
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    check, _, content = stored.partition(b"\n")
    return pickle.loads(content) if check == digest(content).encode() else None


def put(key: str, value: object) -> None:
    """A cache that cannot be written costs time, not the run."""
    content = pickle.dumps(value)
    with suppress(Error):
        write_atomically(_path(key), digest(content).encode() + b"\n" + content)


@cache
def own_code() -> str:
    """Changes with any part of ptxlab that has a say in a row."""
    files = [*paths.PACKAGE.glob("*.py"), *paths.INCLUDE.rglob("*"), *paths.SUPPORT.rglob("*")]
    files += [file for part in _OWN_PARTS for file in (paths.PACKAGE / part).rglob("*.py")]
    return digest(*(file.read_bytes() for file in sorted(files) if file.is_file()))


def _path(key: str) -> Path:
    return paths.cache() / "built" / key[:2] / key[2:]
