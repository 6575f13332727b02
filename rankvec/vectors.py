"""Words with their vectors, and the queries on them."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankvec.errors import RankvecError, SettingError
from rankvec.search.cosine import NO_ROW, CosineSearch, Term, check_top
from rankvec.search.word_index import END_OF_LINE as END_OF_LINE
from rankvec.search.word_index import WordIndex
lazy from rankvec.formats.array_archive import RowSource
lazy from rankvec.formats.vector_writer import write_vectors
lazy from rankvec.io.location import Location
lazy from rankvec.io.output_checks import check_outputs
lazy from rankvec.io.outputs import open_output
lazy from rankvec.resources import get_usable_cores
lazy from rankvec.search.embedding import DocumentEmbedder
lazy from rankvec.subwords.table import SubwordTable

Word = str | int
_WORD_TYPES = (str, int, np.integer)
Neighbours = list[tuple[str, float]]


class UnknownWordError(RankvecError, KeyError):
    """A word that has no vector; `args[0]` is that word."""

    def __str__(self) -> str:
        return f"{self.args[0]!r} is not in the vocabulary"


class Vectors:
    """Row i of `matrix` belongs to `words[i]`. Bytes that are not UTF-8 appear as surrogate escapes.

    Queries cache the word index and the row norms: after changing either, create a new `Vectors`.
    They never return `</s>`, a row of zeros or a word of the query. With `subwords`, a word outside the
    vocabulary has a vector too, which is composed from its character n-grams.
    """

    def __init__(
        self, words: list[str], matrix: NDArray[np.float32], subwords: SubwordTable | None = None
    ) -> None:
        if matrix.ndim != 2 or len(matrix) != len(words):
            raise SettingError(f"{len(words)} words need as many rows, not the shape {matrix.shape}")
        if subwords is not None and (size := subwords.matrix.shape[1]) != matrix.shape[1]:
            raise SettingError(f"subwords has vectors of size {size}, but matrix has size {matrix.shape[1]}")
        self._words = words
        self._matrix = matrix
        self._subwords = subwords

    @property
    def words(self) -> list[str]:
        return self._words

    @property
    def matrix(self) -> NDArray[np.float32]:
        return self._matrix

    @property
    def size(self) -> int:
        """The number of values in a vector."""
        return int(self.matrix.shape[1])

    @property
    def row_source(self) -> RowSource:
        """The rows of `matrix`, without the float32 copy that it requires in a float16 or int8 model."""
        return self.matrix

    @property
    def subwords(self) -> SubwordTable | None:
        """The vectors of the character n-grams, or None if there are none."""
        return self._subwords

    @property
    def word_to_index(self) -> Mapping[str, int]:
        """The row index of each word, in row order. A repeated word has the index of its first row."""
        return self._word_index.word_to_row

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self)} words, size {self.size}>"

    def __len__(self) -> int:
        return len(self.words)

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: Word) -> bool:
        return isinstance(word, _WORD_TYPES) and self.find_row(word) is not None

    def __getitem__(self, words: Word | Iterable[Word]) -> NDArray[np.float32]:
        """Returns the vector of one word, or a new matrix with one row for each of several `words`."""
        if isinstance(words, Iterable) and not isinstance(words, str | bytes | bytearray):
            return self.read_vectors(self.get_terms(words))
        (term,) = self.get_terms([words])  # type: ignore[list-item]
        return term if isinstance(term, np.ndarray) else self._read_rows(term)

    def find_row(self, word: Word) -> int | None:
        """Returns the word's row index, or None. An integer means its decimal text, as in training.

        An id that is not in the vocabulary, such as `red shoe`, finds its escaped token, `red␣shoe`.
        """
        if not isinstance(word, _WORD_TYPES):
            raise TypeError(
                f"a word must be a str or an int, not {type(word).__name__}; "
                "most_similar_batch takes a list of words, and most_similar_to_vector a vector"
            )
        return self._word_index.find_row(str(word))

    def find_terms(self, words: Iterable[Word]) -> list[Term | None]:
        """Returns each word's row index, or else its composed vector, or None if it has no known n-gram."""
        words = list(words)
        terms: list[Term | None] = [self.find_row(word) for word in words]
        unknown_indices = [index for index, term in enumerate(terms) if term is None]
        if unknown_indices and self.subwords is not None:
            vectors, is_composed = self.subwords.compose_vectors(
                [str(words[index]) for index in unknown_indices]
            )
            for position in np.flatnonzero(is_composed):
                terms[unknown_indices[position]] = vectors[position]
        return terms

    def get_terms(self, words: Iterable[Word]) -> list[Term]:
        """Returns `find_terms`, or raises UnknownWordError for the first word that has no vector."""
        words = list(words)
        terms = []
        for word, term in zip(words, self.find_terms(words), strict=True):
            if term is None:
                raise UnknownWordError(word)
            terms.append(term)
        return terms

    def read_vectors(self, terms: Sequence[Term]) -> NDArray[np.float32]:
        """Returns a new matrix with the vector of each of `terms`."""
        matrix = self._read_rows([0 if isinstance(term, np.ndarray) else term for term in terms])
        matrix = np.require(matrix, requirements="W")
        for index, term in enumerate(terms):
            if isinstance(term, np.ndarray):
                matrix[index] = term
        return matrix

    def get_similarity(self, a: Word, b: Word) -> float:
        """Returns the cosine between the vectors of the words `a` and `b`, or 0 if either is all zeros."""
        rows = self.read_vectors(self.get_terms([a, b])).astype(np.float64)  # float32 squares can overflow
        (first_square, product), (_, second_square) = rows.dot(rows.T).tolist()
        cosine = product / math.sqrt(first_square * second_square) if product else 0.0
        return math.copysign(1.0, cosine) if abs(cosine) > 1 else cosine

    def most_similar(self, word: Word, top: int = 10) -> Neighbours:
        """Returns the `top` (word, cosine) pairs nearest to `word`, best first."""
        return next(self.most_similar_batch([word], top))

    def most_similar_batch(self, words: Iterable[Word], top: int = 10) -> Iterator[Neighbours]:
        """Yields `most_similar` for each of `words`. It is much faster than a loop, and bounds memory."""
        if isinstance(words, str):
            raise TypeError("most_similar_batch takes a list of words; most_similar takes one word")
        return self._search_nearest(((self.get_terms([word]), []) for word in words), top)

    def most_similar_to_vector(self, vector: ArrayLike, top: int = 10) -> Neighbours:
        """Returns the `top` (word, cosine) pairs nearest to `vector`, which has the size of a row."""
        check_top(top)
        query = np.asarray(vector, dtype=np.float32)
        if query.shape != (self.size,):
            raise SettingError(f"the vector has shape {query.shape}, not {(self.size,)}")
        (rows,), (cosines,) = self.search.find_best_rows(query[None], top, [self._excluded_rows])
        pairs = zip(rows.tolist(), cosines.tolist(), strict=True)
        return [(self.words[row], cosine) for row, cosine in pairs if row != NO_ROW]

    def analogy(self, a: Word, b: Word, c: Word, top: int = 10) -> Neighbours:
        """Returns the `top` (word, cosine) pairs nearest to b − a + c, with each term at length 1."""
        terms = self.get_terms([b, c, a])
        return next(self._search_nearest([(terms[:2], terms[2:])], top))

    def embed_documents(self, documents: Iterable[Iterable[Word]]) -> NDArray[np.float32]:
        """Returns a row of length 1 for each list of tokens, or of zeros if none of its tokens has a vector.

        A row does not depend on the other documents. It is comparable with documents' rows, not with words'.
        """
        return self.embedder.embed_documents(documents)

    def save(self, path: str | os.PathLike[str], binary: bool | None = None) -> None:
        """Writes word2vec's format. The suffix selects the compression, and .bin makes binary the default."""
        name = os.fspath(path)
        check_outputs([name])
        if binary is None:
            binary = Location(name).format_suffix == ".bin"
        with open_output(name) as stream:
            write_vectors(stream, self.words, self.row_source, binary, get_usable_cores())

    @cached_property
    def search(self) -> CosineSearch:
        """The search that implements the queries, on row indices."""
        return CosineSearch(self.row_source)

    @cached_property
    def embedder(self) -> DocumentEmbedder:
        compose_vectors = None if self.subwords is None else self.subwords.compose_vectors
        return DocumentEmbedder(self.row_source, self._word_index, compose_vectors, self._excluded_rows)

    @cached_property
    def _word_index(self) -> WordIndex:
        return WordIndex(self.words)

    def _read_rows(self, rows: int | list[int]) -> NDArray[np.float32]:
        return self.matrix[rows]

    @cached_property
    def _excluded_rows(self) -> list[int]:
        row = self.find_row(END_OF_LINE)
        return [] if row is None else [row]

    def _search_nearest(
        self, queries: Iterable[tuple[Sequence[Term], Sequence[Term]]], top: int
    ) -> Iterator[Neighbours]:
        check_top(top)
        results = self.search.find_nearest(queries, top, self._excluded_rows)
        return ([(self.words[row], cosine) for row, cosine in pairs] for pairs in results)
