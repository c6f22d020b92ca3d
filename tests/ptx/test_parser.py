import pytest

import ptxlab
from ptxlab import ptx
from ptxlab.ptx import Address, Block, Group, Instruction, Label, Name, Number, Operation, Section
from ptxlab.ptx.syntax.operands import constant
from tests.ptx.sampled import HEADER, NAMES, kernel, sample


def statement(text):
    (only,) = ptx.parse_statements(text)
    return only


@pytest.mark.parametrize(
    ("name", "functions"),
    [
        ("gcc", {"twice": 16, "lookup": 51}),
        ("triton", {"scale_kernel": 22}),
        ("isa1", {"fill": 16}),
        ("numba_c_abi", {"chars": 7}),
    ],
)
def test_every_instruction_is_found(name, functions):
    found = {f.name: len(list(f.instructions())) for f in ptx.read(sample(name)).functions}
    assert found == functions


@pytest.mark.parametrize("name", NAMES)
def test_a_reprint_is_the_same_tree(name):
    module = ptx.read(sample(name))
    assert module.functions
    assert ptx.parse(str(module)) == module


def test_an_instruction_has_its_parts_and_line():
    module = ptx.parse(kernel("\n@!%p ld.global.nc.L2::128B.v2.f32 {%f1, %f2},\n [%rd1+-8];\nret;"))
    load, leave = module.function("k").instructions()
    vector = Group("{", (Name("%f1"), Name("%f2")))
    modifiers = ("global", "nc", "L2::128B", "v2", "f32")
    assert load == Instruction("ld", modifiers, (vector, Address(Name("%rd1"), -8)), "%p", True)
    assert (load.line, leave.line) == (7, 9)


@pytest.mark.parametrize(
    ("text", "operand"),
    [
        ("%tid.x", Name("%tid", ".x")),
        ("-1", Number("-1")),
        ("- 1", Number("-1")),
        ("[ %rd1 + 0 ]", Address(Name("%rd1"))),
        ("[a+010]", Address(Name("a"), 8)),
        ("[a+0x10]", Address(Name("a"), 16)),
        ("[a-4]", Address(Name("a"), -4)),
        ("[a+2*4]", Address(Name("a"), 8)),
        ("[64]", Address(None, 64)),
        ("(a)", Group("(", (Name("a"),))),
        ("p|q", Operation("|", (Name("p"), Name("q")))),
        ("!p", Operation("!", (Name("p"),))),
    ],
)
def test_operands_are_the_same_by_the_short_cut_and_by_the_grammar(text, operand):
    assert statement(f"op {text};").operands == statement(f"op /**/ {text};").operands == (operand,)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("010", 8), ("0x1fU", 31), ("0b101", 5), ("0f3FC00000", 1.5), ("0dC000000000000000", -2.0),
        ("2.5e1", 25.0), ("1+2*3", 7), ("(1<<4)-1", 15), ("-7/2", -3), ("1/0", None), ("a+1", None),
    ],
)  # fmt: skip
def test_constants(text, value):
    assert constant(statement(f"op {text};").operands[0]) == value


def test_declarations():
    module = ptx.read(sample("features"))
    variables = {variable.name: variable for variable in module.variables}
    sizes = {name: variable.size for name, variable in variables.items()}
    assert sizes == {
        "grid": 16,
        "spare": 4,
        "pointers": 24,
        "halves": 12,
        "both": 16,
        "counter": 4,
        "text": 4,
    }
    assert (variables["spare"].alignment, variables["both"].alignment) == (8, 16)
    pointer, _ = module.function("corners").params
    assert (pointer.alignment, pointer.attributes) == (8, (".ptr", ".global", ".align 16"))
    assert [f.name for f in module.prototypes] == ["vprintf", "again"]
    assert module.version == (8, 8)


