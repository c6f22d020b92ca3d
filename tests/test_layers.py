"""Imports point one way."""

import ast
import subprocess
import sys

import pytest

from ptxlab import paths

BELOW = {
    "ptx": set(),
    "passes": {"ptx"},
    "cpu": {"ptx"},
    "gpu": {"ptx"},
    "toolchains": {"ptx", "passes"},
    "lab": {"ptx", "passes", "cpu", "gpu", "toolchains"},
    "analysis": {"ptx", "passes", "cpu", "gpu", "toolchains", "lab"},
    "cli": {"ptx", "passes", "cpu", "gpu", "toolchains", "lab", "analysis"},
}


def imported(files):
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                parts = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                yield from parts[1:2] if parts[0] == "ptxlab" else ()


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_imports_only_those_below_it(layer):
    used = set(imported((paths.PACKAGE / layer).rglob("*.py"))) - {layer}
    assert (used if layer == "ptx" else used & BELOW.keys()) <= BELOW[layer]


def test_shared_modules_import_no_layer_but_ptx():
    shared = [file for file in paths.PACKAGE.glob("*.py") if file.name != "__main__.py"]
    assert set(imported(shared)) & BELOW.keys() <= {"ptx"}


@pytest.mark.parametrize("command", ["metrics", "opt", "explain"])
def test_reading_ptx_does_not_wait_for_numpy(command):
    arguments = [command, str(paths.SUPPORT / "string.ptx"), *["--passes", "all"] * (command == "opt")]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ptxlab", *arguments], capture_output=True
    )
    assert done.returncode == 0 and b"numpy" not in done.stderr
