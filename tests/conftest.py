import pytest

from tests import support


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PTXLAB_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
        for name in ("COLUMNS", "PTXLAB_CARD"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="session")
def gcc_library(tmp_path_factory):
    return support.gcc_library(tmp_path_factory.mktemp("gcc-library"))
