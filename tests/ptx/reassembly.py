"""Whether a file and its reprint assemble alike. scripts/check_parser.py uses this too."""

import tempfile
from pathlib import Path

from ptxlab import Error, ptx
from ptxlab.toolchains import tools
from ptxlab.toolchains.sass import cubin


def machine_code(text):
    """Relocatable, since library code calls into other files and has functions that no kernel calls."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.ptx").write_text(text.replace("\0", ""))
        tools.run([tools.find("ptxas"), "-c", "-arch=sm_80", "a.ptx", "-o", "a.cubin"], Path(folder))
        return cubin.machine_code(Path(folder, "a.cubin").read_bytes())


def outcome(path):
    try:
        return "same" if machine_code(path.read_text()) == machine_code(str(ptx.read(path))) else "different"
    except Error as error:
        return str(error).splitlines()[0]
