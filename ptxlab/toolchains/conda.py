"""Programs from conda-forge, installed into ptxlab's cache the first time they are asked for."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ptxlab import paths
from ptxlab.files import locked
from ptxlab.toolchains.tools import MissingTool, process_group

MANAGERS = ("micromamba", "mamba", "conda")
_COMPLETE = ".complete"  # written last, so that an interrupted install is done again


def manager() -> str:
    """The conda client on PATH, or the micromamba that `make env` put beside the environment."""
    path = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.prefix).parent / ".tools" / "bin")])
    for name in MANAGERS:
        if found := shutil.which(name, path=path):
            return found
    raise MissingTool(
        f"clang@N and `make gcc` install from conda-forge: put one of {', '.join(MANAGERS)} on PATH"
    )


def installed() -> list[str]:
    return sorted(mark.parent.name for mark in paths.compilers().glob(f"*/{_COMPLETE}"))


def install(name: str, packages: Sequence[str]) -> Path:
    """The prefix of the cached environment `name`, created from `packages` if it is not there yet."""
    prefix = paths.compilers().resolve() / name
    if name in installed():
        return prefix
    client = manager()
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix.parent / f"{name}.lock"), process_group() as group:
        if name not in installed():
            print(f"Installing {' '.join(packages)} from conda-forge into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            command = [client, "create", "-y", "-q", "-p", str(prefix), "--override-channels"]
            command += ["-c", "conda-forge", *packages]
            done = subprocess.run(command, input="", capture_output=True, text=True, process_group=group)
            if done.returncode:
                raise MissingTool(f"{client} could not install {' '.join(packages)}:\n{done.stderr.strip()}")
            (prefix / _COMPLETE).touch()
    return prefix
