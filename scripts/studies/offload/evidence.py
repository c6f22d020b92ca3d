"""The tables under the answer."""

from __future__ import annotations

import pandas as pd

from ptxlab.analysis import captions, tables
from ptxlab.analysis.compare import COST, SIZE
from ptxlab.analysis.pairing import usable
from ptxlab.analysis.subset import with_rows
from ptxlab.results.frames import Lab
from ptxlab.toolchains.offload.image import DeviceImage
from scripts.studies.offload import forms
from scripts.studies.offload.forms import CLANG, GCC, NO_SIMD, ONE, SIMD, SMALL, WARP_INSTRUCTIONS, rows_of
from scripts.studies.prose import Effect

PREDICTED = "Costs are predicted by the model, which has not been validated on programs."
_SAMPLED = "Counts at full size are scaled up from a sample of each launch's blocks."
_WRONG = "A dash stands for wrong code."
_FORMS = {"no simd": NO_SIMD, "simd": SIMD}


def ratios(lab: Lab) -> tables.Table:
    forms_shown = {"full size, no simd": NO_SIMD, "full size, simd": SIMD, "small, simd": SMALL}
    metrics = {"predicted cost": COST, "warps' instructions": WARP_INSTRUCTIONS}
    frame = _with_means(
        {
            (title, heading): forms.to_clang(lab, label, metric)
            for title, metric in metrics.items()
            for heading, label in forms_shown.items()
        }
    )
    frame.insert(0, ("", "arguments at full size"), rows_of(lab, NO_SIMD, GCC)["counted_args"])
    formats = dict.fromkeys(metrics, captions.ratio)
    return tables.from_frame(
        forms.as_compiled(lab), "GCC, as a ratio to clang", frame, formats, [PREDICTED, _SAMPLED, _WRONG]
    )


def without_contention(lab: Lab) -> tables.Table:
    lines = {
        (programs, heading): {
            "programs": effect.count,
            "geometric mean": effect.figure,
            "95% interval": effect.interval,
        }
        for programs, own in {"all": lab, "no reduction or atomic": forms.uncontended(lab)}.items()
        for heading, label in _FORMS.items()
        for effect in [forms.to_clang(own, label)]
    }
    frame = pd.DataFrame.from_dict(lines, orient="index").rename_axis(["which", "form"])
    title = "GCC's predicted cost at full size, as a ratio to clang's"
    return tables.from_frame(forms.as_compiled(lab), title, frame, notes=[PREDICTED])


def simd(lab: Lab) -> tables.Table:
    frame = _with_means(
        {
            ("GCC", "predicted cost"): forms.of_simd(lab, GCC),
            ("GCC", "warps' instructions"): forms.of_simd(lab, GCC, WARP_INSTRUCTIONS),
            ("GCC", "SASS length"): forms.of_simd(lab, GCC, SIZE),
            ("clang", "predicted cost"): forms.of_simd(lab, CLANG),
            ("clang", "SASS length"): forms.of_simd(lab, CLANG, SIZE),
        }
    )
    formats = dict.fromkeys(["GCC", "clang"], captions.ratio)
    title = "With simd, as a ratio to the same compiler without it, at full size"
    return tables.from_frame(forms.as_compiled(lab), title, frame, formats, [PREDICTED, _SAMPLED, _WRONG])


def triad(lab: Lab) -> tables.Table:
    """One program as it grows, which tells the fixed work from that of an iteration."""
    sizes = {"1 element": ONE, "4,096 elements": SMALL, "full size": SIMD, "full size, no simd": NO_SIMD}
    lines = {}
    for size, label in sizes.items():
        for toolchain in (GCC, CLANG):
            rows = rows_of(lab, label, toolchain).loc[["triad"]]
            lines[size, toolchain] = {
                "warps": rows["total_threads"].item() // 32,
                "warps' instructions": rows[WARP_INSTRUCTIONS].item(),
                "in the runtime": forms.runtime_share(rows).item(),
                "sectors stored": rows["global_store_sectors"].item(),
                "predicted cycles": rows[COST].item(),
                "bottleneck": rows["bottleneck"].item(),
            }
    frame = pd.DataFrame.from_dict(lines, orient="index").rename_axis(["triad", "compiler"])
    notes = [PREDICTED, "What clang inlines of its runtime counts as the program's own."]
    return tables.from_frame(
        forms.as_compiled(lab), "The triad at three sizes", frame, {"in the runtime": _percent}, notes
    )


