"""Rotates the models of all samples into one space."""

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.vocabulary import Vocabulary
from rankvec.model import Model
from rankvec.rows import normalize_rows
from rankvec.search.cosine import NO_ROW, CosineSearch
from rankvec.tasks.alignment import ANCHORS_PER_DIMENSION, Matrix, fit_rotation

MAX_NEIGHBOUR_CANDIDATES = 20_000  # the most frequent words, so that the search is linear in the vocabulary


class CommonSpace:
    """The space of the first model. `shared_rows` has the shared words' rows in each of `vocabularies`."""

    def __init__(self, vocabularies: list[Vocabulary], shared_rows: NDArray[np.int64], size: int) -> None:
        self._words = [vocabulary.words for vocabulary in vocabularies]
        self._row_of_word = [{word: row for row, word in enumerate(words)} for words in self._words]
        self._shared_rows = shared_rows
        self._anchor_rows = shared_rows[:, : ANCHORS_PER_DIMENSION * size]
        self._sums = [np.zeros((len(words), size), np.float32) for words in self._words]
        self._model_counts = [np.zeros(len(words), np.int64) for words in self._words]
        self._reference: Matrix | None = None

    def add_model(self, corpus_index: int, model: Model) -> Matrix:
        """Returns the shared words' unit vectors, or zeros for the words that `model` lacks.

        They are scaled along the anchor words' principal axes, so that two of them have the same cosine as
        their lists of cosines with the anchor words. That suppresses the axes that contain only noise.
        """
        rows = np.array([self._row_of_word[corpus_index][word] for word in model.words[1:]])
        anchor_rows = self._anchor_rows[corpus_index]
        vectors = normalize_rows(model.matrix[1:])
        is_anchor = np.isin(rows, anchor_rows)
        matrix = np.zeros_like(self._sums[corpus_index])
        matrix[rows] = normalize_rows(vectors - vectors[is_anchor].sum(axis=0) / max(1, int(is_anchor.sum())))
        if self._reference is None:
            self._reference = matrix[anchor_rows]
            variances, axes = np.linalg.eigh(self._reference.T @ self._reference)
            self._scaled_axes = axes * np.sqrt(np.maximum(variances, 0))
        matrix = matrix @ fit_rotation(matrix[anchor_rows], self._reference)
        self._sums[corpus_index] += matrix
        self._model_counts[corpus_index][rows] += 1
        return normalize_rows(matrix[self._shared_rows[corpus_index]] @ self._scaled_axes)

    def find_nearest_words(
        self, corpus_index: int, rows: NDArray[np.int64], top: int
    ) -> list[tuple[str, ...]]:
        """Searches the mean vectors of one corpus, among the words that at least half of its models have."""
        sums, model_counts = self._sums[corpus_index], self._model_counts[corpus_index]
        candidates = np.flatnonzero(2 * model_counts >= model_counts.max())[:MAX_NEIGHBOUR_CANDIDATES]
        words = [self._words[corpus_index][row] for row in candidates.tolist()]
        results, _ = CosineSearch(sums[candidates]).find_best_rows(sums[rows], top and top + 1)
        return [
            tuple(words[index] for index in indices if index != NO_ROW and candidates[index] != row)[:top]
            for row, indices in zip(rows.tolist(), results.tolist(), strict=True)
        ]
