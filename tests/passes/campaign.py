"""Passes against the corpus, generated programs and GCC's libraries, for tests and for a script."""

import random
from unittest import mock

import ptxlab
from ptxlab import passes, ptx
from ptxlab.passes.driver import registry
from ptxlab.toolchains import AGGREGATE_MODES, tools
from tests import programs
from tests.cpu.support import kernel

EACH = [*passes.BUILT_IN, "all", "extended"]
_BUILD = ["benchmark", "toolchain", "opt", "aggregates"]


def random_chain(rng):
    return "+".join(rng.choices(passes.BUILT_IN, k=rng.randint(3, 12)))


def compared(benchmarks, chains, **options):
    """The number of rewritten rows whose unrewritten PTX is right, and a line for each that is not.

    Unrewritten PTX that computes something else is a failure too, unless it is in `copy` mode as well: the
    other modes rest on the passes' analysis.
    """
    rows = ptxlab.build(benchmarks, passes=["none", *chains], **options).variants
    plain = rows[rows.passes == "none"]
    rows = rows[rows.passes != "none"].merge(plain[plain.status == "ok"][_BUILD])
    failures = [_line(row) for row in rows[rows.status != "ok"].itertuples()]
    paths = {} if isinstance(benchmarks, str) else {path.name: path for path in benchmarks}
    for row in plain[plain.status.isin(["wrong", "fault"])].itertuples():
        source = paths.get(row.benchmark, row.benchmark)
        copied = ptxlab.build([source], toolchains=row.toolchain, opt=row.opt, aggregates="copy", jobs=1)
        if (copied.variants.status == "ok").all():
            failures.append(_line(row))
    return len(rows), failures


def _line(row):
    return " ".join(str(getattr(row, column)) for column in (*_BUILD, "passes", "detail"))


def part_of_a_chain(module, context):
    """A pass that stops `all` or `extended` after a random number of its sites."""
    chain = (rng := random.Random(str(module))).choice(["all", "extended"])
    sites = passes.apply(module, chain, context).sites
    return passes.apply(module, chain, context, rng.randint(0, sites)).module


def generated(seeds, folder, toolchain, opt, jobs=None):
    """`compared` for a batch of programs: both chains, a part of one, a pass alone and a random chain."""
    rng = random.Random(seeds[0])
    alone = rng.choice([*passes.BUILT_IN, *["param-byref", "address-spaces"] * 4])
    with mock.patch.dict(registry._user, {"part": part_of_a_chain}):
        return compared(
            [programs.write(seed, folder) for seed in seeds],
            ["all", "extended", "part", alone, random_chain(rng)],
            toolchains=toolchain,
            opt=opt,
            aggregates=rng.choice(AGGREGATE_MODES),
            jobs=jobs,
        )


def library_failures(path):
    """The chains after which a library file no longer assembles. Unchanged text is not assembled again."""
    module, failures = ptx.read(path), []
    seen = {str(module)}
    for chain in EACH:
        try:
            text = str(passes.apply(module, chain).module)
            if text not in seen:
                seen.add(text)
                with tools.scratch() as folder:
                    (folder / "a.ptx").write_text(text)
                    tools.run([tools.find("ptxas"), "-c", "-O0", "-arch=sm_80", "a.ptx", "-o", "a.o"], folder)
        except Exception as error:
            failures.append(f"{path.parent.name}/{path.name} {chain}: {error!r}")
    return failures


def long_kernel(instructions):
    """A kernel in GCC's style with work for every pass: frames, branches, loops, copies and calls."""
    before = """.extern .func (.param .u64 r) memcpy(.param .u64 a, .param .u64 b, .param .u64 n);
    .func (.param .u32 r) get(.param .u64 p) {
      .reg .b64 %a; .reg .b32 %x; ld.param.u64 %a, [p]; ld.u32 %x, [%a]; st.param.u32 [r], %x; ret; }"""
    part = """.reg .u64 %a#, %b#, %c#, %e#, %g#; .reg .u32 %x#, %y#, %z#; .reg .pred %s#, %u#;
    ld.u32 %x#, [%o]; cvt.s64.s32 %a#, %t; shl.b64 %b#, %a#, 2; add.u64 %c#, %out, %b#; st.u32 [%d0+32], %x#;
    ld.u8 %y#, [%d0+33]; setp.gt.u32 %s#, %y#, 9; @%s# bra skip#; div.u32 %z#, %x#, 10; add.u32 %v, %v, %z#;
    skip#: mov.u64 %e#, %d0; add.u64 %g#, %d0, 8;
    loop#: st.u32 [%e#], %v; add.u64 %e#, %e#, 4; setp.ne.u64 %u#, %e#, %g#; @%u# bra loop#;
    { .param .u64 a; .param .u32 r; st.param.u64 [a], %c#; call (r), get, (a); ld.param.u32 %v, [r]; }
    { .param .u64 a; .param .u64 b; .param .u64 n; .param .u64 r; st.param.u64 [a], %d0;
      st.param.u64 [b], %c#; st.param.u64 [n], 2; call (r), memcpy, (a, b, n); }
    ld.u32 %r1, [%d0]; add.u32 %v, %v, %r1;"""
    each = len(list(ptx.parse(kernel(part.replace("#", "0"))).kernels[0].instructions()))
    each -= len(list(ptx.parse(kernel("")).kernels[0].instructions()))
    parts = (part.replace("#", f"_{number}") for number in range(-(-instructions // each)))
    return ptx.parse(kernel(".local .align 16 .b8 f[64]; cvta.local.u64 %d0, f;" + "\n".join(parts), before))
