"""GCC's passes as steps: each step lets one more of the optional ones run."""

from __future__ import annotations

import re

from ptxlab.diagnose.bisect.steps import UP_TO_THE_STEP, Line, Step
from ptxlab.diagnose.subject import Subject
from ptxlab.errors import UsageError
from ptxlab.toolchains import Toolchain

# GCC does not say which passes it can do without. These only optimise; a number may follow a name.
_OPTIONAL = {
    "tree": """backprop bswap ccp cdce cddce ch ch_vect copyprop crc cselim cunroll cunrolli dce dom dse
        einline esra ethread evrp fnsplit forwprop fre ifcombine iftoswitch isolate-paths ivcanon ivopts
        laddress ldist lim linterchange local-pure-const lsplit lversion mergephi modref nrv pcom phiopt
        phiprop pow pre reassoc retslot sccopy sccp sincos sink slp slsr split-paths sra store-merging strlen
        switchconv tailc tailr thread threadfull tracer uncprop unrolljam unswitch vect vrp widening_mul""",
    "ipa": "cp icf inline modref pure-const sra static-var",
    "rtl": """bbro ce combine cprop cse dse ext_dce fwprop hoist late_combine loop2_invariant loop2_unroll
        peephole rtl_dce store_motion subreg ud_dce web""",
}
_NAME = re.compile(
    "|".join(rf"{kind}-(?:{'|'.join(names.split())})\d*" for kind, names in _OPTIONAL.items())
    + "|rtl-rtl pre"
)
# If-conversion leaves calls that only the vectoriser removes.
_PREPARED_BY = {"tree-vect": "tree-ifcvt"}
_LISTED = re.compile(r"^ *(\S.*?) *: +(ON|OFF)\b", re.MULTILINE)


def passes(subject: Subject) -> Line:
    names = _optional_passes(subject.transcript(subject.with_flags("-fdump-passes")).said)
    if not names:
        raise UsageError(f"GCC lists no optional passes for {subject.name}")

    def without(left: list[str]) -> Toolchain:
        off = [*left, *(_PREPARED_BY[name] for name in left if name in _PREPARED_BY)]
        return subject.with_flags(*(f"-fdisable-{name}" for name in off))

    steps = [Step("no optional pass", without(names))]
    for count, name in enumerate(names, 1):
        steps.append(Step(name, without(names[count:]), how=f"-fdisable-{name} turns it off"))
    return Line("GCC's passes", steps, UP_TO_THE_STEP)


def _optional_passes(said: str) -> list[str]:
    """In the order of the last listing. The offload route has two: the host's, and then lto1's."""
    listed = _LISTED.findall(said)
    names = [name for name, _ in listed]
    start = max((place for place, name in enumerate(names) if name == names[0]), default=0)
    running = {name for name, state in listed if state == "ON"}
    return [name for name in names[start:] if name in running and _NAME.fullmatch(name)]
