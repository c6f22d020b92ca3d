"""GCC's device image as a value."""

import re

import pytest

from ptxlab import ptx
from ptxlab.errors import CompileError, UsageError
from ptxlab.ptx.merging import merged
from ptxlab.toolchains.offload.image import DeviceImage
from ptxlab.toolchains.offload.linking import link
from tests.hosting.support import built

HEAD = "// BEGIN PREAMBLE\n.version 7.0\n.target sm_75\n.address_size 64\n// END PREAMBLE\n"


@pytest.fixture(scope="module")
def image():
    return DeviceImage.from_binary(built("regions").read_bytes())


def test_the_text_splits_again_however_it_was_saved(image):
    assert "poke" in image.own and not any("_omp_fn" in module for module in image.runtime)
    assert "\0" not in image.text
    for text in (image.text, "\0".join(image.modules), "\ufeff" + image.text.replace("\n", "\r\n")):
        assert DeviceImage.split(text) == image
    with pytest.raises(UsageError, match="holds no PTX"):
        DeviceImage.from_binary(b"\x7fELF")


def test_each_merged_line_leads_back_to_its_module(image):
    module, lines = merged(image.modules), image.text.split("\n")
    for function in module.functions:
        *_, last = function.instructions()
        assert last.opcode in lines[last.line - 1]
        assert image.place(last.line).function == re.sub(r"\$m\d+$", "", function.name)
    assert image.library_of(image.place(module.function("gomp_nvptx_main").line).module) == "libgomp"
    assert {p.name for p in module.prototypes} - {f.name for f in module.functions} <= {
        "vprintf",
        "malloc",
        "free",
    }


def test_private_names_stay_apart_and_a_weak_one_gives_way():
    def library(name, value, linkage):
        return (
            f"{HEAD}// BEGIN VAR DEF: $LC0\n.const .u32 $LC0[1] = {{{value}}};\n"
            f"// BEGIN GLOBAL VAR DEF: {name}\n.{linkage} .global .u64 {name}[1] = {{$LC0}};\n"
        )

    own = f"{HEAD}.const .u32 $LC0[1] = {{1}};\n.extern .global .u64 a[1];\n"
    modules = own, library("a", 2, "weak"), library("a", 3, "visible"), library("b", 4, "weak")
    variables = {variable.name: variable for variable in merged(modules).variables}
    values = (str(variables[str(variables[name].initialiser.items[0])].initialiser) for name in "ab")
    assert [*values, str(variables["$LC0"].initialiser)] == ["{3}", "{4}", "{1}"]


def test_passes_touch_only_the_users_module_and_the_result_links(image):
    rewritten, reports = image.rewritten("divide-by-constant")
    assert reports[0].changed and rewritten.own != image.own and rewritten.runtime == image.runtime
    kernels = link(rewritten, "sm_90").kernels
    assert set(image.kernels) <= kernels.keys()
    # The runtime's soft-stack pointers and uniform-SIMT masks, for 32 warps, but not the system's own 1 KB.
    assert all(
        384 <= kernels[name].shared_bytes < 1024 and kernels[name].registers > 24 for name in image.kernels
    )


def test_a_name_that_no_module_defines_does_not_link():
    text = f"{HEAD}.extern .func absent;\n.visible .entry k {{ call absent; ret; }}\n"
    with pytest.raises(CompileError, match="absent"):
        link(DeviceImage.split(str(ptx.parse(text))), "sm_90")
