"""A folder from each released format goes on opening whole. These folders are never rewritten."""

from pathlib import Path

import pytest

import ptxlab
from ptxlab.results import manifest


@pytest.mark.parametrize("format", range(1, manifest.FORMAT + 1))
def test_a_released_folder_opens_whole(format):
    lab = ptxlab.load(Path(__file__).with_name(f"format-{format}"))
    rows = lab.variants.set_index("toolchain")
    assert rows["sass_instructions"].to_dict() == {"gcc": 25, "clang": 20}
    assert rows["time_us"].to_dict() == {"gcc": 33.9397, "clang": 34.1421}
    assert set(rows["checked_on"]) == {"gpu"} and set(rows["gpu"]) == {"NVIDIA H100 80GB HBM3"}
    assert lab.kernels["time_us"].tolist() == rows["time_us"].tolist()
    assert len(lab.samples) == rows["samples"].sum() == 1504
    assert ptxlab.compare(lab).ratios["lo"].item() == pytest.approx(0.988209, abs=1e-6)
    for index, row in enumerate(lab.folder.rows):
        assert ".entry" in lab.ptx(index) and "EXIT" in lab.sass(index)
        assert row.result.signatures[0].name == lab.variants["kernel"][index]
    assert lab.folder.benchmark("saxpy").cases(8, 0)[0].expect
