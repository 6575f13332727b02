"""Reads a corpus once, and trains on it many times: with other settings, or on lines derived from it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from rankvec.corpus.dataset import Corpus, Dataset
from rankvec.corpus.derived import TokenRows, open_derived_dataset
from rankvec.errors import SettingError
from rankvec.formats.epoch_log import Epoch
from rankvec.model import Model
from rankvec.runner.console import Console
from rankvec.runner.job import read_dataset, train_dataset
from rankvec.settings import CONFIG_OPTIONS, RunFiles, TrainOptions
from rankvec.training import checks
from rankvec.training.checkpoint import take_snapshot
from rankvec.training.final_model import create_model
from rankvec.training.initializers import RandomInitializer
from rankvec.training.run import TrainResult
from rankvec.training.simd import select_simd_build
from rankvec.training.state import Position
from rankvec.training.trainer import Trainer
lazy from rankvec.training.subword_fit import prepare_subword_fit

READING_OPTIONS = frozenset({"encoding", "min_count", "max_vocab", "holdout", "read_vocab"})
SILENT_CONSOLE = Console()

# Receives the finished epoch, and a function that returns the current model, whose `output_matrix` is valid
# only during the call. A true result stops the run.
type EpochCallback = Callable[[Epoch, Callable[[], Model]], object]


@dataclass(frozen=True, eq=False)
class SharedCorpus:
    """Every model has the words of `dataset.vocabulary`, in that order. `options` apply to every run."""

    dataset: Dataset
    options: TrainOptions
    _logged_warnings: set[object] = field(default_factory=set)

    def train_model(
        self,
        overrides: Mapping[str, Any] = frozendict(),
        on_epoch: EpochCallback | None = None,
        console: Console = SILENT_CONSOLE,
    ) -> Model:
        """`overrides` replace `options`, and a value of None restores the default. No file is written.

        If `on_epoch` stops the run, the model's `iter` setting is the number of finished epochs.
        """
        if fixed_names := READING_OPTIONS & overrides.keys():
            raise SettingError(f"{min(fixed_names)} cannot change after the corpus is read")
        options = {name: value for name, value in self.options.items() if name in CONFIG_OPTIONS}
        run = _Run(TrainOptions({**options, **overrides}, CONFIG_OPTIONS), on_epoch)
        checks.logger.addFilter(self._is_new_warning)
        try:
            files: RunFiles = TrainOptions().select_files(RunFiles)
            return _create_model(train_dataset(run, self.dataset, files, console, run.finish_epoch, True))
        except _RunStoppedError:
            return run.create_current_model()
        finally:
            checks.logger.removeFilter(self._is_new_warning)

    @contextmanager
    def open_derived_corpus(self, batches: Iterable[TokenRows]) -> Iterator[SharedCorpus]:
        """Yields a corpus of `batches`, in the format of corpus/derived.py, with the same vocabulary."""
        with open_derived_dataset(self.dataset, batches) as dataset:
            yield replace(self, dataset=dataset)

    def _is_new_warning(self, record: logging.LogRecord) -> bool:
        """Each kind of warning about the corpus is logged in one run only."""
        is_new = record.msg not in self._logged_warnings
        self._logged_warnings.add(record.msg)
        return is_new


@contextmanager
def open_shared_corpus(
    corpus: Corpus, options: TrainOptions, console: Console = SILENT_CONSOLE
) -> Iterator[SharedCorpus]:
    """Checks `options`, and reads a path, a stream or token lists. The only file option is `read_vocab`."""
    options.check_combinations()
    select_simd_build()  # rejects an invalid RANKVEC_SIMD before any file is read
    initializer = RandomInitializer(options, frozendict(), options.get("read_vocab"))
    with read_dataset(corpus, initializer, console) as dataset:
        yield SharedCorpus(dataset, options)


class _RunStoppedError(Exception):
    pass


class _Run(RandomInitializer):
    """Keeps its trainer, so that the model is accessible between epochs."""

    def __init__(self, options: TrainOptions, on_epoch: EpochCallback | None) -> None:
        super().__init__(options, frozendict(), None)
        self._on_epoch = on_epoch

    def create_trainer(self, dataset: Dataset) -> Trainer:
        self._trainer = super().create_trainer(dataset)
        return self._trainer

    def finish_epoch(self, epoch: Epoch) -> None:
        self.epochs += (epoch,)
        if self._on_epoch and self._on_epoch(epoch, self.create_current_model):
            raise _RunStoppedError

    def create_current_model(self) -> Model:
        """Returns the model as if the run ended with the last finished epoch."""
        snapshot = take_snapshot(self._trainer, self.epochs)
        settings = replace(self.settings, iter=len(self.epochs))
        record = replace(snapshot.record, settings=settings, position=Position(settings.iter))
        snapshot = replace(snapshot, record=record)
        return _create_model(
            TrainResult(settings, snapshot.vocabulary, snapshot.parameters, snapshot=snapshot)
        )


def _create_model(result: TrainResult) -> Model:
    assert result.snapshot is not None
    if result.settings.subwords:
        return prepare_subword_fit(result, is_returned=True, needs_outputs=False).create_model()
    return create_model(result.snapshot)
