"""Scores vectors on analogy and similarity sets."""

import logging
import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankvec.evaluation.sets import AnalogySet, EvaluationSet, Section, SimilaritySet
from rankvec.search.analogy_solver import resolve_terms, solve_analogies
from rankvec.search.cosine import NO_ROW
from rankvec.vectors import Vectors

logger = logging.getLogger(__name__)

_SYNTACTIC_PREFIX = "gram"
type _EntryFilter = Callable[[NDArray[np.int64]], NDArray[np.bool_]]  # maps the entries' rows to a mask


@dataclass(frozen=True)
class AnalogyCounts:
    """Of `total` questions, `covered` were scored."""

    name: str
    correct: int
    covered: int
    total: int

    @property
    def accuracy(self) -> float | None:
        return self.correct / self.covered if self.covered else None


def sum_counts(name: str, section_counts: Sequence[AnalogyCounts]) -> AnalogyCounts:
    return AnalogyCounts(
        name,
        sum(counts.correct for counts in section_counts),
        sum(counts.covered for counts in section_counts),
        sum(counts.total for counts in section_counts),
    )


@dataclass(frozen=True)
class AnalogyResult:
    path: str
    sections: list[AnalogyCounts]

    @property
    def overall(self) -> AnalogyCounts:
        return sum_counts("overall", self.sections)

    @property
    def semantic(self) -> AnalogyCounts:
        return sum_counts("semantic", [counts for counts in self.sections if not _is_syntactic(counts)])

    @property
    def syntactic(self) -> AnalogyCounts:
        return sum_counts("syntactic", [counts for counts in self.sections if _is_syntactic(counts)])


def _is_syntactic(section: AnalogyCounts) -> bool:
    return section.name.lower().startswith(_SYNTACTIC_PREFIX)


@dataclass(frozen=True)
class SimilarityResult:
    path: str
    spearman: float | None
    covered: int
    total: int


@dataclass(frozen=True)
class Evaluation:
    """The scores of the entries whose words are all in the vocabulary.

    For vectors with subwords, `composed` has those of the entries that need a vector composed from n-grams,
    and `combined` those of both kinds together.
    """

    analogy: list[AnalogyResult]
    similarity: list[SimilarityResult]
    composed: Evaluation | None = None
    combined: Evaluation | None = None

    @property
    def analogy_total(self) -> AnalogyResult:
        """The sections of all analogy sets together."""
        return AnalogyResult("", [section for result in self.analogy for section in result.sections])

    @property
    def mean_similarity(self) -> float | None:
        """The mean over the similarity sets that have a score."""
        scores = [result.spearman for result in self.similarity if result.spearman is not None]
        return sum(scores) / len(scores) if scores else None


