"""Initializes a run with -update, which trains a checkpoint or a vector file on a new corpus."""

import logging
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus._tokenizer import Tokenizer
from rankvec.corpus.dataset import Dataset, VocabularySelection
from rankvec.corpus.vocabulary import Vocabulary, extend_vocabulary
from rankvec.errors import SettingError
from rankvec.formats._row_format import check_words
from rankvec.io.location import Location
from rankvec.settings import resolve_config, resolve_update_config
from rankvec.training.checkpoint import Checkpoint
from rankvec.training.initializers import ModelInitializer, OptionValues
from rankvec.training.parameters import PinnedVectors
from rankvec.training.rules.warm_start import WarmStartState
from rankvec.training.trainer import Trainer
from rankvec.training.trainer_factory import create_trainer
from rankvec.vectors import END_OF_LINE, Vectors

logger = logging.getLogger(__name__)
# The learning rates are scaled as if a file's vectors had the typical norm, or a lower one under -freeze.
TYPICAL_NORM, FROZEN_NORM = 3.0, 1.5


class _UpdateInitializer(ModelInitializer):
    _old_vocabulary: Vocabulary
    _old_rows: NDArray[np.int64]  # of the old words in the new vocabulary

    def select_vocabulary(self, tokenizer: Tokenizer, corpus_name: str) -> VocabularySelection:
        vocabulary, ids, self._old_rows = extend_vocabulary(self._old_vocabulary, tokenizer, self.settings)
        if self.settings.max_vocab is not None and len(vocabulary.words) - 1 > self.settings.max_vocab:
            logger.warning(
                "the model has more words than -max-vocab already; they are kept, and no word is added"
            )
        return vocabulary, ids

    def _compute_earlier_counts(self, dataset: Dataset) -> NDArray[np.int64]:
        counts = np.zeros_like(dataset.vocabulary.counts)
        counts[self._old_rows] = np.maximum(self._old_vocabulary.counts, 1)
        if self.settings.freeze and counts.all():
            logger.warning(
                "%s has no new word that reaches -min-count, so no vector will change", dataset.name
            )
        return counts

    def _pin_inputs(self, trainer: Trainer, warm_start: WarmStartState) -> None:
        """Excludes from the blend the initial vectors that training does not update."""
        if self.settings.freeze or self.settings.vectors == "blend":
            is_pinned = (warm_start.earlier_counts > 0) & (
                self.settings.freeze | (trainer.dataset.occurrences == 0)
            )
            values = trainer.model.inputs[:, : self.settings.size].copy()
            trainer.model = replace(
                trainer.model, pinned=PinnedVectors(is_pinned, values, warm_start.earlier_counts)
            )


class CheckpointInitializer(_UpdateInitializer):
    def __init__(self, options: OptionValues, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._old_vocabulary = checkpoint.vocabulary
        self.settings = resolve_update_config(options, checkpoint.record.settings, checkpoint.path)

    def create_trainer(self, dataset: Dataset) -> Trainer:
        checkpoint, size, earlier = self._checkpoint, self.settings.size, self._checkpoint.warm_start
        # After an update of a vector file, words outside its corpus still have no output vectors.
        has_outputs = bool(checkpoint.record.settings.negative) and (earlier is None or earlier.has_outputs)
        warm_start = WarmStartState(
            self._compute_earlier_counts(dataset), earlier.vector_scale if earlier else 1.0, has_outputs
        )
        trainer = create_trainer(dataset, self.settings, warm_start)
        model = trainer.model
        checkpoint.read_context_weights(model)
        if not has_outputs:
            uses_raw_inputs = checkpoint.record.settings.subwords and not self.settings.freeze
            if uses_raw_inputs:
                # The written vectors contain the n-grams, which each update would mix in once more.
                checkpoint.read_rows("inputs", model.inputs[:, :size], self._old_rows)
            else:
                model.inputs[self._old_rows, :size] = checkpoint.read_written_vectors()
            self._pin_inputs(trainer, warm_start)
            if uses_raw_inputs and (pinned := trainer.model.pinned):  # the fit leaves pinned rows unchanged
                is_kept = pinned.is_pinned[self._old_rows]
                pinned.rows[self._old_rows[is_kept]] = checkpoint.read_written_vectors()[is_kept]
            return trainer
        checkpoint.read_rows("inputs", model.inputs[:, :size], self._old_rows)
        if model.outputs is not None:
            checkpoint.read_rows("outputs", model.outputs[:, :size], self._old_rows)
        if self.settings.freeze:
            pinned = PinnedVectors(
                warm_start.earlier_counts > 0, np.zeros((len(model.inputs), size), np.float32)
            )
            pinned.rows[self._old_rows] = checkpoint.read_written_vectors()
            trainer.model = replace(model, pinned=pinned)
        return trainer

    def close(self) -> None:
        self._checkpoint.close()


class VectorFileInitializer(_UpdateInitializer):
    """A vector file has no counts and no output vectors: its words count as seen once."""

    def __init__(self, options: OptionValues, defaults: OptionValues, vectors: Vectors, path: str) -> None:
        size = vectors.matrix.shape[1]
        if options.get("size", size) != size:
            raise SettingError(
                f"-size {options['size']} conflicts with {Location(path)}, whose size is {size}"
            )
        defaults = {**defaults, "subwords": vectors.subwords is not None}
        self.settings = resolve_config({**options, "size": size}, defaults)
        check_words(vectors.words)  # now, and not after training
        words = [END_OF_LINE, *(word for word in vectors.words if word != END_OF_LINE)]
        self._old_vocabulary = Vocabulary(words, np.ones(len(words), np.int64))
        self._matrix = vectors.matrix
        sample = vectors.matrix[:1000]
        self.needs_binary = self.settings.freeze and bool(
            (sample.astype(float).round(6).astype(np.float32) != sample).any()
        )
        # For each row of `vectors`, its index in `words`.
        self._old_indices = np.cumsum([word != END_OF_LINE for word in vectors.words])
        if (end_of_line := vectors.find_row(END_OF_LINE)) is not None:
            self._old_indices[end_of_line] = 0

    def create_trainer(self, dataset: Dataset) -> Trainer:
        rows = self._old_rows[self._old_indices]
        warm_start = WarmStartState(
            self._compute_earlier_counts(dataset),
            self._measure_vector_scale(dataset.occurrences[rows]),
            False,
        )
        trainer = create_trainer(dataset, self.settings, warm_start)
        trainer.model.inputs[rows, : self.settings.size] = self._matrix
        del self._matrix
        self._pin_inputs(trainer, warm_start)
        return trainer

    def _measure_vector_scale(self, occurrences: NDArray[np.int64]) -> float:
        """Returns `WarmStartState.vector_scale`. Other trainers write vectors of any norm."""
        squared_norms = np.einsum("ij,ij->i", self._matrix, self._matrix, dtype=np.float64)
        weights = np.sqrt(occurrences) + 1e-6
        norm = float(np.sqrt(np.average(squared_norms, weights=weights)))
        return norm / (FROZEN_NORM if self.settings.freeze else TYPICAL_NORM) or 1.0
