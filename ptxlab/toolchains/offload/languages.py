"""What a whole program is written in."""

from enum import StrEnum

from msgspec import Struct

from ptxlab.toolchains.languages import Language


class Model(StrEnum):
    """How a program reaches the device."""

    OPENMP = "openmp"
    OPENACC = "openacc"
    CUDA = "cuda"


class TranslationUnit(Struct, frozen=True):
    """A file that is handed to the compiler. `path` starts at the program's folder."""

    path: str
    language: Language
