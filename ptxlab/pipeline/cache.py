"""The work of each stage, under a key made of everything that went into it."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from io import FileIO
from pathlib import Path
from typing import Generic, TypeVar, cast

from ptxlab import paths
from ptxlab.errors import Error
from ptxlab.files import digest, write_atomically

Value = TypeVar("Value")

# The parts of the package that have a say in every stage.
_COMMON = ("*.py", "ptx/**/*.py", "pipeline/stages/*.py", "results/records.py")


@dataclass(frozen=True)
class Cache(Generic[Value]):
    """One stage's entries. `code` and `data` are patterns for the files of ptxlab that it depends on."""

    stage: str
    code: tuple[str, ...]
    data: tuple[str, ...] = ()

    def get(self, key: tuple[object, ...]) -> Value | None:
        """A damaged entry is only a miss."""
        try:
            with FileIO(self._path(key)) as file:
                stored = file.readall()
        except OSError:
            return None
        check, _, content = stored.partition(b"\n")
        return pickle.loads(content) if check == digest(content).encode() else None

    def put(self, key: tuple[object, ...], value: Value) -> Value:
        """A cache that cannot be written costs time, not the run."""
        content = pickle.dumps(value)
        with suppress(Error):
            write_atomically(Path(self._path(key)), digest(content).encode() + b"\n" + content)
        return value

    def made(self, key: tuple[object, ...], make: Callable[[], Value]) -> Value:
        """The entry, made now if need be. An error is never kept, since it may lie in the machine."""
        found = self.get(key)
        return self.put(key, make()) if found is None else found

    @cached_property
    def version(self) -> str:
        return own_code((*_COMMON, *self.code), self.data)

    def _path(self, key: tuple[object, ...]) -> str:
        name = digest(self.version, *key)
        return f"{paths.cache()}/built/{self.stage}-{name[0]}/{name[1:]}"


class Once:
    """Within one task, what is asked for again is not made again, and what has failed does not run again."""

    def __init__(self) -> None:
        self._done: dict[object, object] = {}

    def __call__(self, key: object, make: Callable[[], Value]) -> Value:
        if key not in self._done:
            try:
                self._done[key] = make()
            except Exception as error:
                self._done[key] = error
        if isinstance(done := self._done[key], Exception):
            raise done
        return cast(Value, done)


def own_code(code: tuple[str, ...] = ("**/*.py",), data: tuple[str, ...] = ()) -> str:
    """A hash of some of the package's files."""
    return digest(*map(partial(_hashed, paths.PACKAGE), code), *map(partial(_hashed, paths.DATA), data))


@cache
def _hashed(folder: Path, pattern: str) -> str:
    return digest(*(file.read_bytes() for file in sorted(folder.glob(pattern)) if file.is_file()))
