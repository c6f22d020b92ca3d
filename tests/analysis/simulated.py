"""Made-up rows and simulated times, written into scratch results folders through the real file formats."""

from dataclasses import replace

import numpy as np

import ptxlab
from ptxlab.errors import Status
from ptxlab.figures import SassMetrics
from ptxlab.files import write_atomically
from ptxlab.gpu.measurement import Measurement, Settings, Timing
from ptxlab.gpu.records import Card
from ptxlab.modes import Aggregates
from ptxlab.results import times
from ptxlab.results.folder import Folder, code_name
from ptxlab.results.manifest import About, StoredBenchmark
from ptxlab.results.records import Failure, Figures, Result, Row, Stage, Unchecked, Variant
from tests.gpu.simulation import Timer

CARD = Card("Simulated", "0", "sm_90", 1, 1, 1, 1500, 1, False, "13.0", None)
AWKWARD = [
    "</script><script>alert(1)</script>", "=SUM(A1)", "-1+2", "@home", "a_b&c", "50%#{x}~^", r"$\oops$ \end",
    "[x]|`y`", "*z*--\"q\"", "né 中",
]  # fmt: skip


def made_up(path, sizes, baseline=None):
    """A Lab from `{benchmark: {variant: outcome}}`.

    A variant is a toolchain, with a mode after a space. An outcome is a code size, a status, or a code size
    paired with the reason for which the row is unchecked.
    """
    folder = Folder(path, study=About(baseline=baseline))
    for place, (name, own) in enumerate(sizes.items()):
        family, _, value = name.rpartition("@") if name[0] != "@" else ("", "", "")
        defines = {"N": int(value)} if family else {}
        folder.benchmarks[name] = StoredBenchmark(family or name, defines, name, (), 1, 1, 0, "", (), "", "")
        for variant, outcome in own.items():
            toolchain, _, mode = variant.partition(" ")
            key = Variant(toolchain, aggregates=Aggregates(mode or "default"))
            facts = {"compiler": f"{toolchain.replace('gcc', 'GCC')} 1.0", "assembler": "ptxas 1.0"}
            files = {}
            if isinstance(outcome, str):
                facts["failure"] = Failure(Stage.CHECK, Status(outcome), f"{name} failed")
            else:
                size, why = outcome if isinstance(outcome, tuple) else (outcome, None)
                facts["failure"] = why and Failure.unchecked(Unchecked(why), "not run")
                facts["figures"] = Figures(sass=SassMetrics(size, *[0] * 8))
                body = ".version 7.8\n.target sm_80\n.entry k()\n{\n" + "ret;\n" * size + "}\n"
                for kind, text in (("ptx", body), ("sass", "k:\n" + "\tEXIT;\n" * size)):
                    files[f"{kind}_file"] = f"code/{place}/{code_name(text)}.{kind}"
                    write_atomically(path / files[f"{kind}_file"], text)
            result = Result(aggregates_effective=key.aggregates, **facts)
            folder.rows.append(Row(name, key, "sm_90", result, bool(files), "key", **files))
    folder.save()
    return ptxlab.load(path)


def with_times(path, true_us, only=None, seed=0, cards=None, size=1000, **condition):
    """`true_us(row)` is what a row of `variants` truly takes. Returns the Lab."""
    rng, lab = np.random.default_rng(seed), ptxlab.load(path)
    (path / times.DIRECTORY).mkdir(exist_ok=True)
    for name, rows in lab.variants.query("status == 'ok'").groupby("benchmark", sort=False):
        if only is None or name in only:
            true = [true_us(row) for row in rows.to_dict("records")]
            samples = Timer([*true, true[0]], rng, **{"noise": 0.002, **condition}).samples(10)
            card = replace(CARD, name=(cards or {}).get(name, CARD.name))
            outcome = Measurement(card, timing=Timing(list(range(len(rows))), samples, True, 0.032))
            run = times.record([lab.folder.rows[index] for index in rows.index], outcome, Settings(), size)
            times.write(path, name, run)
    return ptxlab.load(path)
