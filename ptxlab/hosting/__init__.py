"""Running a host program whose calls to the CUDA driver ptxlab serves. docs/exec.md describes it."""

from ptxlab.hosting.running import Hosting, run
from ptxlab.hosting.serving import Conditions, Outcome, run_on_host
from ptxlab.hosting.session import Launched

__all__ = ["Conditions", "Hosting", "Launched", "Outcome", "run", "run_on_host"]
