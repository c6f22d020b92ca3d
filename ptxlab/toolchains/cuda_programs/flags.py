"""A CUDA program's flags, which often come from a makefile for nvcc, sorted by who needs them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ptxlab.errors import Unsupported
from ptxlab.toolchains.languages import Language

# The variant decides these, or they are always on. Those of the first kind have a value.
_IGNORED_WITH_VALUE = (
    "-arch", "--gpu-architecture", "-code", "--gpu-code", "-gencode", "--generate-code", "-ccbin",
    "--compiler-bindir", "-cudart", "--cudart", "-Xptxas", "--ptxas-options", "-rdc",
)  # fmt: skip
_IGNORED = re.compile(
    r"--?(expt-)?(extended-lambda|relaxed-constexpr)|-lineinfo|--generate-line-info|-m64|-fopenmp"
    r"|-Wno-deprecated-gpu-targets|-l(cu|nv|gomp).*"
)
_FOR_THE_HOST = ("-Xcompiler", "--compiler-options")
_CHANGING_DEVICE_CODE = re.compile(r"--?(use_fast_math|maxrregcount|fmad|ftz|prec-div|prec-sqrt)(=.*)?|-G")
_PATH = re.compile(r"(-I|-isystem|-iquote|-idirafter|-include|-imacros)([^/].*)")


@dataclass
class Flags:
    """Those in `common` go to every compiler."""

    common: list[str] = field(default_factory=list)
    host: list[str] = field(default_factory=list)
    linker: list[str] = field(default_factory=list)

    @classmethod
    def sort(cls, flags: Sequence[str]) -> Flags:
        found, remaining = cls(), iter(flags)
        for flag in remaining:
            option, _, value = flag.partition("=")
            if option in (*_IGNORED_WITH_VALUE, *_FOR_THE_HOST, "-std", "--std"):
                value = value or next(remaining, "")
            if _CHANGING_DEVICE_CODE.fullmatch(flag):
                raise Unsupported(
                    f"{flag} is nvcc's own flag; leave it out, or give each toolchain its own in ptxlab.toml"
                )
            if option in _FOR_THE_HOST:
                found.host += [
                    word for word in re.split(r"[, ]", value) if word and not _IGNORED.fullmatch(word)
                ]
            elif option in ("-std", "--std"):
                found.common.append(f"-std={value}")
            elif option not in _IGNORED_WITH_VALUE and not _IGNORED.fullmatch(flag) and not _is_toolkit(flag):
                is_linked = flag.startswith(("-l", "-L", "-Wl,")) or re.fullmatch(r"[^-].*\.(o|a|so)", flag)
                (found.linker if is_linked else found.common).append(flag)
        return found

    def for_host(self, language: Language) -> list[str]:
        return [flag for flag in (*self.common, *self.host) if _suits(flag, language)]

    def for_device(self, path: str) -> tuple[str, ...]:
        """With paths that start beside a file, where they started at the program's folder."""

        def moved(flag: str) -> str:
            found = _PATH.fullmatch(flag)
            return f"{found[1]}{os.path.relpath(found[2], Path(path).parent)}" if found else flag

        return tuple(moved(flag) for flag in self.common if _suits(flag, Language.CUDA))


def _is_toolkit(flag: str) -> bool:
    """NVIDIA's own headers would hide ptxlab's."""
    return flag.startswith("-I/") and Path(flag[2:], "cuda_runtime_api.h").is_file()


def _suits(flag: str, language: Language) -> bool:
    """A program in two languages has one list of flags, where a -std= is for one of them."""
    return not flag.startswith("-std=") or ("++" in flag) != (language is Language.C)
