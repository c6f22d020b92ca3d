"""PTX-to-PTX rewrites that try out a change to a back end. docs/passes.md describes each."""

from ptxlab.passes.driver import aggregates
from ptxlab.passes.driver.program import Context
from ptxlab.passes.driver.registry import (
    ALL,
    BUILT_IN,
    EXTENDED,
    apply,
    canonical,
    describe,
    expand,
    load,
    names,
    register,
    user_passes,
)
from ptxlab.passes.driver.report import Report, Rewritten

__all__ = [
    "ALL", "BUILT_IN", "EXTENDED", "Context", "Report", "Rewritten", "aggregates", "apply", "canonical",
    "describe", "expand", "load", "names", "register", "user_passes",
]  # fmt: skip
