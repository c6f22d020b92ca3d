"""The one device: its properties, limits and settings."""

from __future__ import annotations

from ptxlab.hosting.api import Int, Unsigned
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.cudart.base import Base
from ptxlab.hosting.driver.contexts import Contexts
from ptxlab.hosting.session import Session

_CACHE_CONFIGS, _BANK_SIZES = range(4), range(3)


class Devices(Base, Contexts):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._flags = self._cache_config = 0

    cudaDriverGetVersion = cudaRuntimeGetVersion = Contexts.cuDriverGetVersion
    cudaGetDeviceCount = Contexts.cuDeviceGetCount
    cudaDeviceGetAttribute = Contexts.cuDeviceGetAttribute
    cudaDeviceCanAccessPeer = Contexts.cuDeviceCanAccessPeer
    cudaDeviceGetLimit = cudaThreadGetLimit = Contexts.cuCtxGetLimit
    cudaDeviceSetLimit = cudaThreadSetLimit = Contexts.cuCtxSetLimit

    def cudaGetDevice(self, out: int) -> None:
        self.cuDeviceGet(out, Int(0))

    cudaChooseDevice = cudaGetDevice

    def cudaSetDevice(self, device: Int) -> None:
        self.cuDeviceGet(0, device)

    def cudaPtxlabDescribeDevice(self, name: int, size: Int, total: int, device: Int) -> None:
        self.cuDeviceGetName(name, size, device)
        self.cuDeviceTotalMem(total, device)

    def cudaGetDeviceFlags(self, out: int) -> None:
        self.host.put("I", out, self._flags)

    def cudaSetDeviceFlags(self, flags: Unsigned) -> None:
        self._flags = flags

    def cudaDeviceGetCacheConfig(self, out: int) -> None:
        self.host.put("i", out, self._cache_config)

    def cudaDeviceSetCacheConfig(self, config: Int) -> None:
        """A preference, which a driver is free to ignore."""
        if config not in _CACHE_CONFIGS:
            raise Refused(Code.INVALID_VALUE)
        self._cache_config = config

    cudaThreadGetCacheConfig, cudaThreadSetCacheConfig = cudaDeviceGetCacheConfig, cudaDeviceSetCacheConfig

    def cudaDeviceGetSharedMemConfig(self, out: int) -> None:
        """Every card since Maxwell has banks of four bytes, whatever is asked for."""
        self.host.put("i", out, 1)

    def cudaDeviceSetSharedMemConfig(self, config: Int) -> None:
        if config not in _BANK_SIZES:
            raise Refused(Code.INVALID_VALUE)

    def cudaDeviceSynchronize(self) -> None:
        self.session.wait()
        self.ledger.settle()

    cudaThreadSynchronize = cudaDeviceSynchronize
