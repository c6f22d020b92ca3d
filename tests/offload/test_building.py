"""Whole programs through the real compilers and runtimes."""

import re

import pytest

import ptxlab
from ptxlab import paths
from ptxlab.benchmarks.corpus import Finder
from ptxlab.results.folder import Folder
from ptxlab.toolchains.offload import debian
from tests.cli.test_run import call

CORPUS = Finder(paths.PROGRAMS).find(["programs"])
# The argument chooses what it does, so that one compilation serves every test.
MOODY = """
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

int main(int argc, char **argv) {
  char mood = argv[1][0];
  int on_host = 0, seed = mood == 's' ? time(NULL) : 1, *outside = (int *)8;
  double start = omp_get_wtime();
  time_t now = time(NULL);
  while (mood == 'H') {}
#pragma omp target map(from: on_host) is_device_ptr(outside) if(mood != 'f')
  {
    on_host = omp_is_initial_device();
    if (mood == 'o' && !on_host) *outside = 1;
  }
  double took = omp_get_wtime() - start;
  srand(seed);
  printf("%ld: %s", (long)now, ctime(&now));
  printf("result %d in %.2f s, at %.1f a second\\n", mood == 'w' ? on_host : rand(), took, 1 / took);
  while (mood == 'p' && !on_host) puts("again");
  while (mood == 'h' && !on_host) {}
  if (mood == 'c' && !on_host) abort();
  if (mood == 'u') fputs("usage: moody MOOD\\n", stderr);
  return mood == 'u' || (mood == 'e' && !on_host) || (mood == 'd' && on_host);
}
"""
TEMPLATES = """
#include <cstdio>
template <class T> struct Box {
  T value;
  Box(T start) {
    T made;
#pragma omp target map(from: made)
    made = start;
    value = made;
  }
  T twice() const {
    T result = value;
    [&] {
      T own = result;
#pragma omp target \\
    map(own)
      own *= 2;
      result = own;
    }();
    return result;
  }
};
int main(int argc, char **) {
  std::printf("%d\\n", Box<int>(21).twice());
  if (argc > 1) Box<long> never(1);
}
"""


