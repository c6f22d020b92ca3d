"""The entry points of libcuda.so.1, in the order of the chapters of NVIDIA's Driver API."""

import re
from collections.abc import Iterable

from ptxlab.hosting.driver.contexts import Contexts
from ptxlab.hosting.driver.memory import Memory
from ptxlab.hosting.driver.modules import Modules
from ptxlab.hosting.driver.streams import Streams


class Driver(Contexts, Memory, Modules, Streams):
    files = ("libcuda.so.1", "libcuda.so")
    prefix = "cu"

    @classmethod
    def lacking(cls) -> Iterable[str]:
        from cuda.bindings import driver

        # NVIDIA's own libcudart starts with the undocumented cuGetExportTable.
        return ["cuGetExportTable", *(name for name in dir(driver) if re.fullmatch(r"cu[A-Z]\w+", name))]
