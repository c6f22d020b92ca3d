"""report.html in real browsers, used as its reader would use it. Each browser starts once."""

import os
import shutil

import pytest

import ptxlab
from ptxlab.analysis import captions, tables
from ptxlab.diagnose.diff import ptx_diff, sass_diff
from tests.analysis.simulated import AWKWARD, made_up, with_times

if not os.environ.get("PTXLAB_CI"):
    pytest.importorskip("selenium")

from selenium.webdriver import Keys

from tests.analysis import browser

# GCC gains more from byref than clang does, and is the slower all the same.
SIZES = {
    "slow": {"gcc copy": 900, "gcc byref": 90, "clang copy": 40, "clang byref": 20},
    "fast": {"gcc copy": 300, "gcc byref": 30, "clang copy": 40, "clang byref": 20},
    "alone": {"gcc copy": 50, "gcc byref": 2, "clang copy": "wrong", "clang byref": "compile-error"},
    **{name: {"gcc copy": 400, "gcc byref": 40, "clang copy": 40, "clang byref": 20} for name in AWKWARD},
    **{f"k{n}": {"gcc copy": 400, "gcc byref": 40, "clang copy": 40, "clang byref": 20} for n in range(30)},
}
SIZE = "sass_instructions"
WITHIN = "the same compiler with copy mode"


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def reader(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with getattr(browser, request.param)(downloads) as driver:
        yield browser.Reader(driver, downloads)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    path = tmp_path_factory.mktemp("results")
    made_up(path, {name: own | {"old copy": "unsupported"} for name, own in SIZES.items()}, "aggregates=copy")
    return with_times(path, lambda row: 20.0 * row[SIZE], only=["slow", "fast"])


@pytest.fixture(scope="module")
def page(lab, tmp_path_factory):
    """It was sent alone."""
    return shutil.copy(ptxlab.report(lab, metrics=SIZE).page, tmp_path_factory.mktemp("sent") / "report.html")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lab = ptxlab.build(
        "callee_value", aggregates="byref", passes="none,all", out=tmp_path_factory.mktemp("built")
    )
    return lab, ptxlab.report(lab, metrics="registers", lines=True).page


def texts(table):
    return [list(table.header), *([cell.text for cell in line] for line in table.rows)]


def names(table):
    return [line[0] for line in table[1:]]


def test_the_tables_are_those_of_compare_for_the_chosen_baseline(reader, lab, page):
    reader.open(page)
    assert reader.text("#answer").startswith("clang 1.0 wins against GCC 1.0.")
    assert reader.table(SIZE) == texts(tables.by_benchmark(lab, SIZE, "clang,copy"))
    assert not reader.find("main .warning") and not reader.find("figure").is_displayed()
    for title, baseline in (("GCC 1.0, byref", "gcc,byref"), (WITHIN, "copy")):
        reader.click("nav a", "Failures")
        place = reader.top("#failures")
        reader.choose("#baseline", title)
        assert reader.top("#failures") == pytest.approx(place, abs=1)
        assert reader.table(SIZE) == texts(tables.by_benchmark(lab, SIZE, baseline))
        assert reader.table("overview") == texts(tables.overview(lab, [SIZE], baseline))
    assert reader.text("#summary .warning") == captions.EACH_AGAINST_ITSELF
    reader.open(page, reader.run("return location.hash"))
    assert reader.table("overview")[0][1] == "against" and reader.find("figure").is_displayed()


def test_a_value_whose_baseline_failed_is_sorted_after_the_ratios(reader, page):
    reader.open(page)
    for first in ("fast", "slow"):
        reader.click(f"[data-table={SIZE}] th button", "GCC 1.0\nbyref")
        assert names(reader.table(SIZE))[:: len(SIZES) - 1] == [first, "alone"]
    assert len(names(reader.table("variants"))) == 200
    reader.click("#rows div > button")
    assert len(names(reader.table("variants"))) == 5 * len(SIZES)


def test_the_filter_goes_by_rows_and_says_what_it_hides(reader, page):
    reader.open(page)
    reader.filter("slow fast")
    assert names(reader.table(SIZE)) == ["slow", "fast"] and len(reader.table("overview")) == 4
    assert names(reader.table("failures")) == ["slow", "fast"]
    reader.filter("gcc byref")
    assert reader.table(SIZE)[0] == ["benchmark", "GCC 1.0\nbyref", "clang 1.0\ncopy"]
    assert names(reader.table("overview")) == ["GCC 1.0, byref"] and len(reader.table(SIZE)) == len(SIZES) + 1
    assert "matches no line" in reader.text("#failures")
    reader.filter("wrong")
    assert names(reader.table(SIZE)) == ["alone"] and reader.text("#status").startswith("1 of 215 rows")
    reader.filter("nosuch")
    assert "has “nosuch”" in reader.text("#status")


def test_the_filter_finds_a_failure_that_all_benchmarks_share(reader, lab, tmp_path):
    part = ptxlab.load(lab.path)
    part.variants = part.variants.query("toolchain == 'old'").assign(detail="too old")
    reader.open(ptxlab.report(part, tmp_path, metrics=[]).page, "#filter=k17")
    assert names(reader.table("failures")) == [f"all {len(SIZES)} benchmarks"]
    reader.click("#failures tbody a")
    assert reader.text("#code-title") == "k17: old 1.0 (unsupported)" and "too old" in reader.text("#facts")


def test_the_code_has_an_address_that_back_closes_where_the_reader_was(reader, page):
    reader.open(page, "#baseline=aggregates=copy")
    reader.click(f"[data-table={SIZE}] tbody a", "90 ")
    place, address = reader.top("#rows"), reader.run("return location.hash")
    assert reader.text("#code-title") == "slow: GCC 1.0, byref"
    assert ["Code size (SASS instructions)", "900", "90 (0.10×) smaller"] in reader.cells("#facts")
    reader.choose("#against", "clang 1.0, byref")
    assert ["Code size (SASS instructions)", "20", "90 (4.50×) larger"] in reader.cells("#facts")
    assert reader.run("return document.querySelectorAll('#view .new').length") == 70

    reader.run("document.querySelector('#view').scrollTop = 300")
    for tab in ("SASS", "PTX diff"):
        reader.click("#tabs button", tab)
    assert reader.run("return document.querySelector('#view').scrollTop") == 300
    assert reader.top("#view th") == pytest.approx(reader.top("#view"), abs=1)
    reader.back()
    assert reader.top("#rows") == pytest.approx(place, abs=1)
    assert reader.run("return document.activeElement.text") == "90 (0.10×)"

    for leave in (reader.driver.back, lambda: reader.press(Keys.ESCAPE), lambda: reader.click("#close")):
        reader.open(page, address)
        assert reader.sees_code and reader.cells("#view")[0][0] == "baseline: GCC 1.0, copy"
        leave()
        reader.until(lambda: not reader.sees_code)
        assert reader.run("return location.hash") == "#baseline=aggregates=copy"
    reader.open(page, "#code=nosuch")
    assert reader.text("#status") == "This page has no row nosuch."


def test_names_stay_text(reader, page):
    reader.open(page)
    assert names(reader.table(SIZE)) == list(SIZES)
    for line, name in enumerate(AWKWARD, 4):
        reader.run(f"document.querySelector('[data-table={SIZE}] tbody tr:nth-child({line}) a').click()")
        reader.settle()
        assert reader.text("#code-title") == f"{name}: GCC 1.0, copy"


def test_the_diff_of_any_two_rows_is_that_of_the_command(reader, built):
    lab, page = built
    keys = ["/".join(row.key) for row in lab.folder.rows]
    for old, new in ((0, 2), (3, 0), (0, 1)):
        reader.open(page, f"#code={keys[new]}&against={keys[old].partition('/')[2]}")
        for kind, diff, code in (("PTX", ptx_diff, lab.ptx), ("SASS", sass_diff, lab.sass)):
            reader.click("#tabs button", f"{kind} diff")
            reader.run("document.querySelectorAll('#view button').forEach(fold => fold.click())")
            expected = [[text or " " for text in row] for row in diff(code(old), code(new)).rows]
            assert reader.cells("#view tbody") == expected
    reader.click("#tabs button", "By line")
    assert reader.cells("#view")[0] == ["PTX", "SASS"] and "kernel.c:" in reader.text("#view")
    reader.click("#tabs button", "Source")
    assert "KERNEL void" in reader.text("#view")
    reader.click("#close")
    reader.until(lambda: not reader.sees_code)
    reader.filter("all")
    assert names(reader.table("registers")) == ["callee_value"] and len(reader.table("variants")) == 3


def test_the_focus_stays_in_sight(reader, page):
    reader.open(page)
    reader.run(f"document.querySelector('[data-table={SIZE}] th button').focus()")
    in_sight = """const own = document.activeElement, box = own.getBoundingClientRect();
        return getComputedStyle(own).outlineStyle !== "none"
            && [box.top + 1, box.bottom - 1].every(y => document.elementFromPoint(box.left + 1, y) === own)"""
    for keys in ([Keys.TAB], [Keys.DOWN] * (len(SIZES) + 20), [Keys.UP] * (len(SIZES) - 2), [Keys.RIGHT]):
        reader.press(*keys)
        assert reader.run(in_sight)
    reader.press(Keys.ENTER)
    assert reader.text("#code-title") == "fast: GCC 1.0, byref"


def test_a_csv_file_comes_out_of_the_page_itself(reader, lab, page):
    reader.open(page)
    reader.click("main small a", f"{SIZE}.csv")
    saved, written = reader.downloads / f"{SIZE}.csv", (lab.path / f"tables/{SIZE}.csv").read_bytes()
    reader.until(lambda: saved.exists() and saved.stat().st_size == len(written))
    assert saved.read_bytes() == written and f"has the ratios to {WITHIN}" in reader.text(f"#{SIZE}")


def test_a_phone_in_the_dark_shows_the_whole_summary(reader, page):
    if reader.driver.name != "chrome":
        pytest.skip("only Chromium's driver can play a phone")
    emulate = reader.driver.execute_cdp_cmd
    emulate(
        "Emulation.setDeviceMetricsOverride", dict(width=400, height=800, deviceScaleFactor=1, mobile=False)
    )
    emulate("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": "dark"}]})
    try:
        reader.open(page, "#baseline=aggregates=copy")
        widest = "[...document.querySelectorAll('html, #summary *')].map(e => e.scrollWidth)"
        assert reader.run(f"return Math.max(...{widest})") <= 400
        assert reader.find("body").value_of_css_property("background-color") == "rgba(20, 20, 20, 1)"
        assert "invert" in reader.find("img").value_of_css_property("filter")
    finally:
        emulate("Emulation.clearDeviceMetricsOverride", {})
        emulate("Emulation.setEmulatedMedia", {"features": []})
