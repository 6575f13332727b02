"""The progress bar for an input of unknown size. Unlike `console`, this module does not import NumPy."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from rankvec.runner.progress_bar import ProgressBar

TOTALS_LEVEL, PROGRESS_LEVEL = 1, 2  # the values of -debug from which these are printed


@contextmanager
def show_reading_progress(level: int) -> Iterator[Callable[[int], object]]:
    """Yields the callback for the byte count of each block that is read. `level` is the value of -debug."""
    if level < PROGRESS_LEVEL or not sys.stderr.isatty():
        yield lambda byte_count: None
        return
    with ProgressBar(desc="Reading", unit="B", unit_scale=True, leave=False) as bar:
        yield bar.update
