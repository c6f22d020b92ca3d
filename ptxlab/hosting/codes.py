"""The statuses with which calls end."""

from enum import IntEnum


class Code(IntEnum):
    """The driver's statuses, by their names after CUDA_ERROR_."""

    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    INVALID_DEVICE = 101
    INVALID_CONTEXT = 201
    INVALID_PTX = 218
    FILE_NOT_FOUND = 301
    INVALID_HANDLE = 400
    NOT_FOUND = 500
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    LAUNCH_FAILED = 719
    NOT_SUPPORTED = 801
    UNKNOWN = 999


class Refused(Exception):
    """A call ends with this status. That is the program's business, and no failure of the run."""

    def __init__(self, code: int) -> None:
        super().__init__(code)
        self.code = code
