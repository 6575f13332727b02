"""Routes the warnings and failures of every process to rank 0, which prints each of them once.

Each other rank sends its warnings and then one final report, of success or of failure, and waits. Rank 0
receives reports whenever it waits for a collective operation. A failed rank never joins the next such
operation, so rank 0 either fails by itself or receives that report, and it alone prints and aborts the job.
"""

import json
import logging
import signal
from collections import deque

from rankvec.distributed.mpi import MpiCommunicator
from rankvec.errors import RankvecError
from rankvec.signals import TERMINATION_SIGNALS

package_logger = logging.getLogger("rankvec")


class RemoteProcessError(RankvecError):
    """The failure of another process, raised in rank 0."""

    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(message)
        self.exit_status = exit_status


class ReportSender(logging.Handler):
    """Runs in each rank above 0, where it replaces the handlers that print warnings."""

    def __init__(self, communicator: MpiCommunicator) -> None:
        super().__init__()
        self._communicator = communicator
        self._queued_warnings: deque[str] = deque()  # any thread may log, but only the main one may call MPI
        package_logger.handlers = [self]
        communicator.on_poll = self._send_warnings

    def emit(self, record: logging.LogRecord) -> None:
        self._queued_warnings.append(record.getMessage())

    def wait_for_job_end(self) -> None:
        self._send_final_report("", 0)

    def report_failure(self, message: str, exit_status: int) -> None:
        """Waits until rank 0 aborts the job."""
        self._send_final_report(message or "terminated by a signal", exit_status)

    def _send_final_report(self, message: str, exit_status: int) -> None:
        for number in TERMINATION_SIGNALS:  # an exit here would abort rank 0 while it writes or removes files
            signal.signal(number, signal.SIG_IGN)
        self._send_warnings()
        self._send_report(message, exit_status)
        self._communicator.wait_until(lambda: list(self._communicator.receive_messages()))

    def _send_warnings(self) -> None:
        while self._queued_warnings:
            self._send_report(self._queued_warnings.popleft(), None)

    def _send_report(self, message: str, exit_status: int | None) -> None:
        """`exit_status` is None for a warning."""
        self._communicator.send_message(0, json.dumps([message, exit_status]).encode())


class ReportCollector(logging.Filter):
    """Runs in rank 0, where it drops each warning that another process has already reported."""

    def __init__(self, communicator: MpiCommunicator) -> None:
        super().__init__()
        self._communicator = communicator
        self._running_ranks = set(range(1, communicator.process_count))
        self._first_rank_by_warning: dict[str, int] = {}
        for handler in package_logger.handlers:
            handler.addFilter(self)
        communicator.on_poll = self._receive_reports

    def filter(self, record: logging.LogRecord) -> bool:
        return hasattr(record, "source_rank") or self._is_first_source(0, record.getMessage())

    def wait_for_job_end(self) -> None:
        """Waits for the final report of every other rank, and then lets them exit."""
        self._communicator.wait_until(lambda: not self._running_ranks)
        for rank in range(1, self._communicator.process_count):
            self._communicator.send_message(rank, b"exit")

    def report_failure(self, message: str, exit_status: int) -> None:
        """Does nothing, because rank 0 prints the exception that ends it."""

    def _receive_reports(self) -> None:
        for rank, payload in self._communicator.receive_messages():
            message, exit_status = json.loads(payload)
            if exit_status:
                raise RemoteProcessError(f"process {rank}: {message}", exit_status)
            if exit_status == 0:
                self._running_ranks.remove(rank)
            elif self._is_first_source(rank, message):
                package_logger.warning("process %d: %s", rank, message, extra={"source_rank": rank})

    def _is_first_source(self, rank: int, warning: str) -> bool:
        return self._first_rank_by_warning.setdefault(warning, rank) == rank
