"""Finding a program's files, flags and settings."""

import textwrap

import pytest

from ptxlab.benchmarks import programs
from ptxlab.benchmarks.options import Options
from ptxlab.benchmarks.programs import Expect, Model
from ptxlab.errors import UsageError

MAIN = "int main(void) {\n#pragma omp target\n;\n}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
    return folder


def read(path, **options):
    return programs.read(path, Options.typed(**options))


def units(program):
    return [unit.path for unit in program.settings.units]


@pytest.mark.parametrize(
    ("name", "text", "model"),
    [
        ("a.c", MAIN, Model.OPENMP),
        (
            "A.C",
            b"\xef\xbb\xbfint\r\nmain (int n, char **v)\r\n{\r\n# pragma acc kernels\r\n;}",
            Model.OPENACC,
        ),
        ("a.cpp", 'auto main() -> int { _Pragma("acc serial"); }', Model.OPENACC),
        ("a.cu", "int main() { return 0; }", Model.CUDA),
        ("a.F90", "PROGRAM A\n!$ACC KERNELS\nEND PROGRAM\n", Model.OPENACC),
        ("a.f90", "integer :: x\n!$omp target\nx = 1\n!$omp end target\nend\n", Model.OPENMP),
        ("a.c", "#ifdef ACC\n#pragma acc routine\n#endif\n" + MAIN, Model.OPENMP),
        ("a.c", '// int main(void) {}\nint main(void);\nchar *s = "main() {";', None),
        ("a.c", f"#if defined(TEST) || 0\n{MAIN}#endif\n", None),
        ("a.c", f"#include <ptxlab.h>\n{MAIN}", None),
        ("a.f90", "module a\ncontains\nsubroutine b\nend subroutine\nend module\n", None),
        ("a.f", "C program of old\n      subroutine b\n      end\n", None),
    ],
)
def test_a_file_with_a_main_is_a_program(tmp_path, name, text, model):
    program = read(write(tmp_path, {name: text}) / name)
    assert (program and program.settings.model) == model


def test_the_flags_choose_among_back_ends(tmp_path):
    choice = '#if defined(ONE)\n#include "one.h"\n#elif defined(TWO)\n#include "two.h"\n#endif\n'
    files = {
        "main.cpp": choice + "int main() {}",
        "one/one.h": "",
        "one/one.cpp": '#include "one.h"\n#include "part.cpp"\n#pragma acc routine\n',
        "one/part.cpp": "",
        "two/two.h": "",
        "two/two.cu": '#include "two.h"',
        "util/log.c": "",
        "tests/check.c": MAIN,
        "tests/helper.c": "",
    }
    one, two = (read(write(tmp_path, files), flags=flag) for flag in ("-DONE", "-D TWO"))
    assert (units(one), one.settings.model) == (["main.cpp", "one/one.cpp", "util/log.c"], Model.OPENACC)
    assert (units(two), two.settings.model) == (["main.cpp", "two/two.cu", "util/log.c"], Model.CUDA)
    assert one.flags == ("-DONE", "-Ione") and "one/part.cpp" in one.sources.files


def test_a_lone_file_brings_its_companions_and_not_its_neighbours(tmp_path):
    files = {"a.c": f'#include "grid.h"\n{MAIN}', "grid.h": "", "grid.c": "", "other.c": "", "b.c": MAIN}
    assert units(read(write(tmp_path, files) / "a.c")) == ["a.c", "grid.c"]
    assert read(tmp_path) is None
    assert programs.members(tmp_path) == [tmp_path / "a.c", tmp_path / "b.c"]


@pytest.mark.parametrize("given", [".", "a.f90"])
def test_fortran_modules_come_before_their_users(tmp_path, given):
    files = {
        "a.f90": "program a\nUSE Solver\nend program",
        "b.f90": "module solver\nuse :: kinds, only: dp\nuse omp_lib\nend module",
        "c.f90": "module kinds ! of numbers\nend module",
    }
    assert units(read(write(tmp_path, files) / given)) == ["c.f90", "b.f90", "a.f90"]


def test_files_from_elsewhere_are_stored_without_their_paths(tmp_path, monkeypatch):
    files = {
        "work/app/a.c": f'#include <lib/api.h>\nchar *t = "table.txt";\n{MAIN}',
        "work/app/table.txt": "1",
        "work/input.txt": "2",
        "private/include/lib/api.h": '#include "../detail.h"',
        "private/include/detail.h": "",
        "secret/mesh.dat": b"\0\r\n",
    }
    monkeypatch.chdir(write(tmp_path, files) / "work")
    args = ["input.txt", f"--mesh={tmp_path}/secret/mesh.dat", "app", "12"]
    program = read(tmp_path / "work/app/a.c", flags=f"-I {tmp_path}/private/include -lm", args=args)
    stored, (include, library), args = program.sources.files, program.flags, program.settings.args
    assert {f"{include[2:]}/lib/api.h", f"{include[2:]}/detail.h", "table.txt"} <= stored.keys()
    assert (library, args[0], *args[2:]) == ("-lm", "input.txt", "app", "12")
    assert (stored["input.txt"], stored[args[1].removeprefix("--mesh=")]) == (b"2", b"\0\r\n")
    assert not any(word in repr((list(stored), program[1:])) for word in ("private", "secret", "work"))


def test_the_settings_file_overrides_guesses_and_the_user_overrides_it(tmp_path):
    settings = """\ufeff
        Description = "Café."
        sources = ["src/*.c"]
        MODEL = "OpenACC"
        flags = "-DN='1 + 2'"
        args = [64, "x y"]
        time-args = "4096"
        expect = "Exit"
        rtol = 0.5
    """.replace("\n", "\r\n")
    write(tmp_path, {"Program.TOML": settings.encode(), "src/a.c": MAIN, "src/b.c": "float x;", "c.c": MAIN})
    program = read(tmp_path)
    own = program.settings
    assert (program.description, program.flags, units(program)) == (
        "Café.",
        ("-DN=1 + 2",),
        ["src/a.c", "src/b.c"],
    )
    assert (own.model, own.expect, own.args, own.time_args) == (
        Model.OPENACC,
        Expect.EXIT,
        ("64", "x y"),
        ("4096",),
    )
    assert (own.rtol, own.atol) == (0.5, 1e-6)
    typed = read(tmp_path / "Program.TOML", flags="-DM", args="", expect="OUTPUT")
    assert typed.flags == ("-DN=1 + 2", "-DM")
    assert (typed.settings.args, typed.settings.time_args, typed.settings.expect) == ((), (), Expect.OUTPUT)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("arguments = 1", "did you mean"),
        ("rtol = -1", "rtol must be a number from 0"),
        ("seconds = true", "seconds must be a positive number"),
        ('args = "\'open"', "args cannot be read"),
        ('ignore = "("', "ignore cannot be read"),
        ('model = "sycl"', "unknown model"),
        ('sources = "gone.c"', "no file matches 'gone.c'"),
        ('sources = "*.toml"', "is not C, C\\+\\+"),
        ('flags = "-O3 -o app"', "leave -o out"),
        ("args = ", "program.toml"),
        ("args = ''\nARGS = ''", "twice"),
    ],
)
def test_a_bad_settings_file_says_what_is_wrong(tmp_path, text, words):
    with pytest.raises(UsageError, match=words):
        read(write(tmp_path, {"program.toml": text, "a.c": MAIN}))
