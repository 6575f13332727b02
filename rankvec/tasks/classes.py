"""word2vec's word classes: ten iterations of spherical k-means, and the file that lists them."""

from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankvec.search.cosine import NO_ROW, CosineSearch
from rankvec.vectors import Vectors

MAX_ITERATIONS = 10
_ROWS_PER_BLOCK = 4096


def assign_classes(matrix: NDArray[np.float32], class_count: int) -> NDArray[np.int64]:
    """Returns each row's class, from 0 to `class_count` − 1. A class that becomes empty stays empty."""
    class_count = min(class_count, len(matrix))  # any further class would start empty
    classes = np.arange(len(matrix), dtype=np.int64) % class_count
    for _ in range(MAX_ITERATIONS):
        sums = _sum_by_class(matrix, classes, class_count)
        nearest = CosineSearch(sums).find_best_rows(matrix, top=1)[0][:, 0]
        nearest[nearest == NO_ROW] = sums.any(axis=1).argmax()  # a row of zeros ties with every centroid
        if np.array_equal(nearest, classes):
            break
        classes = nearest
    return classes


def write_classes(stream: BinaryIO, vectors: Vectors, class_count: int) -> None:
    """Writes one `word class` line for each word, in vocabulary order."""
    classes = assign_classes(vectors.matrix, class_count)
    for word, word_class in zip(vectors.words, classes.tolist(), strict=True):
        stream.write(f"{word} {word_class}\n".encode(errors="surrogateescape"))


def _sum_by_class(
    matrix: NDArray[np.float32], classes: NDArray[np.int64], class_count: int
) -> NDArray[np.float32]:
    sums = np.zeros((class_count, matrix.shape[1]), dtype=np.float32)
    sorted_rows = np.argsort(classes, kind="stable")
    start = 0
    for word_class, size in enumerate(np.bincount(classes).tolist()):
        stop = start + size
        for first in range(start, stop, _ROWS_PER_BLOCK):
            sums[word_class] += matrix[sorted_rows[first : min(first + _ROWS_PER_BLOCK, stop)]].sum(axis=0)
        start = stop
    return sums
