"""The progress bar and the totals of a command that may write into a pipeline."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import click

from rankvec.cli.main import ERASE_LINE
from rankvec.io.location import Location
from rankvec.runner.reading_progress import PROGRESS_LEVEL, TOTALS_LEVEL
lazy from rankvec.runner.progress_bar import ProgressBar


def can_show_progress(debug: int, output: str) -> bool:
    """False if `output` is a terminal or a pipe: the text, or the reader's bar, would overwrite the bar."""
    if debug < PROGRESS_LEVEL or not sys.stderr.isatty():
        return False
    descriptor = Location(output, is_output=True).find_output_descriptor()
    return descriptor is None or not (os.isatty(descriptor) or stat.S_ISFIFO(os.fstat(descriptor).st_mode))


@contextmanager
def show_progress(debug: int, output: str, label: str, unit: str) -> Iterator[Callable[[int, int], None]]:
    """Yields the callback for the completed count and the total count. Its first call creates the bar."""
    if not can_show_progress(debug, output):
        yield lambda completed_count, total_count: None
        return
    with ExitStack() as stack:

        @cache
        def get_bar(total_count: int) -> ProgressBar:
            bar = ProgressBar(desc=label, total=total_count, unit=f" {unit}", unit_scale=True, leave=False)
            return stack.enter_context(bar)

        def update_bar(completed_count: int, total_count: int) -> None:
            bar = get_bar(total_count)
            bar.update(completed_count - bar.n)

        yield update_bar


def print_totals(debug: int, message: str) -> None:
    """On a terminal, first erases the line, which may have the bar of another command in the pipeline."""
    if debug >= TOTALS_LEVEL:
        click.echo((ERASE_LINE if sys.stderr.isatty() else "") + message, err=True)
