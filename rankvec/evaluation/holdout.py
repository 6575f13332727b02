"""Scores a model on held-out lines, by the rank that it gives a target token given the token's context."""

from copy import copy
from itertools import batched
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.dataset import Dataset
from rankvec.errors import RankvecError
from rankvec.search.context_scorer import ContextScorer
from rankvec.settings import DEFAULT_POWER, TrainConfig
from rankvec.training.parameters import Matrix, Parameters
from rankvec.training.plan import TreePlan
from rankvec.training.rules.subsampling import compute_keep_probabilities

MAX_TARGETS = 4000
SUBSAMPLING_THRESHOLD = 1e-3  # independent of -sample, so that all runs are scored on the same targets
HIT_RANK = 10  # the worst rank that counts as a hit
SCORES_PER_BATCH = 1 << 22


class HoldoutEvaluator:
    """Selects targets that depend on the corpus, the vocabulary, -holdout and -context, but not on -seed."""

    def __init__(self, dataset: Dataset, settings: TrainConfig) -> None:
        random = np.random.default_rng(0)
        self._counts, self._settings = dataset.vocabulary.counts, settings
        is_left = settings.context == "left"
        threshold = 0 if is_left else SUBSAMPLING_THRESHOLD  # subsampling would change the next item
        rows = np.maximum(dataset.holdout_rows, 0)
        line_indices = np.cumsum(dataset.holdout_rows < 0)
        is_kept = random.random(len(rows)) < compute_keep_probabilities(self._counts, threshold)[rows]
        self._token_rows, line_indices = rows[is_kept].astype(np.int64), line_indices[is_kept]
        self._line_starts, self._line_ends = (
            np.searchsorted(line_indices, line_indices, side) for side in ("left", "right")
        )
        context_ends = np.arange(len(line_indices)) + 1 if is_left else self._line_ends
        indices_with_context = np.flatnonzero(context_ends - self._line_starts > 1)
        if not len(indices_with_context):
            raise RankvecError(
                f"-holdout {settings.holdout:g} selects no usable line of {dataset.name}; increase it"
            )
        self._target_indices = random.permutation(indices_with_context)[:MAX_TARGETS]

    def __len__(self) -> int:
        return len(self._target_indices)

    def split_targets(self) -> tuple[Self, Self]:
        """Returns two evaluators, each with the targets of alternate lines."""
        _, line_indices = np.unique(self._line_starts[self._target_indices], return_inverse=True)
        first, second = copy(self), copy(self)
        first._target_indices = self._target_indices[line_indices % 2 == 0]
        second._target_indices = self._target_indices[line_indices % 2 == 1]
        return first, second

    def score_model(self, model: Parameters, tree: TreePlan | None) -> tuple[float, float]:
        """Returns the hit rate at 10 and the mean reciprocal rank. `tree` belongs to `model.nodes`."""
        tree_scorer = None if model.outputs is not None or tree is None else _TreeScorer(tree, self._counts)
        matrix = model.outputs if tree_scorer is None else model.nodes
        assert matrix is not None
        scorer = ContextScorer(model.inputs, matrix, self._settings, model.context_weights)
        return summarize_ranks(self.rank_targets(scorer, tree_scorer))

    def rank_targets(self, scorer: ContextScorer, tree_scorer: _TreeScorer | None = None) -> NDArray[np.intp]:
        """Returns the rank of each target, from 1, among the words that are not in its context."""
        batch_size = max(16, SCORES_PER_BATCH // len(self._counts))
        rows, ranks = self._token_rows, []
        for indices in batched(self._target_indices, batch_size, strict=False):
            contexts = [
                scorer.select_context(
                    rows[self._line_starts[index] : index], rows[index + 1 : self._line_ends[index]]
                )
                for index in indices
            ]
            vectors, matrix = scorer.compute_context_vectors(contexts), scorer.outputs
            scores = (
                vectors @ matrix.T if tree_scorer is None else tree_scorer.score_words(matrix @ vectors.T).T
            )
            for word_scores, index, (context_rows, _) in zip(scores, indices, contexts, strict=True):
                target_score = word_scores[rows[index]]
                word_scores[context_rows] = word_scores[rows[index]] = -np.inf
                ranks.append(1 + np.count_nonzero(word_scores[1:] >= target_score))  # the target loses ties
        return np.array(ranks)


def summarize_ranks(ranks: NDArray[np.intp]) -> tuple[float, float]:
    """Returns the hit rate at 10 and the mean reciprocal rank."""
    return float(np.mean(ranks <= HIT_RANK)), float(np.mean(1 / ranks))


class _TreeScorer:
    """Converts node scores to word scores, which exclude word frequency as negative sampling's scores do.

    A branch is encoded as twice its node's index plus a bit. Bit 0 has the probability sigmoid(node score).
    """

    def __init__(self, tree: TreePlan, counts: NDArray[np.int64]) -> None:
        branches, path_starts = tree.path_branches.astype(np.int64), tree.path_starts
        depths = np.arange(len(branches)) - np.repeat(path_starts[:-1], np.diff(path_starts))
        nodes, first_indices = np.unique(branches >> 1, return_index=True)
        level_masks = (depths[first_indices] == depth for depth in range(1, tree.max_depth))
        self._levels = [(nodes[mask], branches[first_indices[mask] - 1]) for mask in level_masks]
        self._leaf_branches = branches[path_starts[1:] - 1]
        self._log_noise_weights = (DEFAULT_POWER * np.log(np.maximum(counts, 1))).astype(np.float32)[:, None]

    def score_words(self, node_scores: Matrix) -> Matrix:
        """`node_scores` has a row for each node and the result one for each word. Columns are targets."""
        log_sigmoids = np.minimum(node_scores, 0) - np.log1p(np.exp(-np.abs(node_scores)))
        node_log_probabilities = np.stack([log_sigmoids, log_sigmoids - node_scores], axis=1)
        branch_log_probabilities = node_log_probabilities.reshape(2 * len(node_scores), -1)
        for nodes, parent_branches in self._levels:
            parent_log_probabilities = branch_log_probabilities[parent_branches][:, None]
            branch_log_probabilities.reshape(len(node_scores), 2, -1)[nodes] += parent_log_probabilities
        scores: Matrix = branch_log_probabilities[self._leaf_branches] - self._log_noise_weights
        return scores
