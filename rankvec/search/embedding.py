"""Document vectors: the whitened, weighted sum of the word vectors, at length 1.

docs/tools.md has the formula. The weights depend on row indices and not on corpus counts, so a model
file and its vector file give the same result.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import compress, count
from typing import cast

import numpy as np
from numpy.typing import NDArray

from rankvec.blas import use_one_blas_thread
from rankvec.errors import RankvecError
from rankvec.rows import compute_whitening
from rankvec.search._pooling import add_weighted_vectors, normalize_rows, scale_to_integers
from rankvec.search.batches import map_batches
from rankvec.search.cosine import NO_ROW
from rankvec.search.word_index import WordIndex
lazy from rankvec.formats.array_archive import RowSource

logger = logging.getLogger(__name__)
type ComposeVectors = Callable[[Iterable[str]], tuple[NDArray[np.float32], NDArray[np.bool_]]]

MAX_HALF_WEIGHT_RANK = 100
HALF_WEIGHT_FRACTION = 0.01  # of a smaller vocabulary, which is less likely to start with function words
WHITENED_WORD_COUNT = 10_000  # the first words give the covariance
WHITENING_RIDGE = 0.02
# Both factors of the whitening are integer vectors of at most this length. Every partial sum of their product
# is then exact in float64, so the result does not depend on how BLAS divides a batch or orders a sum.
INTEGER_LENGTH = 2.0**26
TOKENS_PER_BATCH = 1 << 18
VALUES_PER_BATCH = 1 << 19  # of its document vectors


@dataclass(frozen=True)
class TokenBatch:
    """Document i consists of the `words` with the indices `tokens[starts[i]:starts[i + 1]]`."""

    words: list[str]
    tokens: NDArray[np.int32]
    starts: NDArray[np.int64]


@dataclass
class EmbeddingCounts:
    document_count: int = 0
    zero_row_count: int = 0
    token_count: int = 0
    unknown_token_count: int = 0

    def add_counts(self, other: EmbeddingCounts) -> None:
        self.document_count += other.document_count
        self.zero_row_count += other.zero_row_count
        self.token_count += other.token_count
        self.unknown_token_count += other.unknown_token_count

    def warn_about_zero_rows(self) -> None:
        if self.zero_row_count:
            message = "%d of %d documents have no known word, so their vectors are zero"
            logger.warning(message, self.zero_row_count, self.document_count)


class DocumentEmbedder:
    """`matrix` has its rows in descending order of frequency. The words of `excluded_rows` are ignored.

    `compose_vectors` is that of the n-gram table, if there is one.
    """

    def __init__(
        self,
        matrix: RowSource,
        word_index: WordIndex,
        compose_vectors: ComposeVectors | None,
        excluded_rows: list[int],
    ) -> None:
        self._matrix = matrix
        self._word_index = word_index
        self._compose_vectors = compose_vectors
        row_count, self.size = matrix.shape
        self.max_batch_size = max(1, VALUES_PER_BATCH // self.size)  # documents
        ranks = np.arange(1, row_count + 1, dtype=np.float32)
        self._weights = ranks / (ranks + min(MAX_HALF_WEIGHT_RANK, HALF_WEIGHT_FRACTION * row_count))
        self._weights[excluded_rows] = 0
        rows = np.ascontiguousarray(matrix[:WHITENED_WORD_COUNT], np.float32)
        row_weights = (self._weights[: len(rows)] > 0) / np.sqrt(ranks[: len(rows)])
        # Few rows estimate the covariance poorly, so their whitening approaches the identity.
        ridge = WHITENING_RIDGE + self.size / max(len(rows), 1)
        with use_one_blas_thread():
            whitening = compute_whitening(rows, row_weights, ridge).astype(np.float64)
        self._whitening = np.trunc(whitening * (INTEGER_LENGTH / np.linalg.norm(whitening, axis=0).max()))

    def embed_documents(self, documents: Iterable[Iterable[str | int]]) -> NDArray[np.float32]:
        data, totals = bytearray(), EmbeddingCounts()  # unlike a concatenation, it grows without a copy
        batches = _index_documents(documents, self.max_batch_size)
        for rows, counts in self.embed_batches(batches, lambda batch: batch, None):
            data += rows.data
            totals.add_counts(counts)
        totals.warn_about_zero_rows()
        return np.frombuffer(data, np.float32).reshape(-1, self.size)

    def embed_batches[Source](
        self, sources: Iterable[Source], create_batch: Callable[[Source], TokenBatch], threads: int | None
    ) -> Generator[tuple[NDArray[np.float32], EmbeddingCounts]]:
        """Yields each batch's vectors, in order. `create_batch` runs on the worker threads."""
        return map_batches(lambda source: self._embed_batch(create_batch(source)), sources, threads)

    def _embed_batch(self, batch: TokenBatch) -> tuple[NDArray[np.float32], EmbeddingCounts]:
        words, matrix = batch.words, self._matrix
        word_rows = self._word_index.find_rows(words)
        is_known = word_rows != NO_ROW
        weights = self._weights[word_rows] * is_known
        if not (isinstance(matrix, np.ndarray) and matrix.dtype == np.float32 and matrix.flags.c_contiguous):
            matrix = np.ascontiguousarray(matrix[word_rows[is_known].tolist()], np.float32)
            word_rows[is_known] = np.arange(len(matrix))
        composed = matrix[:0]
        if self._compose_vectors is not None and not is_known.all():
            composed, weights[~is_known] = self._compose_vectors(compress(words, ~is_known))
            word_rows[~is_known] = ~np.arange(len(composed))
        rows = np.zeros((len(batch.starts) - 1, self.size), np.float32)
        add_weighted_vectors(batch.tokens, batch.starts, word_rows, weights, matrix, composed, rows)
        normalize_rows(scale_to_integers(rows, INTEGER_LENGTH) @ self._whitening, rows)
        zero_row_count = len(rows) - int(np.count_nonzero(rows.any(axis=1)))
        unknown_count = int(np.count_nonzero((weights == 0).take(batch.tokens)))
        return rows, EmbeddingCounts(len(rows), zero_row_count, len(batch.tokens), unknown_count)


