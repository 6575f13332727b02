"""Reads a dataset's token cache as arrays of vocabulary rows, and creates datasets from such arrays."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus._pages import decode_pages, encode_pages
from rankvec.corpus._tokenizer import MAX_SENTENCE_LENGTH
from rankvec.corpus.dataset import Dataset, LineLengths
from rankvec.corpus.token_cache import TokenCache
from rankvec.corpus.vocabulary import select_words
from rankvec.settings import TrainConfig

# Each token's row in the vocabulary, 0 for a word that the vocabulary drops, and LINE_END after each line.
type TokenRows = NDArray[np.int32]
LINE_END = -1


def iterate_token_rows(dataset: Dataset) -> Iterator[TokenRows]:
    """Yields the corpus in batches of bounded size. A line of over 1000 tokens may span several batches."""
    row_of_id = dataset.row_of_id.astype(np.int32)
    row_of_id[0] = LINE_END
    for pages in dataset.token_cache.iterate_pages():
        yield row_of_id[decode_pages(pages)]


def iterate_line_batches(dataset: Dataset) -> Iterator[TokenRows]:
    """Yields the corpus in batches that each end with LINE_END. `-holdout` may leave empty lines."""
    pending_parts: list[TokenRows] = []
    for rows in iterate_token_rows(dataset):
        line_ends = np.flatnonzero(rows == LINE_END)
        if len(line_ends):
            yield np.concatenate([*pending_parts, rows[: line_ends[-1] + 1]])
            pending_parts, rows = [], rows[line_ends[-1] + 1 :]
        pending_parts.append(rows)


def remove_last_tokens(rows: TokenRows) -> TokenRows:
    """Returns a batch of whole lines without the last token of each line."""
    is_line_end = rows == LINE_END
    return np.asarray(rows[is_line_end | ~np.roll(is_line_end, -1)])


@contextmanager
def open_derived_dataset(dataset: Dataset, batches: Iterable[TokenRows]) -> Iterator[Dataset]:
    """Yields `dataset` with the tokens of `batches`. The vocabulary and its counts remain the same."""
    row_count = len(dataset.vocabulary.words)
    id_counts = np.zeros(row_count + 1, np.int64)  # a token's id is its row plus 1
    longest = square_sum = open_line_length = 0
    with closing(TokenCache()) as token_cache:
        for rows in batches:
            ids = (rows + 1).astype(np.uint32)
            token_cache.append_pages(encode_pages(ids))
            id_counts += np.bincount(ids, minlength=len(id_counts))
            bounds = np.concatenate([[-1 - open_line_length], np.flatnonzero(ids == 0), [len(ids)]])
            lengths = np.diff(bounds) - 1
            longest, open_line_length = max(longest, int(lengths.max())), int(lengths[-1])
            square_sum += int(lengths[:-1] @ lengths[:-1])
        token_count = int(id_counts[1:].sum())
        typical_length = min((square_sum + open_line_length**2) / max(token_count, 1), MAX_SENTENCE_LENGTH)
        yield replace(
            dataset,
            token_cache=token_cache,
            row_of_id=np.concatenate([[0], np.arange(row_count)]).astype(np.uint32),
            occurrences=np.delete(id_counts, 1),
            lines=LineLengths(longest, typical_length, token_count),
        )


def reduce_vocabulary(dataset: Dataset, settings: TrainConfig) -> Dataset:
    """Returns a derived `dataset` with the vocabulary that its own counts select. It has no held-out rows."""
    words = dataset.vocabulary.words
    vocabulary, old_rows = select_words(
        dataset.occurrences, lambda rows: [words[row] for row in rows.tolist()], settings, dataset.name
    )
    new_rows = np.zeros(len(words), np.uint32)
    new_rows[old_rows] = np.arange(len(old_rows))
    return replace(
        dataset,
        vocabulary=vocabulary,
        row_of_id=new_rows[dataset.row_of_id],
        occurrences=vocabulary.counts,
        holdout_rows=dataset.holdout_rows[:0],
    )
