"""Errors and warnings about a corpus that cannot be trained on, and about a diverged run."""

import logging

from rankvec.corpus._tokenizer import MAX_SENTENCE_LENGTH
from rankvec.corpus.dataset import Dataset
from rankvec.errors import RankvecError
from rankvec.settings import TrainConfig

logger = logging.getLogger(__name__)


class DivergenceError(RankvecError):
    pass


def check_trainable(dataset: Dataset, settings: TrainConfig) -> None:
    word_count = int((dataset.occurrences[1:] > 0).sum())
    if word_count < 2:
        raise RankvecError(
            f"{dataset.name} has fewer than two words of the vocabulary, and training needs two; "
            "lower -min-count, or check -max-vocab and -read-vocab"
        )
    paired_word_count = dataset.count_paired_words()
    if not paired_word_count:
        raise RankvecError(
            f"no line of {dataset.name} has two different words of the vocabulary, so no word has a context; "
            "put a sentence on each line with spaces, not commas, between its words, or lower -min-count"
        )
    if settings.window == 0 and dataset.lines.longest > MAX_SENTENCE_LENGTH:
        logger.warning(
            "%s has a line of %d words, but a context of -window 0 has at most %d, so such lines are split",
            dataset.name,
            dataset.lines.longest,
            MAX_SENTENCE_LENGTH,
        )
    if dataset.coverage.is_low():
        logger.warning(
            "the vocabulary drops %s; to keep more, change -min-count, -max-vocab or -read-vocab",
            dataset.coverage.format_dropped_counts(),
        )
    if paired_word_count < word_count:
        logger.warning(
            "%d words are never in a line with a different word of the vocabulary, "
            "so this run learns nothing about them",
            word_count - paired_word_count,
        )


def create_divergence_error(settings: TrainConfig) -> DivergenceError:
    return DivergenceError(f"training diverged at -alpha {settings.alpha:g}; lower it")
