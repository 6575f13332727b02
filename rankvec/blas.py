"""Limits NumPy's BLAS library to one thread.

A product's rounding depends on how many threads share it, and BLAS's threads would compete with rankvec's.
"""

import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock = threading.RLock()  # the garbage collector can exit a generator's block while its thread has the lock
_active_limit = ExitStack()
_block_count = 0


@contextmanager
def use_one_blas_thread() -> Generator[None]:
    """The limit is process-wide, so it lasts until the last of any overlapping blocks exits."""
    global _block_count
    with _lock:
        if not _block_count:
            _active_limit.enter_context(threadpool_limits(1, "blas"))
        _block_count += 1
    try:
        yield
    finally:
        with _lock:
            _block_count -= 1
            if not _block_count:
                _active_limit.close()
