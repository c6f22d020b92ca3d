"""Building the library that a hosted program loads, on first use."""

from collections.abc import Iterator
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import CompileError, RowError
from ptxlab.files import digest, write_atomically
from ptxlab.hosting.api import Api
from ptxlab.hosting.channel import PROTOCOL
from ptxlab.hosting.driver import Driver
from ptxlab.toolchains import tools

_SOURCE = paths.DATA / "shim" / "shim.c"
_FLAGS = ("-shared", "-fPIC", "-O1", "-s", "-fno-asynchronous-unwind-tables", f"-DPROTOCOL={PROTOCOL}")
# Later versions of these differ from the first only in arguments that are not looked at.
_LATER_VERSIONS = {"cuCtxCreate": ("_v3", "_v4")}


def folder(api: type[Api] = Driver) -> Path:
    """A folder for LD_LIBRARY_PATH, with the library under each of its names."""
    place = paths.cache() / "shims" / digest(_SOURCE.read_bytes(), _FLAGS, api.files, api.entry_points())
    if not all((place / name).exists() for name in api.files):
        install(_compiled(api), place, api)
    return place


def binary(api: type[Api] = Driver) -> bytes:
    """The library, to be stored for a machine that has no C compiler."""
    return (folder(api) / api.files[0]).read_bytes()


def install(library: bytes, place: Path, api: type[Api] = Driver) -> None:
    """The names are links to one file, since a process that loads two copies would get two devices."""
    soname, *others = api.files
    write_atomically(place / soname, library)
    for name in others:
        try:
            (place / name).symlink_to(soname)
        except FileExistsError:  # another process is installing it too
            continue


def _compiled(api: type[Api]) -> bytes:
    compiler = tools.find("gcc", "ptxlab builds its stand-in for the CUDA driver with it")
    with tools.scratch() as scratch:
        (scratch / "entries.h").write_text("\n".join(_entries(api)))
        linking = [f"-Wl,-soname,{api.files[0]}", "-Wl,-z,nodelete", "-pthread", "-ldl"]
        try:
            tools.run([compiler, *_FLAGS, "-I.", _SOURCE, "-o", "shim.so", *linking], scratch)
        except CompileError as error:
            raise RowError(f"cannot build the stand-in for {api.files[0]}: {error}") from None
        return (scratch / "shim.so").read_bytes()


def _entries(api: type[Api]) -> Iterator[str]:
    names = sorted({*api.entry_points(), *api.lacking()})
    for name in names:
        yield f"ENTRY({name})"
        aliases = (name + suffix for suffix in ("_v2", *_LATER_VERSIONS.get(name, ())))
        yield from (f"ALIAS({alias}, {name})" for alias in aliases if alias not in names)
