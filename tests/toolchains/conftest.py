import pytest

from ptxlab import toolchains
from ptxlab.toolchains import conda, tools
from tests import support


@pytest.fixture(scope="session")
def cache_with_compilers(shared_cache):
    """With whatever compilers the user has, which take minutes to build."""
    return shared_cache("cache-with-compilers", "*")


@pytest.fixture(autouse=True)
def isolated(cache_with_compilers, tmp_path, monkeypatch):
    monkeypatch.setenv("PTXLAB_CACHE", str(cache_with_compilers))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def resolved():
    return {}


@pytest.fixture
def get(resolved):
    """A toolchain by name. The standalone GCC and older clangs may be missing: tests install nothing."""

    def get(name):
        if "@" in name and name.replace("@", "-") not in conda.installed():
            pytest.skip(f"needs {name}")
        toolchain = resolved.setdefault(name, toolchains.resolve(name))
        if name == "gcc-standalone":
            try:
                toolchain.identity  # noqa: B018
            except tools.MissingTool:
                pytest.skip("needs `make gcc`")
        return toolchain

    return get


@pytest.fixture
def source(tmp_path):
    def source(kernel, **defines):
        return toolchains.Source(support.write_benchmark(tmp_path / "a kérnel", kernel) / "kernel.c", defines)

    return source
