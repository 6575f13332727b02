"""N-gram hashes, the ridge solver and the fit, against plain statements of their formulas."""

import itertools

import numpy as np
import pytest

from rankvec.subwords._ngrams import hash_ngrams
from rankvec.subwords.fit import choose_ngram_lengths, fit_subwords
from rankvec.subwords.ridge import solve_ridge

AUTOMATIC = {"min_length": None, "max_length": None, "bucket_count": None}


def compute_reference_hashes(word, min_length, max_length):
    marked, hashes = f"<{word}>", []
    for start in range(len(marked)):
        for end in range(start + min_length, min(start + max_length, len(marked)) + 1):
            if end - start > 1 or 0 < start < len(marked) - 1:
                value = 2166136261
                for byte in marked[start:end].encode():
                    value = (value ^ (byte | 0xFFFFFF00 * (byte >= 0x80))) * 16777619 % 2**32
                hashes.append(value)
    return hashes


@pytest.mark.parametrize(("min_length", "max_length"), [(3, 6), (1, 3), (5, 5), (40, 50)])
def test_ngrams_are_of_characters_in_fasttexts_order(min_length, max_length):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("ab<é한😀"), random.integers(9))) for _ in range(200)]
    row_starts, hashes = hash_ngrams([*words, "</s>"], min_length, max_length)
    *rows, end_of_line = np.split(hashes, row_starts[1:-1])
    assert [row.tolist() for row in rows] == [
        compute_reference_hashes(w, min_length, max_length) for w in words
    ]
    assert not len(end_of_line)


def test_hashes_equal_fasttexts():
    assert hash_ngrams(["ca", "한국"], 3, 3)[1][::2].tolist() == [1066916747, 2209124397]


def test_the_solver_converges_to_the_ridge_solution():
    random = np.random.default_rng(0)
    design = random.poisson(0.2, (60, 25))
    design[7], design[8, 3] = 0, 30  # an empty row, and a column that repeats as in "0000000"
    targets, penalties = random.normal(size=(60, 21)).astype(np.float32), random.uniform(0.5, 2, 60)
    row_starts = np.cumulative_sum(design.sum(axis=1), include_initial=True)
    columns = np.repeat(np.tile(np.arange(25), 60), design.ravel())
    solution = solve_ridge(row_starts, columns, 25, targets, penalties, pass_count=200, thread_count=2)
    scaled = design / np.sqrt(np.maximum(design.sum(axis=1, keepdims=True), 1))
    expected = np.linalg.solve(scaled.T / penalties @ scaled + np.eye(25), scaled.T / penalties @ targets)
    np.testing.assert_allclose(solution, expected, atol=1e-4)


@pytest.fixture
def inflected_words():
    """Returns words, their noisy vectors, and their true vectors, which are a stem's plus a suffix's."""
    random = np.random.default_rng(0)
    stems = ["".join(random.choice(list("bcdfghklmnprstvz"), 6)) for _ in range(300)]
    suffixes = ["", "ia", "eo", "uy", "oau", "aie"]
    stem_vectors, suffix_vectors = random.normal(size=(300, 1, 40)), 0.5 * random.normal(size=(6, 40))
    true_vectors = (stem_vectors + suffix_vectors).reshape(-1, 40)
    noisy_vectors = (true_vectors + 0.8 * random.normal(size=true_vectors.shape)).astype(np.float32)
    return ["".join(pair) for pair in itertools.product(stems, suffixes)], noisy_vectors, true_vectors


def get_mean_cosine(first, second):
    return ((first * second).sum(1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)).mean()


def test_the_fit_removes_noise_and_predicts_withheld_words(inflected_words):
    words, vectors, true_vectors = inflected_words
    is_known = np.arange(len(words)) % 7 > 0
    matrix, counts = vectors[is_known], np.full(is_known.sum(), 50)
    table = fit_subwords(
        list(itertools.compress(words, is_known)), matrix, counts, thread_count=2, **AUTOMATIC
    )
    assert get_mean_cosine(matrix, true_vectors[is_known]) > get_mean_cosine(vectors, true_vectors) + 0.03
    np.testing.assert_allclose(
        np.linalg.norm(matrix, axis=1), np.linalg.norm(vectors[is_known], axis=1), 1e-5
    )

    composed, is_composed = table.compose_vectors([*itertools.compress(words, ~is_known), "0123"])
    assert get_mean_cosine(composed[:-1], true_vectors[~is_known]) > 0.7
    assert is_composed[:-1].all() and not is_composed[-1] and not composed[-1].any()


def test_the_fit_keeps_fixed_rows_and_does_not_depend_on_threads(inflected_words):
    words, vectors, _ = inflected_words
    vectors[5] = 0
    is_fixed, matrices = np.arange(len(words)) % 2 == 0, [vectors.copy(), vectors.copy()]
    first, second = (
        fit_subwords(words, matrix, None, thread_count=count, is_fixed=is_fixed, **AUTOMATIC)
        for matrix, count in zip(matrices, (1, 3), strict=True)
    )
    assert np.array_equal(first.matrix, second.matrix) and np.array_equal(*matrices)
    assert np.array_equal((matrices[0] == vectors).all(axis=1), is_fixed | (np.arange(len(words)) == 5))


@pytest.mark.parametrize(
    ("words", "given", "expected"),
    [
        (["cat", "été", "한국"], (None, None), (3, 6)),
        (["한국어", "日本語", "a"], (None, None), (1, 3)),
        (["cat"], (None, 2), (2, 2)),
        (["한국어"], (5, None), (5, 5)),
    ],
)
def test_default_lengths_follow_the_script(words, given, expected):
    assert choose_ngram_lengths(words, *given) == expected
