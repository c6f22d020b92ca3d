"""Kernels in CUDA and C++, in files that have their host code too."""

import re
from pathlib import Path

import numpy as np
import pytest

import ptxlab
from ptxlab import toolchains
from ptxlab.errors import CompileError, Unsupported
from ptxlab.toolchains import Source, tools
from tests.toolchains.support import EVERY_KIND, layout, mnemonics, run

STYLES = Path(__file__).parent / "kernels"


@pytest.fixture
def cxx(get):
    def cxx(name):
        toolchain = get(name)
        try:
            toolchain.unit(Source(Path("any.cu")), Path())
        except tools.MissingTool:
            pytest.skip("needs `make gcc` with C++")
        return toolchain

    return cxx


def written(text, name="a kérnel.cu", *flags):
    Path(name).write_text(text)
    return Source(Path(name).absolute(), flags=flags)


@pytest.mark.parametrize("name", EVERY_KIND)
def test_kernels_in_other_peoples_styles_are_right(cxx, name):
    cxx(name)
    lab = ptxlab.build(str(STYLES), toolchains=name, aggregates="default", jobs=1)
    assert list(lab.variants.status) == ["ok"] * 5, "\n".join(lab.variants.detail)
    assert len(lab.kernels) == 17


TWIN = """
  int t = THREAD, i = BLOCK * SIZE + t;
  tile[t] = x[i] * gain.by;
  BARRIER;
  float v = tile[63 - t] + extra[t];
  for (int by = 16; by; by /= 2) v += SHUFFLE(v, by);
  if (i < n) ADD(total, expf(v) + sqrtf(v));
}"""
TWIN_HEAD = (
    "struct Gain {{ float by; }};\n{} void twin(const float *x, float *total, struct Gain gain, int n) {{"
)
AS_CUDA = """
#define THREAD threadIdx.x
#define BLOCK (int)blockIdx.x
#define SIZE (int)blockDim.x
#define BARRIER __syncthreads()
#define SHUFFLE(v, by) __shfl_down_sync(0xffffffff, v, by)
#define ADD atomicAdd
"""
AS_C = """#include <ptxlab.h>
#define tile ptxlab_shared_tile
#define THREAD thread_id()
#define BLOCK block_id()
#define SIZE block_size()
#define BARRIER barrier()
#define SHUFFLE shuffle_down_float
#define ADD atomic_add_float
"""


@pytest.mark.parametrize("name", ["gcc", "gcc-standalone"])
def test_the_header_costs_gcc_nothing(cxx, name):
    cxx(name)
    shared = "__shared__ __align__(16) float tile[64]; extern __shared__ float extra[];"
    plain = """static PTXLAB_SPACE __attribute__((used, aligned(16))) float ptxlab_shared_tile[64];
    DYNAMIC_SHARED(float, extra);"""
    written(AS_CUDA + TWIN_HEAD.format("__global__") + shared + TWIN, "cuda.cu")
    written(
        AS_C + TWIN_HEAD.format("KERNEL") + plain + TWIN,
        "c.c",
    )
    lab = ptxlab.build(["c.c", "cuda.cu"], toolchains=name, aggregates="default,byref", jobs=1)
    listings = [re.findall(r"(?m)^.*;", lab.sass(index)) for index in lab.variants.index]
    instructions = [[re.sub(r"`\(.*\)", "", line) for line in listing] for listing in listings]
    assert len(instructions[0]) > 40
    assert instructions[:2] == instructions[2:]


FEATURES = r"""
#include <cuda_fp16.h>
#include <map>
namespace outer { namespace {
struct Base { char tag; };
struct __align__(8) Derived : Base {
  static const int scale = 2;
  int value;
  __host__ __device__ int scaled() const { return scale * value; }
  std::map<int, int> table() const;
};
#pragma pack(push, 1)
struct Packed { int a, b; };
#pragma pack(pop)
__constant__ int table[2] = {10, 20};
__device__ int unused[3] = {1, 2, 3};
template <class T> __global__ void __launch_bounds__(64, 2) fill(T *out, Derived d, Packed p, half h);
template <class T> __global__ void fill(T *out, Derived d, Packed p, half h) {
  __shared__ T cube[2][2][2];
  cube[1][threadIdx.x][1] = table[threadIdx.x] + d.scaled() + p.b;
  __syncthreads();
  auto place = threadIdx;
  unsigned lane;
  float wide = h;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  asm("add.f32 %0, %0, %1;" : "+f"(wide) : "f"(1.0f));
  out[place.x] = cube[1][1 - lane][1] + wide;
  out[place.x] += __syncthreads_count(lane) + __popc(__ballot_sync(3, 1)) + __clz(0);
}
} }
void host() { outer::fill<<<dim3(1, 1), (4 >> 1)>>>((int *)0, {}, {}, 1.0f); }
"""


