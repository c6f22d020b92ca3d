"""A measured folder's times against Nsight Compute's: python -m scripts.timing_nsight DIR

Run it on the card that measured the folder. It starts itself again under ncu, which must be on PATH.
"""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import ptxlab
from ptxlab import gpu
from ptxlab.gpu.device import GpuDevice
from ptxlab.gpu.measurement import Settings
from ptxlab.gpu.memory import Memory
from ptxlab.gpu.worker import WORKER
from ptxlab.pipeline.timing_job import Job, Trials

NAME = "scripts.timing_nsight"
SHORTEST_US = 50
LAUNCHES = 5


def launch(context, announce, job):
    """In the worker: each of a job's rows, several times, and no other kernel."""
    trials = Trials(job)
    with GpuDevice(context) as device:
        memory = Memory(device)
        for index, text in enumerate(job.ptx):
            (only,) = trials(index)[-1].launches
            placement = memory.place([only])
            (launcher,) = placement.launchers(device.load(text), [only])
            for _ in range(LAUNCHES):
                memory.reset(placement)
                launcher()
            context.wait()


def profile(folder):
    with TemporaryDirectory() as scratch:
        log = Path(scratch, "ncu.csv")
        options = "--target-processes all --clock-control none --cache-control all --csv --print-units base"
        command = ["ncu", *options.split(), "--metrics", "gpu__time_duration.sum", "--log-file", log]
        subprocess.run([*command, sys.executable, "-m", NAME, folder, "--profiled"], check=True)
        table = pd.read_csv(log, comment="=", thousands=",")
    return np.median(table["Metric Value"].to_numpy().reshape(-1, LAUNCHES), axis=1) / 1000


def main(folder, profiled=False):
    lab = ptxlab.load(folder)
    rows = lab.variants.query(f"time_us > {SHORTEST_US} and l2 == 'cold' and gpu == {gpu.card().name!r}")
    rows = rows.drop_duplicates(["benchmark", "sass_hash"])
    if profiled:
        for _, own in rows.groupby("benchmark", sort=False):
            stored = [lab.folder.rows[index] for index in own.index]
            job = Job.of(lab.folder, stored, int(own["time_size"].iloc[0]), Settings())
            WORKER.call(import_module(NAME).launch, job)
        return
    gpu.shutdown()
    table = rows[["benchmark", "toolchain", "aggregates", "time_us", "median_us"]].assign(
        ncu_us=profile(folder)
    )
    table["percent"] = 100 * (table["median_us"] / table["ncu_us"] - 1)
    print(table.round(2).to_string(index=False))
    gap = table["percent"].abs()
    print(f"{(gap <= 3).sum()} of {len(gap)} within 3%; median {gap.median():.2f}%, at most {gap.max():.2f}%")


if __name__ == "__main__":
    main(*sys.argv[1:])
