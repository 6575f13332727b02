"""Opens a DuckDB connection that has a memory limit, never uses the network, and stops on signals."""

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

lazy import duckdb

from rankvec.extras import require_extra
from rankvec.io.scratch import ScratchDirectory
from rankvec.resources import get_usable_memory, get_usable_threads
from rankvec.signals import TERMINATION_SIGNALS

MAX_ENGINE_MEMORY = 1 << 30  # DuckDB moves data beyond this to temporary files
MEMORY_PER_THREAD = 1 << 27  # each thread of a sort has buffers that must stay in memory


@contextmanager
def open_connection(scratch: ScratchDirectory, threads: int | None) -> Iterator[duckdb.DuckDBPyConnection]:
    require_extra("tables", "duckdb", "reading a table")
    memory_limit = max(MEMORY_PER_THREAD, min(MAX_ENGINE_MEMORY, get_usable_memory() // 2))
    with ExitStack() as stack:
        with scratch.wrap_errors():
            directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="rankvec-", dir=scratch.path))
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "enable_external_file_cache": False,  # the content of a descriptor's path changes
            "memory_limit": f"{memory_limit}B",
            "threads": min(get_usable_threads(threads), memory_limit // MEMORY_PER_THREAD),
            "temp_directory": directory,
        }
        connection = stack.enter_context(duckdb.connect(config=config))
        connection.execute(
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false"
        )
        if threading.current_thread() is threading.main_thread():
            stack.enter_context(_forward_signals(connection))
        yield connection


@contextmanager
def _forward_signals(connection: duckdb.DuckDBPyConnection) -> Iterator[None]:
    """DuckDB alone would finish its running tasks, and discard the exception of a signal handler."""
    handlers: dict[int, Callable[[int, FrameType | None], object]] = {
        number: each for number in TERMINATION_SIGNALS if callable(each := signal.getsignal(number))
    }
    handler_errors: list[BaseException] = []

    def handle_signal(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as error:
            handler_errors.append(error)
            with suppress(duckdb.Error):  # the connection is closed
                connection.interrupt()
            raise

    try:
        for number in handlers:
            signal.signal(number, handle_signal)
        yield
    except Exception:
        if handler_errors:
            raise handler_errors[-1] from None
        raise
    finally:
        for number, handler in handlers.items():
            if signal.getsignal(number) is handle_signal:
                with suppress(ValueError):  # another thread has closed the generator that reads the table
                    signal.signal(number, handler)