def runtime(lab: Lab) -> tables.Table:
    gcc, clang = rows_of(lab, NO_SIMD, GCC), rows_of(lab, NO_SIMD, CLANG)
    share = "libraries' share of GCC's executed instructions"
    columns = {
        ("SASS instructions", "GCC"): gcc[SIZE],
        ("SASS instructions", "its libraries"): gcc["runtime_sass_instructions"],
        ("SASS instructions", "clang"): clang[SIZE] + clang["runtime_sass_instructions"],
        ("registers", "GCC"): gcc["registers"],
        ("registers", "clang"): clang["registers"],
        (share, "small"): forms.runtime_share(rows_of(lab, SMALL, GCC)),
        (share, "full size"): forms.runtime_share(rows_of(lab, SIMD, GCC)),
    }
    notes = ["The code is that without simd, and the executed instructions are those with it.", _WRONG]
    return tables.from_frame(
        forms.as_compiled(lab), "What the runtime adds", _by_program(columns), {share: _percent}, notes
    )


def soft_stack(lab: Lab) -> tables.Table:
    """The programs whose loops have a frame or a call, and the triad, which has neither."""
    names = [*rows_of(lab, NO_SIMD, GCC, "all").index, "triad"]
    gcc = rows_of(lab, NO_SIMD, GCC).loc[names]
    places = forms.form(lab, NO_SIMD).variants.query("toolchain == @GCC")
    texts = {
        name: DeviceImage.split(lab.ptx(row)).own
        for row, name in places["benchmark"].items()
        if name in names
    }
    columns = {
        ("GCC, no simd", "soft stack (bytes)"): gcc["soft_stack_bytes"],
        ("GCC, no simd", "PTX instructions"): gcc["ptx_instructions"],
        ("GCC, no simd", "those that keep the stack"): pd.Series(texts).map(forms.stack_keeping),
    }
    for heading, label, toolchain in (
        ("GCC, no simd", NO_SIMD, GCC),
        ("GCC, simd", SIMD, GCC),
        ("clang", NO_SIMD, CLANG),
    ):
        rows = rows_of(lab, label, toolchain)
        rows = rows[rows.index.isin(names)]
        for space in ("global", "local"):
            columns[heading, f"{space} stores"] = forms.per_iteration(rows, f"{space}_store_sectors")
    notes = ["Stores are in sectors of 32 bytes for each iteration, at full size.", _SAMPLED, _WRONG]
    formats = dict.fromkeys(["global stores", "local stores"], lambda value: f"{value:.2f}")
    return tables.from_frame(
        forms.as_compiled(lab), "What the soft stack adds", _by_program(columns), formats, notes
    )


def passes(lab: Lab) -> tables.Table:
    effects = {("GCC", heading): forms.of_passes(lab, label, GCC) for heading, label in _FORMS.items()}
    frame = _with_means(effects | {("clang", "simd"): forms.of_passes(lab, SIMD, CLANG)})
    title = "Predicted cost with all passes, as a ratio to the same compiler without them"
    notes = [PREDICTED, "A dash stands for wrong code, or without simd for a loop with no frame and no call."]
    return tables.from_frame(
        with_rows(lab, usable(lab.variants)),
        title,
        frame,
        dict.fromkeys(["GCC", "clang"], captions.ratio),
        notes,
    )


def _by_program(columns: dict[tuple[str, str], pd.Series]) -> pd.DataFrame:
    return pd.DataFrame(columns).sort_index().rename_axis("program")


def _with_means(effects: dict[tuple[str, str], Effect]) -> pd.DataFrame:
    frame = _by_program({heading: effect.singles for heading, effect in effects.items()})
    frame.loc["geometric mean"] = [effect.mean.ratio for effect in effects.values()]
    return frame


def _percent(share: float) -> str:
    return f"{share:.0%}"
