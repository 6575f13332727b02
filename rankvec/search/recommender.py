"""Ranks items for histories by a model's own score, in batches on several threads."""

import logging
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.formats.array_archive import RowSource
from rankvec.formats.checkpoint_schema import SettingValue
from rankvec.formats.token_escapes import escape_token, unescape_token
from rankvec.search._best_rows import update_best_rows
from rankvec.search.batches import map_batches
from rankvec.search.context_scorer import ContextScorer, Matrix, Rows
from rankvec.search.cosine import NO_ROW, check_top
from rankvec.search.word_index import END_OF_LINE, WordIndex
from rankvec.settings import create_config

logger = logging.getLogger(__name__)
type Item = str | int
type Ranking = tuple[Rows, NDArray[np.float32]]  # for each history, the best rows and their scores
HISTORIES_PER_BATCH = 512
SCORES_PER_BLOCK = 1 << 19
RESULTS_PER_BATCH = 1 << 17
NO_ROWS: Rows = np.empty(0, np.int64)
END_OF_LINE_ITEM = escape_token(END_OF_LINE)  # the id `</s>` means this token, as the line end is no item


@dataclass(frozen=True, eq=False)
class Candidates:
    """The items that are ranked."""

    rows: Rows  # ascending
    outputs: Matrix  # their output vectors


