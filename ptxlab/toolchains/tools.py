"""Finding and running the programs that ptxlab drives."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from ptxlab import paths
from ptxlab.errors import CompileError, Error, RowError, Timeout
from ptxlab.files import write_atomically

Command = Sequence[str | Path]
Finished = subprocess.CompletedProcess[str]

# Far above any real compile, yet short enough that a hung compiler costs only a pause.
TIME_LIMIT_S = float(os.environ.get("PTXLAB_TOOL_SECONDS") or 120)
# Variables through which the caller's shell would add to a compiler's include path or options.
_LEAKS = (
    "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS", "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
)  # fmt: skip
# Huge pages save ptxas half its page faults, and a tenth to a fifth of its time.
_UNLESS_SET = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=4000000"}
_OUTPUT_LINES = 30
_SCRATCH: list[Path] = []


class MissingTool(RowError):
    """A program is not installed."""


def search_path() -> str:
    """Python's own environment comes first, so that it works unactivated; then NVIDIA's wheels; then PATH."""
    wheels = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")
    return os.pathsep.join([str(Path(sys.prefix, "bin")), str(wheels), os.environ.get("PATH", os.defpath)])


def find(name: str, cure: str = "run `make env`, or see `ptxlab doctor`") -> Path:
    found = shutil.which(name, path=search_path())
    if found is None:
        raise MissingTool(f"{name} was not found: {cure}")
    return Path(found).absolute()


def is_installed(name: str) -> bool:
    return shutil.which(name, path=search_path()) is not None


@contextmanager
def scratch() -> Iterator[Path]:
    """A temporary folder, of which a copy is kept if a tool that uses it fails."""
    with TemporaryDirectory(prefix="ptxlab-") as name:
        _SCRATCH.append(Path(name))
        try:
            yield Path(name)
        finally:
            _SCRATCH.remove(Path(name))


def without_scratch(text: str) -> str:
    """A tool's output without the names of temporary folders, so that it is the same on every run."""
    for folder in _SCRATCH.copy():
        text = text.replace(f"{folder}/", "")
    return text


@contextmanager
def process_group() -> Iterator[int]:
    """A process group whose members all die when the block ends, or when this process does, however killed.

    Its leader is a shell that waits for the end of a pipe which only this process holds open.
    """
    watcher = ["/bin/sh", "-c", "read line; kill -s KILL 0"]
    with subprocess.Popen(watcher, stdin=subprocess.PIPE, process_group=0) as leader:
        try:
            yield leader.pid
        finally:
            os.killpg(leader.pid, signal.SIGKILL)


def inside(place: Path, candidates: Iterable[str]) -> Path:
    """The program that a user's `place` means: itself, one of that name on PATH, or one in that folder."""
    if not place.is_dir():
        return place if place.is_absolute() else find(str(place), "give the toolchain its full path")
    names = list(candidates)
    found = next((place / name for name in names if (place / name).is_file()), None)
    if found is None:
        raise MissingTool(f"{place} has no {' or '.join(names)}")
    return found


def run(command: Command, cwd: Path | None = None, stdin: str = "", check: bool = True) -> Finished:
    """Run a tool to its end. A failure is a CompileError or a Timeout with its output and the command."""
    words = [str(word) for word in command]
    name = Path(next(word for word in words if word != "env" and not re.match(r"\w+=", word))).name
    inherited = {name: value for name, value in os.environ.items() if name not in _LEAKS}
    environment = _UNLESS_SET | inherited | {"LC_ALL": "C"}
    try:
        with process_group() as group:
            done = subprocess.run(
                words, cwd=cwd, env=environment, process_group=group, input=stdin, capture_output=True,
                encoding="utf-8", errors="replace", timeout=TIME_LIMIT_S,
            )  # fmt: skip
    except OSError as error:
        raise MissingTool(f"cannot start {words[0]}: {error.strerror}") from error
    except subprocess.TimeoutExpired as expired:
        said = (expired.stderr or b"").decode(errors="replace").splitlines()[:_OUTPUT_LINES]
        headline = f"{name} did not finish in {TIME_LIMIT_S:g} s"
        raise Timeout("\n".join([headline, *said, _reproducer(words, cwd, stdin)])) from None
    if check and done.returncode:
        output = (done.stderr.strip() or done.stdout.strip()).splitlines()
        cause = next((line for line in output if "error" in line.lower()), "")
        ending = signal.strsignal(-done.returncode) if done.returncode < 0 else None
        headline = cause or f"{name} failed ({ending or f'exit status {done.returncode}'})"
        rest = [line for line in output[:_OUTPUT_LINES] if line != cause]
        raise CompileError("\n".join([headline, *rest, _reproducer(words, cwd, stdin)]))
    return done


def _reproducer(words: list[str], cwd: Path | None, stdin: str) -> str:
    """A line to paste into a shell. The `scratch` folders that the command needs are kept in the cache."""
    parts = [str(cwd or Path.cwd()), *words]
    folders = [folder for folder in _SCRATCH.copy() if any(str(folder) in part for part in parts)]
    kept = paths.cache() / "failures" / uuid4().hex[:12]
    for number, folder in enumerate(folders):
        copy = kept / str(number)
        parts = [part.replace(str(folder), str(copy)) for part in parts]
        with suppress(OSError):  # a full disk must not hide the compiler's message
            shutil.copytree(folder, copy)
    line = f"cd {shlex.quote(parts[0])} && {shlex.join(parts[1:])}" if cwd else shlex.join(parts[1:])
    if stdin:
        with suppress(Error):
            write_atomically(kept / "stdin", stdin)
        line += f" < {shlex.quote(str(kept / 'stdin'))}"
    return f"command: {line}"


def shown(command: Command) -> str:
    """A command for a shell, without the paths that differ from one installation to the next."""
    places = {
        "$PTXLAB_PACKAGE": paths.PACKAGE, "$PTXLAB_CACHE": paths.cache(), "$CONDA_PREFIX": Path(sys.prefix),
        "$PTXLAB_DATA": paths.DATA,
    }  # fmt: skip

    def word(part: str | Path) -> str:
        if isinstance(part, Path):
            if part.parent == Path(sys.prefix, "bin"):
                return shlex.quote(part.name)
            for variable, place in places.items():
                if part.is_relative_to(place) and place != Path("/usr"):
                    return f'"{variable}"/{shlex.quote(str(part.relative_to(place)))}'
        return shlex.quote(str(part))

    return " ".join(map(word, command))
