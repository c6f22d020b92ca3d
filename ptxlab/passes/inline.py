"""Inline the small or once-called functions that GCC leaves as calls, so that their arguments stop escaping.

    call (%v), f, (%a);          ->     mov.b64 %in_ar0_1, %a;  ... the body of f ...
                                    $L_return_1:

A function that the source marks noinline stays a call, and so does every function where that is not known.
Sound unless the function calls itself or has variables that outlive a call. A site is a call.
"""

from functools import partial

from ptxlab.passes.driver import inlining
from ptxlab.passes.driver.program import Program
from ptxlab.passes.driver.report import Report


def run(program: Program, report: Report) -> None:
    inlining.inline_each(program, report, partial(inlining.is_in_source, program))
