"""Inline the C++ functions that `inline` passes over: the standard library's, and those that take an object.

    call _Z9integrate..., (%result, %lambda);   ->    mov.b64 %in_ar0_1, %result;  ... the body ...

`inline` takes a function with no signature in C's terms for a library's. This pass goes by the mangled name,
and otherwise has the same limits and is sound for the same reasons. A site is a call.
"""

from ptxlab.passes.driver import inlining
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report


def run(program: Program, report: Report) -> None:
    inlining.inline_each(program, report, lambda callee: callee.header.name.startswith("_Z"))