@pytest.mark.parametrize("name", EVERY_KIND)
def test_cuda_s_features_in_every_mode(cxx, name):
    with cxx(name).open(written(FEATURES)) as unit:
        codes = [unit.compile("O2", mode) for mode in ("copy", "byref")]
    for code in codes:
        (entry,) = code.kernels
        assert entry == "_ZN5outer12_GLOBAL__N_14fillIiEEvPT_NS0_7DerivedENS0_6PackedE6__half"
        assert [size for size, _ in layout(code)] == [8, 8, 8, 2]
        assert [p.align for p in code.signatures[entry].parameters[:3]] == [4, 8, 1]
        assert [m.name for m in code.signatures[entry].parameters[1].type.members] == ["tag", "value"]
        spaces = {toolchains.source_name(v.name): v.space for v in code.module.variables}
        assert (spaces["outer::table"], spaces.get("outer::unused", "global")) == ("const", "global")
        assert re.search(r"\.maxntid 64\b.*\.minnctapersm 2", code.module.function(entry).header())
        out = np.zeros(2, np.int32)
        run(code, out, np.int64(3 << 32), np.int64(100 << 32), np.float16(2), threads=2)
        assert list(out) == [20 + 106 + 38, 10 + 106 + 38]


@pytest.mark.parametrize("name", EVERY_KIND)
def test_constructors_that_are_not_inlined(cxx, name):
    text = """
    template <class T> struct Inside { T n; __device__ explicit Inside(T n) : n{n + 1} {} };
    struct Outside { int n; __device__ Outside(int); void print(); };
    __device__ __noinline__ Outside::Outside(int n) : n(2 * n) {}
    void Outside::print() { fprintf(stderr, "}"); }
    __global__ void k(int *p) {
      *p = [=] __device__(int by) { return Inside<int>(*p).n + Outside(by).n; }(20);
    }
    """
    out = np.ones(1, np.int32)
    run(cxx(name).compile(written(text), "O2" if name == "nvrtc" else "O0"), out)
    assert out[0] == 42


@pytest.mark.parametrize("name", EVERY_KIND)
def test_new_and_delete_use_the_heap(cxx, name):
    text = """
    #include <vector>
    __device__ __noinline__ int sum(int *one, int *many) { return *one + many[1]; }
    __global__ void k(int *p) {
      int *one = new int(*p), *many = new int[*p + 1]{40, 41};
      *p = sum(one, many);
      delete one;
      delete[] many;
    }
    int host() { return std::vector<int>(3).size(); }
    """
    out = np.ones(1, np.int32)
    run(cxx(name).compile(written(text)), out)
    assert out[0] == 42


@pytest.mark.parametrize("name", EVERY_KIND)
def test_complex_numbers_and_a_destructor_after_printf(cxx, name):
    text = """
    #include <cuComplex.h>
    struct Later { cuDoubleComplex *to, value; __device__ ~Later() { *to = value; } };
    __global__ void k(cuDoubleComplex *z) {
      cuComplex a = cuComplexDoubleToFloat(z[0]), b = make_cuComplex(cuCabsf(a), cuCimag(z[1]));
      Later later{z + 1, cuCdiv(cuCfma(z[0], z[1], cuConj(z[0])), z[1])};
      z[0] = cuComplexFloatToDouble(cuCsubf(cuCdivf(a, b), b));
      if (cuCrealf(a) < 0) printf("%f\\n", a.y);
    }
    """
    a, b = 3 + 4j, 1e200 - 2j
    z = np.array([a, b])
    run(cxx(name).compile(written(text)), z.view(np.float64))
    assert list(z) == pytest.approx([a / (5 - 2j) - (5 - 2j), (a * b + a.conjugate()) / b])


def test_the_standalone_gcc_calls_virtual_functions(cxx):
    text = """
    struct Shape { __device__ virtual int sides() = 0; __device__ virtual ~Shape() {} };
    template <int N> struct Polygon : Shape { __device__ int sides() override { return N; } };
    __device__ __noinline__ Shape *make(int n) { return n ? (Shape *)new Polygon<42> : new Polygon<3>; }
    __global__ void k(int *p) { Shape *shape = make(*p); *p = shape->sides(); delete shape; }
    """
    out = np.ones(1, np.int32)
    run(cxx("gcc-standalone").compile(written(text)), out)
    assert out[0] == 42


