"""Rewriting PTX, and checking that it still assembles and computes the same."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from ptxlab import passes, ptx, toolchains
from ptxlab.ptx import isa
from ptxlab.toolchains.sass.assembler import run_ptxas
from tests.cpu.support import kernel, launch

THREADS = 8
WHOLE = passes.Context(whole_program=True)


def outputs(module, aggregate=None):
    """The buffer after `k(buffer)` or `k(buffer, aggregate)` has run."""
    buffer = np.random.default_rng(1).integers(0, 1 << 32, 4096, dtype=np.uint32)
    launch(str(module), buffer, *([aggregate] if aggregate else []), block=THREADS)
    return buffer.tolist()


def rewritten(module, chain, context=WHOLE, aggregate=None):
    outcome = passes.apply(module, chain, context)
    assert outputs(outcome.module, aggregate) == outputs(module, aggregate)
    run_ptxas(str(outcome.module), "sm_90")
    return outcome


def rewrite(chain, body, before="", context=WHOLE):
    """`rewritten` for the body of a `tests.cpu.support.kernel`."""
    return rewritten(ptx.parse(kernel(body, before)), chain, context)


@cache
def compile_c(source, toolchain="gcc", aggregates="byref", opt="O2"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.c")
        path.write_text("#include <ptxlab.h>\n#include <string.h>\n" + source)
        return toolchains.resolve(toolchain).compile(toolchains.Source(path), opt, aggregates)


def rewrite_c(chain, source, toolchain="gcc", aggregates="byref", aggregate=None, opt="O2"):
    compiled = compile_c(source, toolchain, aggregates, opt)
    context = passes.Context(True, compiled.signatures, compiled.noinline)
    return rewritten(compiled.module, chain, context, aggregate)


def mnemonics(outcome, function=None):
    functions = [outcome.module.function(function)] if function else outcome.module.functions
    return [instruction.mnemonic for f in functions for instruction in f.instructions()]


def callees(outcome):
    calls = (i for f in outcome.module.functions for i in f.instructions() if i.opcode == "call")
    return [isa.Call.of(call).target for call in calls]


def metric(outcome, column):
    return ptx.ModuleMetrics(outcome.module).with_callees("k")[column]


def reasons(outcome):
    return " | ".join(reason for report in outcome.reports for reason in report.reasons)
