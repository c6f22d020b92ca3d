"""CPU time and memory of the PTX parser: against pyptx (`pip install pyptx==0.1.1`), and as files grow."""

import re
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from ptxlab import ptx
from tests.ptx.sampled import sample
from tests.support import gcc_library

ROUNDS = 3


def seconds(function, texts):
    start = time.process_time()
    for text in texts:
        function(text)
    return time.process_time() - start


def side_by_side(title, texts):
    """The best of alternating rounds, on the texts that pyptx can read. Neither parser keeps anything."""
    from pyptx.parser import parse as pyptx_parse

    readable = []
    for text in texts:
        with suppress(Exception):
            pyptx_parse(text)
            readable.append(text)
    rounds = [(seconds(ptx.parse, readable), seconds(pyptx_parse, readable)) for _ in range(ROUNDS)]
    ours, theirs = (sum(map(len, readable)) / 1e6 / min(times) for times in zip(*rounds, strict=True))
    print(f"{title}, {len(readable)} of {len(texts)} files: ptxlab {ours:.1f} MB/s, ", end="")
    print(f"pyptx {theirs:.1f} MB/s, {ours / theirs:.1f}x")


def many_functions(size):
    head, _, functions = sample("clang").read_text().partition(".address_size 64")
    copies = (re.sub("lookup|twice", rf"\g<0>{n}", functions) for n in range(size // len(functions)))
    return head + ".address_size 64" + "".join(copies)


def one_function(size):
    step = "ld.global.f32 %f{0}, [%rd+{0}];\nadd.f32 %s, %s, %f{0};\n"
    branch = "setp.gt.f32 %p, %s, 0f00000000;\n@%p bra $L{0};\nst.global.f32 [%rd], %s;\n$L{0}:\n"
    body = "".join((step + branch * (n % 4 == 0)).format(n) for n in range(size // 87))
    return f".entry k() {{ .reg .f32 %s, %f<{size}>; .reg .u64 %rd; .reg .pred %p;\n{body}ret; }}"


def growth(make, size):
    text, modules = make(size), []
    parsing = seconds(lambda text: modules.append(ptx.parse(text)), [text])
    counting = seconds(ptx.ModuleMetrics, modules)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    times = f"parse {parsing:.2f} s, metrics {counting:.2f} s"
    return f"{make.__name__}, {len(text) / 1e6:.0f} MB: {times}, peak {peak} MB"


if __name__ == "__main__":
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for make in (many_functions, one_function):
            for size in (2_000_000, 20_000_000):
                print(pool.submit(growth, make, size).result())
    with tempfile.TemporaryDirectory() as folder:
        side_by_side("GCC's libraries", [p.read_text().replace("\0", "") for p in gcc_library(Path(folder))])
    side_by_side(
        "nvcc, Numba and Triton", [sample(n).read_text() for n in ("nvcc", "numba_kernel", "triton")] * 50
    )
