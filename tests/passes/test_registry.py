"""Chains, users' passes, reports, and `ptxlab opt`."""

import re
import subprocess
import sys
from itertools import combinations, permutations
from pathlib import Path

import pytest

from ptxlab import cli, passes, ptx
from ptxlab.errors import CompileError, UsageError
from ptxlab.passes.analyses.traffic import Traffic, traffic
from ptxlab.passes.driver import registry
from ptxlab.toolchains.sass.assembler import run_ptxas
from tests.cpu.support import kernel
from tests.passes.support import compile_c

CALLEE = """.visible .func (.param .u32 r) f(.param .u32 x) {
.reg .b32 %x; ld.param.u32 %x, [x]; st.param.u32 [r], %x; ret; }"""
TEXT = kernel(
    "{ .param .u32 a; .param .u32 r; st.param.u32 [a], %t; call (r), f, (a); ld.param.u32 %v, [r]; }", CALLEE
)


@pytest.fixture(autouse=True)
def no_user_passes(monkeypatch):
    monkeypatch.setattr(registry, "_user", {})


@pytest.fixture
def file(tmp_path):
    (tmp_path / "k.ptx").write_text(TEXT)
    return tmp_path / "k.ptx"


def opt(*arguments):
    with pytest.raises(SystemExit) as stop:
        cli.main(["opt", *map(str, arguments)])
    return stop.value.code


@pytest.mark.parametrize(
    ("typed", "chain"),
    [
        ("", "none"),
        ("None", "none"),
        (" REG-args + none+All", "reg-args+all"),
        ("All - Simplify-inline-simplify+predicate", "all-inline-simplify+predicate"),
    ],
)
def test_chains_have_one_spelling(typed, chain):
    assert passes.canonical(typed) == chain


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("regargs", "did you mean 'reg-args'"),
        ("all,predicate", "with '\\+'"),
        ("xinline", "did you mean 'inline'"),
        ("all+", "unknown"),
        ("all-", "Choose from inline, "),
        ("all-inline-", "leave out of `all`"),
        ("all-inline-memcopy", "did you mean 'inline-memcpy'"),
        ("all-mul-wide-simplfy", "did you mean 'simplify'"),
        ("all-predicate", "`all` does not run predicate"),
        ("all+predicate-inline", "only `all` can have passes left out"),
    ],
)
def test_a_wrong_chain_says_what_is_meant(typed, hint):
    with pytest.raises(UsageError, match=hint):
        passes.canonical(typed)


def test_any_passes_can_be_left_out_of_all():
    for gone in [*combinations(passes.ALL, 1), *permutations(passes.ALL, 2), passes.ALL]:
        assert passes.expand("-".join(["all", *gone])) == [name for name in passes.ALL if name not in gone]


def test_opt_runs_all_without_a_pass(file, capsys):
    assert opt(file, "--passes", "all-address-spaces") == 0
    without = capsys.readouterr()
    assert opt(file, "--passes", "all") == 0
    assert "st.global" in capsys.readouterr().out and "st.global" not in without.out
    assert "address-spaces" not in without.err and "simplify" in without.err


def test_a_users_name_may_start_with_all_unless_it_means_a_part_of_it():
    passes.register("all-mine", lambda module: module)
    assert passes.expand("All-mine") == ["all-mine"]
    with pytest.raises(UsageError, match="built-in"):
        passes.register("all-inline", lambda module: module)


def test_a_pass_that_never_fires_leaves_the_text_and_says_so():
    outcome = passes.apply(ptx.parse(TEXT), "predicate+reg-args")
    assert str(outcome.module) == str(ptx.parse(TEXT))
    assert outcome.summary() == "reg-args: 0 changed (1 left: other modules may call it)"


def test_no_pass_changes_its_input():
    module = ptx.parse(TEXT)
    assert passes.apply(module, "+".join(passes.BUILT_IN), passes.Context(True)).sites
    assert module == ptx.parse(TEXT)


def test_a_users_pass_runs_in_a_chain_on_a_copy():
    @passes.register("Renumber")
    def renumber(module):
        for instruction in module.function("k").instructions():
            if str(instruction) == "mov.u32 %v, 0;":
                instruction.operands = (instruction.operands[0], ptx.Number("9"))
        return module

    module = ptx.parse(TEXT)
    outcome = passes.apply(module, "renumber+address-spaces")
    assert [(report.name, report.changed) for report in outcome.reports] == [
        ("Renumber", 1),
        ("address-spaces", 1),
    ]
    assert "%v, 9" in str(outcome.module)
    assert "%v, 9" not in str(module)
    assert passes.user_passes("all+renumber") == {"Renumber": renumber}


