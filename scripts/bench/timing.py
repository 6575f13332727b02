"""Times a block inside a job's process, which excludes imports and setup."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def print_elapsed_seconds() -> Iterator[None]:
    start_time = time.perf_counter()
    yield
    print(time.perf_counter() - start_time)
