"""`ptxlab calibrate`: fitting the cost model to the times in results folders, and scoring it."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from msgspec import structs

from ptxlab.errors import Error, UsageError, choose
from ptxlab.gpu import records
from ptxlab.model import bottleneck, calibration, scoring
from ptxlab.model.calibration import Calibration, Card
from ptxlab.model.fitting import Fitter, Sample
from ptxlab.model.work import Work
from ptxlab.pipeline import replaying
from ptxlab.pipeline.stages import predicting
from ptxlab.results.frames import Lab, load
from ptxlab.results.records import KEY
from ptxlab.runners import LocalRunner, Runner

Results = Lab | str | os.PathLike[str]
# With fewer families than this, a low error may be luck, and that of ptxlab's own card is the least assumed.
ENOUGH_FAMILIES = 20
_BASELINES = ("sass_instructions", "dyn_instructions")
_KEPT = [*KEY, "family", "timing_id", "sass_hash", "time_us", "time_size", "clock_mhz", "gpu", *_BASELINES]


@dataclass(frozen=True)
class Calibrated:
    """`rows` has each distinct machine code of each timing run, with the `cost` and `bottleneck` that a fit
    without its family gives it. `left_out` counts, by the reason, the codes that could not be used.
    """

    calibration: Calibration
    rows: pd.DataFrame
    left_out: dict[str, int]
    fitter: Fitter
    path: Path | None

    @property
    def scores(self) -> pd.DataFrame:
        """The score of `cost` and of the simpler predictors."""
        return scores(self.rows)


def scores(rows: pd.DataFrame) -> pd.DataFrame:
    predictors = {'always "same"': np.ones(len(rows))}
    predictors |= {
        name: rows[name].to_numpy(float) for name in (*_BASELINES, "cost") if rows[name].notna().all()
    }
    times, groups = rows["time_us"].to_numpy(float), pd.factorize(rows["timing_id"])[0]
    found = {name: structs.asdict(scoring.score(own, times, groups)) for name, own in predictors.items()}
    return pd.DataFrame.from_dict(found, "index").rename_axis("predictor")


def calibrate(
    results: Results | Iterable[Results],
    *,
    card: str | None = None,
    out: str | os.PathLike[str] | None = None,
    save: bool = True,
    jobs: int | None = None,
) -> Calibrated:
    """Fit the model to the timed rows of some results folders, and score it on families left out in turn.

    `card` picks one where they were timed on several models. The calibration is saved to `out`, or else
    where later builds for that card's architecture find it. This runs the folders' case.py files.
    """
    listed = [results] if isinstance(results, Lab | str | os.PathLike) else list(results)
    labs = [each if isinstance(each, Lab) else load(each) for each in listed]
    measured = _card(labs, card)
    rows, works, left_out = _timed(labs, measured, LocalRunner(jobs))
    varied = rows["family"][rows.duplicated("timing_id")].nunique()
    if varied < 2:
        why = "".join(f"; {count} rows were left out: {reason}" for reason, count in left_out.items())
        raise UsageError(
            f"calibrating needs times of differing machine code in at least two families of benchmarks, so "
            f"that each can be predicted from the other, and these results have {varied}{why}"
        )
    known = Card(measured.name, measured.arch, measured.multiprocessors, measured.l2_bytes)
    cycles = rows["time_us"] * rows["clock_mhz"]
    fitter = Fitter(
        list(map(Sample, works, cycles, rows["timing_id"], rows["family"])),
        known,
        calibration.nominal(known, measured.clock_mhz, measured.memory_clock_mhz),
    )
    without = {family: fitter.fit(fitter.families != family) for family in rows["family"].unique()}
    shares = [bottleneck.shares(own, known, without[f]) for own, f in zip(works, rows["family"], strict=True)]
    rows = rows.assign(
        cost=[sum(own.values()) for own in shares], bottleneck=[next(iter(own)) for own in shares]
    )
    score = scoring.score(
        rows["cost"].to_numpy(), fitter.measured / rows["clock_mhz"].to_numpy(), fitter.groups
    )
    error = math.ceil(100 * score.within) / 100
    if varied < ENOUGH_FAMILIES:
        error = max(error, *(ours.error for ours in calibration.shipped()))
    made = Calibration(calibration.FORMAT, known, fitter.fit(), error, varied, score)
    path = Path(out).expanduser() if out else calibration.users_folder() / calibration.file_name(known.name)
    if save:
        made.save(path)
    return Calibrated(made, rows, left_out, fitter, path if save else None)


def _card(labs: Sequence[Lab], typed: str | None) -> records.Card:
    cards = {
        card.name: card for lab in labs for name in lab.times.timed for card in [lab.times.stored[name].card]
    }
    if not cards:
        raise UsageError("these results have no times to fit: run `ptxlab measure` on a GPU first")
    if typed is None and len(cards) > 1:
        raise UsageError(f"these results were timed on {', '.join(cards)}; choose one with --card")
    return next(iter(cards.values())) if typed is None else cards[choose("card", typed, cards)]


def _timed(
    labs: Sequence[Lab], card: records.Card, runner: Runner
) -> tuple[pd.DataFrame, list[list[Work]], dict[str, int]]:
    """The first row of each machine code in each timing run, with its work. A run may span folders."""
    frames = [
        lab.variants[_KEPT].assign(folder=number, row=lab.variants.index, place=_places(lab))
        for number, lab in enumerate(labs)
    ]
    rows = pd.concat(frame[frame["time_us"].notna() & (frame["gpu"] == card.name)] for frame in frames)
    rows = rows.sort_values(["benchmark", "timing_id", "place"]).drop_duplicates(["timing_id", "sass_hash"])
    rows = rows.reset_index(drop=True)
    jobs: dict[int, predicting.Job] = {}
    failures: list[Error] = []
    for number, own in rows.groupby("folder"):
        folder = labs[number].folder
        stored = [folder.rows[index] for index in own["row"]]
        # The driver compiled for the card, whatever the folder was assembled for.
        arch = stored[0].arch if stored[0].arch.rstrip("af") == card.arch else card.arch
        made = replaying.jobs_of(folder, stored, arch, runner)
        for index, size, row, job in zip(own.index, own["time_size"], stored, made, strict=True):
            if isinstance(job, Error):
                failures.append(job)
            else:
                jobs[index] = replace(job, growth=size / folder.benchmarks[row.benchmark].check_size)
    found = dict(zip(jobs, predicting.work_of(list(jobs.values()), runner), strict=True))
    failures += [own for own in found.values() if isinstance(own, Error)]
    works = {index: own for index, own in sorted(found.items()) if not isinstance(own, Error)}
    rows = rows.loc[list(works)].drop(columns="place").reset_index(drop=True)
    rows["folder"] = [str(labs[number].path) for number in rows["folder"]]
    return rows, list(works.values()), dict(Counter(str(error).partition("\n")[0] for error in failures))


def _places(lab: Lab) -> list[int | None]:
    """Each row's position in the run that timed it."""
    return [entry.place if entry else None for entry in lab.times.entries]
