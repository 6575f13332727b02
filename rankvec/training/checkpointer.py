"""Decides when a run saves, and records a failed save without aborting the run."""

import logging
import time

from rankvec.errors import RankvecError
from rankvec.formats.epoch_log import Epoch
from rankvec.io.outputs import open_output
from rankvec.settings.files import DEFAULT_CHECKPOINT_SECONDS
from rankvec.training.checkpoint import take_snapshot
from rankvec.training.state import Position
from rankvec.training.trainer import Trainer

logger = logging.getLogger(__name__)
MIN_TRAIN_TO_SAVE_RATIO = 10  # the end of an epoch is skipped unless training took this many save durations


class Checkpointer:
    def __init__(
        self, path: str, interval_seconds: float | None, trainer: Trainer, epochs: list[Epoch]
    ) -> None:
        self._path, self._trainer, self._epochs = path, trainer, epochs
        self._interval_seconds = DEFAULT_CHECKPOINT_SECONDS if interval_seconds is None else interval_seconds
        _ = trainer.dataset.digest  # computed now by all processes, because only rank 0 saves
        self._saved_at = time.monotonic()
        self._save_seconds = 0.0
        self._saved_position: Position | None = None
        self.error: RankvecError | None = None  # of the last save

    def is_due(self, is_epoch_done: bool) -> bool:
        elapsed = time.monotonic() - self._saved_at
        return elapsed >= self._interval_seconds or (
            is_epoch_done and elapsed >= MIN_TRAIN_TO_SAVE_RATIO * self._save_seconds
        )

    def save_on_signal(self) -> None:
        if self._saved_position != self._trainer.position:
            self.save_checkpoint()
        if not self.error:
            logger.warning("the run is saved; -resume %s continues it", self._path)

    def save_checkpoint(self) -> None:
        start_time = time.monotonic()
        snapshot = take_snapshot(self._trainer, self._epochs)
        try:
            with open_output(self._path) as stream:
                snapshot.write_checkpoint(stream)
            self.error, self._saved_position = None, self._trainer.position
        except RankvecError as error:  # a full disk must not abort the training
            if not self.error and not snapshot.record.is_finished:
                logger.warning("%s; the previous checkpoint is unchanged", error)
            self.error = error
        self._saved_at = time.monotonic()
        self._save_seconds = self._saved_at - start_time
