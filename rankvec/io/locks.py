"""File locks, which the kernel releases however a process ends.

They reserve a path for one run, and distinguish a temporary file in use from that of a killed process.
"""

import fcntl
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from rankvec.errors import SettingError
from rankvec.io.location import Location


def create_temp_file(directory: str, mode: int) -> BinaryIO:
    """Returns a new hidden file, which is locked until it is closed."""
    path = os.path.join(directory, f".rankvec-{os.urandom(6).hex()}.part")
    return _open_locked_file(path, os.O_EXCL, mode, fcntl.LOCK_EX)


def remove_stale_temp_files(directory: str) -> None:
    with suppress(OSError):
        for name in filter(re.compile(r"\.rankvec-[0-9a-f]{12}\.part").fullmatch, os.listdir(directory)):
            path = os.path.join(directory, name)
            with suppress(OSError), _acquire_shared_lock(path):
                os.unlink(path)


@contextmanager
def lock_output(location: Location) -> Iterator[None]:
    """Reserves a local output. The lock is on a separate file, because the output itself gets replaced."""
    lock_path = _get_lock_path(location)
    with location.wrap_errors(), _report_lock_conflict(location):
        file = _open_locked_file(lock_path, os.O_NOFOLLOW, 0o666, fcntl.LOCK_EX | fcntl.LOCK_NB)
    with file:
        try:
            yield
        finally:
            with suppress(OSError):
                os.unlink(lock_path)


def check_unlocked(location: Location) -> None:
    with suppress(OSError), _report_lock_conflict(location), _acquire_shared_lock(_get_lock_path(location)):
        pass


def _get_lock_path(location: Location) -> str:
    directory, name = os.path.split(os.path.realpath(str(location.path)))
    return os.path.join(directory, f".rankvec-{zlib.crc32(os.fsencode(name)):08x}.lock")


@contextmanager
def _report_lock_conflict(location: Location) -> Iterator[None]:
    try:
        yield
    except BlockingIOError:
        raise SettingError(
            f"{location} is the checkpoint or model file of another running process; use another path"
        ) from None


@contextmanager
def _acquire_shared_lock(path: str) -> Iterator[None]:
    """Raises BlockingIOError if the file's owner holds its exclusive lock."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield


def _open_locked_file(path: str, flags: int, mode: int, lock_operation: int) -> BinaryIO:
    """Retries if another process unlinks the file between its opening and its locking."""
    while True:
        file = open(path, "r+b", opener=lambda *_: os.open(path, os.O_RDWR | os.O_CREAT | flags, mode))  # noqa: SIM115
        try:
            fcntl.flock(file, lock_operation)
        except BlockingIOError:
            file.close()
            raise
        except OSError:  # the file system does not support locks
            return file
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                return file
        file.close()
