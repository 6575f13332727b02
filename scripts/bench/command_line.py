"""Argument parsing and error reporting for the `bench` and `reproduce` programs."""

import argparse
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from bench import BenchError
from rankvec import RankvecError


class ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")

    def check_directories(self, data_directory: Path | None, work_directory: Path) -> None:
        if data_directory is None or not data_directory.is_dir():
            self.error("DATA must be a directory of corpora; scripts/download_data.py creates one")
        if work_directory.resolve().is_relative_to(data_directory.resolve()):
            self.error("--work must be outside DATA, which is read-only")


def parse_positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


@contextmanager
def exit_on_failure(program_name: str) -> Iterator[None]:
    # SIGTERM raises SystemExit, so that run_command kills its child process.
    previous_handler = signal.signal(
        signal.SIGTERM, lambda signal_number, frame: sys.exit(128 + signal_number)
    )
    try:
        yield
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)
    except (BenchError, RankvecError, OSError) as error:
        sys.exit(f"{program_name}: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
