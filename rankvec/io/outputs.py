"""Writes an output to a temporary file, syncs it, and publishes it atomically."""

import errno
import io
import os
import stat
import sys
import zlib
from collections.abc import Buffer, Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import BinaryIO, Self, cast
lazy from concurrent.futures import Future, ThreadPoolExecutor

from rankvec.errors import RankvecError
from rankvec.io.compression import open_compressor
from rankvec.io.location import Location
from rankvec.io.locks import create_temp_file, remove_stale_temp_files
lazy from rankvec.io.remote import S3Upload
lazy from rankvec.io.scratch import ScratchDirectory

# With this, repeated failures to publish one checkpoint reuse one recovery file, and other processes do not.
_PROCESS_TOKEN = os.urandom(8)
WRITEBACK_BYTES = 1 << 24


@contextmanager
def open_output(path: str, group: OutputGroup | None = None, in_place: bool = False) -> Iterator[BinaryIO]:
    """Opens a stream that compresses according to the suffix. A file is published whole or not at all.

    The files of a `group` are published when the group exits. `in_place` writes a local file directly, for
    a log that is read while it grows. Call check_outputs before the work that produces the data.
    """
    location = Location(path, is_output=True)
    with ExitStack() as stack:
        group = group or stack.enter_context(OutputGroup())
        stack.enter_context(location.wrap_errors(OSError))
        if location.is_output_stream() or (in_place and location.url is None):
            stream = stack.enter_context(_open_in_place(location))
        else:
            stream = stack.enter_context(group.open_temp_file(location))
        if location.compression:
            stream = cast(BinaryIO, stack.enter_context(open_compressor(stream, location.compression)))
        yield stream


class OutputGroup:
    """Outputs that belong together: none replaces its destination until all are written and uploaded."""

    def __init__(self) -> None:
        self._pending: list[_PendingOutput] = []
        self._errors: list[RankvecError] = []
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._stack:
            if error_type is None:
                self._publish_outputs()

    def write_output[*Args](
        self, path: str, write: Callable[[BinaryIO, *Args], object], *args: *Args
    ) -> None:
        """Calls `write(stream, *args)`. Its error is deferred, so that the other outputs are still kept."""
        with self._defer_error(), open_output(path, self) as stream:
            write(stream, *args)

    @contextmanager
    def open_temp_file(self, location: Location) -> Iterator[BinaryIO]:
        with ExitStack() as stack:  # an incomplete file is removed at once, which frees its disk space
            output = stack.enter_context(closing(_PendingOutput(location)))
            with io.BufferedWriter(_WritebackFile(output.file.fileno(), "wb", closefd=False)) as stream:
                yield stream
            _sync_descriptor(output.file.fileno())
            self._stack.push(stack.pop_all())
        self._pending.append(output)

    @contextmanager
    def _defer_error(self) -> Iterator[None]:
        try:
            yield
        except RankvecError as error:
            self._errors.append(error)

    def _publish_outputs(self) -> None:
        self._pending.sort(key=lambda output: output.location.url is None)  # uploads fail more often
        if not self._errors:
            with self._defer_error():
                for output in self._pending:
                    output.upload_data()
                for output in self._pending:
                    output.replace_destination()
        if self._errors:
            notes = [
                f"{output.location} is written"
                if output.is_published
                else f"the data for {output.location} is kept in {output.keep_temp_file()}"
                for output in self._pending
            ]
            raise RankvecError("; ".join(map(str, [*self._errors, *notes]))) from self._errors[0]


class _WritebackFile(io.FileIO):
    """Syncs in the background while later data is computed, which shortens the final fsync."""

    _unsynced_bytes = 0
    _sync: Future[None] | None = None

    def write(self, data: Buffer, /) -> int:
        byte_count = super().write(data)
        self._unsynced_bytes += byte_count
        if self._unsynced_bytes >= WRITEBACK_BYTES and (self._sync is None or self._sync.done()):
            self._wait_for_sync()
            executor = ThreadPoolExecutor(1)
            self._sync, self._unsynced_bytes = executor.submit(_sync_descriptor, self.fileno()), 0
            executor.shutdown(wait=False)
        return byte_count

    def close(self) -> None:
        try:
            self._wait_for_sync()
        finally:
            super().close()

    def _wait_for_sync(self) -> None:
        """Raises the error of the last fsync, which a later fsync would not report again."""
        if self._sync:
            self._sync.result()


class _PendingOutput:
    """A temporary file, which closing removes unless it has been renamed or kept."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self.is_published = False
        self._is_kept = False
        self._upload: S3Upload | None = None
        self._directory = get_temp_directory(location)
        remove_stale_temp_files(self._directory)
        status = location.get_status()
        self.file = create_temp_file(self._directory, 0o600 if location.url or status else 0o666)
        if status:
            with suppress(PermissionError):  # the file system has no permission bits
                os.fchmod(self.file.fileno(), stat.S_IMODE(status.st_mode))

    def upload_data(self) -> None:
        if self.location.url is not None:
            with self.location.wrap_errors():
                self._upload = S3Upload(self.location)
                self._upload.send_file(self.file)

    def replace_destination(self) -> None:
        with self.location.wrap_errors():
            if self._upload:
                self._upload.commit()
                self.is_published = True
            else:
                os.replace(self.file.name, os.path.realpath(str(self.location.path)))
                self.is_published = True
                _sync_directory(self._directory)

    def keep_temp_file(self) -> str:
        """Gives the file a visible name, which the removal of stale files ignores. Returns its path."""
        name = self.location.path or self.location.name
        token = zlib.crc32(_PROCESS_TOKEN + os.fsencode(name))
        recovery_path = os.path.join(self._directory, f"rankvec-{token:08x}-{os.path.basename(name)[-50:]}")
        for create_name in (os.rename, os.link):
            with suppress(OSError):
                create_name(self.file.name, recovery_path)
                break
        else:
            self._is_kept = True
            return self.file.name
        with suppress(OSError):
            _sync_directory(self._directory)
        return recovery_path

    def close(self) -> None:
        with self.file:
            if not self._is_kept:
                with suppress(OSError):
                    os.unlink(self.file.name)
        if self._upload:
            self._upload.close()


def get_temp_directory(location: Location) -> str:
    """A rename is atomic only within one file system, so a local output uses its own directory."""
    return (
        ScratchDirectory().path if location.path is None else os.path.dirname(os.path.realpath(location.path))
    )


def create_directory(path: str) -> None:
    """Creates a directory and its missing parents durably."""
    path = os.path.realpath(path)
    if not os.path.isdir(path):
        create_directory(os.path.dirname(path))
        os.makedirs(path, exist_ok=True)
        _sync_directory(os.path.dirname(path))


def _sync_directory(directory: str) -> None:
    with suppress(PermissionError), ExitStack() as stack:  # a directory may be writable but not readable
        descriptor = os.open(directory, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        _sync_descriptor(descriptor)


def _sync_descriptor(descriptor: int) -> None:
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # the file system does not support fsync
            raise


@contextmanager
def _open_in_place(location: Location) -> Iterator[BinaryIO]:
    """An inherited descriptor is not reopened, which would truncate a file that the shell appends to."""
    descriptor = location.find_output_descriptor()
    if descriptor is not None and sys.stdout is not None:
        sys.stdout.flush()
    with open(
        str(location.path) if descriptor is None else descriptor, "wb", closefd=descriptor is None
    ) as stream:
        yield stream
        if descriptor is None and location.is_regular_file():
            stream.flush()
            _sync_descriptor(stream.fileno())
            _sync_directory(get_temp_directory(location))
