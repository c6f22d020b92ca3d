import pytest

import ptxlab
from ptxlab import paths
from ptxlab.errors import UsageError
from ptxlab.pipeline import study
from tests.support import write_benchmark

TEXT = """\
# étude
benchmarks = ["saxpy", "size_uniform@64"]
toolchain = ["gcc", "clang"]
aggregates = "byref"

[[variants]]
opt = ["O2", "Os"]

[[variants]]
benchmarks = ["saxpy"]
passes = ["none", "reg-args+predicate"]
"""


def read(tmp_path, content, **overrides):
    (tmp_path / "s.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return study.load(tmp_path / "s.toml", overrides)


def test_matrices_add_up_without_repeats(tmp_path):
    found = read(tmp_path, TEXT)
    assert {name: len(variants) for name, variants in found.variants.items()} == {
        "saxpy": 6,
        "size_uniform@64": 4,
    }
    assert found.benchmarks["size_uniform@64"].defines == {"BYTES": 64}


@pytest.mark.parametrize(
    "saved", [TEXT.replace("\n", "\r\n").encode(), TEXT.encode("utf-8-sig"), TEXT.upper().rstrip().encode()]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert read(tmp_path, saved).variants == read(tmp_path, TEXT).variants


def test_the_caller_overrides_the_file(tmp_path):
    found = read(
        tmp_path, TEXT, toolchain="Clang", opt="-o3, 1", passes=["none"], benchmarks="select", arch="SM80"
    )
    assert found.variants == {"select": [("clang", "O3", "byref", "none"), ("clang", "O1", "byref", "none")]}
    assert found.arch == "sm_80"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('benchmraks = ["saxpy"]', "did you mean 'benchmarks'"),
        ('benchmarks = ["saxpi"]', "did you mean 'saxpy'"),
        ('benchmarks = ["tag:cor"]', "did you mean 'core'"),
        ('benchmarks = ["no/such"]', "does not exist"),
        ("benchmarks = []", "no benchmark to build"),
        ('toolchain = "clnag"', "did you mean 'clang'"),
        ('passes = "reg-arg"', "did you mean 'reg-args'"),
        ('arch = "sm_30"', "sm_75 or a later one"),
        ('arch = "sm_999"', "does not know sm_999"),
        ('seed = "x"', "`int`.*`seed`"),
        ("opt = []", "opt names nothing"),
        ('[[expect]]\nbenchmark = "saxpy"', "needs a status"),
        ("benchmarks = [", "Invalid value"),
        ('benchmarks = "saxpy"\nbaseline = "toolchain=clnag"', "did you mean 'clang'"),
        ('benchmarks = "saxpy"\nbaseline = "gcc,O3"', "unknown baseline 'O3'"),
        ('benchmarks = ""', "name is empty"),
        ('benchmarks = ["saxpy", "clang"]', "is a toolchain; join several with commas"),
        ('benchmarks = "aggregates"', "build it with --study aggregates"),
        ('benchmarks = "s.toml"', "a study goes after --study"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(tmp_path, text, message):
    with pytest.raises(UsageError, match=rf"s\.toml: .*{message}"):
        read(tmp_path, text)


def test_lists_and_numbers_may_be_written_as_on_the_command_line(tmp_path):
    found = read(tmp_path, 'benchmarks = "saxpy, select"\narch = 80\nbaseline = "Toolchain = GCC, byref"')
    assert (list(found.benchmarks), found.arch) == (["saxpy", "select"], "sm_80")


def test_a_kernels_file_may_have_capitals_and_a_case_is_never_passed_over(tmp_path):
    folder = ptxlab.new(tmp_path / "mine")[0].parent
    (folder / "kernel.c").rename(folder / "Kernel.C")
    assert read(tmp_path, 'benchmarks = "mine"').benchmarks["mine"].has_case
    (folder / "Kernel.C").rename(folder / "blur.c")
    for typed in ("mine", "mine/blur.c"):
        with pytest.raises(UsageError, match=r"under the name kernel\.c"):
            read(tmp_path, f'benchmarks = "{typed}"')
    (folder / "blur.c").rename(folder / "kernel.c")
    (folder / "case.py").rename(folder / "Case.py")
    with pytest.raises(UsageError, match=r"Case\.py must be called case\.py"):
        read(tmp_path, 'benchmarks = "mine"')


def test_an_empty_file_does_not_build_everything(tmp_path):
    with pytest.raises(UsageError, match="is empty"):
        read(tmp_path, "# to do\n")


def test_too_large_a_matrix_is_refused(tmp_path):
    chains = ["+".join(["predicate"] * n) for n in range(1, 100)]
    with pytest.raises(UsageError, match="the limit is 100,000"):
        read(tmp_path, 'opt = ["O0", "O1", "O2", "O3", "Os"]', passes=chains)


def test_two_folders_cannot_share_a_name(tmp_path):
    write_benchmark(tmp_path / "saxpy", "KERNEL void k(void) {}")
    with pytest.raises(UsageError, match="would both be called 'saxpy'"):
        read(tmp_path, 'benchmarks = ["./saxpy", "tag:core"]')


@pytest.mark.parametrize("file", sorted(paths.STUDIES.glob("*.toml")), ids=lambda file: file.stem)
def test_each_shipped_study_reads(file):
    assert study.load(file.stem, {}).about.description
