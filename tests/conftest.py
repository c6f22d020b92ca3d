import gc
import os
from contextlib import suppress

import pytest

from ptxlab import paths
from ptxlab.ptx import collector
from tests import support

# Read before the tests move the cache.
USERS_COMPILERS = paths.compilers()


def pytest_sessionstart():
    collector.relax()


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk all the tests and their imports


@pytest.fixture(scope="session")
def shared_cache(tmp_path_factory):
    """Makes a cache for all of this run's workers, with links to the user's compilers that match."""
    base = tmp_path_factory.getbasetemp()

    def shared_cache(name, compilers):
        cache = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
        (cache / "compilers").mkdir(parents=True, exist_ok=True)
        for compiler in USERS_COMPILERS.glob(f"{compilers}/"):
            with suppress(FileExistsError):
                (cache / "compilers" / compiler.name).symlink_to(compiler)
        return cache

    return shared_cache


@pytest.fixture(scope="session", autouse=True)
def private_environment(shared_cache, tmp_path_factory):
    """clang's offload runtime is fetched once for the run, unless the user has it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PTXLAB_CACHE", str(shared_cache("cache", "offload-clang-[0-9][0-9]")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        patch.setenv("OPENBLAS_NUM_THREADS", "1")  # idle threads spin in each process that a test starts
        for name in ("COLUMNS", "PTXLAB_CARD"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def gcc_library(tmp_path_factory):
    return support.gcc_library(tmp_path_factory.mktemp("gcc-library"))
