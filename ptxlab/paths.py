"""Where ptxlab's own files are."""

import os
from functools import lru_cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# A wheel holds data/ inside the package, and a checkout beside it.
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parent / "data"
CORPUS, INCLUDE, STUDIES, SUPPORT = (DATA / name for name in ("corpus", "include", "studies", "support"))
HELD_OUT, PROGRAMS = DATA / "held-out", DATA / "programs"
# Every look-up in the cache asks where it is, and making a Path takes longer than reading an entry.
_path = lru_cache(maxsize=1)(Path)


def cache() -> Path:
    usual = f"{os.environ.get('XDG_CACHE_HOME') or '~/.cache'}/ptxlab"
    return _path(os.path.expanduser(os.environ.get("PTXLAB_CACHE") or usual)).absolute()  # noqa: PTH111


def compilers() -> Path:
    """Compilers that ptxlab has installed or built."""
    return cache() / "compilers"


def built_compilers() -> Path:
    """A link for each GCC that `make gcc` has built, under its toolchain's name."""
    return compilers() / "built"