def test_the_intrinsics_give_what_nvidia_s_own_give(cxx):
    text = (Path(__file__).parent / "intrinsics.cu").read_text()
    lines = re.findall(r"(?m)^  [IF]\(.*", text)
    rng = np.random.default_rng(0)
    words, floats = (
        rng.integers(-(2**31), 2**31, (3, 32), np.int32),
        rng.uniform(0.1, 3, (3, 32)).astype("f4"),
    )
    words[:, :3] = [0, -1, 1]
    results = {}
    for name in ("nvrtc", "clang", "gcc"):
        exact, near = np.zeros((len(lines), 32), np.int64), np.zeros((len(lines), 32))
        run(cxx(name).compile(written(text)), exact, near, words, floats, np.zeros(64, np.int64), threads=32)
        results[name] = exact, near
        same = (exact == results["nvrtc"][0]) & np.isclose(near, results["nvrtc"][1], rtol=2e-6, atol=1e-6)
        assert not [line for line, row in zip(lines, same, strict=True) if not row.all()], name
        assert (exact.any(axis=1) | near.any(axis=1)).all()


@pytest.mark.parametrize("name", ["gcc", "clang", "nvrtc"])
def test_flags_reach_every_compiler(cxx, name):
    Path("inc").mkdir()
    Path("inc/value.h").write_text("#define VALUE (N + 1)\n")
    body = "#include <ptxlab.h>\n#include <value.h>\nKERNEL void k(int *out) { *out = VALUE; }\n"
    for file in ("k.c", "k.cu"):
        out = np.zeros(1, np.int32)
        with cxx(name).open(written(body, file, "-I", "inc", "-DN=41", "-O0", "-Wall")) as unit:
            code = unit.compile("O2", "default")
            assert Path("inc/value.h").absolute() in unit.includes()
        run(code, out)
        assert out[0] == 42
        assert len(mnemonics(code)) < 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('#include "gone.h"\n', r"cu:1:\d+: fatal error: '?gone\.h"),
        ("template <class T> __global__ void k(T *) {}\n", "has no kernel: .*launch or instantiate it"),
        ("__global__ void k() {}\n\nvoid f() { cudaFly(); }\n", r"cu:3:\d+: error: .*cudaFly"),
    ],
)
@pytest.mark.parametrize("name", ["gcc", "clang"])
def test_bad_input_gets_the_first_error(cxx, name, text, message):
    with pytest.raises(CompileError) as raised:
        cxx(name).compile(written(text))
    assert re.search(message, str(raised.value).partition("\n")[0])


@pytest.mark.parametrize(
    ("name", "file", "text", "message"),
    [
        ("nvrtc", "k.cu", "template <class F> __global__ void k(F f) { f(); }\n"
         "void f() { k<<<1, 1>>>([] __device__() {}); }", "does not read host code"),
        ("nvrtc", "k.cu", "#include <tuple>\n"
         "__global__ void k(int *p) { *p = std::get<0>(std::make_tuple(1)); }", "has no std::get"),
        ("gcc", "k.cu", "struct S { __device__ virtual int f() { return 1; } };\n"
         "__global__ void k(void **p) { *p = new S; }", "leaves the vtable for S on the host"),
        ("gcc", "k.cu", "struct S { int *p; __device__ ~S() { ++*p; } };\n"
         "__global__ void k(int *p, void (*f)()) { S s{p}; f(); }", "declare the callee noexcept"),
        ("gcc", "k.cu", "__global__ void k(int *p) { *p = __ballot(*p); }", "use __ballot_sync"),
        ("clang", "k.cu", "__global__ void k(int *p) { *p = __vabsdiff4(*p, 1); }", "have no __vabsdiff4"),
        ("gcc", "k.cu", "#include <mma.h>\n__global__ void k() {}", "mma.h"),
        ("gcc", "k.cpp", "#include <ptxlab.h>\nint f();\nint x = f();\nKERNEL void k(int *p) { *p = x; }",
         "constructor of a global variable"),
    ],
)  # fmt: skip
def test_what_a_route_cannot_express_is_named(cxx, name, file, text, message):
    with pytest.raises(Unsupported, match=message):
        cxx(name).compile(written(text, file))


def test_a_kernel_is_found_by_as_much_of_its_name_as_tells_it_apart():
    floats, halves, plain = "_ZN4blas5scaleIfLj4EEEvPT_", "_ZN4blas5scaleI6__halfLj4EEEvPT_", "_ZL4copyPf"
    for typed, found in {
        "blas::scale<float,4>": [floats], "scale<half, 4>": [halves], "scale": [floats, halves],
        "copy(float *)": [plain], plain: [plain], "cale": [],
    }.items():  # fmt: skip
        assert toolchains.kernels_named(typed, [floats, halves, plain]) == found
