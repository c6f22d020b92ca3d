import re
import subprocess
import sys

import pytest
from rich.console import Console

import ptxlab
from ptxlab import ptx
from ptxlab.diagnose.explain import explain_instruction, glossary
from ptxlab.diagnose.explain.instruction import UNKNOWN
from ptxlab.errors import UsageError
from ptxlab.ptx import isa
from ptxlab.toolchains.sass import assembler
from tests.ptx.sampled import HEADER, NAMES, kernel, sample

GCC_HEADER = "// BEGIN PREAMBLE\n" + HEADER


def explained(subject):
    return ptxlab.explain(subject, physical=False)


def function(subject, position=-1):
    return explained(subject).functions[position]


def prose(document):
    return " ".join(document.text(10_000).split())


def test_one_instruction_modifier_by_modifier():
    words = dict(ptxlab.explain("ld.global.nc.L2::128B.f32").words)
    assert list(words) == ["ld", ".global", ".nc", ".L2::128B", ".f32"]
    assert "read-only cache" in words[".nc"]
    assert "128 bytes" in words[".L2::128B"]
    assert words[".f32"] == "32-bit floating-point number"


@pytest.mark.parametrize(
    ("text", "word", "meaning"),
    [
        ("mul.lo.s32", ".lo", "low half"),
        ("setp.lo.u32", ".lo", "less than, unsigned"),
        ("cvt.rzi.s32.f64", ".f64", "the source: 64-bit"),
        ("add.rn.f32", ".rn", "forbids ptxas to fuse"),
        ("st.v4.u32", "(generic)", "no state space"),
        ("LD.GLOBAL.F32", ".GLOBAL", "global memory"),
        ("@!%p1 bra $L3; // a/b", "@!%p1", "false"),
        ("mov.u32 %r1, %ctaid.x", "%ctaid", "blockIdx"),
        ("%tid.y", "%tid.y", "threadIdx"),
        (".param .align 8 .b8 x[16]", ".align", "alignment"),
        (".func", ".func", "device function"),
        ("ld.shiny.u8", ".shiny", UNKNOWN),
    ],
)
def test_a_word_means_what_it_does_on_that_opcode(text, word, meaning):
    assert meaning in dict(ptxlab.explain(text).words)[word]


@pytest.mark.parametrize(
    ("text", "effect"),
    [
        ("fma.rn.f32 d, a, 0f3FC00000, c", "d = a * 1.5 + c"),
        ("selp.b32 d, a, b, p", "d = p ? a : b"),
        ("setp.geu.and.f32 p, a, b, q", "p = (a >= b or either is NaN) && q"),
        ("mul.hi.u32 d, a, b", "d = a * b, high half of the product"),
        ("cvta.to.shared.u64 d, a", "d = a as a shared address"),
        ("cvta.shared.u64 d, a", "d = a as a generic address"),
        ("@p st.local.v2.f64 [a], {x, y}", "if p: store 16 bytes to local memory"),
        ("call (r), f, (a, b)", "r = f(a, b)"),
        ("min.f32 d, a, b, c", "the smaller value"),
    ],
)
def test_an_instruction_as_a_whole(text, effect):
    assert explain_instruction(text).effect == effect


def test_mistakes_get_the_nearest_match():
    with pytest.raises(UsageError, match="did you mean 'shfl'"):
        ptxlab.explain("shuffl.sync.b32")
    with pytest.raises(UsageError, match=r"did you mean '\.maxntid'"):
        ptxlab.explain(".maxntids")
    with pytest.raises(UsageError, match="one instruction"):
        ptxlab.explain("ret; ret;")
    for missing in ("saxpy.ptx", "add.s", "no/where"):
        with pytest.raises(ptxlab.Error, match=f"{missing}: No such file"):
            ptxlab.explain(missing)


