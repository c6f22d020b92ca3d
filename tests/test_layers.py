"""Imports point one way: between folders, and between single modules."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from ptxlab import paths
from tests.ptx.sampled import sample

# A layer may import those before it.
ORDER = (
    "ptx", "display", "passes", "cpu", "gpu", "toolchains", "hosting", "model", "benchmarks", "results",
    "pipeline", "diagnose", "analysis", "cli",
)  # fmt: skip
# What a layer does without, although the order would allow it.
INDEPENDENT_OF = {
    "cpu": {"passes"},  # the executor is the check on the passes
    "gpu": {"passes", "cpu"},
    "toolchains": {"cpu", "gpu"},
    "analysis": {"cpu", "gpu", "benchmarks", "pipeline"},  # reading results runs nothing
}
MODULES = {
    ".".join(file.relative_to(paths.PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in paths.PACKAGE.rglob("*.py")
}


def imports(module):
    """The modules of the package that one names, within functions and for type checking too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{module} has a relative import"
            for alias in node.names:
                yield from [name for name in (f"{node.module}.{alias.name}", node.module) if name in MODULES][
                    :1
                ]


@pytest.fixture(scope="module")
def graph():
    return {module: set(imports(module)) - {module} for module in MODULES}


def layer_of(module):
    """A module outside the folders is shared, and stands above `ptx` alone."""
    name = [*module.split("."), ""][1]
    return name if name in ORDER else "cli" if name == "__main__" else "shared"


def test_every_folder_of_the_package_is_a_known_layer():
    inside = (file.relative_to(paths.PACKAGE).parts for file in MODULES.values())
    assert {parts[0] for parts in inside if parts[1:]} == set(ORDER)


def test_no_folder_holds_more_than_twenty_modules():
    folders = Counter(file.parent for file in MODULES.values())
    assert [folder for folder, modules in folders.items() if modules > 20] == []


def test_a_layer_imports_only_those_below_it(graph):
    rank = {layer: place for place, layer in enumerate([ORDER[0], "shared", *ORDER[1:]])}
    upward = [
        (module, used)
        for module, own in graph.items()
        for used in own
        if rank[layer_of(used)] > rank[layer_of(module)]
        or layer_of(used) in INDEPENDENT_OF.get(layer_of(module), ())
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle(graph):
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)  # a CycleError names the circle


@pytest.mark.parametrize("command", ["metrics", "opt", "explain"])
def test_reading_ptx_does_not_wait_for_numpy(command):
    arguments = [command, str(sample("clang")), *(["--passes", "all"] if command == "opt" else [])]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ptxlab", *arguments], capture_output=True
    )
    assert done.returncode == 0 and b"numpy" not in done.stderr
