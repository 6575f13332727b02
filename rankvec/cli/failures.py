"""Maps the exception that ends a command to a one-line message and an exit status."""

import signal
from typing import NamedTuple

import click

from rankvec.errors import RankvecError, describe_error
from rankvec.io.location import redact_urls


class Failure(NamedTuple):
    message: str  # empty if nothing is printed
    exit_status: int


def describe_failure(error: BaseException) -> Failure | None:
    """Returns None for a programming error, which needs its traceback."""
    match error:
        case click.ClickException():
            return Failure(redact_urls(error.format_message()), error.exit_code)
        case RankvecError():
            return Failure(str(error), error.exit_status)
        case MemoryError():
            return Failure("out of memory", 1)
        case KeyboardInterrupt():
            return Failure("interrupted", 128 + signal.SIGINT)
        case SystemExit(code=int(exit_status)):
            return Failure("", exit_status)
        case BrokenPipeError():
            return Failure("", 128 + signal.SIGPIPE)
        case OSError():
            return Failure(describe_error(error), 1)
    return None
