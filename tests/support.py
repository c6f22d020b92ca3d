"""What tests and scripts share."""

import signal
import subprocess
import textwrap
from pathlib import Path

from ptxlab import toolchains


def gcc_library(folder):
    """Unpack GCC's own nvptx libraries into `folder`, and return the paths of their PTX files."""
    question = [toolchains.resolve("gcc").host, "-print-file-name=accel/nvptx-none/libc.a"]
    home = Path(subprocess.check_output(question, text=True).strip()).parent
    for name in ("libc", "libm", "libgcc", "libgomp"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        subprocess.run(["ar", "x", home / f"{name}.a"], cwd=folder / name, check=True)
    return sorted(folder.glob("*/*.o"))


def write_benchmark(folder, kernel, case=None):
    """A benchmark folder from the text of its kernel, and the body of its `case(n, rng)`."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "kernel.c").write_text("#include <ptxlab.h>\n" + textwrap.dedent(kernel))
    if case:
        head = "import numpy as np\nfrom ptxlab import Case\n\ndef case(n, rng):\n"
        (folder / "case.py").write_text(head + textwrap.indent(textwrap.dedent(case), "    ") + "\n")
    return folder


def heed_ctrl_c():
    """A `preexec_fn`: a shell's background job ignores SIGINT, and its children would too."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def offload_binary(source, *flags):
    """Build a C file beside itself as GCC's users do, with -fopenmp unless `flags` ask for OpenACC."""
    model = [] if "-fopenacc" in flags else ["-fopenmp"]
    device = ["-foffload=nvptx-none", "-foffload-options=nvptx-none=-misa=sm_80 -Wa,--no-verify"]
    command = [toolchains.resolve("gcc").host, "-O2", "-no-pie", "-fno-pie", *model, *device, *flags]
    subprocess.run([*command, source.name, "-o", source.stem], cwd=source.parent, check=True)
    return source.with_suffix("")
