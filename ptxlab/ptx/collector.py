"""Keeping Python's cycle collector out of work that builds many objects and no cycles."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# Imports and parsing make many objects and little garbage, and Python looks for it after every 700.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def relax() -> None:
    """Collect seldom from now on. This is for ptxlab's own processes, and not for its caller's."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


@contextmanager
def paused() -> Iterator[None]:
    """Rescanning a large tree as it grows would take as long as the work itself, and free nothing."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
