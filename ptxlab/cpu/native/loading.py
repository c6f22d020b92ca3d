"""Compiling functions once for this processor, and calling them from Python."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from ctypes import CFUNCTYPE, c_int64
from pathlib import Path

from ptxlab import paths
from ptxlab.errors import Error
from ptxlab.files import digest, write_atomically

_HERE = Path(__file__).parent


class Library:
    """Machine code for some functions of one argument, all of whose sources lie in `folders`.

    The object file is kept where Python keeps byte code, or in ptxlab's cache where that is read-only.
    """

    def __init__(self, entries: Sequence[Callable[..., object]], folders: Sequence[Path]) -> None:
        import llvmlite
        from llvmlite import binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        processor, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        machine = llvm.Target.from_default_triple().create_target_machine(processor, features, jit=True)
        sources = [path.read_bytes() for folder in (_HERE, *folders) for path in sorted(folder.glob("*.py"))]
        name = f"engine-{digest(llvmlite.__version__, processor, features, *sources)}.o"
        beside = Path(inspect.getfile(entries[0])).parent
        path = (beside / "__pycache__" if os.access(beside, os.W_OK) else paths.cache()) / name
        if not (code := _stored(path)):
            from ptxlab.cpu.native.translation import translate

            module = llvm.parse_assembly(translate(entries))
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            module.verify()
            tuning = llvm.create_pipeline_tuning_options(speed_level=2)
            tuning.loop_unrolling = False
            builder = llvm.create_pass_builder(machine, tuning)
            builder.getModulePassManager().run(module, builder)
            code = machine.emit_object(module)
            with suppress(Error):  # the next process then compiles again
                write_atomically(path, digest(code).encode() + b"\n" + code)
        self._code, self._linker = code, llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        self._linker.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._linker.finalize_object()

    def function(self, entry: Callable[..., object]) -> Callable[[int], int]:
        """The compiled form of one of the entries. It takes the address of its argument."""
        return CFUNCTYPE(c_int64, c_int64)(self._linker.get_function_address(entry.__name__))


def _stored(path: Path) -> bytes:
    """The code in a file, or none if the file is missing or damaged."""
    try:
        check, _, code = path.read_bytes().partition(b"\n")
    except OSError:
        return b""
    return code if check == digest(code).encode() else b""