def test_the_glossary_covers_real_code(gcc_library):
    assert set(isa.CLASS_OF) <= set(glossary.OPCODES)
    modules = map(ptx.read, [*map(sample, NAMES), *gcc_library[::5]])
    mnemonics = {i.mnemonic for module in modules for f in module.functions for i in f.instructions()}
    assert [m for m in mnemonics if UNKNOWN in dict(explain_instruction(m).words).values()] == []


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("gcc", "gcc"), ("clang", "llvm"), ("nvcc", "nvvm"), ("numba", "numba"), ("numba_kernel", "numba"),
        ("numba_c_abi", "nvvm"), ("triton", "triton"), ("features", "unknown"),
    ],
)  # fmt: skip
def test_the_producer_is_named(name, family):
    assert explained(sample(name)).producer.family == family


def test_the_producer_is_known_without_its_comments():
    for name, family in [("gcc", "gcc"), ("clang", "llvm"), ("numba", "numba")]:
        assert explained(re.sub("//.*", "", sample(name).read_text())).producer.family == family


def test_numbas_status_and_return_pointer():
    status, pointer, first, _ = function(sample("numba")).convention.roles.values()
    assert ("status" in status, "return value" in pointer, first) == (True, True, "4 bytes")
    assert "status" not in prose(explained(sample("numba_c_abi")))
    assert ".param .b64 mean_param_0" in prose(explained(sample("numba")))


def test_numbas_arrays():
    roles = list(function(sample("numba_kernel")).convention.roles.values())
    assert roles[5] == "at offset 40: array 1: data pointer"
    assert roles[14] == "at offset 112: array 2: strides[0]"


def test_gccs_hidden_result_pointer_and_pointer_to_an_aggregate():
    twice, lookup = (f.convention.roles for f in explained(sample("gcc")).functions)
    assert "probably the hidden result pointer" in twice["%in_ar0"]
    assert "aggregate passed by value" in twice["%in_ar1"]
    assert lookup["%in_ar2"] == "a pointer, written through"
    assert "hidden" not in lookup["%in_ar0"]


def test_a_64_bit_index_is_not_taken_for_a_pointer():
    code = """.reg .u64 p, n; ld.param.u64 p, [out]; ld.param.u64 n, [count]; cvta.to.global.u64 p, p;
        add.u64 p, n, p; st.global.u8 [p], 1; ret;"""
    roles = function(kernel(code, ".param .u64 out, .param .u64 count")).convention.roles
    assert roles == {"out": "at offset 0: a pointer, written through", "count": "at offset 8: 8 bytes"}


@pytest.mark.parametrize(("name", "line"), [("clang", 53), ("nvcc", 78)])
def test_a_byte_array_and_its_copy_to_local_memory(name, line):
    lookup = function(sample(name))
    assert "byte array: 68 bytes aligned to 4" in lookup.convention.roles["lookup_param_0"]
    (copy,) = [finding for finding in lookup.findings if "copied" in finding]
    assert copy.startswith(f"Line {line}: lookup_param_0 (68 bytes) is copied to local memory")
    assert "17 stores of 68 bytes" in copy
    assert sample(name).read_text().splitlines()[line - 1].strip().startswith("st.local")


def test_gccs_copy_through_memcpy():
    text = f"""{GCC_HEADER}.func f(.param .u64 %in_ar0) {{
        .local .b8 %frame_ar[256]; .reg .u64 %frame, %ar0;
        ld.param.u64 %ar0, [%in_ar0]; cvta.local.u64 %frame, %frame_ar;
        {{ .param .u64 a; .param .u64 b; .param .u64 n; st.param.u64 [a], %frame; st.param.u64 [b], %ar0;
        st.param.u64 [n], 256; call memcpy, (a, b, n); }} ret; }}"""
    assert "What %in_ar0 points to is copied to local memory" in function(text).findings[0]


def test_a_copy_by_a_loop_and_a_stored_scalar():
    code = """.local .b8 x[64]; .reg .u64 i, s, d; .reg .u16 v; .reg .pred p; mov.u64 i, 0;
        again: mov.u64 s, t; add.u64 s, s, i; mov.u64 d, x; add.u64 d, d, i;
        ld.param.u8 v, [s]; st.local.u8 [d], v; add.u64 i, i, 1; setp.lt.u64 p, i, 60; @p bra again;
        ld.param.u16 v, [n]; st.local.u16 [x+60], v; ret;"""
    loop, scalar = function(kernel(code, ".param .b8 t[60], .param .u16 n")).findings
    assert "t (60 bytes) is copied to local memory, into x, by a loop with 1 store of 1 byte." in loop
    assert scalar == "Line 9: n is stored in local memory, in x."


