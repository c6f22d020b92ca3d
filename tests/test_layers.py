"""Imports point one way."""

import ast
import subprocess
import sys
from collections import Counter

import pytest

from ptxlab import paths

BELOW = {
    "ptx": set(),
    "passes": {"ptx"},
    "cpu": {"ptx"},
    "gpu": {"ptx"},
    "toolchains": {"ptx", "passes"},
    "benchmarks": {"ptx", "cpu", "gpu", "toolchains"},
    "results": {"ptx", "passes", "cpu", "gpu", "toolchains", "benchmarks"},
    "pipeline": {"ptx", "passes", "cpu", "gpu", "toolchains", "benchmarks", "results"},
    "analysis": {"ptx", "passes", "toolchains", "results", "diagnose"},
    "diagnose": {"ptx", "passes", "cpu", "toolchains", "benchmarks", "results", "pipeline", "analysis"},
    "cli": {"ptx", "passes", "gpu", "benchmarks", "results", "pipeline", "analysis", "diagnose"},
}


def test_every_folder_of_the_package_is_a_known_layer():
    assert {file.parent.name for file in paths.PACKAGE.glob("*/__init__.py")} == BELOW.keys()


def test_no_folder_holds_more_than_twenty_modules():
    folders = Counter(file.parent for file in paths.PACKAGE.rglob("*.py"))
    assert [folder for folder, modules in folders.items() if modules > 20] == []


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
