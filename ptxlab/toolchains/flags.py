"""The flags that data/flags.toml lists for a toolchain's compiler."""

import msgspec

from ptxlab import paths
from ptxlab.toolchains import Toolchain
from ptxlab.toolchains.gcc.abi import Gcc
from ptxlab.toolchains.llvm.clang import Clang
from ptxlab.toolchains.nvidia.nvrtc import Nvrtc

_KINDS = {"gcc": Gcc, "clang": Clang, "nvrtc": Nvrtc}


class Flags(msgspec.Struct, frozen=True):
    lines: tuple[str, ...] = ()
    cures: tuple[str, ...] = ()
    first: tuple[str, ...] = ()


def flags_of(toolchain: Toolchain) -> Flags:
    """A toolchain that reads no source, such as a file of PTX, has none."""
    tables = msgspec.toml.decode((paths.DATA / "flags.toml").read_bytes(), type=dict[str, Flags])
    return next((tables[name] for name, kind in _KINDS.items() if isinstance(toolchain, kind)), Flags())
