"""Made-up rows and simulated times, written into scratch results folders through the real file formats."""

import json
from itertools import groupby

import numpy as np

import ptxlab
from ptxlab.files import write_atomically
from ptxlab.gpu.contest import Outcome, Settings, Timing
from ptxlab.gpu.records import Card
from ptxlab.results import times
from ptxlab.results.folder import Folder, code_name
from tests.gpu.simulation import Timer

CARD = Card("Simulated", "0", "sm_90", 1, 1, 1, 1500, 1, False, "13.0", None)
AWKWARD = [
    "</script><script>alert(1)</script>", "=SUM(A1)", "-1+2", "@home", "a_b&c", "50%#{x}~^", r"$\oops$ \end",
    "[x]|`y`", "*z*--\"q\"", "né 中",
]  # fmt: skip


def made_up(path, sizes):
    """A Lab from `{benchmark: {toolchain: its code size, or its status}}`."""
    folder = Folder(path)
    for place, (name, own) in enumerate(sizes.items()):
        family, _, value = name.rpartition("@") if name[0] != "@" else ("", "", "")
        defines = {"N": int(value)} if family else {}
        folder.benchmarks[name] = {
            "family": family or name,
            "defines": defines,
            "tags": [],
            "description": name,
        }
        for toolchain, size in own.items():
            row = {
                "benchmark": name,
                "toolchain": toolchain,
                "opt": "O2",
                "aggregates": "default",
                "passes": "none",
            }
            row |= {
                "compiler": f"{toolchain.replace('gcc', 'GCC')} 1.0",
                "assembler": "ptxas 1.0",
                "arch": "sm_90",
            }
            row |= {"aggregates_effective": "default", "checked_on": "cpu", "run_key": "key"}
            if isinstance(size, str):
                row |= {"status": size, "expected": False, "detail": f"{name} failed"}
            else:
                row |= {"status": "ok", "expected": True, "sass_instructions": size, "sass_hash": str(size)}
                body = ".version 7.8\n.target sm_80\n.entry k()\n{\n" + "ret;\n" * size + "}\n"
                for kind, text in (("ptx", body), ("sass", "k:\n" + "\tEXIT;\n" * size)):
                    row[f"{kind}_file"] = f"code/{place}/{code_name(text)}.{kind}"
                    write_atomically(path / row[f"{kind}_file"], text)
            folder.rows.append(row)
    folder.save()
    return ptxlab.load(path)


def with_times(path, true_us, only=None):
    """`true_us(row)` is what a row truly takes. Returns the Lab."""
    rng = np.random.default_rng(0)
    (path / times.DIRECTORY).mkdir(exist_ok=True)
    rows = [row for row in Folder.open(path).rows if row["status"] == "ok"]
    for name, group in groupby(rows, lambda row: row["benchmark"]):
        if only is None or name in only:
            own = list(group)
            true = [true_us(row) for row in (*own, own[0])]
            timing = Timing(list(range(len(own))), Timer(true, rng, noise=0.002).samples(10), True, 0.032)
            run = times.record(own, Outcome(CARD, timing=timing), Settings(), 1000)
            times.path_of(path, name).write_text(json.dumps(run))
    return ptxlab.load(path)
