"""Formats the responses of word2vec's `distance` and `word-analogy` exactly as the C tools do."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.display import escape_unprintable
from rankvec.search.cosine import Term
from rankvec.tasks.spelling import format_spelling_hint
from rankvec.vectors import Vectors

RESULT_COUNT = 40
_WORD_COLUMN_WIDTH = 50


def split_query(line: str) -> list[str]:
    """Splits at ASCII whitespace only: other trainers' words may contain characters such as NBSP."""
    return re.findall(r"\S+", line, re.ASCII)


@dataclass(frozen=True)
class QueryTool:
    prompt: str
    cosine_heading: str
    unknown_position: int
    cosine_threshold: float
    min_word_count: int
    select_terms: Callable[[Sequence[Term]], tuple[Sequence[Term], Sequence[Term]]]  # to add, to subtract

    def answer_query(self, vectors: Vectors, words: Sequence[str], for_terminal: bool = False) -> str:
        """Returns the response to `words`. `for_terminal` adds spelling hints and escapes the words."""
        if len(words) < self.min_word_count:
            return (
                f"Only {len(words)} words were entered.. "
                "three words are needed at the input to perform the calculation\n"
            )
        format_word = escape_unprintable if for_terminal else str
        response, terms = "", []
        for word, term in zip(words, vectors.find_terms(words), strict=True):
            position = term if isinstance(term, int) else self.unknown_position
            response += f"\nWord: {format_word(word)}  Position in vocabulary: {position}\n"
            if term is None:
                hint = format_spelling_hint(word, vectors.words) if for_terminal else ""
                return response + "Out of dictionary word!\n" + (hint and hint + "\n")
            if not isinstance(term, int):
                response += "Not in the vocabulary; its vector is composed from character n-grams.\n"
            terms.append(term)
        if not terms:
            return ""
        response += f"\n{'Word':>{_WORD_COLUMN_WIDTH}}{self.cosine_heading:>22}\n{'-' * 72}\n"
        for row, cosine in self._find_nearest(vectors, terms):
            if cosine > self.cosine_threshold:
                word = format_word(vectors.words[row])
                width = len(word if for_terminal else word.encode(errors="surrogateescape"))  # C pads bytes
                response += f"{' ' * (_WORD_COLUMN_WIDTH - width)}{word}\t\t{cosine:f}\n"
        return response

    def _find_nearest(self, vectors: Vectors, terms: Sequence[Term]) -> list[tuple[int, float]]:
        """Recomputes the results' cosines in C's summation order, so that their last digits match."""
        added, subtracted = self.select_terms(terms)
        rows = [term for term in terms if isinstance(term, int)]
        result_rows = [
            row
            for row, _ in next(
                vectors.search.find_nearest([(added, subtracted)], RESULT_COUNT, excluded_rows=rows)
            )
        ]
        summands = _normalize_rows(vectors.read_vectors([*subtracted, *added]))
        summands[: len(subtracted)] *= -1
        query = _normalize_rows(_sum_sequentially(summands.T)[None])
        cosines = _sum_sequentially(query * _normalize_rows(vectors.read_vectors(result_rows)))
        return sorted(zip(result_rows, cosines.tolist(), strict=True), key=lambda pair: (-pair[1], pair[0]))


def _sum_sequentially(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    return rows.cumsum(axis=1)[:, -1]


def _normalize_rows(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    # Scaling by a power of two changes no digit, and keeps the squares in range.
    scaled = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=1, keepdims=True))[1])
    lengths = np.sqrt(_sum_sequentially(scaled * scaled))[:, None]
    unit_rows: NDArray[np.float32] = np.divide(scaled, lengths, out=scaled, where=lengths > 0)
    return unit_rows


DISTANCE = QueryTool(
    prompt="Enter word or sentence (EXIT to break): ",
    cosine_heading="Cosine distance",
    unknown_position=-1,
    cosine_threshold=-1,
    min_word_count=0,
    select_terms=lambda terms: (terms, []),
)
ANALOGY = QueryTool(
    prompt="Enter three words (EXIT to break): ",
    cosine_heading="Distance",
    unknown_position=0,
    cosine_threshold=0,
    min_word_count=3,
    select_terms=lambda terms: (terms[1:3], terms[:1]),
)
