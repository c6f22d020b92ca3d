"""`make gcc`, on a source tree whose build is a few shell commands."""

import functools
import http.server
import runpy
import tarfile
import threading
from pathlib import Path

import pytest

from ptxlab import paths, toolchains
from ptxlab.toolchains import conda

main = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "build_gcc.py"))["main"]

CONFIGURE = r"""#!/bin/sh
mkdir gcc
printf '%%:\n\t@:\n' > Makefile
printf 'cc1 cc1plus: %s\n\tcp $< $@\nxgcc:\n\ttouch $@\nstmp-int-hdrs:\n\tmkdir -p include\n' \
  "$(dirname "$0")/gcc/config/nvptx/nvptx.cc" > gcc/Makefile
"""
PATCH = "--- a/gcc/config/nvptx/nvptx.cc\n+++ b/gcc/config/nvptx/nvptx.cc\n@@ -1 +1 @@\n-{}\n+patched\n"


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("PTXLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(conda, "install", lambda name, packages: tmp_path)
    tree = tmp_path / "gcc-10.1.0"
    (tree / "gcc" / "config" / "nvptx").mkdir(parents=True)
    files = {"configure": CONFIGURE, "gcc/BASE-VER": "10.1.0\n", "gcc/Makefile.in": "OBJS = a.o"}
    for name, text in {**files, "gcc/config/nvptx/nvptx.cc": "trunk\n"}.items():
        (tree / name).write_text(text)
    (tree / "configure").chmod(0o755)
    return tree


def built(name="gcc-standalone"):
    return (paths.built_compilers() / name / "lib/gcc/nvptx-none/10.1.0/cc1plus").read_text()


def test_patches_go_onto_a_copy_under_a_name_of_their_own(tree, tmp_path):
    (tmp_path / "fix.patch").write_text(PATCH.format("trunk"))
    assert main([str(tree)]) == 0
    assert main([str(tree), "--name", "mine", "--patch", "fix.patch"]) == 0
    assert (built(), built("mine")) == ("trunk\n", "patched\n")
    assert (tree / "gcc/config/nvptx/nvptx.cc").read_text() == "trunk\n"
    assert toolchains.resolve("mine").path == paths.built_compilers() / "mine"
    (tree / "gcc/config/nvptx/nvptx.cc").write_text("edited\n")
    assert main([str(tree)]) == 0
    assert built() == "edited\n"


def test_the_default_is_the_highest_release_and_is_built_once(tree, tmp_path, capsys):
    for version in ("9.5.0", "10.1.0"):
        (tmp_path / "gnu" / f"gcc-{version}").mkdir(parents=True)
    with tarfile.open(tmp_path / "gnu/gcc-10.1.0/gcc-10.1.0.tar.xz", "w:xz") as tarball:
        tarball.add(tree, tree.name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "gnu")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        statuses = [main(["--releases", url]), main(["--releases", url]), main([f"{url}gone.tar.xz"])]
        server.shutdown()
    said = capsys.readouterr()
    assert statuses == [0, 0, 1]
    assert built() == "trunk\n"
    assert said.out.count("Building") == 1
    assert "gone.tar.xz: HTTP Error 404" in said.err


def test_failures_name_their_cause_and_install_nothing(tree, tmp_path, capsys):
    (tmp_path / "stale.patch").write_text(PATCH.format("another"))
    for arguments, message in (
        ([str(tree), "--patch", "stale.patch"], "apply stale.patch failed; the whole log is"),
        ([str(tree / "gcc")], "is not GCC's source"),
        (["nowhere"], "No such file"),
    ):
        assert main(arguments) == 1
        assert message in capsys.readouterr().err
    assert not paths.built_compilers().exists()
