"""Run a sample of libgomp's test suite under `ptxlab exec`, and report how it fares.

    python scripts/libgomp_suite.py gcc-12.2.0/libgomp/testsuite --gcc gcc-12 --sample 200

The suite is in GCC's source tarball, and must be that of the compiler's release. Each test is built once, at
-O2, with the options and the environment that its DejaGnu directives give for an NVIDIA device.
"""

import argparse
import os
import random
import re
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

DEVICE_FAILED = 125
USES_DEVICE = re.compile(r"omp +target|#pragma +acc|\$acc|#include \"", re.IGNORECASE)
DIRECTIVE = re.compile(r"\{\s*dg-([\w-]+)\s+(.*)\}")
TOKEN = re.compile(r'[{}]|"(?:\\.|[^"\\])*"|[^\s{}]+')
# The effective targets that hold on x86-64 Linux with an NVIDIA card. Those of CUDA's libraries do not.
HOLDS = re.compile(
    r"\*-\*-(\*|linux\*|gnu\*)|x86_64-\*-\*|c|lp64|lto|tls(_runtime)?|size32plus|int128|sync_\w+|fpic|shared|"
    r"vect_simd_clones|fd_truncate|weak_undefined|offload_target_(nvptx|any)|__OPTIMIZE__|"
    r"offload_device(_nvptx|_nonshared_as)?|openacc_nvidia_accel_(selected|present)"
)
DRIVERS = {".c": "gcc", ".C": "g++", **dict.fromkeys([".f", ".f90", ".f95", ".f03", ".f08"], "gfortran")}
OPENACC = ["-fopenacc", "-DACC_DEVICE_TYPE_nvidia=1", "-DACC_MEM_SHARED=0"]


@dataclass
class Test:
    path: Path
    driver: str
    options: list
    environment: dict
    output: str = ""
    should_fail: bool = False
    runs: bool = True
    sources: list = field(default_factory=list)


def words(text):
    """A Tcl list, nested where it has braces."""
    stack = [[]]
    for token in TOKEN.findall(text):
        if token == "{":
            stack.append([])
        elif token != "}":
            escapes = {"n": "\n", "r": "\r", "t": "\t"}
            quoted = re.sub(r"\\(.)", lambda found, known=escapes: known.get(found[1], found[1]), token[1:-1])
            stack[-1].append(quoted if token[0] == '"' else token)
        elif len(stack) > 1:
            inner = stack.pop()
            stack[-1].append(inner)
    return stack[0]


def holds(selector, language):
    if isinstance(selector, str):
        return selector == language if selector in ("c", "c++") else bool(HOLDS.fullmatch(selector))
    for operator, combine in (("||", any), ("&&", all)):
        if operator in selector:
            at = selector.index(operator)
            return combine(holds(part, language) for part in (selector[:at], selector[at + 1 :]))
    if selector[0] == "!":
        return not holds(selector[1:], language)
    if selector[0] == "xfail":
        return not holds(selector[1:], language)
    return any(holds(part, language) for part in selector if part != "target")


def read(path):
    is_openacc = "oacc" in str(path.parent)
    driver = DRIVERS[path.suffix if path.suffix == ".C" else path.suffix.lower()]
    environment = {"ACC_DEVICE_TYPE": "nvidia"} if is_openacc else {}
    test = Test(path, driver, ["-O2", *(OPENACC if is_openacc else ["-fopenmp"])], environment)
    language = {"gcc": "c", "g++": "c++"}.get(driver)

    def applies(selector=None, included=("*",), excluded=()):
        given = {"*", *test.options}
        has = [
            any(set(str(group).split() or ["?"]) <= given for group in side) for side in (included, excluded)
        ]
        return (selector is None or holds(selector, language)) and has[0] and not has[1]

    for name, text in DIRECTIVE.findall(path.read_text(errors="replace")):
        first, *rest = words(text) or [""]
        text = first if isinstance(first, str) else " ".join(map(str, first))
        if name == "do":
            test.runs &= text == "run" and applies(*rest[:1])
        elif name == "require-effective-target":
            test.runs &= holds(first, language) or not applies(*rest[:1])
        elif name in ("skip-if", "xfail-run-if", "xfail-if"):
            test.runs &= not applies(*rest[:3])
        elif name == "set-target-env-var":
            test.environment[text] = str(rest[0])
        elif name == "shouldfail":
            test.should_fail |= applies(*rest[:3])
        elif name in ("options", "additional-options") and applies(*rest[:1]):
            test.options += shlex.split(text)
        elif name == "additional-sources":
            test.sources += [path.parent / source for source in text.split()]
        elif name == "output" and applies(*rest[:1]):
            test.output += text
    return test