class FoldedIndex:
    """A case-insensitive index, which maps each folded word to its first row."""

    def __init__(self, words: Iterable[str], fold: Callable[[str], str]) -> None:
        self._fold = fold
        self._rows: dict[str, int] = {}
        self.first_rows = np.fromiter(
            (self._rows.setdefault(fold(word), row) for row, word in enumerate(words)), np.int64
        )

    def __contains__(self, word: str) -> bool:
        return self._fold(word) in self._rows

    def add_words(self, words: Iterable[str]) -> FoldedIndex:
        """Returns a copy in which `words` have the indices that follow the rows of `first_rows`."""
        extended = copy(self)
        extended._rows = self._rows | {
            self._fold(word): row for row, word in enumerate(words, len(self.first_rows))
        }
        return extended

    def find_covered_rows(
        self, entries: Iterable[Sequence[str]], width: int, select: _EntryFilter | None = None
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Returns the rows of the entries whose `width` words are all known, and a mask of those entries.

        `select` restricts them further.
        """
        found = (self._rows.get(self._fold(word), NO_ROW) for entry in entries for word in entry)
        rows = np.fromiter(found, np.int64).reshape(-1, width)
        covered = np.asarray((rows != NO_ROW).all(axis=1))
        if select is not None:
            covered &= select(rows)
        return rows[covered], covered


def evaluate_sets(vectors: Vectors, sets: Sequence[EvaluationSet]) -> Evaluation:
    """Ignores case, and excludes entries with a word that has no vector. Every word is a candidate answer."""
    index, composed_vectors = FoldedIndex(vectors.words, _fold_word), None
    row_count = len(vectors)
    if vectors.subwords is not None:
        set_words = dict.fromkeys(word for each in sets for entry in _iterate_entries(each) for word in entry)
        # Lower case makes a composed vector independent of the set's case.
        words = [unicodedata.normalize("NFC", word).lower() for word in set_words if word not in index]
        composed_vectors, is_composed = vectors.subwords.compose_vectors(words)
        index, composed_vectors = index.add_words(compress(words, is_composed)), composed_vectors[is_composed]
    for evaluation_set in sets:
        _warn_if_uncovered(evaluation_set, index)

    def solve_questions(questions: NDArray[np.int64]) -> NDArray[np.int64]:
        return solve_analogies(vectors.search, questions, index.first_rows, -math.inf, composed_vectors)

    def score_analogies(select: _EntryFilter) -> list[AnalogyResult]:
        def select_answerable(rows: NDArray[np.int64]) -> NDArray[np.bool_]:
            return select(rows) & (rows[:, 3] < row_count)  # a composed word is never an answer

        return [
            AnalogyResult(each.path, score_sections(each.sections, index, solve_questions, select_answerable))
            for each in sets
            if isinstance(each, AnalogySet)
        ]

    def score_similarities(select: _EntryFilter | None) -> list[SimilarityResult]:
        pair_sets = (each for each in sets if isinstance(each, SimilaritySet))
        return [_score_pairs(vectors, composed_vectors, index, each, select) for each in pair_sets]

    def select_known(rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        return np.asarray((rows < row_count).all(axis=1))

    def select_composed(rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        return ~select_known(rows)

    known = Evaluation(score_analogies(select_known), score_similarities(select_known))
    if composed_vectors is None:
        return known
    composed = Evaluation(score_analogies(select_composed), score_similarities(select_composed))
    combined = Evaluation(
        list(map(_combine_results, known.analogy, composed.analogy, strict=True)), score_similarities(None)
    )
    return replace(known, composed=composed, combined=combined)


def _combine_results(first: AnalogyResult, second: AnalogyResult) -> AnalogyResult:
    """The two results cover disjoint questions of the same set."""
    sections = [
        replace(one, correct=one.correct + other.correct, covered=one.covered + other.covered)
        for one, other in zip(first.sections, second.sections, strict=True)
    ]
    return AnalogyResult(first.path, sections)


def _iterate_entries(evaluation_set: EvaluationSet) -> Iterable[Sequence[str]]:
    if isinstance(evaluation_set, AnalogySet):
        return (question for section in evaluation_set.sections for question in section.questions)
    return (pair[:2] for pair in evaluation_set.pairs)


def _warn_if_uncovered(evaluation_set: EvaluationSet, index: FoldedIndex) -> None:
    example_word = None
    for entry in _iterate_entries(evaluation_set):
        missing_words = [word for word in entry if word not in index]
        if not missing_words:
            return
        example_word = example_word or missing_words[0][:60]
    message = "%s has no score: every entry has a word that is not in the vocabulary, such as %r"
    logger.warning(message, evaluation_set.path, example_word)


def _fold_word(word: str) -> str:
    """Converts to upper case and NFC, because some editors save decomposed accents."""
    return unicodedata.normalize("NFC", word).upper()


def score_sections(
    sections: Sequence[Section],
    index: FoldedIndex,
    solve: Callable[[NDArray[np.int64]], NDArray[np.int64]],
    select: _EntryFilter | None = None,
) -> list[AnalogyCounts]:
    """`solve` gets the rows a, b and c of all covered questions at once, and returns the answers' rows."""
    rows, covered = index.find_covered_rows(
        (words for section in sections for words in section.questions), 4, select
    )
    answers = solve(rows[:, :3])
    correct = np.zeros_like(covered)
    correct[covered] = (answers != NO_ROW) & (index.first_rows[answers] == rows[:, 3])
    section_counts = []
    stop = 0
    for section in sections:
        start, stop = stop, stop + len(section.questions)
        section_counts.append(
            AnalogyCounts(
                section.name, int(correct[start:stop].sum()), int(covered[start:stop].sum()), stop - start
            )
        )
    return section_counts


def _score_pairs(
    vectors: Vectors,
    composed_vectors: NDArray[np.float32] | None,
    index: FoldedIndex,
    pair_set: SimilaritySet,
    select: _EntryFilter | None,
) -> SimilarityResult:
    rows, covered = index.find_covered_rows((pair[:2] for pair in pair_set.pairs), 2, select)
    set_scores = np.array([pair[2] for pair in pair_set.pairs])[covered]
    first, second = (
        vectors.search.get_unit_vectors(resolve_terms(column, len(vectors), composed_vectors))
        for column in rows.T
    )
    cosines = np.einsum("ij,ij->i", first, second, dtype=np.float64)
    return SimilarityResult(pair_set.path, compute_spearman(set_scores, cosines), len(rows), len(covered))


def compute_spearman(first: ArrayLike, second: ArrayLike) -> float | None:
    """Returns the rank correlation, where ties share their mean rank, or None if an input is constant."""
    x, y = _compute_centered_ranks(first), _compute_centered_ranks(second)
    norm_product = math.sqrt((x @ x) * (y @ y))
    return float(x @ y) / norm_product if norm_product else None


def _compute_centered_ranks(values: ArrayLike) -> NDArray[np.float64]:
    _, groups, sizes = np.unique(np.asarray(values), return_inverse=True, return_counts=True)
    ranks: NDArray[np.float64] = (np.cumsum(sizes) - sizes / 2 - len(groups) / 2)[groups]
    return ranks
