"""A model's own score of a word for a context, which `recommend`, `tune` and `-holdout` share."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from rankvec.formats.checkpoint_schema import MAX_CONTEXT_OFFSET
from rankvec.search.context_weights import compute_context_weights
from rankvec.settings import TrainConfig

type Matrix = NDArray[np.float32]
type Rows = NDArray[np.int64]
type Context = tuple[Rows, int]  # the rows of the context words in order, and how many precede the target
ROWS_PER_PRODUCT = 512  # so that the gathered rows stay in cache


class ContextScorer:
    """A word's score is the dot product of its row of `outputs` and the context vector, as in training.

    `inputs` are the unblended input vectors, and `learned_weights` those of -context-weights learned.
    """

    def __init__(
        self, inputs: Matrix, outputs: Matrix, settings: TrainConfig, learned_weights: Matrix | None = None
    ) -> None:
        self.inputs, self.outputs = inputs, outputs
        self._max_offset = min(settings.window or MAX_CONTEXT_OFFSET, MAX_CONTEXT_OFFSET)
        self._max_following = self._max_offset if settings.context == "both" else 0
        weights = compute_context_weights(settings, self._max_offset)
        self._weights = weights.by_offset if learned_weights is None else learned_weights
        self._scales = weights.scales

    def select_context(self, preceding_rows: Rows, following_rows: Rows | None = None) -> Context:
        """Returns the words within the window of a target that has these words before and after it."""
        rows = preceding_rows[-self._max_offset :]
        if following_rows is None:
            return rows, len(rows)
        return np.concatenate([rows, following_rows[: self._max_following]]), len(rows)

    def compute_context_vectors(self, contexts: Iterable[Context]) -> Matrix:
        """Returns a row for each of the `contexts`. Those of one shape have the same weights."""
        groups: defaultdict[tuple[int, int], list[tuple[int, Rows]]] = defaultdict(list)
        for index, (rows, preceding_count) in enumerate(contexts):
            groups[len(rows), preceding_count].append((index, rows))
        vectors = np.empty((sum(map(len, groups.values())), self.inputs.shape[1]), np.float32)
        for (length, preceding_count), group in groups.items():
            first = self._max_offset - preceding_count
            weights = self._weights[first : first + length] * self._scales[length]
            for batch in batched(group, 1 + ROWS_PER_PRODUCT // max(1, length), strict=False):
                indices, row_lists = zip(*batch, strict=True)
                vectors[list(indices)] = weights @ self.inputs[np.array(row_lists)]
        return vectors
