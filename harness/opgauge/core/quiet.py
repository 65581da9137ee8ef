"""Silences warnings in one thread.

`warnings.catch_warnings` swaps the filters of the whole process, and two threads that overlap in it
leave each other's behind.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


class _InThread:
    """Stands for a filter's pattern, and matches any message of one thread while it is active."""

    def __init__(self) -> None:
        self.thread: int | None = threading.get_ident()

    def match(self, message: str) -> bool:
        return self.thread == threading.get_ident()


@contextmanager
def without_warnings() -> Iterator[None]:
    pattern = _InThread()
    entry: Any = ("ignore", pattern, Warning, None, 0)
    filters: Any = warnings.filters
    filters.insert(0, entry)
    try:
        yield
    finally:
        pattern.thread = None  # another thread may have copied the filters meanwhile
        with suppress(ValueError):
            filters.remove(entry)