class Recommender:
    """`arrays` and `settings` are those of a `Model`."""

    def __init__(
        self, word_index: WordIndex, arrays: Mapping[str, RowSource], settings: Mapping[str, SettingValue]
    ) -> None:
        if "outputs" not in arrays:
            cause = "was trained with -negative 0" if settings else "was converted from a vector file"
            raise RankvecError(
                f"the model has no output vectors to score items with, because it {cause}; "
                "train one with -negative above 0 and -save-model"
            )
        self._word_index = word_index
        self._words = words = word_index.words
        self._counts = arrays["counts"][: len(words)] if "counts" in arrays else None
        self.scorer = ContextScorer(
            arrays["inputs"][: len(words)],
            arrays["outputs"][: len(words)],
            create_config(**settings),
            arrays["context_weights"][:] if "context_weights" in arrays else None,
        )
        self._first_row = int(words[0] == END_OF_LINE)
        self._all_items = Candidates(
            np.arange(self._first_row, len(words)), self.scorer.outputs[self._first_row :]
        )

    def iterate_recommendations(
        self,
        histories: Iterable[Sequence[Item]],
        top: int,
        include_seen: bool = False,
        candidates: Iterable[Item] | None = None,
        threads: int | None = None,
    ) -> Generator[list[tuple[str, float]]]:
        """Yields each history's (item, score) pairs, best first, and at the end logs the fallbacks."""
        check_top(top)
        selection = self._all_items if candidates is None else self._select_candidates(candidates)
        history_count = fallback_count = 0

        def find_history_rows(history: Sequence[Item]) -> Rows:
            nonlocal history_count, fallback_count
            rows = [row for row in self._find_rows(history, "a history") if row is not None]
            history_count += 1
            fallback_count += not rows
            return np.array(rows, np.int64)

        rankings = self.rank_rows(map(find_history_rows, histories), top, include_seen, selection, threads)
        items = self._items
        with closing(rankings):
            for best_rows, best_scores in rankings:
                for rows, scores in zip(best_rows.tolist(), best_scores.tolist(), strict=True):
                    yield [
                        (items[row], score) for row, score in zip(rows, scores, strict=True) if row != NO_ROW
                    ]
        if fallback_count:
            logger.warning(
                "%d of the %d histories have no known item, so they get the most popular items%s",
                fallback_count,
                history_count,
                "; each must be a line of items, as `sequences` writes"
                * (fallback_count == history_count > 1),
            )

    def rank_rows(
        self,
        histories: Iterable[Rows],
        top: int,
        include_seen: bool,
        candidates: Candidates,
        threads: int | None = None,
    ) -> Generator[Ranking]:
        """Yields the rankings of consecutive batches of `histories`. NO_ROW pads a ranking to `top` rows."""
        top = min(top, len(candidates.rows))

        def rank_batch(batch: Sequence[Rows]) -> Ranking:
            return self._rank_batch(batch, top, include_seen, candidates)

        batch_size = min(HISTORIES_PER_BATCH, max(1, RESULTS_PER_BATCH // max(top, 1)))
        return map_batches(rank_batch, batched(histories, batch_size, strict=False), threads)

    def find_row(self, item: Item) -> int | None:
        """`item` is an id or its escaped token. An integer means its decimal text, as in training."""
        if not isinstance(item, str | int | np.integer):
            raise TypeError(f"an item must be a str or an int, not {type(item).__name__}")
        return self._word_index.find_row(END_OF_LINE_ITEM if item == END_OF_LINE else str(item))

    @cached_property
    def _items(self) -> list[str]:
        return [word if word.isascii() else unescape_token(word) for word in self._words]

    @cached_property
    def _popularities(self) -> NDArray[np.float32]:
        """Each row's fraction of all events, or zeros for a model without counts."""
        if self._counts is None:
            return np.zeros(len(self._words), np.float32)
        return np.asarray(self._counts / max(1, self._counts[self._first_row :].sum()), np.float32)

    def _find_rows(self, items: Iterable[Item], name: str) -> list[int | None]:
        if isinstance(items, str | bytes) or not isinstance(items, Iterable):
            raise TypeError(f"{name} must be a list of items, not {type(items).__name__}")
        get_row = self._word_index.word_to_row.get  # the fast path, except for row 0, the line end
        return [get_row(item) or self.find_row(item) for item in items]  # type: ignore[arg-type]

    def _select_candidates(self, items: Iterable[Item]) -> Candidates:
        found_rows = self._find_rows(items, "candidates")
        rows = np.unique(np.array([row for row in found_rows if row is not None], np.int64))
        if not len(rows):
            raise RankvecError(f"the model knows none of the {len(found_rows)} candidates")
        if unknown_count := found_rows.count(None):
            logger.warning(
                "skipped %d of the %d candidates, which the model does not know",
                unknown_count,
                len(found_rows),
            )
        return Candidates(rows, self.scorer.outputs[rows])

    def _rank_batch(
        self, histories: Sequence[Rows], top: int, include_seen: bool, candidates: Candidates
    ) -> Ranking:
        indices = np.full((len(histories), top), NO_ROW, np.int64)  # in `candidates`
        scores = np.full(indices.shape, -np.inf, np.float32)
        if top:
            queries = self.scorer.compute_context_vectors(map(self.scorer.select_context, histories))
            _scan_candidates(queries, candidates, [NO_ROWS] if include_seen else histories, scores, indices)
            if empty_indices := [index for index, rows in enumerate(histories) if not len(rows)]:
                popularities = self._popularities[candidates.rows]
                indices[empty_indices] = popular_indices = np.argsort(-popularities, kind="stable")[:top]
                scores[empty_indices] = popularities[popular_indices]
        rows = np.where(indices == NO_ROW, NO_ROW, candidates.rows[indices])
        order = np.lexsort((indices, -scores))
        return np.take_along_axis(rows, order, 1), np.take_along_axis(scores, order, 1)


def _scan_candidates(
    queries: Matrix,
    candidates: Candidates,
    seen_rows: Sequence[Rows],
    best_scores: Matrix,
    best_indices: Rows,
) -> None:
    """Updates each query's heap of the best candidates. `seen_rows[i]` are omitted for query i."""
    rows = np.concatenate(seen_rows)
    query_indices = np.repeat(np.arange(len(seen_rows)), [len(each) for each in seen_rows])
    indices = np.searchsorted(candidates.rows, rows)
    order = np.argsort(indices)
    order = order[candidates.rows.take(indices[order], mode="clip") == rows[order]]
    query_indices, indices = query_indices[order], indices[order]

    block_size = SCORES_PER_BLOCK // len(queries)
    scales = np.ones(min(block_size, len(candidates.rows)), np.float32)
    buffer = np.empty(len(queries) * len(scales), np.float32)
    for start in range(0, len(candidates.rows), block_size):
        outputs = candidates.outputs[start : start + block_size]
        scores = np.matmul(
            queries, outputs.T, out=buffer[: len(queries) * len(outputs)].reshape(len(queries), -1)
        )
        seen = slice(*np.searchsorted(indices, [start, start + block_size]))
        scores[query_indices[seen], indices[seen] - start] = np.nan
        update_best_rows(scores, scales, start, best_scores, best_indices)
