"""Named toolchains: a kind, a path and flags, from a study or a ptxlab.toml."""

import os
import shlex
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ptxlab.errors import UsageError, choose

FILE = "ptxlab.toml"
_KEYS = ("kind", "path", "flags")


def settings(name: str, entry: Any, base: Path) -> tuple[str, Path | None, tuple[str, ...]]:
    """The kind, path and flags in a toolchain's table. A relative path starts at `base`."""
    if not isinstance(entry, Mapping):
        raise UsageError(f"toolchain {name!r} must be a table with the keys {', '.join(_KEYS)}")
    given = {choose("toolchain key", key, _KEYS): value for key, value in entry.items()}
    kind, path, flags = given.get("kind"), given.get("path"), given.get("flags", ())
    if not isinstance(kind, str):
        raise UsageError(f'toolchain {name!r} needs a kind, such as "gcc", "clang" or "clang@19"')
    if not isinstance(path, str | Path | None):
        raise UsageError(f"the path of toolchain {name!r} must be a string")
    try:
        flags = shlex.split(flags) if isinstance(flags, str) else flags
    except ValueError as error:
        raise UsageError(f"the flags of toolchain {name!r} cannot be split: {error}") from None
    if not isinstance(flags, list | tuple) or not all(isinstance(flag, str) for flag in flags):
        raise UsageError(f"the flags of toolchain {name!r} must be a string or a list of strings")
    return kind, _located(path, base) if path else None, tuple(flags)


def _located(path: str | Path, base: Path) -> Path:
    """A bare name that is not in `base` is a program on PATH, as in a shell."""
    typed = os.path.expandvars(path)
    place = base.absolute() / Path(typed).expanduser()
    return place if "/" in typed or place.exists() else Path(typed)


def files() -> list[Path]:
    """The user's own file, then the nearest one from the working folder upwards, which overrides it."""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser() / "ptxlab" / FILE
    nearest = [folder / FILE for folder in (Path.cwd(), *Path.cwd().parents) if (folder / FILE).is_file()]
    return [user] * user.is_file() + nearest[:1]


def tables(path: Path) -> dict[str, Any]:
    """The `[toolchains.NAME]` tables of a configuration file."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(str(error)) from None
    found = {choose("table", key, ["toolchains"]): value for key, value in document.items()}
    if not isinstance(found.setdefault("toolchains", {}), dict):
        raise UsageError("each toolchain must be a table, as in [toolchains.NAME]")
    return found["toolchains"]