def test_a_local_array_filled_otherwise_is_no_copy():
    code = """.local .u32 x[4]; .reg .u32 v; ld.param.u32 v, [n]; mul.lo.u32 v, v, v;
        st.local.u32 [x], v; ret;"""
    assert function(kernel(code, ".param .u32 n")).findings == ()


def test_unused_registers():
    mean = function(sample("numba"))
    assert mean.findings == (
        "4 registers are declared but unused (%f0, %r0, %fd0, %rd0), which costs nothing.",
    )
    assert (mean.registers.declared, mean.registers.used, mean.registers.live) == (11, 7, 3)


@pytest.mark.parametrize("name", ["gcc", "clang", "nvcc"])
def test_scopes_and_cvta_are_explained_once(name):
    text = prose(explained(sample(name)))
    for note in ("braces come from inline assembly", "braces enclose a call", "cvta converts addresses"):
        assert text.count(note) == 1


def test_physical_registers_are_ptxas_own():
    for arch in ("sm_80", None):
        twice, lookup = ptxlab.explain(sample("clang"), arch).functions
        figures = assembler.assemble(sample("clang").read_text(), "lookup", arch or "sm_90").resources
        assert lookup.registers.physical == figures.registers != lookup.registers.declared
        assert 4 < twice.registers.physical <= lookup.registers.physical


def test_device_functions_of_every_shape_get_a_count():
    assert all(f.registers.physical for f in ptxlab.explain(sample("features")).functions)


def test_a_missing_count_has_its_reason():
    text = f"{HEADER}.extern .func g();\n.func f() {{ call g; ret; }}\n.entry k() {{ ret; }}"
    found = ptxlab.explain(text)
    assert [bool(f.registers.physical) for f in found.functions] == [False, True]
    assert "does not define: g." in prose(found)
    load = kernel(".reg .u32 r; ld.global.u32 r, [e]; ret;", before=".extern .global .u32 e;")
    assert "does not define: e." in prose(ptxlab.explain(load))
    assert "ptxas gave no count: Value 'sm_12'" in prose(ptxlab.explain(kernel("ret;"), "sm_12"))
    assert "ptxas gave no count: " in prose(ptxlab.explain(kernel("frob;")))


@pytest.mark.parametrize("name", NAMES)
def test_every_instruction_is_listed_within_the_width(name):
    found = explained(sample(name))
    assert max(map(len, found.text(80).splitlines())) <= 80
    listed = {line.code.strip() for function in found.functions for line in function.listing}
    assert {str(i) for f in ptx.read(sample(name)).functions for i in f.instructions()} <= listed


def test_a_files_own_text_stays_text(tmp_path):
    path = tmp_path / "[red]<b>.ptx"
    path.write_text(kernel('.pragma "<i>\x1b[2J"; ret;'))
    found, console = explained(path), Console(force_terminal=True, width=200)
    with console.capture() as capture:
        console.print(found)
    assert "[red]<b>.ptx" in capture.get()
    assert "\x1b[2J" not in capture.get()
    assert "<b>" not in found._repr_html_()
    assert "&lt;i&gt;" in found._repr_html_()


def test_an_error_in_the_code_names_the_file(tmp_path):
    (tmp_path / "x.ptx").write_text(kernel("bra gone;"))
    with pytest.raises(ptxlab.Error, match=r"x\.ptx: line 6"):
        explained(tmp_path / "x.ptx")


def test_reading_ptx_loads_neither_numpy_nor_pandas():
    code = f"""import sys, ptxlab
ptxlab.explain({str(sample("clang"))!r}); ptxlab.diff({str(sample("clang"))!r}, {str(sample("gcc"))!r})
print({{"numpy", "pandas"}} & sys.modules.keys())"""
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=ptxlab.__path__[0] + "/.."
    )
    assert done.stdout == "set()\n", done.stderr
