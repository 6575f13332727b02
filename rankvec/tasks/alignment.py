"""Rotates vectors into the space of other vectors, by orthogonal Procrustes on shared frequent words."""

import os
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rankvec.blas import use_one_blas_thread
from rankvec.errors import RankvecError, SettingError
from rankvec.model import load_vectors
from rankvec.search.cosine import CosineSearch
from rankvec.vectors import END_OF_LINE, Vectors

type Matrix = NDArray[np.float32]
ANCHORS_PER_DIMENSION = 50


def align_vectors(
    source: Vectors | str | os.PathLike[str],
    target: Vectors | str | os.PathLike[str],
    anchors: int | None = None,
) -> Vectors:
    """Returns `source` rotated into the space of `target`. Its norms and cosines do not change.

    The rotation is fitted on the anchor words: the `anchors` shared words that come first in both
    vocabularies, which are the most frequent. The default is 50 for each dimension.
    """
    source, target = _resolve_vectors(source, "source"), _resolve_vectors(target, "target")
    size, target_size = source.matrix.shape[1], target.matrix.shape[1]
    if size != target_size:
        raise RankvecError(f"the source has vectors of size {size}, but the target has size {target_size}")
    if anchors is None:
        anchors = ANCHORS_PER_DIMENSION * size
    elif anchors < size:
        raise SettingError(f"-anchors must be at least the size of the vectors, {size}, not {anchors}")
    source_rows, target_rows = find_shared_rows(source.words, target.words)[:, :anchors]
    if len(source_rows) < size:
        raise RankvecError(
            f"the source and the target share {len(source_rows)} words, but a rotation of vectors of size "
            f"{size} needs at least {size}; check that both have the same tokenization and case"
        )
    source_anchors = CosineSearch(source.matrix[source_rows]).get_unit_rows(range(len(source_rows)))
    target_anchors = CosineSearch(target.matrix[target_rows]).get_unit_rows(range(len(target_rows)))
    del target  # if it was loaded here, the result can use its memory
    with use_one_blas_thread():  # the decomposition's small steps are slower on several threads
        rotation = fit_rotation(source_anchors, target_anchors)
    subwords = source.subwords and replace(source.subwords, matrix=source.subwords.matrix[:] @ rotation)
    return Vectors(list(source.words), source.matrix @ rotation, subwords)


def _resolve_vectors(value: object, name: str) -> Vectors:
    if isinstance(value, str | os.PathLike):
        return load_vectors(os.fspath(value))
    if not isinstance(value, Vectors):
        raise RankvecError(
            f"{name} must be a path or Vectors, not {type(value).__name__}; "
            "Vectors(words, matrix) gives a matrix its words"
        )
    return value


def find_shared_rows(words_a: list[str], words_b: list[str]) -> NDArray[np.int64]:
    """Returns the shared words' indices in each list, as two rows, ordered by the larger of the two."""
    indices_a, indices_b = (
        {word: index for index, word in reversed(list(enumerate(words)))} for words in (words_a, words_b)
    )
    pairs = [
        (index, indices_b[word])
        for word, index in indices_a.items()
        if word in indices_b and word != END_OF_LINE
    ]
    rows = np.array(pairs, np.int64).reshape(-1, 2).T
    return rows[:, np.argsort(rows.max(axis=0), kind="stable")]


def fit_rotation(source: Matrix, target: Matrix) -> Matrix:
    """Returns the orthogonal matrix R that minimizes the squared distance from `source @ R` to `target`."""
    left, _, right = np.linalg.svd((source.T @ target).astype(np.float64))
    return np.asarray(left @ right, np.float32)
