"""Decompresses and downloads files on background threads, and yields their text in the order of the files.

Only the current file is consumed, so a later file can be decompressed in parallel only if its text is stored.
What exceeds a small queue is therefore spilled to a temporary file.
"""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import BinaryIO

from rankvec.io.location import Location
from rankvec.io.scratch import ScratchDirectory

MAX_QUEUED_BLOCKS = 8
MAX_SPILL_BYTES = 1 << 30  # for each file
MAX_SPILL_FRACTION = 0.25  # of the directory's free space, for all files together

type Blocks = Generator[bytes]


def read_ahead(
    files: Iterable[str],
    read_blocks: Callable[[str], Blocks],
    thread_count: int,
    directory: ScratchDirectory,
    cpu_semaphore: threading.Semaphore,
) -> Generator[tuple[str, Iterator[bytes]]]:
    """Yields each path with `read_blocks(path)`. Errors are raised in file order, whatever the timing.

    At most `thread_count` files are open. A background thread holds `cpu_semaphore` while it reads a block.
    """
    open_files: deque[tuple[str, _BackgroundReader | None]] = deque()

    def consume_first_file() -> Iterator[tuple[str, Iterator[bytes]]]:
        path, reader = open_files[0]
        with closing(reader.iterate_blocks() if reader else read_blocks(path)) as blocks:
            yield path, blocks
        open_files.popleft()

    try:
        for path in files:
            reader = None
            if _needs_thread(Location(path), thread_count):
                spill_limit = min(
                    MAX_SPILL_BYTES, MAX_SPILL_FRACTION * directory.get_free_bytes() / thread_count
                )
                reader = _BackgroundReader(
                    read_blocks(path), cpu_semaphore, directory, spill_limit if open_files else 0
                )
            open_files.append((path, reader))
            if len(open_files) == thread_count:
                yield from consume_first_file()
        while open_files:
            yield from consume_first_file()
    finally:
        for _, reader in open_files:
            if reader:
                reader.stop_thread()


def _needs_thread(location: Location, thread_count: int) -> bool:
    """The kernel reads ahead in uncompressed files. A decompressor on a blocked pipe would delay SIGINT."""
    if location.url is not None:
        return True
    return location.compression is not None and (thread_count > 1 or not location.is_regular_file())


class _BackgroundReader:
    """The thread of one file. Its source may block indefinitely, so it is a daemon and is never joined.

    That rules out ThreadPoolExecutor, whose threads are joined when the interpreter exits.
    """

    def __init__(
        self,
        source: Blocks,
        cpu_semaphore: threading.Semaphore,
        directory: ScratchDirectory,
        spill_limit: float,
    ) -> None:
        self._directory = directory
        self._condition = threading.Condition()  # guards the attributes below
        self._queue: deque[bytes] = deque()
        self._spill_file: BinaryIO | None = None  # holds the blocks that precede those in the queue
        self._spilled_sizes: list[int] = []
        self._spill_bytes_left = spill_limit
        self._is_finished = self._is_stopped = False
        self._error: BaseException | None = None
        threading.Thread(
            target=self._read_source, args=[source, cpu_semaphore], name="rankvec-reader", daemon=True
        ).start()

    def iterate_blocks(self) -> Blocks:
        with self._condition:
            self._spill_bytes_left = 0
        if self._spill_file:
            with self._directory.wrap_errors(), self._spill_file:
                self._spill_file.seek(0)
                yield from map(self._spill_file.read, self._spilled_sizes)
        while block := self._dequeue_block():
            yield block
        if self._error:
            raise self._error

    def stop_thread(self) -> None:
        with self._condition, suppress(OSError):
            self._is_stopped = True
            self._condition.notify()
            if self._spill_file:
                self._spill_file.close()

    def _dequeue_block(self) -> bytes:
        with self._condition:
            self._condition.wait_for(lambda: self._queue or self._is_finished)
            self._condition.notify()
            return self._queue.popleft() if self._queue else b""

    def _read_source(self, source: Blocks, cpu_semaphore: threading.Semaphore) -> None:
        try:
            with closing(source):
                while True:
                    with cpu_semaphore:
                        block = next(source, b"")
                    if not block or not self._enqueue_block(block):
                        break
        except BaseException as error:
            self._error = error
        with self._condition:
            self._is_finished = True
            self._condition.notify()

    def _enqueue_block(self, block: bytes) -> bool:
        """Returns False if the reader has been stopped."""
        with self._condition:
            self._condition.wait_for(
                lambda: len(self._queue) < MAX_QUEUED_BLOCKS or self._spill_bytes_left > 0 or self._is_stopped
            )
            if self._is_stopped:
                return False
            if len(self._queue) == MAX_QUEUED_BLOCKS:
                self._spill_block(self._queue.popleft())
            self._queue.append(block)
            self._condition.notify()
            return True

    def _spill_block(self, block: bytes) -> None:
        self._spill_file = self._spill_file or self._directory.create_file()
        with self._directory.wrap_errors():
            self._spill_file.write(block)
        self._spilled_sizes.append(len(block))
        self._spill_bytes_left -= len(block)
