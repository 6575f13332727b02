"""The statistics of each epoch, and their JSON Lines file."""

import json
import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import BinaryIO, Self

from rankvec.errors import RankvecError, describe_error
from rankvec.io.location import Location
from rankvec.io.outputs import open_output

logger = logging.getLogger(__name__)
LOG_SUFFIXES = (".json", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class Epoch:
    epoch: int  # from 1
    loss: float  # the mean for one example
    rate: float  # at the epoch's end
    words_per_second: float
    trials: float | None  # the mean for one of OptRank's searches
    hit_rate_at_10: float | None  # on the held-out lines
    mean_reciprocal_rank: float | None


class EpochLog:
    """Writes a line as each epoch ends. An existing file is unchanged until there is a line to write.

    A write error ends the log but not the training. It is stored in `error`, for the caller to raise later.
    """

    def __init__(self, path: str | None, previous_epochs: Iterable[Epoch]) -> None:
        self.error: RankvecError | None = None
        self._path = path
        self._pending_epochs = list(previous_epochs)
        self._stream: BinaryIO | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._write_pending_epochs()
        with self._record_error():
            self._stack.close()

    def write_epoch(self, epoch: Epoch) -> None:
        self._pending_epochs.append(epoch)
        self._write_pending_epochs()

    def _write_pending_epochs(self) -> None:
        epochs, self._pending_epochs = self._pending_epochs, []
        if self._path is None or self.error or not epochs:
            return
        with self._record_error():
            self._stream = self._stream or self._stack.enter_context(open_output(self._path, in_place=True))
            self._stream.writelines(f"{json.dumps(asdict(epoch))}\n".encode() for epoch in epochs)
            self._stream.flush()
        if self.error:
            logger.warning("%s; training continues without the log", self.error)

    @contextmanager
    def _record_error(self) -> Iterator[None]:
        try:
            yield
        except RankvecError as error:
            self.error = self.error or error
        except OSError as error:
            location = Location(str(self._path), is_output=True)
            self.error = self.error or RankvecError(f"cannot write {location}: {describe_error(error)}")
