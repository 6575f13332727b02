"""The errors that users can act on. Each message is one line that names the cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class RankvecError(Exception):
    """Invalid input, or a job that cannot be completed."""

    exit_status = 1


class SettingError(RankvecError, ValueError):
    """A flag with an invalid value, or flags that conflict."""

    exit_status = 2


def describe_error(error: BaseException) -> str:
    """Returns the message of a library or system error on one line, without its errno and path."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return " ".join(text.split())


@contextmanager
def wrap_errors(action: str, error_type: type[Exception] = Exception, advice: str = "") -> Iterator[None]:
    """Converts an `error_type` exception into the RankvecError "cannot ACTION: cause; ADVICE"."""
    try:
        yield
    except RankvecError, MemoryError:
        raise
    except error_type as error:
        raise RankvecError(f"cannot {action}: {describe_error(error)}{advice and '; ' + advice}") from error
