"""The languages that a benchmark may be written in."""

from enum import StrEnum


class Language(StrEnum):
    C = "C"
    CXX = "C++"
    CUDA = "CUDA"
    FORTRAN = "Fortran"  # whole programs only
    IR = "LLVM IR"
    PTX = "PTX"

    @property
    def is_cxx(self) -> bool:
        return self in (Language.CXX, Language.CUDA)


SUFFIXES = {
    ".c": Language.C, ".cpp": Language.CXX, ".cc": Language.CXX, ".cxx": Language.CXX, ".cu": Language.CUDA,
    ".ll": Language.IR, ".ptx": Language.PTX,
}  # fmt: skip
SOURCES = frozenset({Language.C, Language.CXX, Language.CUDA})  # what a front end reads
