"""Debian's packages, fetched through the machine's own sources and unpacked without root."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from ptxlab.toolchains import tools

_CONFIGURATION = Path("/etc/apt")


def run(command: tools.Command, cwd: Path) -> str:
    """With no time limit, since a download takes what it takes."""
    with tools.process_group() as group:
        done = subprocess.run(
            ["env", "LC_ALL=C", *map(str, command)], cwd=cwd, process_group=group, input="",
            capture_output=True, errors="replace",
        )  # fmt: skip
    if done.returncode:
        said = " ".join(done.stderr.strip().splitlines()[-3:])
        raise tools.MissingTool(f"{Path(command[0]).name} failed: {said}")
    return done.stdout


class Apt:
    """apt-get with lists of its own in `folder`, where it also leaves what it downloads."""

    def __init__(self, folder: Path) -> None:
        self._program = tools.find("apt-get", "the packages come from Debian")
        self._folder = folder
        for name in ("lists/partial", "archives/partial", "sources"):
            (folder / name).mkdir(parents=True)
        for file in (_CONFIGURATION / "sources.list", *_CONFIGURATION.glob("sources.list.d/*")):
            if file.suffix in (".list", ".sources") and file.is_file():
                (folder / "sources" / file.name).write_text(with_source_packages(file.read_text()))

    def update(self) -> None:
        """One source that does not answer need not stop the others. A package that is then missed says so."""
        tools.run([*self._command, "update"], self._folder, check=False)

    def not_installed(self, packages: Sequence[str]) -> list[str]:
        """Those of the packages and of all that they depend on which the machine has in no version."""
        plan = run(
            [*self._command, "--simulate", "--no-install-recommends", "install", *packages], self._folder
        )
        return re.findall(r"(?m)^Inst (\S+) \(", plan)

    def unpack(self, packages: Sequence[str], root: Path) -> None:
        run([*self._command, "download", *packages], self._folder)
        for file in sorted(self._folder.glob("*.deb")):
            run(["dpkg-deb", "--extract", file, root], self._folder)
            file.unlink()

    def upstream_archive(self, source_package: str) -> Path:
        run([*self._command, "source", "--tar-only", source_package], self._folder)
        return next(self._folder.glob("*.orig.tar.*"))

    @property
    def _command(self) -> list[str | Path]:
        settings = {
            "Dir::Etc::SourceList": "/dev/null", "Dir::Etc::SourceParts": self._folder / "sources",
            "Dir::State::Lists": self._folder / "lists", "Dir::Cache": self._folder,
            "Dir::Cache::pkgcache": "pkgcache.bin", "Debug::NoLocking": "true", "Acquire::Languages": "none",
        }  # fmt: skip
        return [self._program, "-q", *(f"-o{name}={value}" for name, value in settings.items())]


def with_source_packages(sources: str) -> str:
    """A file of apt's sources, in either format, with `deb-src` wherever it has `deb`."""
    sources = re.sub(r"(?im)^types:.*", "Types: deb deb-src", sources)
    return re.sub(
        r"(?m)^[ \t]*deb([ \t].*)", r"deb\1\ndeb-src\1", re.sub(r"(?m)^[ \t]*deb-src.*", "", sources)
    )
