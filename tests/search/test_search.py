import tracemalloc

import numpy as np
import pytest

from rankvec.errors import SettingError
from rankvec.model import load_vectors
from rankvec.search import cosine as search
from rankvec.search.cosine import NO_ROW, CosineSearch
from rankvec.tasks.spelling import find_similar_spellings
from rankvec.vectors import UnknownWordError, Vectors


def create_random_matrix(rows, size, seed=0):
    generator = np.random.default_rng(seed)
    return (generator.normal(size=(rows, size)) * generator.uniform(0.1, 10, (rows, 1))).astype(np.float32)


def normalize_rows(matrix):
    return matrix / np.linalg.norm(matrix.astype(np.float64), axis=-1, keepdims=True)


@pytest.fixture
def vectors():
    rows = {
        "</s>": [1, 1, 0.1],
        "man": [1, 0, 0],
        "woman": [0, 0, 3],
        "king": [2, 2, 0],
        "queen": [0, 1, 1],
        "prince": [1, 0.8, 0],
        "nothing": [0, 0, 0],
    }
    return Vectors(list(rows), np.array(list(rows.values()), np.float32))


def test_a_search_in_blocks_equals_one_matrix_product(monkeypatch):
    monkeypatch.setattr(search, "_QUERIES_PER_BLOCK", 16)
    monkeypatch.setattr(search, "_SCORES_PER_BLOCK", 16 * 37)
    matrix = create_random_matrix(200, 12)
    expected = normalize_rows(matrix) @ normalize_rows(matrix).T
    np.fill_diagonal(expected, -2)
    rows, cosines = CosineSearch(matrix).find_best_rows(matrix, 7, [[row] for row in range(200)])
    assert np.array_equal(rows, np.argsort(-expected)[:, :7])
    assert np.allclose(cosines, np.take_along_axis(expected, rows, 1), atol=1e-6)


def test_a_tie_favours_the_first_row_and_zero_rows_are_omitted():
    matrix = np.array([[0, 0], [0, 1], [1, 0], [2, 0], [4, 0]], np.float32)
    queries = np.array([[1, 0], [0, 0]], np.float32)
    assert CosineSearch(matrix).find_best_rows(queries, 2)[0].tolist() == [[2, 3], [NO_ROW, NO_ROW]]
    assert CosineSearch(matrix).find_best_rows(queries, 99)[0][0].tolist() == [2, 3, 4, 1, NO_ROW]


def test_huge_and_tiny_rows_keep_their_direction():
    matrix = np.array([[3e30, 4e30], [4e-30, 3e-30]], np.float32)
    rows, cosines = CosineSearch(matrix).find_best_rows(matrix, 2)
    assert rows.tolist() == [[0, 1], [1, 0]]
    assert np.allclose(cosines, [[1, 0.96], [1, 0.96]])


def test_queries_do_not_copy_the_matrix():
    matrix = np.ones((100_000, 200), np.float32)
    vectors = Vectors([str(row) for row in range(len(matrix))], matrix)
    tracemalloc.start()
    try:
        assert len(list(vectors.most_similar_batch(["7"] * 200))) == 200
        assert tracemalloc.get_traced_memory()[1] < matrix.nbytes / 2
    finally:
        tracemalloc.stop()


def test_a_word_is_found_by_linear_search_and_by_hashing(vectors):
    for _ in range(5):  # the first lookups are linear searches
        assert vectors["king"].tolist() == [2, 2, 0]
        assert "queen" in vectors and "duke" not in vectors
    with pytest.raises(UnknownWordError, match=r"^'duke' is not in the vocabulary$"):
        vectors.most_similar("duke")


def test_a_sequence_of_words_selects_a_matrix(vectors):
    for words in (["king", "man"], ("king", "man"), np.array(["king", "man"])):
        assert vectors[words].tolist() == [[2, 2, 0], [1, 0, 0]]
    assert vectors[[]].shape == (0, 3)
    with pytest.raises(UnknownWordError, match="duke"):
        vectors[["king", "duke"]]
    with pytest.raises(TypeError, match="not bytes"):
        vectors[b"king"]


