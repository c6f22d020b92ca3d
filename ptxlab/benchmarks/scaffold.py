"""A new benchmark to start from."""

import os
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import UsageError

TEMPLATE = paths.DATA / "template"


def new(folder: str | os.PathLike[str]) -> list[Path]:
    """Write a working benchmark into a folder that is new or empty, and return its files."""
    folder = Path(folder).expanduser()
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"{folder} already holds files; choose another name")
        folder.mkdir(parents=True, exist_ok=True)
        written = [folder / name for name in ("kernel.c", "case.py")]
        for path in written:
            path.write_bytes((TEMPLATE / path.name).read_bytes())
    except OSError as error:
        raise UsageError(f"cannot write a benchmark to {folder}: {error.strerror}") from None
    return written
