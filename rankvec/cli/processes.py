"""Runs a command as one process of an MPI job, in which rank 0 prints and any failure ends all processes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

import click

from rankvec.cli.failures import describe_failure
from rankvec.distributed.launch import get_launched_process_count
from rankvec.errors import SettingError
lazy from rankvec.distributed.mpi import MpiCommunicator, open_communicator
lazy from rankvec.distributed.reporting import ReportCollector, ReportSender


@contextmanager
def join_processes(
    distributed: bool | None, thread_count: int | None = None
) -> Iterator[MpiCommunicator | None]:
    """`distributed` and `thread_count` are the values of -distributed and -threads, or None if not given."""
    if not distributed:
        if distributed is None and (process_count := get_launched_process_count()) > 1:
            raise SettingError(
                f"{process_count} processes were started together; add -distributed 1 to train one model "
                "with them, or -distributed 0 if each writes separate outputs"
            )
        yield None
        return

    with open_communicator(thread_count) as communicator:
        reporter = ReportSender(communicator) if communicator.rank else ReportCollector(communicator)
        try:
            yield communicator
            reporter.wait_for_job_end()
        except BaseException as error:
            if failure := describe_failure(error):
                reporter.report_failure(*failure)
                communicator.abort_status = failure.exit_status
            raise


def raise_usage_error(error: click.UsageError, args: Sequence[str]) -> NoReturn:
    """Raises `error` in rank 0 alone if `args` ask for an MPI job, and otherwise in this process.

    A launcher's environment variables are no reason to omit the message: every descendant of a launched
    process inherits them, so they do not show that another process has the same arguments.
    """
    if get_launched_process_count() > 1 and re.search(r"(^| )--?distributed[ =]1( |$)", " ".join(args)):
        with suppress(SettingError), join_processes(True):  # a SettingError means that MPI is unusable
            raise error
    raise error
