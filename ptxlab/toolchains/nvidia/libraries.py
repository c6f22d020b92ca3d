"""NVIDIA's compiler libraries, and the commands through which ptxlab runs them."""

import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from ptxlab import paths
from ptxlab.toolchains import tools

_CURE = "run `make env`, or install NVIDIA's wheel {}"


@dataclass(frozen=True)
class Shared:
    """A shared library: its file name, its wheel, and its folder in a CUDA toolkit or conda environment."""

    file: str
    wheel: str
    folders: tuple[str, ...]

    def find(self) -> Path:
        """The copy in Python's own environment before a system's, as for programs."""
        roots = [Path(folder).parent for folder in tools.search_path().split(os.pathsep) if folder]
        for path in (root / folder / self.file for root in roots for folder in self.folders):
            if path.exists():
                return path
        raise tools.MissingTool(f"{self.file} was not found: {_CURE.format(self.wheel)}")


NVRTC = Shared("libnvrtc.so.13", "nvidia-cuda-nvrtc", ("lib", "lib64"))
NVVM = Shared("libnvvm.so.4", "nvidia-nvvm", ("lib", "nvvm/lib64"))


def script(name: str) -> list[str | Path]:
    """The command for one of this package's scripts. -P keeps its neighbours from hiding other modules."""
    return [Path(sys.executable), "-P", Path(__file__).resolve().parents[1] / name]


def nvrtc_command(library: Path, target: str) -> list[str | Path]:
    """NVRTC from standard input to standard output, with ptxlab's headers."""
    arch = f"-arch={target.replace('sm', 'compute')}"
    return [*script("nvidia/nvrtc_main.py"), library, arch, "-I", paths.INCLUDE]


def release(ptx_text: str) -> str:
    """The version of the NVIDIA compiler that wrote some PTX, from its first lines."""
    return next(iter(re.findall(r"release [\d.]+, V([\d.]+)", ptx_text)), "unknown")
