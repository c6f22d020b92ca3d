"""metrics, opt, explain and diff on the device code of whole programs."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ptxlab
from ptxlab import passes, ptx
from ptxlab.cli import main
from ptxlab.diagnose.offload import pair_regions, target_regions
from ptxlab.ptx import images
from ptxlab.ptx.reading import read_text
from ptxlab.toolchains import tools
from ptxlab.toolchains.offload.image import DeviceImage
from ptxlab.toolchains.offload.linking import link
from ptxlab.toolchains.sass.assembler import run_ptxas
from tests.ptx.sampled import HEADER
from tests.support import offload_binary

SAMPLE = Path(__file__).with_name("regions")
CLANG = SAMPLE / "clang.ptx"
REGIONS = {"fill$_omp_fn$0": "fill_l9", "main$_omp_fn$0": "main_l16", "main$_omp_fn$2": "main_l18"}


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regions")
    return offload_binary(Path(shutil.copy(SAMPLE / "regions.c", folder)), "-save-temps")


def printed(capsys, *words):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, words)))
    assert not stopped.value.code
    return capsys.readouterr().out


def test_every_form_of_an_image_gives_the_same_counts(binary, tmp_path, capsys):
    kept = next(binary.parent.glob("*.mkoffload"))
    text = kept.read_text()
    forms = {
        "stored": DeviceImage.split(text).text,
        "edited": "\ufeff" + text.replace("\0", "").replace("\n", "\r\n"),
        "merged": str(ptx.read(binary)),
    }
    for name, content in forms.items():
        (tmp_path / name).write_bytes(content.encode())
    expected, *others = (
        sorted((r | {"file": ""} for r in json.loads(printed(capsys, "metrics", "--json", f))), key=str)
        for f in (binary, kept, *tmp_path.iterdir())
    )
    assert others == [expected] * 4
    by_name = {record["name"]: record for record in expected}
    parts = [by_name[name] for name in ("main$_omp_fn$0", "main$_omp_fn$0$impl", "main$_omp_fn$1", "square")]
    assert parts[0]["with_callees"]["ptx_instructions"] == sum(part["ptx_instructions"] for part in parts)
    assert parts[0]["runtime_ptx_instructions"] > 1000 and parts[1]["soft_stack_bytes"] > 0
    assert by_name["GOMP_parallel"]["runtime"] and not by_name["square"]["runtime"]
    assert "GOMP_parallel" not in printed(capsys, "metrics", binary)


def test_opt_writes_what_ptxas_and_the_linker_accept(binary, tmp_path, capsys):
    printed(capsys, "opt", binary, "-o", tmp_path / "merged.ptx")
    printed(capsys, "opt", binary, "--modules", "-o", tmp_path / "apart.ptx")
    assert "main$_omp_fn$2" in run_ptxas((tmp_path / "merged.ptx").read_text(), "sm_90")[1]
    before, after = (DeviceImage.split(read_text(file)) for file in (binary, tmp_path / "apart.ptx"))
    assert after.runtime == before.runtime and after.own != before.own
    assert REGIONS.keys() <= link(after, "sm_90").kernels.keys()
    assert ptxlab.diff(tmp_path / "merged.ptx", tmp_path / "apart.ptx", sass=True).same


def test_passes_leave_the_runtime_alone_even_in_a_whole_program(binary):
    module = ptx.read(binary)
    rewritten = passes.apply(module, "all+reg-args", passes.Context(whole_program=True)).module
    assert not images.runtimes_differ(module, rewritten)
    assert rewritten.function("main$_omp_fn$1").params[0].space == "param"


@pytest.mark.parametrize("sass", [False, True])
def test_each_region_is_set_against_clangs(binary, sass):
    found = ptxlab.diff(binary, CLANG, sass=sass)
    scopes = {change.scope.removesuffix(", sm_90") for change in found.metrics}
    assert scopes - {"square"} == {f"{gcc} → {clang}" for gcc, clang in REGIONS.items()}
    left = "\n".join(old or "" for old, _ in found.code.rows)
    assert "main$_omp_fn$2$impl" in left and "main$_omp_fn$3" in left
    assert not found.abi and not found.remarks
    figures = {c.metric: c.old for c in found.metrics if c.scope.startswith("main$_omp_fn$2")}
    language = "sass" if sass else "ptx"
    assert 80 < figures[f"{language}_instructions"] < 1000 < figures[f"runtime_{language}_instructions"]
    if sass:
        linked = link(DeviceImage.split(read_text(binary)), "sm_90")
        assert figures["registers"] == linked.kernels["main$_omp_fn$2"].registers


def test_the_users_module_alone_is_compared_unlinked(binary):
    found = ptxlab.diff(images.split(read_text(binary))[0], binary, sass=True)
    assert not found.code.changed and len(found.code.rows) > 500
    assert "user's code alone" in found.remarks[0] and "identical" not in found.text()


def test_a_change_in_the_runtime_alone_is_a_difference(binary):
    own, *runtime = images.split(read_text(binary))
    other = "\0".join([own, *(module.replace("setp.eq.", "setp.ne.") for module in runtime)])
    found = ptxlab.diff(binary, other)
    assert not found.same and not found.code.changed and "runtime's code differs" in found.remarks[0]


def test_regions_pair_by_line_where_a_compiler_has_dropped_one():
    def module(*kernels):
        return ptx.parse(HEADER + "".join(f".entry {name}() {{\n{at}\nret; }}" for name, at in kernels))

    gcc = module(("f$_omp_fn$0", ".loc 1 12 1"), ("f$_omp_fn$10", ".loc 1 31 1"))
    clang = module(*((f"__omp_offloading_1_2_f_l{line}", "") for line in (10, 20, 30)))
    pairs = pair_regions(target_regions(gcc), target_regions(clang))
    assert [(a and a.name, b.name) for a, b in pairs] == [
        ("f$_omp_fn$0", "f_l10"), ("f$_omp_fn$10", "f_l30"), (None, "f_l20"),
    ]  # fmt: skip


def test_explain_knows_gccs_idioms(binary):
    explained = ptxlab.explain(binary)
    text = " ".join(explained.text().split())
    for phrase in ("-msoft-stack", "-muniform-simt", "A simd loop starts", "only a stub", "Target regions"):
        assert phrase in text
    assert "runs a function on each of the team's threads" in text and "Function GOMP" not in text
    assert all(f.registers.physical for f in explained.functions if f.is_kernel)
    assert "give the binary" in ptxlab.explain(ptx.read(binary)).no_physical


def test_explain_knows_neutering(tmp_path):
    source = tmp_path / "acc.c"
    source.write_text(
        "int a[64];\nint main(void) {\n#pragma acc parallel loop worker vector\n"
        "for (int i = 0; i < 64; i++) a[i] = i;\n}"
    )
    text = ptxlab.explain(offload_binary(source, "-fopenacc"), physical=False).text(300)
    assert "all but worker 0 skip ahead" in text and "all but vector lane 0 skip ahead" in text


def test_explain_reports_spills_and_stack(monkeypatch):
    loads = "\n".join(f"ld.volatile.global.f32 %f{n}, [%a+{4 * n}];" for n in range(60))
    stores = "\n".join(f"st.volatile.global.f32 [%a+{4 * n}], %f{59 - n};" for n in range(60))
    text = (
        f"{HEADER}.entry k(.param .u64 p) .maxnreg 24 {{ .reg .u64 %a; .reg .f32 %f<60>;"
        f"ld.param.u64 %a, [p];{loads}{stores}ret; }}"
    )
    (kernel,) = ptxlab.explain(text).functions
    spilt, stack = kernel.registers.spill_bytes, kernel.registers.stack_bytes
    assert spilt > 100 and f"{stack} bytes stack frame, {spilt} bytes spill" in run_ptxas(text, "sm_90")[1]
    assert f"spills {spilt} bytes" in kernel.findings[0] and f"{stack} bytes of stack" in kernel.findings[0]
    assert "stack and spills are not known" in ptxlab.explain(text.replace("ret;", "frob;")).no_physical
    monkeypatch.setattr(tools, "search_path", lambda: "")
    missing = ptxlab.explain(text)
    assert missing.functions[0].registers.spill_bytes is None and "not found" in missing.no_physical


def test_rows_of_a_program(binary, tmp_path, capsys):
    ptxlab.build(SAMPLE / "regions.c", toolchains="gcc", passes=["none", "all"], out=tmp_path, check=False)
    found = ptxlab.diff(tmp_path, "regions/gcc", "all", sass=True)
    assert {"fill:9", "main:16", "main:18"} <= {change.scope for change in found.metrics}
    assert ("// main:16", "// main:16") in found.code.rows
    assert "gomp_team_start" not in ptxlab.diff(tmp_path, "regions/gcc", "all", context=None).text()
    assert "main$_omp_fn$0$impl" in printed(capsys, "metrics", tmp_path, "regions/gcc")
    assert "Target regions" in printed(capsys, "explain", tmp_path, "regions/gcc", "--no-physical")
    assert ".entry fill$_omp_fn$0" in printed(capsys, "opt", tmp_path, "regions/gcc")


@pytest.mark.parametrize("command", ["metrics", "opt", "explain"])
def test_reading_an_image_does_not_wait_for_numpy(binary, command):
    words = [sys.executable, "-X", "importtime", "-m", "ptxlab", command, binary]
    done = subprocess.run(words, capture_output=True)
    assert done.returncode == 0 and b"numpy" not in done.stderr
