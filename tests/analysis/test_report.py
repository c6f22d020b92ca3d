"""`ptxlab report`: what it writes, what it leaves alone. test_page.py reads the page in a browser."""

import base64
import html
import json
import re
import shutil
import zlib

import pytest

import ptxlab
from ptxlab.analysis.plots import Plot
from ptxlab.analysis.report import output
from ptxlab.cli import main
from ptxlab.errors import UsageError
from ptxlab.files import write_atomically
from tests.analysis.simulated import made_up, with_times

ALONE = {"a": {"gcc": 3}}  # with nothing to compare there are no figures, which keeps a report quick


@pytest.fixture
def blank_figures(monkeypatch):
    monkeypatch.setattr(Plot, "png", lambda self: b"")
    monkeypatch.setattr(Plot, "pdf", lambda self: b"")


def packs(page):
    packed = json.loads(re.search(r'id="packs".*?>(.*?)</script>', page.read_text())[1])
    return [json.loads(zlib.decompress(base64.b64decode(pack))) for pack in packed["code"]]


def test_the_command_reports_a_real_build_and_runs_none_of_it(tmp_path, capsys):
    lab = ptxlab.build("runtime_index", aggregates="copy,byref", out=tmp_path)
    for case in tmp_path.glob("sources/*/case.py"):
        case.write_text("raise SystemExit('the report ran a case')")
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(tmp_path), "--metric", "SASS_instructions", "--baseline", "copy"])
    assert capsys.readouterr().out.startswith(str(tmp_path / "report.html"))
    assert (tmp_path / "figures/sass_instructions.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "figures/sass_instructions-means.png").read_bytes().startswith(b"\x89PNG")
    assert {path.suffix for path in tmp_path.glob("tables/failures.*")} == {".csv", ".md", ".tex"}
    page = (tmp_path / "report.html").read_text()
    assert "have not been measured" in page and not re.search(r'(src|href)="(?!data:|#)', page)

    (pack,) = packs(tmp_path / "report.html")
    listing = "\n".join(pack["lines"][n] for n in pack["files"][pack["rows"]["1"]["files"]["PTX"]]["listing"])
    assert html.unescape(re.sub("<.*?>", "", listing)) + "\n" == lab.ptx(1)


def test_times_come_and_go_with_the_results(tmp_path):
    made_up(tmp_path, ALONE)
    written = ptxlab.report(with_times(tmp_path, lambda row: 50.0))
    assert "have not been measured" not in written.page.read_text()
    (tmp_path / "tables/time_us.tex").write_text("edited")
    (tmp_path / "tables/mine.csv").write_text("mine")
    shutil.rmtree(tmp_path / "times")
    ptxlab.report(tmp_path)
    assert [path.name for path in tmp_path.glob("tables/time_us*")] == ["time_us.tex"]
    assert (tmp_path / "tables/mine.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["report.html", "report-files.json", "tables/failures.md"])
def test_a_file_of_the_users_is_not_replaced_unasked(tmp_path, name):
    lab, mine = made_up(tmp_path / "results", ALONE), tmp_path / "out" / name
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    with pytest.raises(UsageError, match="--force"):
        ptxlab.report(lab, tmp_path / "out")
    assert [path for path in (tmp_path / "out").rglob("*") if path.is_file()] == [mine]
    ptxlab.report(lab, tmp_path / "out", force=True)
    assert mine.read_text() != "mine" and not (lab.path / "tables").exists()


@pytest.mark.parametrize("name", ["tables/overview.tex", "figures/sass_instructions.png", "report.html"])
@pytest.mark.usefixtures("blank_figures")
def test_an_edited_file_is_not_replaced_unasked(tmp_path, name):
    lab = made_up(tmp_path, {"a": {"clang": 3, "gcc": 4}})
    ptxlab.report(lab)
    (tmp_path / name).write_text("edited")
    for _ in range(2):
        with pytest.raises(UsageError, match=name):
            ptxlab.report(lab)
        assert (tmp_path / name).read_text() == "edited"
    ptxlab.report(lab, force=True)
    assert (tmp_path / name).read_text() != "edited"


def test_an_interrupted_report_still_owns_its_files(tmp_path, monkeypatch):
    ptxlab.report(made_up(tmp_path, ALONE))
    changed = made_up(tmp_path, {"a": {"gcc": 77}})

    def write(path, content):
        if path.suffix == ".tex":
            raise KeyboardInterrupt
        write_atomically(path, content)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(output, "write_atomically", write)
        ptxlab.report(changed)
    ptxlab.report(made_up(tmp_path, {"a": {"gcc": 88}}))
    assert "88" in (tmp_path / "tables/sass_instructions.tex").read_text()


def test_warnings_stand_among_a_rows_facts(tmp_path):
    lab = made_up(tmp_path, ALONE)
    lab.variants["warnings"] = "kernel.c:1: warning: <odd>"
    (pack,) = packs(ptxlab.report(lab).page)
    assert pack["rows"]["0"]["facts"]["Warnings"] == "kernel.c:1: warning: <odd>"


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.parametrize(
    "sizes",
    [
        {"a": {"clang": "compile-error", "gcc": "compile-error"}},
        {"a": {"clang": "unsupported", "gcc": 3}},
        {"a": {"clang": 0, "gcc": 0}},
        {"a": {"clang": 3}, "b": {"gcc": 3}},
        {"a": {"clang": 3, "gcc": "wrong"}},
        {"a": {"clang": (3, "no-case"), "gcc": "error"}},
    ],
)
def test_results_with_little_to_compare_still_get_a_report(tmp_path, sizes):
    lab = made_up(tmp_path, sizes)
    page = ptxlab.report(lab).page.read_text()
    assert all(f">{status}<" in page for status in lab.variants["status"])


def test_a_damaged_listing_costs_only_its_view(tmp_path):
    lab = made_up(tmp_path, ALONE)
    (tmp_path / lab.variants["ptx_file"][0]).write_text("edited")
    (pack,) = packs(ptxlab.report(lab).page)
    assert [next(iter(file)) for file in pack["files"].values()] == ["error", "listing"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "register"}, "did you mean"),
        ({"metrics": "time_us"}, "no times"),
        ({"baseline": "x"}, "baseline"),
    ],
)
def test_a_wrong_call_writes_nothing(tmp_path, options, message):
    with pytest.raises(UsageError, match=message):
        ptxlab.report(made_up(tmp_path, ALONE), **options)
    assert not (tmp_path / "report.html").exists()
