"""What all of the runtime's calls share: the last error, and the program's memory."""

from __future__ import annotations

from collections import defaultdict
from enum import IntEnum
from typing import ClassVar

from ptxlab.hosting.api import Api
from ptxlab.hosting.channel import Callback, Request
from ptxlab.hosting.codes import Refused
from ptxlab.hosting.cudart.ledger import Ledger
from ptxlab.hosting.cudart.trace import Trace
from ptxlab.hosting.session import Session
from ptxlab.toolchains.cuda_programs.table import Table


class RuntimeCode(IntEnum):
    """The statuses that only the runtime has. Its others have the driver's numbers."""

    INVALID_CONFIGURATION = 9
    INVALID_PITCH_VALUE = 12
    INVALID_SYMBOL = 13
    INVALID_MEMCPY_DIRECTION = 21
    MISSING_CONFIGURATION = 52
    INVALID_DEVICE_FUNCTION = 98
    HOST_MEMORY_NOT_REGISTERED = 713


class Base(Api):
    table: ClassVar[Table]
    trace: ClassVar[Trace]

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.ledger = Ledger(session, self.trace, self.table.margins)
        self._last_errors: defaultdict[int, int] = defaultdict(int)  # by thread

    def call(self, request: Request) -> int | Callback | None:
        try:
            return super().call(request)
        except Refused as refusal:
            self._last_errors[self.thread] = refusal.code
            raise

    def cudaPeekAtLastError(self) -> int:
        self.session.wait()
        return self._last_errors[self.thread]

    def cudaGetLastError(self) -> int:
        self.session.wait()
        return self._last_errors.pop(self.thread, 0)
