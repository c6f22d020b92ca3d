# The public names. Type checkers read them here, and so does __init__.py.
from ptxlab import analysis as analysis
from ptxlab import passes as passes
from ptxlab import ptx as ptx
from ptxlab.analysis.compare import compare as compare
from ptxlab.analysis.report import report as report
from ptxlab.benchmarks.case import Case as Case
from ptxlab.benchmarks.launch import launch as launch
from ptxlab.benchmarks.scaffold import new as new
from ptxlab.diagnose.bisect import bisect as bisect
from ptxlab.diagnose.diff import diff as diff
from ptxlab.diagnose.explain import explain as explain
from ptxlab.diagnose.intermediate import intermediate as intermediate
from ptxlab.diagnose.lines.table import lines as lines
from ptxlab.diagnose.magic import load_ipython_extension as load_ipython_extension
from ptxlab.diagnose.reduce import reduce as reduce
from ptxlab.diagnose.why import why as why
from ptxlab.errors import Error as Error
from ptxlab.pipeline.api import build as build
from ptxlab.pipeline.api import evaluate as evaluate
from ptxlab.pipeline.api import run as run
from ptxlab.pipeline.calibrating import calibrate as calibrate
from ptxlab.pipeline.measuring import measure as measure
from ptxlab.results.folder import pack as pack
from ptxlab.results.frames import Lab as Lab
from ptxlab.results.frames import load as load
from ptxlab.results.records import Variant as Variant
from ptxlab.toolchains.numba.exports import device_function as device_function

__version__: str
