"""Initializes a run with random vectors, or from a checkpoint to resume. See updates.py for -update."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from rankvec.corpus._tokenizer import Tokenizer
from rankvec.corpus.dataset import DIGEST_LENGTH, Dataset, VocabularySelection
from rankvec.corpus.vocabulary import build_vocabulary, find_word_ids, read_vocabulary
from rankvec.errors import RankvecError, SettingError
from rankvec.formats.epoch_log import Epoch
from rankvec.settings import TrainConfig, resolve_config, resolve_resume_config
from rankvec.training.simd import select_simd_build
from rankvec.training.state import Position
from rankvec.training.trainer import Trainer
from rankvec.training.trainer_factory import create_trainer
lazy from rankvec.model import Model
lazy from rankvec.training.checkpoint import Checkpoint

logger = logging.getLogger(__name__)
type OptionValues = Mapping[str, Any]


class ModelInitializer(ABC):
    """Supplies the settings, the vocabulary and the initial parameters of a run."""

    settings: TrainConfig
    position = Position()
    needs_binary = False  # whether text would round vectors that must be kept
    epochs: tuple[Epoch, ...] = ()  # the log of the completed epochs
    subword_model: Model | None = None  # of a resumed run whose n-gram table is already fitted

    @property
    def is_finished(self) -> bool:
        """Whether neither an epoch nor the fit of the n-gram table remains."""
        needs_fit = self.settings.subwords and self.subword_model is None
        return self.position.epoch == self.settings.iter and not needs_fit

    @abstractmethod
    def select_vocabulary(self, tokenizer: Tokenizer, corpus_name: str) -> VocabularySelection: ...

    @abstractmethod
    def create_trainer(self, dataset: Dataset) -> Trainer: ...

    def close(self) -> None:  # noqa: B027 - optional
        pass


class RandomInitializer(ModelInitializer):
    def __init__(self, options: OptionValues, defaults: OptionValues, vocabulary_path: str | None) -> None:
        self.settings = resolve_config(options, defaults)
        self._vocabulary = (
            None if vocabulary_path is None else read_vocabulary(vocabulary_path, self.settings)
        )

    def select_vocabulary(self, tokenizer: Tokenizer, corpus_name: str) -> VocabularySelection:
        if self._vocabulary is None:
            return build_vocabulary(tokenizer, self.settings, corpus_name)
        ids = find_word_ids(tokenizer, self._vocabulary.words)
        if missing_count := (ids < 0).sum():
            logger.warning(
                "%d words of the vocabulary are not in %s, so they stay untrained", missing_count, corpus_name
            )
        return self._vocabulary, ids

    def create_trainer(self, dataset: Dataset) -> Trainer:
        return create_trainer(dataset, self.settings)


class ResumeInitializer(ModelInitializer):
    def __init__(self, options: OptionValues, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        record = checkpoint.record
        self.settings = resolve_resume_config(options, record.settings, checkpoint.path)
        self.subword_model = checkpoint.map_subword_model()
        self.epochs = tuple(record.epochs)
        is_logged = len(self.epochs) > record.position.epoch  # the run stopped just after it logged an epoch
        self.position = Position(len(self.epochs)) if is_logged else record.position
        if self.settings.repeatable and record.simd_build != select_simd_build() and not record.is_finished:
            logger.warning(
                "%s comes from the %s build, so the result will differ from an unbroken run's",
                checkpoint.path,
                record.simd_build,
            )

    def select_vocabulary(self, tokenizer: Tokenizer, corpus_name: str) -> VocabularySelection:
        return self._checkpoint.vocabulary, find_word_ids(tokenizer, self._checkpoint.vocabulary.words)

    def create_trainer(self, dataset: Dataset) -> Trainer:
        checkpoint = self._checkpoint
        process_count = len(checkpoint.record.corpus_digest) // DIGEST_LENGTH
        if process_count != dataset.communicator.process_count and not checkpoint.record.is_finished:
            raise SettingError(
                f"{checkpoint.path} goes on only with as many processes as wrote it, "
                f"which is {process_count}; -update takes any number"
            )
        if (
            process_count == dataset.communicator.process_count
            and dataset.digest != checkpoint.record.corpus_digest
        ):
            same_files = " in the same files" if process_count > 1 else ""
            raise RankvecError(
                f"{dataset.name} differs from the corpus that {checkpoint.path} was trained on; "
                f"give that one{same_files}, or use -update to learn new text"
            )
        trainer = create_trainer(dataset, self.settings, checkpoint.warm_start)
        trainer.model = replace(trainer.model, pinned=checkpoint.restore_parameters(trainer.model))
        # Another version may divide an epoch differently; the run then resumes at the same fraction of it.
        slot_count, stats = trainer.slot_count, self.position.stats
        chunk_count = (
            stats.chunk_count * trainer.schedule.chunks_per_epoch // checkpoint.record.chunks_per_epoch
        )
        trainer.position = replace(
            self.position, stats=replace(stats, chunk_count=chunk_count // slot_count * slot_count)
        )
        return trainer

    def close(self) -> None:
        self._checkpoint.close()
