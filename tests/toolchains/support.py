from ptxlab.ptx import Variable
from ptxlab.toolchains import tools
from tests.cpu.support import launch

EVERY_KIND = ("gcc", "gcc-standalone", "clang", "nvrtc")
TABLE = "struct Table { float c[64]; int n; };\n"


def mnemonics(compiled):
    return [i.mnemonic for function in compiled.module.functions for i in function.instructions()]


def local_bytes(compiled):
    statements = compiled.module.function(compiled.kernels[0]).statements()
    return sum(s.size for s in statements if isinstance(s, Variable) and s.space == "local")


def layout(compiled):
    return [(p.size, p.alignment) for p in compiled.module.function(compiled.kernels[0]).params]


def run(compiled, *arguments, threads=1, shared=0):
    launch(str(compiled.module), *arguments, block=threads, shared=shared, kernel=compiled.kernels[0])


def wrapper(path, before=""):
    """A clang that runs some shell code first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\n{before}\nexec "{tools.find("clang")}" "$@"\n')
    path.chmod(0o755)
    return path
