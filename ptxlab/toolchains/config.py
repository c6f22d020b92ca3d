"""Named toolchains: a kind, a path and flags, from a study or a ptxlab.toml."""

import os
import shlex
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import msgspec

from ptxlab.errors import UsageError, choose

FILE = "ptxlab.toml"


class _Table(msgspec.Struct):
    kind: str
    path: str = ""
    flags: str | tuple[str, ...] = ()


_WANTED = {
    "kind": 'toolchain {!r} needs a kind, such as "gcc", "clang" or "clang@19"',
    "path": "the path of toolchain {!r} must be a string",
    "flags": "the flags of toolchain {!r} must be a string or a list of strings",
}


def settings(name: str, entry: object, base: Path) -> tuple[str, Path | None, tuple[str, ...]]:
    """The kind, path and flags in a toolchain's table. A relative path starts at `base`."""
    if not isinstance(entry, Mapping):
        raise UsageError(f"toolchain {name!r} must be a table with the keys {', '.join(_WANTED)}")
    given = {choose("toolchain key", key, _WANTED): v for key, v in entry.items() if v is not None}
    try:
        table = msgspec.convert(msgspec.to_builtins(given, enc_hook=os.fspath), _Table)
        flags = tuple(shlex.split(table.flags)) if isinstance(table.flags, str) else table.flags
    except msgspec.ValidationError as error:
        raise UsageError(next(_WANTED[key] for key in _WANTED if key in str(error)).format(name)) from None
    except ValueError as error:
        raise UsageError(f"the flags of toolchain {name!r} cannot be split: {error}") from None
    return table.kind, _located(table.path, base) if table.path else None, flags


def _located(path: str, base: Path) -> Path:
    """A bare name that is not in `base` is a program on PATH, as in a shell."""
    typed = os.path.expandvars(path)
    place = base.absolute() / Path(typed).expanduser()
    return place if "/" in typed or place.exists() else Path(typed)


def files() -> list[Path]:
    """The user's own file, then the nearest one from the working folder upwards, which overrides it."""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "ptxlab" / FILE
    above = (folder / FILE for folder in (Path.cwd(), *Path.cwd().parents))
    nearest = next((path for path in above if path.is_file() and _is_trusted(path)), None)
    return [path for path in (user, nearest) if path and path.is_file()]


def _is_trusted(path: Path) -> bool:
    """The file names programs to run, so it, a link to it and its folder must be the user's or root's."""
    owners = {path.stat().st_uid, path.lstat().st_uid, path.parent.stat().st_uid}
    if strangers := owners - {os.geteuid(), 0}:
        _say_once(f"ptxlab: ignoring {path}, since user {min(strangers)} owns it or its folder")
    return not strangers


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)


def tables(path: Path) -> dict[str, object]:
    """The `[toolchains.NAME]` tables of a configuration file."""
    try:
        document = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise UsageError(str(error)) from None
    found = {choose("table", key, ["toolchains"]): value for key, value in document.items()}
    if not isinstance(found.setdefault("toolchains", {}), dict):
        raise UsageError("each toolchain must be a table, as in [toolchains.NAME]")
    return dict(found["toolchains"])
