"""Writing a report among files that may be somebody else's.

A list beside the page names what the last report wrote. Only those files are replaced without being asked,
and one that is no longer due, such as a table of times that a rebuild has dropped, goes if nobody edited it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ptxlab.errors import UsageError
from ptxlab.files import digest, write_atomically

LIST = "report-files.json"
_OWN_NAME = re.compile(r"(tables|figures)/[\w-]+\.\w+|report\.html")


def write(folder: Path, files: Mapping[str, str | bytes], force: bool) -> None:
    if strange := [name for name in files if not _OWN_NAME.fullmatch(name)]:
        raise UsageError(f"{strange[0]!r} cannot name a file of a report")
    earlier = _listed(folder / LIST)
    foreign = [name for name in files if name not in (earlier or {}) and (folder / name).exists()]
    foreign += [LIST] * (earlier is None)
    if foreign and not force:
        raise UsageError(
            f"{folder / foreign[0]} was not written by ptxlab report; move it, choose another folder "
            "with -o, or replace it with --force"
        )
    digests = {name: digest(content) for name, content in files.items()}
    stale = {name: known for name, known in (earlier or {}).items() if name not in files}
    # Listed first, so that an interrupted report still owns what it has written.
    _save(folder, digests | stale)
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name, known in stale.items():
        with suppress(OSError):
            if digest((folder / name).read_bytes()) == known:
                (folder / name).unlink()
    _save(folder, digests)


def _listed(path: Path) -> dict[str, str] | None:
    """The digest of each file of the last report, or None where the list is not a report's."""
    try:
        return {n: d for n, d in json.loads(path.read_bytes())["written"].items() if _OWN_NAME.fullmatch(n)}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _save(folder: Path, digests: Mapping[str, str]) -> None:
    write_atomically(folder / LIST, json.dumps({"written": digests}, indent=1) + "\n")
