"""Building into a folder that holds times from an H100, and packing it."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import ptxlab
from ptxlab import paths
from ptxlab.results import times
from tests.cli.test_run import call

RELEASED = Path(__file__).with_name("format-1")
BOTH = dict(toolchains="gcc,clang", aggregates="default")


@pytest.fixture
def saxpy(tmp_path):
    return shutil.copytree(paths.CORPUS / "saxpy", tmp_path / "saxpy")


@pytest.fixture(params=["loose", "packed"])
def timed(request, saxpy, tmp_path):
    """A scratch folder of this machine's rows, to which the released folder's samples are attached."""
    lab = ptxlab.build(saxpy, out=tmp_path / "out", **BOTH)
    run = json.loads(times.path_of(RELEASED, "saxpy").read_text())
    keys = {row.variant.toolchain: row.run_key for row in lab.folder.rows}
    for entry in run["rows"]:
        if entry["aggregates"] == "default":
            entry["run_key"] = keys[entry["toolchain"]]
    (lab.path / "times").mkdir()
    times.path_of(lab.path, "saxpy").write_text(json.dumps(run))
    if request.param == "packed":
        ptxlab.pack(lab.path)
    lab = ptxlab.load(lab.path)
    assert lab.variants["time_us"].count() == 2
    return lab


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_comment_costs_no_row_its_time(timed, saxpy):
    edit(saxpy / "kernel.c", ".h>", ".h> // note")
    lab = ptxlab.build(saxpy, out=timed.path, toolchains="clang", aggregates="default")
    pd.testing.assert_frame_equal(lab.variants, timed.variants)
    assert b"// note" in lab.folder.benchmark("saxpy").sources.files["kernel.c"]


@pytest.mark.parametrize("fresh", [[], ["--fresh"]])
def test_a_flag_that_changes_the_code_is_refused_and_then_obeyed(capsys, timed, saxpy, tmp_path, fresh):
    study = tmp_path / "study.toml"
    study.write_text(
        'aggregates = "default"\n[toolchains.clang]\nkind = "clang"\nflags = "-ffp-contract=off"'
    )
    command, before = ["build", saxpy, "--study", study, "-o", timed.path, *fresh], snapshot(timed.path)
    status, _, err = call(capsys, *command)
    assert (
        status == 2 and "saxpy/clang/O2/default/none: its PTX has changed" in err and "saxpy/gcc" not in err
    )
    assert snapshot(timed.path) == before
    status, _, err = call(capsys, *command, "--drop-times")
    assert status == 0 and "saxpy/clang/O2/default/none" in err
    assert ptxlab.load(timed.path).variants["time_us"].notna().tolist() == [True, False]


def test_outdated_rows_move_with_their_code_sources_and_samples(timed, saxpy, tmp_path):
    code, samples = [timed.ptx(0), timed.ptx(1)], timed.samples
    source = timed.folder.benchmark("saxpy").sources
    edit(saxpy / "kernel.c", "i < n", "i <= n - 1 && n != 7")
    with pytest.raises(ptxlab.Error, match="drop the times of 2 rows"):
        ptxlab.build(saxpy, out=timed.path, toolchains="clang", aggregates="default")
    lab = ptxlab.build(saxpy, out=timed.path, move_times=tmp_path / "old", **BOTH)
    old = ptxlab.load(tmp_path / "old")
    assert lab.variants["time_us"].isna().all() and lab.ptx(0) != code[0]
    pd.testing.assert_frame_equal(old.variants, timed.variants)
    pd.testing.assert_frame_equal(old.samples, samples)
    assert [old.ptx(0), old.ptx(1)] == code and old.folder.benchmark("saxpy").sources == source
    with pytest.raises(ptxlab.Error, match="holds results already"):
        ptxlab.build(saxpy, out=timed.path, move_times=tmp_path / "old", **BOTH)


def test_a_build_with_other_flags_says_which_rows_it_outdated(capsys, saxpy, tmp_path):
    ptxlab.build(saxpy, out=tmp_path / "out", **BOTH)
    options = "--toolchain", "gcc", "--aggregates", "default", "--flags", "-DUNUSED"
    status, _, err = call(capsys, "build", saxpy, "-o", tmp_path / "out", *options)
    assert status == 0 and "Dropped 1 earlier row whose source, flags or arguments have changed." in err


def test_fresh_says_which_times_it_dropped(capsys, timed, saxpy):
    options = "--toolchain", "gcc", "--aggregates", "default", "--fresh"
    status, _, err = call(capsys, "build", saxpy, "-o", timed.path, *options)
    assert status == 0 and "saxpy/clang/O2/default/none" in err


def test_packing_changes_nothing_that_is_read(capsys, timed):
    code = timed.ptx(0), timed.sass(1)
    for undo, folders in (([], ["times"]), (["--undo"], ["code", "sources", "times"])):
        assert call(capsys, "pack", timed.path, *undo)[0] == 0
        assert sorted(path.name for path in timed.path.iterdir() if path.is_dir()) == folders
        lab = ptxlab.load(timed.path)
        pd.testing.assert_frame_equal(lab.variants, timed.variants)
        assert (lab.ptx(0), lab.sass(1)) == code and lab.folder.benchmark("saxpy").cases(4, 0)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"PK",
        lambda data: data[:-40],
        lambda data: data[:-60] + bytes([data[-60] ^ 1]) + data[-59:],
    ],
    ids=["replaced", "cut short", "one bit"],
)
def test_a_damaged_archive_is_named(timed, damage):
    ptxlab.pack(timed.path)
    archive = timed.path / "code.tar.xz"
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(ptxlab.Error, match=r"code\.tar\.xz is damaged"):
        ptxlab.load(timed.path).ptx(0)


def test_a_folder_from_another_installation_of_the_same_compiler_takes_more_rows(timed):
    manifest = timed.path / "ptxlab.json"
    for row in timed.folder.rows:
        edit(manifest, row.result.compiler_id, row.result.compiler_id[::-1])
    lab = ptxlab.build("select", out=timed.path, **BOTH)
    assert len(lab.variants) == 4 and lab.variants["time_us"].count() == 2


def test_a_compiler_of_ones_own_is_the_same_build_while_it_gives_the_same_code(saxpy, tmp_path):
    wrapper, study = tmp_path / "cc", tmp_path / "study.toml"
    study.write_text(
        'toolchain = "mine"\naggregates = "default"\n[toolchains.mine]\nkind = "clang"\npath = "./cc"'
    )
    real = ptxlab.toolchains.resolve("clang").program
    for benchmark, ending in ((saxpy, ""), ("select", "# installed again"), ("nested", "-ffp-contract=off")):
        wrapper.write_text(f'#!/bin/sh\nexec {real} "$@" {ending}\n')
        wrapper.chmod(0o755)
        if benchmark != "nested":
            ptxlab.build(benchmark, study=study, out=tmp_path / "out")
    with pytest.raises(ptxlab.Error, match="another build of mine, which gave other code"):
        ptxlab.build("nested", study=study, out=tmp_path / "out")


def test_a_released_folder_keeps_its_times_when_it_is_added_to(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "out")
    before = ptxlab.load(folder).variants
    ptxlab.build("select", out=folder, toolchains="nvrtc", aggregates="default")
    after = ptxlab.load(folder).variants
    pd.testing.assert_frame_equal(after.iloc[:2].dropna(axis=1), before.dropna(axis=1), check_dtype=False)
