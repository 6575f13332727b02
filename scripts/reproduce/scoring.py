"""Scores the vectors of a run."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import BenchError
from rankvec import Vectors, evaluate, load
from reproduce.zolu_runs import QUERY_WORD

NEIGHBOUR_COUNT = 10


class Scorer:
    """Uses the analogies in `questions_path`, and the similarity sets in its directory."""

    def __init__(self, questions_path: Path) -> None:
        # Evaluating a placeholder validates and classifies the files before any training.
        placeholder = Vectors(["</s>"], np.ones((1, 1), np.float32))
        if not evaluate(placeholder, questions_path).analogy:
            raise BenchError(f"{questions_path} contains no analogies")
        self._questions_path = questions_path
        self._similarity_paths = [
            result.path for result in evaluate(placeholder, questions_path.parent).similarity
        ]

    def score_vectors(self, words_path: Path, wordrank_contexts_path: Path | None) -> dict[str, Any]:
        """Returns the quality fields of a Record."""
        analogy_vectors = similarity_vectors = load(words_path)
        if wordrank_contexts_path is not None:
            contexts = load(wordrank_contexts_path)
            analogy_vectors, similarity_vectors = compute_wordrank_vectors(analogy_vectors, contexts)
        (analogy,) = evaluate(analogy_vectors, self._questions_path).analogy
        similarity, neighbours = None, []
        if self._similarity_paths:
            similarity = evaluate(similarity_vectors, *self._similarity_paths).mean_similarity
        if QUERY_WORD in similarity_vectors:
            neighbours = [word for word, _ in similarity_vectors.most_similar(QUERY_WORD, NEIGHBOUR_COUNT)]
        return {
            "analogy": analogy.overall.accuracy,
            "similarity": similarity,
            "sections": {section.name: section.accuracy for section in analogy.sections},
            "neighbours": neighbours,
        }


def compute_wordrank_vectors(words: Vectors, contexts: Vectors) -> tuple[Vectors, Vectors]:
    """Returns the vectors that WordRank's authors score: N(N(u) + N(v)) on analogies, N(u) on similarity."""
    word_matrix = _normalise_matrix(words.matrix)
    combined_matrix = _normalise_matrix(word_matrix + _normalise_matrix(contexts.matrix))
    return Vectors(words.words, combined_matrix), Vectors(words.words, word_matrix)


def _normalise_matrix(matrix: NDArray[np.float32]) -> NDArray[np.float32]:
    """The function N: scales the columns, and then the rows, to unit norm."""
    for axis in 0, 1:
        norms = np.linalg.norm(matrix, axis=axis, keepdims=True)
        matrix = matrix / np.where(norms > 0, norms, 1)
    return matrix
