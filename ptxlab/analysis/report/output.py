"""Writing a report among files that may be somebody else's.

A list beside the page has a digest of each file that the last report wrote. Only a file that is still as
listed is replaced without being asked, or removed once it is no longer due.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from ptxlab.display.words import listed
from ptxlab.errors import UsageError
from ptxlab.files import digest, write_atomically

LIST = "report-files.json"
_OWN_NAME = re.compile(r"(tables|figures)/[\w-]+\.\w+|report\.html")


def write(folder: Path, files: Mapping[str, str | bytes], force: bool) -> None:
    if strange := [name for name in files if not _OWN_NAME.fullmatch(name)]:
        raise UsageError(f"{strange[0]!r} cannot name a file of a report")
    digests = {name: digest(content) for name, content in files.items()}
    earlier = _listed(folder / LIST)
    known = {*digests.items(), *(earlier or ())}
    present = {name: _digest_of(folder / name) for name, _ in known if os.path.lexists(folder / name)}
    untouched = dict(present.items() & known)
    theirs = [name for name in files if name in present and name not in untouched]
    if earlier is None:
        theirs.append(LIST)
    if theirs and not force:
        raise UsageError(
            f"in {folder}, a report would replace what has been edited or was not written by ptxlab report: "
            f"{listed(theirs)}. Move that, choose another folder with -o, or replace it with --force"
        )
    # Listed first, so that an interrupted report owns both what it wrote and what it had yet to replace.
    _save(folder, written=digests, replacing=untouched)
    for name, content in files.items():
        write_atomically(folder / name, content)
    for name in untouched.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    _save(folder, written=digests)


def _digest_of(path: Path) -> str | None:
    """None for a link, which no report makes, and for what cannot be read."""
    try:
        return None if path.is_symlink() else digest(path.read_bytes())
    except OSError:
        return None


def _listed(path: Path) -> list[tuple[str, str]] | None:
    """The files of the last report with their digests, or None where the list is not a report's."""
    try:
        stored = json.loads(path.read_bytes())
        entries = [*stored["written"].items(), *stored.get("replacing", {}).items()]
        return [(name, str(known)) for name, known in entries if _OWN_NAME.fullmatch(name)]
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return None


def _save(folder: Path, **lists: Mapping[str, str | None]) -> None:
    write_atomically(folder / LIST, json.dumps(lists, indent=1) + "\n")
