"""Keeping Python's garbage collector out of the way of bulk work."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a step that makes many objects and no cycles. The collector would go through them again and again."""
    if not gc.isenabled():  # by the program, or by another thread, which will enable it
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