@pytest.fixture(scope="module")
def moody(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs") / "moody"
    folder.mkdir()
    (folder / "moody.c").write_text(MOODY)
    return folder


def row(program, **options):
    (found,) = ptxlab.build(program, toolchains="gcc", jobs=1, **options).variants.itertuples()
    return found


@pytest.mark.parametrize(
    ("mood", "expect", "status", "words"),
    [
        ("right", "output", "ok", ""),
        ("wrong", "output", "wrong", "printed 'result 0 in .* in place of 'result 1 in <clock> s"),
        ("wrong", "exit", "ok", ""),
        ("seeded", "output", "unchecked", "result .* changes from run to run"),
        ("fall-back", "exit", "wrong", "launched no kernel"),
        ("exit", "output", "wrong", "exited with status 1"),
        ("usage", "output", "error", "as it does when built for the host alone\nusage: moody"),
        ("device-only", "output", "unchecked", "use --expect exit"),
        ("crash", "output", "fault", "signal 6"),
        ("outside", "output", "fault", r"moody.c:\d+"),
        ("print", "output", "fault", "printed more than"),
        ("hang", "output", "timeout", "did not finish in 2 s"),
        ("Hang", "output", "timeout", "built for the host alone"),
    ],
)
def test_each_way_to_end_has_its_status(moody, monkeypatch, mood, expect, status, words):
    if mood.lower() == "hang":
        monkeypatch.setenv("PTXLAB_PROGRAM_SECONDS", "2")
    found = row(moody, args=mood, expect=expect)
    assert found.status == status and re.search(words, found.detail), found.detail


@pytest.mark.parametrize("name", ["pendulums", "acc_laplace", "shallow_water"])
def test_gcc_builds_the_corpus_right(name):
    found = row(name, args="")  # its own small size, with no run at full size
    assert found.status == "ok", found.detail
    assert found.sass_instructions > 0 and found.launches > 0


def test_regions_in_two_languages_and_in_functions_of_one_name(tmp_path):
    step = "static void step(int *n) {\n#pragma omp target map(n[0:1])\n*n *= %d;\n}\n"
    (folder := tmp_path / "mixed bag").mkdir()
    (folder / "é.c").write_text(step % 2 + "void doubled(int *n) { step(n); }")
    (folder / "b.c").write_text("\n\n" + step % 3 + "void tripled(int *n) { step(n); }")
    calls = "".join(f"      CALL {name}(N)\r\n" for name in ("DOUBLED", "TRIPLED"))
    (folder / "MAIN.F").write_text(
        f"      N = 6\r\nC$OMP TARGET MAP(N)\r\n      N = N + 1\r\nC$OMP END TARGET\r\n{calls}"
        "      CALL CPU_TIME(T)\r\n      PRINT *, N, T\r\n      END\r\n"
    )
    lab = ptxlab.build(folder, flags="-fno-underscoring -std=gnu11", jobs=1, out=tmp_path / "out")
    assert lab.kernels.kernel.tolist() == ["main:2", "step:2", "step:4"]
    (stored,) = Folder.open(tmp_path / "out").rows
    assert (stored.result.status, stored.result.printed.split()) == ("ok", ["42", "<clock>"])


def test_both_compilers_side_by_side(capsys, tmp_path):
    """One test, since it installs clang's runtime into a fresh cache."""
    (source := tmp_path / "boxes.cpp").write_text(TEMPLATES)
    out = tmp_path / "out"
    status, *said = call(
        capsys, "build", source, "median_filter", "--args=", "--passes", "none,all", "-o", out, "-j", "1"
    )
    assert status == 0, said
    lab = ptxlab.load(out)
    rows, kernels = lab.variants, lab.kernels
    assert rows.status.tolist() == ["ok"] * 8, rows.detail.tolist()
    assert {label.split()[0] for label in rows.compiler} == {"GCC", "clang"}

    boxes = kernels[(kernels.benchmark == "boxes") & (kernels.passes == "none")]
    for _, own in boxes.groupby("toolchain", observed=True):
        launches = dict(zip(own.kernel, own.launches.fillna(0), strict=True))
        assert launches == {"Box<int>::Box:7": 1, "Box<long>::Box:7": 0, "Box<int>::twice:15": 1}

    plain = rows[(rows.benchmark == "median_filter") & (rows.passes == "none")].set_index("toolchain")
    gcc, clang = plain.loc["gcc"], plain.loc["clang"]
    assert gcc.soft_stack_bytes >= 7 * 4 and clang.soft_stack_bytes == 0
    assert gcc.runtime_sass_instructions > gcc.sass_instructions > 0
    assert gcc.runtime_ptx_instructions > gcc.ptx_instructions > 0 and "libgomp" in gcc.libraries
    assert 0 < gcc.total_runtime_instructions < gcc.total_instructions
    assert gcc.registers > clang.registers > 0

    # A comment at the end moves no region, and must leave the rows' code as it is.
    source.write_text(source.read_text() + "// Nothing new.\n")
    again = ptxlab.build(source, check=False, jobs=1, out=tmp_path / "again")
    for old, new in zip(*(rows_of(each, "boxes") for each in (out, again.path)), strict=True):
        assert (old.run_key, old.ptx_file) == (new.run_key, new.ptx_file) and old.run_key


def rows_of(path, benchmark):
    return [
        row for row in Folder.open(path).rows if (row.benchmark, row.variant.passes) == (benchmark, "none")
    ]


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("triad", dict(toolchains="nvrtc"), "NVRTC builds no OpenMP"),
        ("triad", dict(toolchains="gcc-standalone"), "standalone GCC"),
        ("triad", dict(toolchains="gcc", aggregates="byref"), "no mode byref"),
        ("shallow_water", dict(toolchains="clang"), "Fortran"),
        ("acc_laplace", dict(toolchains="clang"), "OpenACC"),
    ],
)
def test_what_a_toolchain_cannot_do_is_named(name, options, words):
    (found,) = ptxlab.build(name, jobs=1, **options).variants.itertuples()
    assert found.status == "unsupported" and words in found.detail


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("int main(void) { return 0; }", "error", "no target region"),
        ('#include "gone.h"\nint main(void) {}', "compile-error", "gone.h: No such file"),
    ],
)
def test_a_program_that_cannot_be_built(tmp_path, text, status, words):
    (tmp_path / "bad.c").write_text(text)
    found = row(tmp_path / "bad.c")
    assert found.status == status and words in found.detail.splitlines()[0]


def test_source_packages_come_from_the_same_places():
    assert debian.with_source_packages("Types: deb\nSuites: a\n") == "Types: deb deb-src\nSuites: a\n"
    lines = debian.with_source_packages("deb [x=y] URI a main\n# deb URI b\ndeb-src URI a main\n").split("\n")
    assert list(filter(None, lines)) == ["deb [x=y] URI a main", "deb-src [x=y] URI a main", "# deb URI b"]


def test_the_manual_lists_the_programs():
    manual = (paths.PROGRAMS.parents[1] / "docs/programs.md").read_text(encoding="utf-8")
    listed = re.findall(
        r"^\| `(\w+)` \| (.+) \| (.*) \|$", manual.partition("## The corpus")[2], re.MULTILINE
    )
    assert set(listed) == {(found.name, found.description, ", ".join(found.tags)) for found in CORPUS}
    assert all(found.program.args != found.program.time_args for found in CORPUS)


def test_a_critical_section_builds_with_clang(tmp_path):
    (tmp_path / "locked.c").write_text("""
    int main(void) {
      int sum = 0;
    #pragma omp target parallel num_threads(32) map(sum)
    #pragma omp critical
      sum |= 4;
      return sum != 4;
    }""")
    row = ptxlab.build(tmp_path / "locked.c", toolchains="clang", expect="exit").variants.iloc[0]
    assert (row.status, row.hazards) == ("ok", ""), row.detail
