"""Word classes match word2vec's k-means and its file format."""

import io

import numpy as np
import pytest

from rankvec.tasks.classes import assign_classes, write_classes
from rankvec.vectors import Vectors


def run_reference_k_means(matrix, class_count):
    classes = np.arange(len(matrix)) % class_count
    for _ in range(10):
        nonempty_classes = np.unique(classes)
        sums = np.array([matrix[classes == index].sum(axis=0, dtype=float) for index in nonempty_classes])
        centroids = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        classes = nonempty_classes[(matrix @ centroids.T).argmax(axis=1)]
    return classes


@pytest.mark.parametrize(("row_count", "class_count"), [(600, 9), (50, 30), (5000, 1), (20, 10**12)])
def test_classes_follow_word2vec(row_count, class_count):
    matrix = np.random.default_rng(0).normal(size=(row_count, 5)).astype(np.float32)
    assert np.array_equal(assign_classes(matrix, class_count), run_reference_k_means(matrix, class_count))


def test_class_file_lists_every_word_even_one_of_zeros():
    matrix = np.array([[0, 0], [1, 0], [0, 1], [2, 0]], np.float32)
    stream = io.BytesIO()
    write_classes(stream, Vectors(["</s>", "a", "caf\udce9", "b"], matrix), 2)
    assert stream.getvalue() == b"</s> 0\na 1\ncaf\xe9 0\nb 1\n"