def test_word_to_index_is_in_row_order_and_keeps_the_first_duplicate():
    vectors = Vectors(["b", "a", "b", "c"], create_random_matrix(4, 2))
    assert list(vectors.word_to_index.items()) == [("b", 0), ("a", 1), ("c", 3)]


def test_similarity_is_the_cosine(vectors):
    assert vectors.get_similarity("king", "man") == pytest.approx(0.5**0.5)
    assert vectors.get_similarity("king", "nothing") == 0
    with pytest.raises(UnknownWordError, match="duke"):
        vectors.get_similarity("king", "duke")


@pytest.mark.parametrize("scale", [1e-40, 3e38])
def test_similarity_does_not_depend_on_the_lengths(scale):
    vectors = Vectors(["a", "b"], np.array([[scale, 0], [-scale, scale]], np.float32))
    assert vectors.get_similarity("a", "b") == pytest.approx(-(0.5**0.5))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_similarity_of_a_vector_that_is_not_finite_is_nan(value):
    vectors = Vectors(["a", "b"], np.array([[value, 0], [1, 1]], np.float32))
    assert np.isnan(vectors.get_similarity("a", "b"))


def test_most_similar_omits_the_query_the_end_of_line_token_and_zero_rows(vectors):
    assert [word for word, _ in vectors.most_similar("king", 99)] == ["prince", "man", "queen", "woman"]
    assert vectors.most_similar("nothing") == []
    assert vectors.most_similar_to_vector([5, 5, 0.5], 1) == [("king", pytest.approx(0.9975, abs=1e-4))]


def test_analogy_adds_unit_vectors(vectors):
    query = (
        normalize_rows(vectors["king"]) - normalize_rows(vectors["man"]) + normalize_rows(vectors["woman"])
    )
    cosine = normalize_rows(query) @ normalize_rows(vectors["queen"])
    assert vectors.analogy("man", "king", "woman", 1) == [("queen", pytest.approx(cosine, abs=1e-6))]


def test_bad_queries_are_refused(vectors):
    with pytest.raises(SettingError, match="top"):
        vectors.most_similar("king", -1)
    with pytest.raises(SettingError, match="shape"):
        vectors.most_similar_to_vector([1, 2])
    with pytest.raises(TypeError, match="list of words"):
        vectors.most_similar_batch("king")


def test_saved_vectors_load_unchanged(vectors, tmp_path):
    vectors.save(tmp_path / "vectors.bin.gz", binary=True)
    saved = load_vectors(str(tmp_path / "vectors.bin.gz"))
    assert saved.words == vectors.words and np.array_equal(saved.matrix, vectors.matrix)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("frnace", "france"),
        ("FRANCE", "france"),
        ("teh", "the"),
        ("fance", "france"),
        ("대한민귝", "대한민국"),
    ],
)
def test_find_similar_spellings(query, expected):
    vocabulary = ["the", "of", "furnace", "trance", "france", "대한민국"]
    assert find_similar_spellings(query, vocabulary)[0] == expected
    assert "of" not in find_similar_spellings(query, vocabulary)


def test_every_query_finds_an_id_by_its_escaped_token():
    words = ["red␣shoe", "a␛0009b", "hat", "blue cap", "blue␣cap", "␛003C/s>"]
    vectors = Vectors(words, create_random_matrix(len(words), 4))
    for _ in range(2):  # the first lookups are linear searches
        assert [vectors.find_row(word) for word in ("red shoe", "a\tb", "blue cap")] == [0, 1, 3]
        assert not any(word in vectors for word in ("red hat", "", "</s>", " " * (1 << 20)))
    assert "red shoe" in vectors and vectors["red shoe"].tolist() == vectors.matrix[0].tolist()
    assert vectors.most_similar("red shoe") == vectors.most_similar("red␣shoe")
    assert len(vectors.most_similar("red shoe")) == len(words) - 1
    assert vectors.analogy("red shoe", "a\tb", "hat") == vectors.analogy(*words[:3])
    by_id, by_token = vectors.embed_documents([["red shoe", "", "hat"], ["red␣shoe", "hat"]])
    assert by_id.tolist() == by_token.tolist()
