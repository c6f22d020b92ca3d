"""What a file of LLVM IR says of its target and its maker."""

import re

from ptxlab.errors import CompileError, Unsupported
from ptxlab.toolchains import targets
from ptxlab.toolchains.files.unit import File

TRIPLE = "nvptx64-nvidia-cuda"


def target_of(file: File, arch: str) -> tuple[str, int]:
    """The architecture and the PTX version (78 for 7.8) to compile for: the usual ones, or the file's own."""
    triple = re.search(r'^target triple = "([^"]+)"', file.text, re.MULTILINE)
    if triple and not triple[1].startswith("nvptx64"):
        raise CompileError(f"{file.name} is IR for {triple[1]}: make it with --target={TRIPLE}")
    named = re.findall(r'"target-cpu"="(sm_\d+[af]?)"', file.text)
    cpu = max([targets.target(arch), *named], key=targets.number)
    if targets.number(cpu) > targets.number(arch):
        raise Unsupported(f"{file.name} is IR for {cpu}: build with --arch {cpu}")
    return cpu, max(map(int, re.findall(r"\+ptx(\d+)", file.text)), default=0)


def labelled(compiler: str, file: File) -> str:
    """A row's label, with the front end that the file names, if it names one."""
    node = re.search(r"^!llvm\.ident = !\{(!\d+)", file.text, re.MULTILINE)
    ident = node and re.search(rf'^{node[1]} = !\{{!"([^"(]+)', file.text, re.MULTILINE)
    return f"{compiler} on IR file" + (f" of {ident[1].replace(' version', '').strip()}" if ident else "")
