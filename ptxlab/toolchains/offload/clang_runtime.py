"""A clang that can offload, installed into ptxlab's cache the first time that a program needs it.

conda-forge's clang has no libomptarget, so programs are built by Debian's. Debian in turn ships no device
runtime for it, which is therefore compiled from the source package, with the options of LLVM's own build.
"""

import shutil
import sys
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import RowError
from ptxlab.files import locked
from ptxlab.toolchains import tools
from ptxlab.toolchains.offload import debian

RELEASE = "22"
_LIBRARIES = (f"libllvm{RELEASE}", f"libclang-cpp{RELEASE}", f"liboffload-{RELEASE}")
_PACKAGES = (
    *_LIBRARIES, f"clang-{RELEASE}", f"clang-tools-{RELEASE}", f"libclang-common-{RELEASE}-dev",
    f"llvm-{RELEASE}", f"liboffload-{RELEASE}-dev", f"libomp-{RELEASE}-dev", "libomp5-19",
)  # fmt: skip
_PROGRAMS = ("clang", "clang++", "clang-linker-wrapper", "clang-nvlink-wrapper", "llvm-offload-binary")
_DEVICE_SOURCES = (
    "openmp/device",
    "offload/include",
    "libc/shared",
    "libc/src/__support",
    "libc/include",
    "libc/hdr",
)
_DEVICE_TARGET = ("--target=nvptx64-nvidia-cuda", "-O3", "-flto")
_DEVICE_FLAGS = (
    "-std=c++17", "-DNDEBUG", "-fvisibility=hidden", "-nogpulib", "-nostdlibinc", "-fno-rtti",
    "-fno-exceptions", "-fconvergent-functions", "-mllvm", "-vectorize-slp=false", "--cuda-feature=+ptx63",
    "-DSHARED_SCRATCHPAD_SIZE=512", "-Iopenmp/device/include", "-Ilibc", "-Ioffload/include",
)  # fmt: skip
CURE = (
    f"clang's programs need Debian's clang-{RELEASE} and liboffload-{RELEASE}, which ptxlab fetches with "
    "apt-get on Debian 12 and 13; elsewhere, name a toolchain whose path is an LLVM with its offload runtimes"
)


def _root() -> Path:
    return paths.compilers().resolve() / f"offload-clang-{RELEASE}"


def is_installed() -> bool:
    return _root().is_dir()


def prefix() -> Path:
    """The folder that holds `bin/clang`."""
    root = _root()
    if not is_installed():
        root.parent.mkdir(parents=True, exist_ok=True)
        with locked(root.with_suffix(".lock")):
            if not is_installed():
                _install(root)
    return _prefix_in(root)


def library_folders() -> list[Path]:
    """What this clang, and a program that it has built, need on their search path."""
    return _library_folders(prefix())


def _prefix_in(root: Path) -> Path:
    return root / "usr" / "lib" / f"llvm-{RELEASE}"


def _library_folders(llvm: Path) -> list[Path]:
    return sorted(llvm.parent.glob("*-linux-gnu"))


def _install(root: Path) -> None:
    """Under another name until it is whole, so that an interrupted install is done again."""
    print(f"Installing Debian's clang {RELEASE} and its offload runtime into {root}", file=sys.stderr)
    work = root.with_suffix(".partial")
    shutil.rmtree(work, ignore_errors=True)
    try:
        apt = debian.Apt(work)
        apt.update()
        apt.unpack(list(dict.fromkeys([*_PACKAGES, *apt.not_installed(_LIBRARIES)])), work / "root")
        llvm = _prefix_in(work / "root")
        for program in (llvm / "bin").iterdir():
            if program.name not in _PROGRAMS:
                program.unlink()
        _build_device_runtime(apt.upstream_archive(f"llvm-toolchain-{RELEASE}"), llvm)
        (work / "root").rename(root)
    except (RowError, OSError) as error:
        raise tools.MissingTool(f"{CURE}\n{error}") from None
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _build_device_runtime(archive: Path, llvm: Path) -> None:
    folder = archive.parent / "source"
    folder.mkdir()
    unpack = [f"--use-compress-program={tools.find('xz')} -T0", "--strip-components=1", "--no-same-owner"]
    wanted = ["--wildcards", "--no-wildcards-match-slash", *(f"*/{part}" for part in _DEVICE_SOURCES)]
    debian.run(["tar", "-xf", archive, *unpack, *wanted], folder)
    search = ":".join(map(str, _library_folders(llvm)))
    clang: tools.Command = ["env", f"LD_LIBRARY_PATH={search}", llvm / "bin" / "clang++", *_DEVICE_TARGET]
    sources = sorted(path for path in folder.glob("openmp/device/src/*.cpp") if path.stem != "Stub")
    tools.run([*clang, *_DEVICE_FLAGS, "-c", *(path.relative_to(folder) for path in sources)], folder)
    objects = [f"{path.stem}.o" for path in sources]
    tools.run(
        [*clang, "-r", "-nostdlib", "-Wl,--lto-emit-llvm", *objects, "-o", "libomptarget-nvptx.bc"], folder
    )
    tools.run(["ar", "rcSD", llvm / "lib" / "libompdevice.a", "libomptarget-nvptx.bc"], folder)
