"""NVRTC as a command, so that it can crash, hang and be run again by hand like any other compiler.

python nvrtc_main.py LIBNVRTC [NVRTC's options...] < SOURCE > PTX

`--kernel=NAME` asks for a kernel from a template, such as scale<float>.
"""

import ctypes
import sys
from pathlib import Path

from cuda.bindings import nvrtc

_KERNEL = "--kernel="


def main(library: str, *options: str) -> int:
    # cuda-bindings takes a copy that is already loaded before it looks for one, and so does NVRTC itself.
    for path in (*Path(library).parent.glob("libnvrtc-builtins.so.*"), library):
        ctypes.CDLL(str(path))
    _, program = nvrtc.nvrtcCreateProgram(sys.stdin.buffer.read(), b"stdin.cu", 0, [], [])
    for option in options:
        if option.startswith(_KERNEL):
            nvrtc.nvrtcAddNameExpression(program, option.removeprefix(_KERNEL).encode())
    own = [option.encode() for option in options if not option.startswith(_KERNEL)]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(own), own)
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    sys.stderr.buffer.write(log.rstrip(b"\0"))
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        return 1
    ptx = b" " * nvrtc.nvrtcGetPTXSize(program)[1]
    nvrtc.nvrtcGetPTX(program, ptx)
    sys.stdout.buffer.write(ptx.rstrip(b"\0"))
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
