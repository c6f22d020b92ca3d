"""Errors, the one device, and contexts, all of which share its memory."""

from __future__ import annotations

from collections import defaultdict

from ptxlab.hosting.api import Api, Int, Unsigned
from ptxlab.hosting.codes import Code, Refused
from ptxlab.hosting.session import Handles, Session

CUDA_VERSION = 13000
_PRIMARY = 0x1000
_UUID = b"ptxlab stand-in\0"
# In a driver's words, since test suites look for them.
MEANINGS: dict[int, str] = {
    Code.SUCCESS: "no error",
    Code.INVALID_VALUE: "invalid argument",
    Code.OUT_OF_MEMORY: "out of memory",
    Code.NOT_INITIALIZED: "initialization error",
    Code.INVALID_DEVICE: "invalid device ordinal",
    Code.INVALID_CONTEXT: "invalid device context",
    Code.INVALID_PTX: "a PTX JIT compilation failed",
    Code.FILE_NOT_FOUND: "file not found",
    Code.INVALID_HANDLE: "invalid resource handle",
    Code.NOT_FOUND: "named symbol not found",
    Code.ILLEGAL_ADDRESS: "an illegal memory access was encountered",
    Code.LAUNCH_OUT_OF_RESOURCES: "too many resources requested for launch",
    Code.LAUNCH_TIMEOUT: "the launch timed out and was terminated",
    Code.LAUNCH_FAILED: "unspecified launch failure",
    Code.NOT_SUPPORTED: "operation not supported",
    Code.UNKNOWN: "unknown error",
}


def _check(device: int) -> None:
    if device:
        raise Refused(Code.INVALID_DEVICE)


class Contexts(Api):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._contexts: Handles[None] = Handles()
        self._created = self._retained = self._primary_flags = 0
        self._stacks: defaultdict[int, list[int]] = defaultdict(list)  # of current contexts, by thread

    def cuGetErrorString(self, code: Int, out: int) -> None:
        self._describe(out, MEANINGS.get(code))

    def cuGetErrorName(self, code: Int, out: int) -> None:
        names = {known.value: f"CUDA_ERROR_{known.name}" for known in Code} | {0: "CUDA_SUCCESS"}
        self._describe(out, names.get(code))

    def _describe(self, out: int, text: str | None) -> None:
        self.host.put("P", out, self.host.lasting_string(text) if text else 0)
        if not text:
            raise Refused(Code.INVALID_VALUE)

    def cuInit(self) -> None:
        pass

    def cuDriverGetVersion(self, out: int) -> None:
        self.host.put("i", out, CUDA_VERSION)

    def cuDeviceGetCount(self, out: int) -> None:
        self.host.put("i", out, 1)

    def cuDeviceGet(self, out: int, ordinal: Int) -> None:
        _check(ordinal)
        self.host.put("i", out, 0)

    def cuDeviceGetName(self, out: int, size: Int, device: Int) -> None:
        _check(device)
        if size < 1:
            raise Refused(Code.INVALID_VALUE)
        self.host.write(out, self.session.machine.name.encode()[: size - 1] + b"\0")

    def cuDeviceGetUuid(self, out: int, device: Int) -> None:
        _check(device)
        self.host.write(out, _UUID)

    def cuDeviceTotalMem(self, out: int, device: Int) -> None:
        _check(device)
        self.host.put("N", out, self.session.machine.memory_bytes)

    def cuDeviceGetAttribute(self, out: int, which: Int, device: Int) -> None:
        _check(device)
        self.host.put("i", out, self.session.machine.attribute(which))

    def cuDeviceCanAccessPeer(self, out: int) -> None:
        self.host.put("i", out, 0)

    def cuDevicePrimaryCtxRetain(self, out: int, device: Int) -> None:
        _check(device)
        self._retained += 1
        self.host.put("P", out, _PRIMARY)

    def cuDevicePrimaryCtxRelease(self, device: Int) -> None:
        _check(device)
        if not self._retained:
            raise Refused(Code.INVALID_CONTEXT)
        self._retained -= 1
        self._free_if_unused()

    def cuDevicePrimaryCtxGetState(self, device: Int, flags: int, active: int) -> None:
        _check(device)
        self.host.put("I", flags, self._primary_flags)
        self.host.put("i", active, self._retained > 0)

    def cuDevicePrimaryCtxSetFlags(self, device: Int, flags: Unsigned) -> None:
        _check(device)
        self._primary_flags = flags

    def cuCtxCreate(self, out: int) -> None:
        self._created += 1
        self.cuCtxPushCurrent(context := self._contexts.add(None))
        self.host.put("P", out, context)

    def cuCtxDestroy(self, context: int) -> None:
        self._contexts.remove(context)
        self._created -= 1
        for stack in self._stacks.values():
            stack[:] = [other for other in stack if other != context]
        self._free_if_unused()

    def _free_if_unused(self) -> None:
        if not self._created and not self._retained:
            self.session.free_all()

    def cuCtxPushCurrent(self, context: int) -> None:
        self._stacks[self.thread].append(context)

    def cuCtxPopCurrent(self, out: int) -> None:
        self.host.put("P", out, self._current().pop())

    def cuCtxSetCurrent(self, context: int) -> None:
        self._stacks[self.thread][-1:] = [context] if context else []

    def cuCtxGetCurrent(self, out: int) -> None:
        self.host.put("P", out, next(reversed(self._stacks[self.thread]), 0))

    def cuCtxGetDevice(self, out: int) -> None:
        self._current()
        self.host.put("i", out, 0)

    def _current(self) -> list[int]:
        if not self._stacks[self.thread]:
            raise Refused(Code.INVALID_CONTEXT)
        return self._stacks[self.thread]

    def cuCtxSynchronize(self) -> None:
        self.session.wait()

    def cuCtxGetLimit(self, out: int, which: Int) -> None:
        self.host.put("N", out, self.session.machine.limit(which))

    def cuCtxSetLimit(self, which: Int, value: int) -> None:
        self.session.machine.set_limit(which, value)
