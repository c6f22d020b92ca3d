"""Fuzz the PTX parser, guided by coverage: python scripts/fuzz_parser.py CORPUS_DIR -max_total_time=600

Needs `pip install atheris`; the arguments are libFuzzer's. Whatever parses is also printed, parsed again,
counted, explained and diffed. Anything but a result or a ptxlab.Error stops the run and leaves a crash-*
file, which belongs in tests/ptx/test_robustness.py.
"""

import sys
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ptxlab"]):
    import ptxlab
    from ptxlab import ptx
    from ptxlab.diagnose.diff import abi, ptx_diff
    from ptxlab.diagnose.explain import explain_instruction, explain_module, glossary
    from ptxlab.diagnose.inputs import Code

SAMPLES = Path(__file__).parent.parent / "tests" / "ptx" / "samples"
# Most of the parser's choices are made inside regular expressions, where coverage cannot guide the fuzzer.
SYNTAX = """{ } ( ) [ ] [] < > <0> ; , : = ? | ! @ - + * / << /* */ // _ 0f7FC00000 0x 1e999 generic( (.u64)
    .b8 .b128 .u64 .v4 .texref .tex .attribute( memcpy _ZN1fB2v1B2ab5ArrayIfLi1E %in_ar0 #line"""
WORDS = [*SYNTAX.split(), *glossary.DIRECTIVES, *glossary.OPCODES, *glossary.SPECIAL_REGISTERS]
WORDS += [f".{word}" for word in glossary.MODIFIERS]
OTHER = ptx.parse(".version 7.0\n.entry k(.param .u64 p) { .reg .u64 r; ld.param.u64 r, [p]; ret; }")


def check(data):
    text = data.decode("utf-8", "replace")
    try:
        module = ptx.parse(text)
    except ptxlab.Error:
        module = None
    if module:
        printed = str(module)
        assert str(ptx.parse(printed)) == printed
        assert not text.isascii() or ptx.parse(printed) == module
    with suppress(ptxlab.Error):
        explain_instruction(text[-60:].rpartition("\n")[2]).text()
    with suppress(ptxlab.Error):
        if module:
            ptx.ModuleMetrics(module).records()
            explain_module(Code.of(module), None).text(60)
            ptx_diff(OTHER, module).html()
            abi.differences(module, OTHER)
            assert not ptx_diff(module, module).changed


def seed(corpus):
    """Whole samples, and each of their statements alone in a kernel, since short inputs run far faster."""
    corpus.mkdir(parents=True, exist_ok=True)
    for path in SAMPLES.glob("*.ptx"):
        (corpus / path.name).write_text(path.read_text())
    for number, line in enumerate((SAMPLES / "features.ptx").read_text().splitlines()):
        wrapped = f".entry k(.param .u64 out){{.reg .b32 %r<8>;{line}\n}}" if line[:1] == "\t" else line
        (corpus / f"line-{number}").write_text(wrapped)
    words = corpus.with_suffix(".dict")
    words.write_text("".join(f'"{word}"\n' for word in WORDS))
    return words


if __name__ == "__main__":
    options = [f"-dict={seed(Path(sys.argv[1]))}", "-max_len=3000", "-timeout=20", "-rss_limit_mb=1024"]
    atheris.Setup([sys.argv[0], *options, *sys.argv[1:]], check)
    atheris.Fuzz()
