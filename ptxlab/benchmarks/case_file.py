"""Running a benchmark's case.py, and seeing which files it reads."""

from __future__ import annotations

import os
import site
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

from ptxlab import paths
from ptxlab.benchmarks.case import BadCase, poisoning
from ptxlab.errors import Error

_MODULE = "ptxlab_case"
# The sets that are collecting file names just now.
_listeners: list[set[str]] = []


@contextmanager
def running(code: bytes, path: Path, family: str) -> Iterator[ModuleType]:
    """`code` as the module at `path`. Whatever goes wrong, in the body too, is a BadCase with the line.

    It can import its neighbours. The user's own modules are forgotten afterwards and leave no bytecode, so
    the next run sees any edit to them.
    """
    with poisoning():
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        module.__file__ = str(path)
        known, wrote_none = set(sys.modules), sys.dont_write_bytecode
        sys.path.insert(0, str(path.parent))
        sys.dont_write_bytecode = True
        try:
            exec(compile(code, path, "exec", dont_inherit=True), vars(module))
            yield module
        except (Exception, SystemExit) as error:
            lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
            where = f", line {lines[-1]}" if lines else ""
            cause = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}"
            raise BadCase(f"{family}/case.py{where}: {cause.replace(f'{path.parent}/', '')}") from error
        finally:
            sys.dont_write_bytecode = wrote_none
            sys.path.remove(str(path.parent))
            sys.path_importer_cache.pop(str(path.parent), None)
            _forget(sys.modules.keys() - known)


def _forget(names: set[str]) -> None:
    places = {name: _place_of(sys.modules[name]) for name in names}
    for name, place in places.items():
        if place and _is_users(place) and not place.endswith(".so"):
            del sys.modules[name]
            for listener in _listeners:
                listener.add(place)


def _place_of(module: ModuleType) -> str | None:
    """A module's file, or the folder of a package that has no __init__.py."""
    fields = getattr(module, "__dict__", {})
    return fields.get("__file__") or next(iter(fields.get("__path__", ())), None)


@contextmanager
def noting_reads(files: set[Path]) -> Iterator[None]:
    """Add to `files` each file of the user's that Python opens for reading or imports meanwhile."""
    _install_hook()
    _listeners.append(names := set[str]())
    try:
        yield
    finally:
        _listeners.pop()
        wanted = (name for name in names if _is_users(name) and not name.endswith(".pyc"))
        files.update(filter(Path.is_file, map(Path, wanted)))


@cache
def _install_hook() -> None:
    def hook(event: str, arguments: tuple[object, ...]) -> None:
        if _listeners and event == "open":
            name, _, flags = arguments
            if (
                isinstance(name, str | bytes | os.PathLike)
                and isinstance(flags, int)
                and not flags & os.O_WRONLY
            ):
                _listeners[-1].add(os.path.normpath(Path.cwd() / os.fsdecode(name)))

    sys.addaudithook(hook)


def _is_users(name: str) -> bool:
    """Whether a file belongs neither to the system, nor to Python and its installed packages."""
    libraries = [Path(os.__file__).parent, paths.PACKAGE, *site.getsitepackages(), site.getusersitepackages()]
    roots = (*(f"{folder}/" for folder in libraries), "/proc/", "/sys/", "/dev/", "/etc/", "/usr/share/")
    return not name.startswith(roots) or name.startswith((f"{paths.CORPUS}/", "/dev/shm/"))
