"""Naming compilers, noticing that they were rebuilt, and surviving their failures."""

import os
import shutil
import subprocess

import pytest

from ptxlab import paths, toolchains
from ptxlab.errors import CompileError, Timeout, UsageError
from ptxlab.toolchains import tools
from ptxlab.toolchains.gcc.offload import OffloadGcc
from ptxlab.toolchains.gcc.standalone import StandaloneGcc
from tests.toolchains.support import mnemonics, wrapper

KERNEL = "KERNEL void k(float *f) { f[0] = f[1] * f[2] + f[3]; }"


def test_the_nearest_config_overrides_the_users(tmp_path, monkeypatch, source):
    user = tmp_path / "config" / "ptxlab" / "ptxlab.toml"
    user.parent.mkdir(parents=True)
    user.write_text('[toolchains.mine]\nkind = "nvrtc"\n[toolchains.old]\nkind = "Clang@14"')
    wrapper(tmp_path / "llvm build" / "bin" / "clang")
    text = '[toolchains.mine]\r\nKind = "clang"\r\npath = "llvm build"\r\nflags = "-w -ffp-contract=off"'
    (tmp_path / "ptxlab.toml").write_text(text, encoding="utf-8-sig")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    mine = toolchains.resolve("MINE")
    assert mine.program == tmp_path / "llvm build" / "bin" / "clang"
    assert "fma.rn.f32" not in mnemonics(mine.compile(source(KERNEL)))
    assert toolchains.resolve("old").release == "14"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
@pytest.mark.parametrize("owned", ["theirs", "theirs/ptxlab.toml"])
def test_another_users_config_chooses_no_program(tmp_path, monkeypatch, capsys, owned):
    (tmp_path / "theirs" / "work").mkdir(parents=True)
    (tmp_path / "ptxlab.toml").write_text('[toolchains.mine]\nkind = "nvrtc"')
    planted = wrapper(tmp_path / "theirs" / "cc", f"touch {tmp_path}/ran")
    (tmp_path / "theirs" / "ptxlab.toml").write_text(f'[toolchains.clang]\nkind = "gcc"\npath = "{planted}"')
    os.chown(tmp_path / owned, 12345, -1)
    monkeypatch.chdir(tmp_path / "theirs" / "work")
    assert toolchains.resolve("clang").identity.label.startswith("clang")
    assert toolchains.resolve("mine").name == "mine"
    assert not (tmp_path / "ran").exists()
    assert capsys.readouterr().err.count("ignoring") == 1


def test_a_config_in_another_users_folder_is_ignored_without_root(tmp_path, monkeypatch):
    (tmp_path / "ptxlab.toml").write_text('[toolchains.mine]\nkind = "nvrtc"')
    if os.geteuid() == 0:
        os.chown(tmp_path / "ptxlab.toml", 12345, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 54321)
    assert "mine" not in toolchains.configured()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[toolchains.a]\npath = "x"', "needs a kind"),
        ('[toolchains.a]\nkind = "clag"', "did you mean 'clang'"),
        ('[toolchains.a]\nkind = "gcc"\nflag = []', "did you mean 'flags'"),
        ('[toolchains.a]\nkind = "gcc"\nflags = [1]', "list of strings"),
        ('[toolchains.a]\nkind = "gcc"\npath = 1', "must be a string"),
        ('[toolchains]\na = "gcc"', "must be a table"),
        ("[toolchain.a]", "did you mean 'toolchains'"),
        ("[toolchains", "line 1|end of document"),
    ],
)
def test_a_bad_config_is_named(tmp_path, text, message):
    (tmp_path / "ptxlab.toml").write_text(text)
    with pytest.raises(UsageError, match=f"ptxlab.toml: .*({message})"):
        toolchains.resolve("gcc")


@pytest.mark.parametrize(
    ("name", "message"), [("clang19", "did you mean 'clang@19'"), ("clang@9", "oldest"), ("nvrt", "'nvrtc'")]
)
def test_an_unknown_name_gets_the_nearest(name, message):
    with pytest.raises(UsageError, match=message):
        toolchains.resolve(name)


def test_a_rebuilt_compiler_or_plugin_has_another_fingerprint(tmp_path):
    plugin = tmp_path / "plugin.so"
    entry = {"kind": "clang", "path": "./cc", "flags": [f"-fpass-plugin={plugin}"]}
    seen = []
    for compiler, extension in (("", ""), (None, None), ("# patched", None), (None, "patched")):
        if compiler is not None:
            wrapper(tmp_path / "cc", compiler)
        if extension is not None:
            plugin.write_text(extension)
        seen.append(toolchains.define("cc", entry, tmp_path).identity.fingerprint)
    assert seen[0] == seen[1]
    assert len(set(seen)) == 3