def test_a_users_pass_can_report_and_see_the_context():
    def idle(module, context, report):
        report.skip(f"whole program: {context.whole_program}", "k")
        return module

    passes.register("idle", idle)
    assert passes.apply(ptx.parse(TEXT), "idle").reports[0].reasons == {"whole program: False": 1}


@pytest.mark.parametrize(
    ("function", "cause"), [(lambda module: None, "NoneType"), (lambda module: 1 / 0, "Zero")]
)
def test_a_users_pass_that_fails_costs_a_row(function, cause):
    passes.register("broken", function)
    with pytest.raises(CompileError, match=f"pass broken failed.*{cause}"):
        passes.apply(ptx.parse(TEXT), "broken")


@pytest.mark.parametrize("name", ["All", "predicate", "a+b", "", print])
def test_some_names_cannot_be_registered(name):
    with pytest.raises(UsageError):
        passes.register(name, lambda module: module)


def test_opt_changes_a_visible_signature_only_in_a_whole_program(file, capsys):
    out = file.with_name("out.ptx")
    assert opt(file, "--passes", "reg-args", "-o", out, "--explain") == 0
    assert "1 left: other modules may call it (f:4)" in capsys.readouterr().out
    assert opt(file, "--passes", "reg-args", "-o", out, "--whole-program") == 0
    assert ptx.read(out).function("f").params[0].space == "reg"


def test_opt_stops_at_its_limit(file, capsys):
    assert opt(file, "--passes", "address-spaces+simplify+reuse-regs", "--limit", 2) == 0
    account = ["address-spaces: 1 changed", "simplify: 1 changed", "reuse-regs: 0 changed"]
    assert capsys.readouterr().err.splitlines() == account
    assert opt(file, "--limit", -1) == 2


def test_a_users_pass_that_would_pass_the_limit_is_left_out():
    passes.register(
        "wide", lambda module: ptx.parse(str(module).replace("%t", "%thread").replace("%threadid", "%tid"))
    )
    module = ptx.parse(TEXT)
    assert str(passes.apply(module, "wide+simplify", limit=1).module) == str(module)
    assert "%thread" in str(passes.apply(module, "wide", limit=99).module)


def test_the_folder_holds_the_passes_alone_and_nothing_imports_one():
    folder = Path(passes.__file__).parent
    modules = {name.replace("-", "_") for name in passes.BUILT_IN}
    assert {file.stem for file in (*folder.glob("*.py"), *folder.glob("extended/*.py"))} == {
        "__init__",
        *modules,
    }
    imported = re.findall(
        r"ptxlab\.passes(?:\.extended)?(?:\.| import )(\w+)",
        "".join(f.read_text() for f in folder.rglob("*.py")),
    )
    assert modules.isdisjoint(imported)


@pytest.mark.parametrize("broken", ["sub.u64 %d0, %d1;", "ld %v, [%o];", "cvta.u64 %d0, %d1;", "mov.u32;"])
def test_an_incomplete_instruction_is_named_and_does_not_stop_a_reader(broken):
    module = ptx.parse(kernel(broken))
    with pytest.raises(ptx.Error, match=r"line \d+: this instruction lacks"):
        passes.apply(module, "all")
    assert traffic(module) == {"k": Traffic()}


def test_opt_keeps_its_account_out_of_the_ptx(file, capsys):
    assert opt(file) == 0
    captured = capsys.readouterr()
    assert ptx.parse(captured.out).kernels
    assert "address-spaces: 1 changed" in captured.err


def test_opt_loads_and_lists_passes(file, capsys):
    plugin = file.with_name("mine.py")
    plugin.write_text("import ptxlab\nptxlab.passes.register('mine', lambda module: module)")
    assert opt(file, "--load", plugin, "--passes", "mine") == 0
    assert opt("--list") == 0
    assert "\nreg-args " in capsys.readouterr().out
    assert opt(file, "--load", file.with_name("missing.py")) == 2


def test_dwarf_goes_when_the_code_that_it_describes_changes():
    module = compile_c("KERNEL void k(int *out) { out[global_id()] = 1; }").module
    text = str(module).replace(".target sm_80", ".target sm_80, debug") + ".section .debug_info { .b8 0 }"
    rewritten = str(passes.apply(ptx.parse(text), "all").module)
    assert "debug" not in rewritten
    run_ptxas(rewritten, "sm_90")


def test_the_passes_need_no_numpy():
    code = "import sys, ptxlab.passes as p; [*map(p.describe, p.BUILT_IN)]; exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
