"""OpenMP programs through clang's own driver, with libomptarget."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ptxlab.errors import Unsupported
from ptxlab.files import digest, stamp
from ptxlab.toolchains import tools
from ptxlab.toolchains.base import Identity
from ptxlab.toolchains.languages import Language
from ptxlab.toolchains.llvm.clang import Clang
from ptxlab.toolchains.nvidia.libraries import Shared
from ptxlab.toolchains.offload import clang_runtime, preloads, regions
from ptxlab.toolchains.offload.base import BINARY, Built, Job, Runtime, Session
from ptxlab.toolchains.offload.image import DeviceImage

_LIBDEVICE = Shared("libdevice.10.bc", "nvidia-nvvm", ("nvvm/libdevice",))
# What is left of the device runtime and of libdevice after they have been inlined.


@dataclass(frozen=True)
class ClangBuilder:
    """A toolchain with a path is an LLVM that has its own offload runtimes. Any other means Debian's."""

    toolchain: Clang

    @cached_property
    def _program(self) -> Path:
        if self.toolchain.path:
            return self.toolchain.program.resolve()
        if self.toolchain.release.partition(".")[0] not in ("", clang_runtime.RELEASE):
            raise Unsupported(
                f"conda-forge's clang {self.toolchain.release} has no offload runtime; programs are built by "
                f"clang {clang_runtime.RELEASE}, or by a toolchain whose path is an LLVM that has one"
            )
        return clang_runtime.prefix() / "bin" / "clang"

    @cached_property
    def runtime(self) -> Runtime:
        libraries = self._program.parents[1] / "lib"
        if not self.toolchain.path:
            return Runtime(folders=tuple(clang_runtime.library_folders()))
        found = [*libraries.glob("libomptarget.so*"), *libraries.glob("*-linux-gnu/libomptarget.so*")]
        if not found:
            raise Unsupported(f"{self._program} has no offload runtime: {libraries} holds no libomptarget.so")
        return Runtime(folders=(found[0].parent,))

    @cached_property
    def identity(self) -> Identity:
        if self.toolchain.path:
            own = self.toolchain.identity
            runtimes = [path for folder in self.runtime.folders for path in sorted(folder.glob("libomp*"))]
            return Identity(own.label, digest(own.fingerprint, [stamp(path) for path in runtimes]))
        banner = tools.run(["env", f"LD_LIBRARY_PATH={self._search_path}", self._program, "--version"]).stdout
        version = banner.partition("clang version ")[2].split()[0]
        named = [stamp(flag.rpartition("=")[2]) for flag in self.toolchain.flags]
        return Identity(f"clang {version} (Debian)", digest(version, stamp(self._program), named))

    @property
    def _search_path(self) -> str:
        folders = filter(None, [*self.runtime.folders, os.environ.get("LD_LIBRARY_PATH")])
        return os.pathsep.join(map(str, folders))

    def build(self, job: Job) -> Built:
        job = replace(job, flags=(*job.flags, *self.toolchain.flags))
        # clang puts each file's device and inode into its entries' names. The library makes those constant.
        files = (path.stat() for path in sorted(job.root.rglob("*")) if path.is_file())
        numbered = "".join(f"<{file.st_dev}:{file.st_ino}>" for file in files)
        library = preloads.library("file_ids")
        searched = os.pathsep.join([self._search_path, str(library.parent)])
        session = Session(
            job, {"LD_LIBRARY_PATH": searched, "LD_PRELOAD": library.name, "PTXLAB_FILES": numbered}
        )
        offload = [f"--offload-arch={job.arch}", "-foffload-lto", f"--cuda-path={_cuda_in(job.folder)}"]
        binary = self._linked(
            session, [f"-{job.opt}", *offload, "-Wno-unknown-cuda-version"], "-Wl,--save-temps"
        )
        # nvlink notes its options in the cubin, and one is a path of this machine.
        home = os.fsencode(self._program.parents[1])
        binary = binary.replace(b"-L " + home, b"-L " + b"." * len(home))
        written = sorted(job.folder.glob(f"{BINARY}.nvptx64.{job.arch}.s"))
        image = DeviceImage.split(written[0].read_text(errors="replace") if written else "")
        found = {entry: region for entry in image.kernels if (region := regions.of_clang(entry))}
        return session.built(binary, image.text, regions.named(found))

    def build_for_host(self, job: Job) -> Built:
        offloading = ("--offload-", "-fopenmp-targets", "-foffload", "-fopenmp-offload-mandatory")
        flags = (flag for flag in (*job.flags, *self.toolchain.flags) if not flag.startswith(offloading))
        session = Session(replace(job, flags=tuple(flags)), {"LD_LIBRARY_PATH": self._search_path})
        return session.built(self._linked(session, [f"-{job.opt}"], "-lomptarget"), "", {})

    def _linked(self, session: Session, options: list[str], *libraries: str) -> bytes:
        drivers = {Language.C: self._program, Language.CXX: self._program.with_name("clang++")}
        folders = [self._program.parents[1] / "lib", *self.runtime.folders]
        search = [word for folder in folders for word in ("-L", folder)]
        return session.compile_and_link(
            drivers, ["-fopenmp", *options, "-Qunused-arguments"], [*search, *libraries]
        )


def _cuda_in(folder: Path) -> str:
    """Just enough of a CUDA toolkit for clang to accept it, made of links to ptxlab's own tools."""
    toolkit = folder / "ptxlab-cuda"
    for name in ("bin", "include", "lib64", "nvvm"):
        (toolkit / name).mkdir(parents=True)
    for name in ("ptxas", "nvlink"):
        (toolkit / "bin" / name).symlink_to(tools.find(name))
    (toolkit / "nvvm" / "libdevice").symlink_to(_LIBDEVICE.find().parent)
    return toolkit.name
