"""Files as people save them, the stated limits, and what fuzzing has found."""

import resource
import subprocess
import sys

import pytest

import ptxlab
from ptxlab import ptx
from ptxlab.ptx import images
from ptxlab.ptx.syntax.parser import MAX_BYTES
from tests.ptx.reassembly import machine_code
from tests.ptx.sampled import kernel, sample

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "accents": lambda text: ("// café 日本\n" + text).encode(),
    "latin-1 accents": lambda text: ("/* café */\n" + text).encode("latin-1"),
    "spaces for tabs": lambda text: text.expandtabs().encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "trailing nul": lambda text: text.encode() + b"\0",
}


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("name", ["gcc", "triton"])
def test_a_file_reads_the_same_however_it_was_saved(name, form, tmp_path):
    clean, path = ptx.read(sample(name)), tmp_path / "à b.s"
    path.write_bytes(SAVED[form](sample(name).read_text()))
    module = ptx.read(path)
    assert ptx.ModuleMetrics(module).records() == ptx.ModuleMetrics(clean).records()
    assert machine_code(str(module)) == machine_code(str(clean))


def test_text_with_a_bom_and_crlf_keeps_its_line_numbers():
    module = ptx.parse("\ufeff" + kernel("\nret;").replace("\n", "\r\n"))
    assert [instruction.line for instruction in module.function("k").instructions()] == [7]


BEYOND = {
    "scopes": (kernel("{" * 10**6), "nested more than 100"),
    "brackets": (kernel("mov.u32 a, " + "(" * 10**6), "nested more than 100"),
    "signs": (kernel("mov.u32 a, " + "-" * 10**6 + "1;"), "nested more than 100"),
    "a sum": (kernel("mov.u32 a, 1" + "+1" * 10**6 + ";"), "nested more than 100"),
    "sums in brackets": (
        kernel("mov.u32 a, " + "(" * 40 + "1" + ("+1" * 50 + ")") * 40 + ";"),
        "nested more",
    ),
    "dimensions": (".global .b8 x" + "[9]" * 10**4 + ";", "more than 100 dimensions"),
    "a length": (f".global .b8 x[{2**64}];", "at most 64 bits"),
    "digits": (kernel("mov.u32 a, " + "9" * 10**5 + ";"), "expected an operand"),
    "labels": (kernel("t: .branchtargets L<1000>;" * 1000), "more labels than the text can hold"),
}


@pytest.mark.parametrize("what", BEYOND)
def test_beyond_a_limit_is_refused(what):
    text, reason = BEYOND[what]
    with pytest.raises(ptx.ParseError, match=reason):
        ptx.parse(text)


def test_up_to_the_nesting_limit_everything_works():
    code = "{" * 50 + ".reg .u32 a; mov.u32 a, " + "(" * 49 + "1" + ")" * 49 + ";" + "}" * 50
    module = ptx.parse(kernel(code))
    assert ptx.parse(str(module)) == module
    assert "a = ((" in str(ptxlab.explain(module, physical=False))


def capped(code, *arguments):
    """Run Python with 600 MB of address space and 20 s of CPU, and return what it wrote."""

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (600 << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    command = [sys.executable, "-c", f"import sys, ptxlab; from ptxlab import ptx; {code}", *arguments]
    done = subprocess.run(
        command, preexec_fn=cap, capture_output=True, text=True, cwd=ptxlab.__path__[0] + "/.."
    )
    return done.stdout + done.stderr


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.ptx").open("wb") as file:
        file.truncate(MAX_BYTES * 16)
    assert "huge.ptx: larger than the limit of 128 MB" in capped(
        "ptx.read(sys.argv[1])", tmp_path / "huge.ptx"
    )


def test_a_vast_range_of_registers_costs_nothing():
    text = kernel(".reg .u32 %r<4000000000>; mov.u32 %r3999999999, 1; ret;")
    assert "3999999999 registers are" in capped("print(ptxlab.explain(sys.argv[1], physical=False))", text)


def test_one_long_function_fits_in_little_memory(tmp_path):
    steps = "".join(f"add.u32 %r{n + 1}, %r{n}, 1;\n" for n in range(100_000))
    (tmp_path / "long.ptx").write_text(kernel(f".reg .u32 %r<100001>; mov.u32 %r0, 0;\n{steps}ret;"))
    code = "print(ptx.function_metrics(ptx.read(sys.argv[1]).kernels[0])['max_live_regs'])"
    assert capped(code, tmp_path / "long.ptx") == "1\n"


def test_an_alignment_of_zero_is_refused_since_printing_would_lose_it():
    with pytest.raises(ptx.ParseError, match="power of two"):
        ptx.parse(".const .align 0 .b8 weights[8];")


def test_an_image_may_end_in_a_table_of_indirect_functions():
    own = "// BEGIN PREAMBLE\n.version 6.0\n.target sm_30\n.visible .func f()\n{\nret;\n}\n"
    table = ".version 6.0.target sm_30.extern .func f;.visible .global .align 8 .u64 table[] = {f};"
    assert images.embedded(f"\x7fELF\0{own}\0{table}\0".encode()) == [own, table]
    assert images.is_image(f"{own}\0{table}\0")
