"""Opens what a run starts from, and trains with a log and checkpoints."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from rankvec.corpus.vocabulary import Vocabulary
from rankvec.errors import RankvecError
from rankvec.formats.epoch_log import Epoch, EpochLog
from rankvec.settings import RunFiles, TrainConfig
from rankvec.training.initializers import ModelInitializer, OptionValues, RandomInitializer, ResumeInitializer
from rankvec.training.parameters import Parameters
from rankvec.training.plan import TreePlan
from rankvec.training.state import Progress
from rankvec.training.trainer import Trainer
from rankvec.vectors import Vectors
lazy from rankvec.formats.checkpoint_file import open_local_checkpoint
lazy from rankvec.model import Model, open_vectors_or_checkpoint
lazy from rankvec.training.checkpoint import Checkpoint, RunSnapshot
lazy from rankvec.training.checkpointer import Checkpointer
lazy from rankvec.training.updates import CheckpointInitializer, VectorFileInitializer

# A dataclass evaluates its annotations, which would load the lazy import; an alias defers that.
type _OptionalSnapshot = RunSnapshot | None
type _OptionalModel = Model | None


@dataclass(frozen=True)
class TrainResult:
    settings: TrainConfig
    vocabulary: Vocabulary
    model: Parameters | None = None  # None if the words were only counted
    write_error: RankvecError | None = None  # of the log or the checkpoint; raised after the outputs
    epochs: Sequence[Epoch] = ()
    trained_token_count: int = 0  # in all epochs of this call, by all processes
    snapshot: _OptionalSnapshot = None  # only if a Model or a model file is needed
    subword_model: _OptionalModel = None  # with -subwords 1, it replaces `model` and `snapshot`

    def remove_blend(self) -> TrainResult:
        """Returns a result with the raw input vectors, even if a resumed checkpoint stores blended ones."""
        model = self.model and replace(self.model, pinned=None)
        return replace(self, settings=replace(self.settings, vectors="input"), model=model)


def open_initializer(options: OptionValues, defaults: OptionValues, files: RunFiles) -> ModelInitializer:
    """Returns the initial state that `files` selects, which resolves `options`. The caller closes it."""
    path = files.update if files.resume is None else files.resume
    if path is None:
        return RandomInitializer(options, defaults, files.read_vocab)
    source = open_vectors_or_checkpoint(path) if files.resume is None else open_local_checkpoint(path)
    if isinstance(source, Vectors):
        return VectorFileInitializer(options, defaults, source, path)
    checkpoint = Checkpoint(source)
    try:
        return (CheckpointInitializer if files.resume is None else ResumeInitializer)(options, checkpoint)
    except BaseException:
        checkpoint.close()
        raise


def train_model(
    trainer: Trainer,
    logged_epochs: Iterable[Epoch],
    files: RunFiles,
    *,
    on_progress: Callable[[Progress], object],
    on_epoch: Callable[[Epoch], object],
    score_holdout: Callable[[Parameters, TreePlan | None], tuple[float, float]] | None,
) -> TrainResult:
    """Trains the epochs after `logged_epochs`. Rank 0 writes the log and the checkpoints of `files`.

    `score_holdout` returns the hit rate at 10 and the mean reciprocal rank at the end of each epoch.
    """
    epochs = list(logged_epochs)
    is_first = trainer.dataset.communicator.rank == 0
    epoch_start_time, finished_token_count = time.monotonic(), 0

    def report_progress(progress: Progress) -> None:
        nonlocal epoch_start_time, finished_token_count
        on_progress(progress)
        if progress.is_epoch_done:
            speed = (progress.token_count - finished_token_count) / (time.monotonic() - epoch_start_time)
            scores = score_holdout(trainer.model, trainer.tree) if score_holdout else (None, None)
            epoch = Epoch(progress.epoch, progress.loss, progress.rate, speed, progress.trials, *scores)
            epochs.append(epoch)
            log.write_epoch(epoch)
            on_epoch(epoch)
            epoch_start_time, finished_token_count = time.monotonic(), progress.token_count

    checkpointer = None
    with EpochLog(files.log if is_first else None, epochs) as log:
        if files.checkpoint is not None:  # in every process, because the corpus's digest is collective
            checkpointer = Checkpointer(files.checkpoint, files.checkpoint_every, trainer, epochs)
        model = trainer.train_epochs(report_progress, checkpointer if is_first else None)
    write_error = (checkpointer.error if checkpointer else None) or log.error
    return TrainResult(
        trainer.settings, trainer.dataset.vocabulary, model, write_error, epochs, finished_token_count
    )