def test_gcc_spelling():
    declaration, trap, leave = ptx.parse_statements(".reg.u32 %r22; trap; exit;")
    assert (declaration.space, declaration.type, trap.opcode, leave.opcode) == ("reg", "u32", "trap", "exit")
    assert statement("@ ! %r29 bra $L1;") == Instruction("bra", (), (Name("$L1"),), "%r29", True)


def test_scopes_nest():
    outer = statement("{ a: { ret; } }")
    assert outer == Block([Label("a"), Block([Instruction("ret")])])


def test_an_unknown_opcode_is_one_instruction_and_the_function_survives():
    function = ptx.parse(kernel("frob.x::y.b32 {%r1,%r2}, [%rd1];\nret;")).function("k")
    assert [(i.opcode, i.line) for i in function.instructions()] == [("frob", 6), ("ret", 7)]


def test_debug_information_is_kept_and_is_no_instruction():
    module = ptx.read(sample("triton"))
    sections = [item.name for item in module.items if isinstance(item, Section)]
    assert sections == [".debug_abbrev", ".debug_info", ".debug_macinfo"]
    assert ".b64 $L__func_end0" in str(module)
    assert ".loc 1 9 24" in str(module)
    assert ptx.function_metrics(module.kernels[0])["ptx_instructions"] == 22


@pytest.mark.parametrize(
    ("text", "line", "column", "reason"),
    [
        ("", 1, 1, "expected PTX"),
        ("int main() {}", 1, 1, "expected a PTX directive"),
        ("\x7fELF\2\1", 1, 1, "cubin"),
        (".version seven", 1, 10, "arguments of .version"),
        (HEADER + ".global .u33 x;", 4, 9, "expected a type"),
        (HEADER + ".global .align 3 .b8 x[4];", 4, 16, "power of two"),
        (HEADER + "/* open", 4, 1, "never closed"),
        (HEADER + "}", 4, 1, "found '}'"),
        (HEADER + ".entry k() { ret;", 4, 18, "end of the text"),
        (HEADER + ".entry k() {\n.entry j() { }", 5, 1, "'}' missing"),
        (HEADER + ".entry k(.param .u32 a .param .u32 b) {}", 4, 24, "',' or ')'"),
        (kernel("mov.u32 %r1, 1\nmov.u32 %r2, 2;"), 7, 1, "',' or ';'"),
        (kernel("ret\nexit;"), 7, 1, "expected ';'"),
        (kernel("  add.u32 %r1, , 2;"), 6, 16, "an operand"),
        (kernel("ld.u32 %r1, [%rd1;"), 6, 18, "']'"),
        (kernel("mov.u32 %r1, 09;"), 6, 14, "an operand"),
        (kernel("mov.u32 %r1, é;"), 6, 14, "'é'"),
        (kernel("%r1 = 2;"), 6, 1, "an instruction"),
    ],
)
def test_what_is_not_ptx_is_an_error_with_line_and_column(text, line, column, reason):
    with pytest.raises(ptx.ParseError) as caught:
        ptx.parse(text, "x.ptx")
    assert str(caught.value).startswith(f"x.ptx:{line}:{column}: ")
    assert reason in caught.value.reason


def test_a_missing_file_or_function_is_named(tmp_path):
    with pytest.raises(ptxlab.Error, match=r"none\.ptx: No such file"):
        ptx.read(tmp_path / "none.ptx")
    with pytest.raises(ptxlab.Error, match="no function 'j'; it defines k"):
        ptx.parse(kernel("ret;")).function("j")


def test_printing_comes_from_the_tree():
    module = ptx.parse(kernel("ret;"))
    module.function("k").body.insert(0, Instruction("membar", ("gl",)))
    assert "\tmembar.gl;\n\tret;" in str(module)
    assert ".version 8.1" in str(module.requiring((8, 1)))
    assert ".version 7.8" in str(module.requiring((7, 0)))


def test_a_module_shows_itself_with_its_text_escaped():
    html = ptx.parse(kernel("// <script>\n.reg .b32 %r<5>;"))._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script>" not in html
    assert ">.reg</span>" in html