def test_a_gcc_build_tree_is_driven_through_xgcc(get, source, tmp_path):
    get("gcc-standalone")
    prefix = paths.built_compilers() / "gcc-standalone"
    if not prefix.exists():
        pytest.skip("needs `make gcc`")
    tree = tmp_path / "build" / "gcc"
    shutil.copytree(
        next(prefix.glob("lib/gcc/*/*")), tree, copy_function=lambda a, b: tree.joinpath(b).symlink_to(a)
    )
    shutil.copy(prefix / "bin" / "nvptx-none-gcc", tree / "xgcc")
    patched = toolchains.define("patched", {"kind": "gcc", "path": "build"}, tmp_path)
    compiled = patched.compile(source(KERNEL))
    assert str(compiled.module) == str(get("gcc-standalone").compile(source(KERNEL)).module)
    assert "xgcc -B" in compiled.commands[0]
    assert patched.identity.label.endswith("standalone")
    shutil.copy((tree / "cc1").resolve(), tree / "rebuilt")
    (tree / "rebuilt").replace(tree / "cc1")
    assert (
        toolchains.define("patched", {"kind": "gcc", "path": "build"}, tmp_path).identity != patched.identity
    )


def test_the_kind_gcc_takes_the_route_of_its_path(get, tmp_path):
    host = str(get("gcc").host)
    assert isinstance(toolchains.define("a", {"kind": "gcc", "path": host}, tmp_path), OffloadGcc)
    assert isinstance(toolchains.define("a", {"kind": "gcc", "path": "."}, tmp_path), StandaloneGcc)
    assert isinstance(toolchains.define("a", {"kind": "gcc", "path": "/usr"}, tmp_path), OffloadGcc)
    with pytest.raises(tools.MissingTool, match="not nvptx-none"):
        toolchains.define("a", {"kind": "gcc-standalone", "path": host}, tmp_path).identify()
    with pytest.raises(tools.MissingTool, match="has no gcc/xgcc"):
        toolchains.define("a", {"kind": "gcc", "path": "."}, tmp_path).identify()
    with pytest.raises(tools.MissingTool, match="cannot start"):
        toolchains.define("a", {"kind": "gcc", "path": "no/such"}, tmp_path).identify()


def test_a_crash_gives_its_output_and_a_command_that_repeats_it(source, tmp_path):
    crash = 'case "$*" in *"-x ir"*) grep -c fmul >&2; echo "lost a register" >&2; kill -SEGV $$;; esac'
    broken = toolchains.define("cc", {"kind": "clang", "path": wrapper(tmp_path / "cc", crash)}, tmp_path)
    with pytest.raises(CompileError, match=r"(?s)Segmentation fault.*lost a register") as raised:
        broken.compile(source(KERNEL))
    again = subprocess.run(
        str(raised.value).partition("command: ")[2], shell=True, capture_output=True, text=True
    )
    assert again.stderr.startswith("1\nlost a register")


def test_a_failure_of_lto1_can_be_repeated_after_its_input_is_gone(source, tmp_path):
    gcc = toolchains.define("a", {"kind": "gcc", "flags": ["-mptx=3.1"]}, tmp_path)
    with pytest.raises(CompileError, match="lto1") as raised:
        gcc.compile(source(KERNEL))
    again = subprocess.run(
        str(raised.value).partition("command: ")[2], shell=True, capture_output=True, text=True
    )
    assert again.returncode
    assert "-mptx" in again.stderr


def test_a_hang_is_ended(source, tmp_path, monkeypatch):
    hang = "echo thinking >&2; sleep 600"
    monkeypatch.setattr(tools, "TIME_LIMIT_S", 0.5)
    with pytest.raises(Timeout, match=r"(?s)cc did not finish.*command: .*cc"):
        toolchains.define(
            "cc", {"kind": "clang", "path": wrapper(tmp_path / "cc", hang)}, tmp_path
        ).identify()


@pytest.mark.parametrize("name", ["gcc", "clang", "nvrtc"])
def test_a_bad_source_is_named(get, source, name):
    with pytest.raises(CompileError, match=r"kernel\.c:2:\d+: error"):
        get(name).compile(source("KERNEL void k(int *o) { *o = ; }"))
    with pytest.raises(CompileError, match=r"kernel\.c has no kernel"):
        get(name).compile(source("void a(void) {}"))
