"""Selects the words that are assigned vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus._tokenizer import Tokenizer
from rankvec.errors import RankvecError
from rankvec.formats.word_counts import read_word_counts
from rankvec.io.location import Location
from rankvec.settings import TrainConfig
from rankvec.vectors import END_OF_LINE


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Row 0 is </s>; the other words follow in descending order of count."""

    words: list[str]
    counts: NDArray[np.int64]

    @property
    def token_count(self) -> int:
        return int(self.counts.sum())


def select_words(
    counts: NDArray[np.int64],
    get_words: Callable[[NDArray[np.int64]], list[str]],
    settings: TrainConfig,
    source: str,
) -> tuple[Vocabulary, NDArray[np.int64]]:
    """Returns the vocabulary, and each row's index in `counts`, whose first element is that of </s>."""
    if len(counts) < 2:
        raise RankvecError(f"{source} contains no words")
    frequent_indices = 1 + np.flatnonzero(counts[1:] >= max(1, settings.min_count))
    if not len(frequent_indices):
        raise RankvecError(
            f"no word in {source} occurs {max(1, settings.min_count)} times; "
            f"lower -min-count (the highest count is {counts[1:].max()})"
        )
    sorted_indices = frequent_indices[np.argsort(-counts[frequent_indices], kind="stable")][
        : settings.max_vocab
    ]
    indices = np.concatenate([[0], sorted_indices])
    return Vocabulary(get_words(indices), counts[indices]), indices


def build_vocabulary(
    tokenizer: Tokenizer, settings: TrainConfig, source: str
) -> tuple[Vocabulary, NDArray[np.int64]]:
    """Returns the vocabulary of a corpus, and each row's word id. Rare words are never decoded."""
    ids = tokenizer.find_frequent_ids(*_find_count_threshold(tokenizer, settings))
    if len(ids) < 2:  # the error names the highest count
        ids = np.arange(len(tokenizer), dtype=np.int64)
    vocabulary, indices = select_words(
        tokenizer.get_counts(ids), lambda indices: tokenizer.get_words(ids[indices]), settings, source
    )
    return vocabulary, ids[indices]


def _find_count_threshold(tokenizer: Tokenizer, settings: TrainConfig) -> tuple[int, int]:
    """Returns the lowest count in the vocabulary, and the maximum number of words with that count."""
    max_size = settings.max_vocab
    if max_size and max_size < len(tokenizer) - 1:
        counts = tokenizer.get_counts()[1:]
        counts.partition(-max_size)
        if counts[-max_size] >= settings.min_count:
            return int(counts[-max_size]), int((counts[-max_size:] == counts[-max_size]).sum())
    return min(settings.min_count, np.iinfo(np.int64).max), len(tokenizer)


def find_word_ids(tokenizer: Tokenizer, words: list[str]) -> NDArray[np.int64]:
    """Returns each word's id, or -1 if it is absent."""
    return np.fromiter(map(tokenizer.find_id, words), np.int64, len(words))


def extend_vocabulary(
    old: Vocabulary, tokenizer: Tokenizer, settings: TrainConfig
) -> tuple[Vocabulary, NDArray[np.int64], NDArray[np.int64]]:
    """Adds a corpus's counts and frequent words. Also returns each row's id and each old word's row."""
    old_ids = find_word_ids(tokenizer, old.words)
    frequent_ids = tokenizer.find_frequent_ids(
        min(settings.min_count, np.iinfo(np.int64).max), len(tokenizer)
    )
    new_ids = np.setdiff1d(frequent_ids, old_ids)
    max_new_words = None if settings.max_vocab is None else max(0, settings.max_vocab + 1 - len(old_ids))
    new_ids = new_ids[np.argsort(-tokenizer.get_counts(new_ids), kind="stable")][:max_new_words]
    words, ids = old.words + tokenizer.get_words(new_ids), np.concatenate([old_ids, new_ids])
    counts = tokenizer.get_counts(ids)
    counts[: len(old_ids)] += old.counts
    order = np.concatenate([[0], 1 + np.argsort(-counts[1:], kind="stable")])
    vocabulary = Vocabulary([words[index] for index in order.tolist()], counts[order])
    return vocabulary, ids[order], np.argsort(order)[: len(old_ids)]


def read_vocabulary(path: str, settings: TrainConfig) -> Vocabulary:
    """Reads a vocabulary file, and applies -min-count and -max-vocab to its counts."""
    counts = {END_OF_LINE: 0} | read_word_counts(path)
    words = list(counts)
    count_array = np.array(list(counts.values()), np.int64)
    return select_words(
        count_array, lambda indices: [words[index] for index in indices], settings, Location(path).name
    )[0]
