"""Answers a batch of analogy questions by 3CosAdd."""

import numpy as np
from numpy.typing import NDArray

from rankvec.search._best_answers import update_best_answers
from rankvec.search.cosine import NO_ROW, CosineSearch, Term

_MAX_ROWS_PER_BLOCK = 512
_MAX_COSINES_PER_BLOCK = 1 << 22


def resolve_terms(
    rows: NDArray[np.int64], row_count: int, extra_vectors: NDArray[np.float32] | None
) -> list[Term]:
    """Replaces each index from `row_count` on with its row of `extra_vectors`."""
    return [
        row if extra_vectors is None or row < row_count else extra_vectors[row - row_count]
        for row in rows.tolist()
    ]


def solve_analogies(
    search: CosineSearch,
    questions: NDArray[np.int64],
    canonical_rows: NDArray[np.int64],
    min_score: float,
    extra_vectors: NDArray[np.float32] | None = None,
) -> NDArray[np.int64]:
    """Returns, for the rows (a, b, c) of each question, the row nearest to b − a + c, each at length 1.

    Row i is treated as the row `canonical_rows[i]`, both as an answer and when the question's words are
    excluded. The answer is `NO_ROW` if no dot product exceeds `min_score`. In `questions`, the rows of
    `extra_vectors` follow those of the matrix; they are never answers.
    """
    answers = np.full(len(questions), NO_ROW, np.int64)
    if not len(questions):
        return answers
    # A score is a sum of three cosines, and questions repeat their words, so each word is multiplied once.
    query_rows, query_indices = np.unique(questions, return_inverse=True)
    unit_queries = search.get_unit_vectors(resolve_terms(query_rows, len(canonical_rows), extra_vectors))
    query_indices = np.ascontiguousarray(query_indices, np.int64).reshape(-1, 3)
    best_scores = np.full(len(questions), min_score, np.float32)
    block_size = max(1, min(_MAX_ROWS_PER_BLOCK, _MAX_COSINES_PER_BLOCK // len(query_rows)))
    for start in range(0, len(canonical_rows), block_size):
        stop = min(start + block_size, len(canonical_rows))
        cosines = unit_queries @ search.get_unit_rows(range(start, stop)).T
        candidates = canonical_rows[start:stop]
        update_best_answers(cosines, candidates, query_indices, query_rows, best_scores, answers)
    return answers