def build(test, gcc, suite, binary):
    """Whether the test builds. A binary from an earlier run is kept."""
    libraries = "-lm -latomic -lgfortran" if test.driver == "gfortran" else "-lm -latomic"
    command = [
        gcc.replace("gcc", test.driver),
        test.path,
        *test.sources,
        *test.options,
        "-w",
        "-no-pie",
        "-fno-pie",
    ]
    command += [
        "-foffload=nvptx-none",
        f"-foffload-options=nvptx-none=-misa=sm_80 -Wa,--no-verify {libraries}",
    ]
    command += [
        f"-I{suite}/libgomp.oacc-c-c++-common",
        f"-I{suite}/../../include",
        "-lm",
        "-latomic",
        "-o",
        binary,
    ]
    return binary.exists() or not subprocess.run(command, cwd=binary.parent, capture_output=True).returncode


def judge(test, binary, seconds, passes):
    """The verdict, what was said, and the CPU time of ptxlab with all that it started."""
    command = [sys.executable, "-m", "ptxlab", "exec", "--timeout", str(seconds), "--passes", passes]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [*command, "--", binary], cwd=binary.parent, env=os.environ | test.environment,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
        errors="replace",
    )  # fmt: skip
    spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    lines = done.stdout.strip().splitlines()
    said = next(reversed([line for line in lines if line.startswith("ptxlab: ")] or lines), "")
    if done.returncode == DEVICE_FAILED and "launched no kernel" in said:
        as_expected = ("status 0 " in said) != test.should_fail
        verdict = "launches no kernel" if as_expected else "FAIL: before any launch"
    elif test.should_fail and not done.returncode:
        verdict = "FAIL: passes, but should fail"
    elif done.returncode and not test.should_fail:
        verdict = f"FAIL: {cause(done.returncode, said)}"
    elif not re.search(test.output, done.stdout, re.DOTALL):
        verdict = "FAIL: other output"
    else:
        verdict = "fails as it should" if test.should_fail else "passes"
    return verdict, said, spent


def cause(status, said):
    if status != DEVICE_FAILED:
        return "the host's check"
    signs = {
        "did not finish": "the time limit",
        "cannot": "unsupported",
        "lacks": "unsupported",
        "abort": "abort",
    }
    return next((name for sign, name in signs.items() if sign in said), "a fault")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", type=Path, help="the folder libgomp/testsuite")
    parser.add_argument("--gcc", default="gcc", help="the host's compiler, such as gcc-12")
    parser.add_argument("--sample", type=int, help="how many tests; by default, all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for the names, within the sample")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for each test")
    parser.add_argument("--passes", default="none", help="a chain that rewrites the device code first")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the binaries for the next run")
    options = parser.parse_args()
    suite = options.suite.resolve()
    files = sorted(f for f in suite.glob("libgomp.*/**/*") if f.suffix == ".C" or f.suffix.lower() in DRIVERS)
    tests = [read(file) for file in files if USES_DEVICE.search(file.read_text(errors="replace"))]
    tests = [test for test in tests if test.runs]
    random.Random(options.seed).shuffle(tests)
    verdicts, times = Counter(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for test in tests[: options.sample]:
            name = str(test.path.relative_to(suite))
            if not re.search(options.only, name):
                continue
            verdict, said, spent = "does not build", "", 0
            if build(test, options.gcc, suite, binary := folder / name.replace("/", "_").replace(".", "_")):
                verdict, said, spent = judge(test, binary, options.timeout, options.passes)
            verdicts[verdict] += 1
            if verdict not in ("does not build", "launches no kernel"):
                times.append(spent)
            note = said[:400] if "FAIL" in verdict or "hazard" in said else ""
            print(f"{spent:6.2f} s  {name}: {verdict}  {note}", flush=True)
    print(
        f"\n{verdicts.total()} of {len(tests)} tests that may use a device and are expected to pass on nvptx"
    )
    for verdict, count in verdicts.most_common():
        print(f"{count:6}  {verdict}")
    if times:
        right = verdicts["passes"] + verdicts["fails as it should"]
        print(f"{right} of the {len(times)} that need a launch are right ({right / len(times):.1%})")
        print(f"The median takes {statistics.median(times):.2f} s of CPU time")


if __name__ == "__main__":
    main()