def _index_documents(documents: Iterable[Iterable[str | int]], max_batch_size: int) -> Iterator[TokenBatch]:
    tokens: list[str | int] = []
    starts = [0]
    for number, document in enumerate(documents, 1):
        if isinstance(document, (str, bytes, bytearray, dict)) or not hasattr(document, "__iter__"):
            raise RankvecError(
                f"document {number} is of type {type(document).__name__}, not a list of tokens; "
                "rankvec.tokenize_documents splits text into such lists"
            )
        tokens.extend(document)
        starts.append(len(tokens))
        if len(starts) > max_batch_size or len(tokens) >= TOKENS_PER_BATCH:
            yield _create_batch(tokens, starts)
            tokens, starts = [], [0]
    if len(starts) > 1:
        yield _create_batch(tokens, starts)


def _create_batch(tokens: list[str | int], starts: list[int]) -> TokenBatch:
    """An integer means its decimal text, as in training."""
    word_to_index: dict[str | int, int] = defaultdict(count().__next__)
    try:
        indices = np.fromiter(map(word_to_index.__getitem__, tokens), np.int32, len(tokens))
    except TypeError as error:
        raise RankvecError(f"a token must be a str or an int: {error}") from None
    if set(map(type, word_to_index)) <= {str}:
        return TokenBatch(cast(list[str], list(word_to_index)), indices, np.array(starts, np.int64))
    for token in word_to_index:
        if not isinstance(token, str | int | np.integer):
            raise RankvecError(f"a token must be a str or an int, not {type(token).__name__}")
    return _create_batch(list(map(str, tokens)), starts)
