"""Measures the part of a corpus that its vocabulary drops."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LARGE_FRACTION = 0.25  # of the tokens or of the distinct words
# The most frequent 1% of the distinct words are 42% to 61% of the tokens in English text of 0.1 to 6 MB, and
# 10% to 33% in edge lists and shopping baskets.
MIN_TEXT_CONCENTRATION = 0.4


@dataclass(frozen=True)
class VocabularyCoverage:
    """Counts of one corpus, without those that a vocabulary file or an updated model contributes."""

    word_count: int  # distinct words, without </s>
    token_count: int  # without line ends
    line_end_count: int
    dropped_word_count: int
    dropped_token_count: int
    concentration: float  # the fraction of the tokens that belong to the most frequent 1% of the words

    @property
    def kept_token_count(self) -> int:
        """The tokens of the vocabulary's words, with line ends, as word2vec counts them."""
        return self.token_count - self.dropped_token_count + self.line_end_count

    def is_low(self) -> bool:
        """Text normally loses most of its distinct words, so only its dropped tokens are considered."""
        return self.dropped_token_count > LARGE_FRACTION * self.token_count or (
            self.concentration < MIN_TEXT_CONCENTRATION
            and self.dropped_word_count > LARGE_FRACTION * self.word_count
        )

    def format_dropped_counts(self) -> str:
        return (
            f"{self.dropped_word_count} of {self.word_count} distinct words "
            f"({self.dropped_word_count / self.word_count:.1%}) and "
            f"{self.dropped_token_count} of {self.token_count} tokens "
            f"({self.dropped_token_count / self.token_count:.1%})"
        )


def measure_coverage(row_counts: NDArray[np.int64], word_count: int, token_count: int) -> VocabularyCoverage:
    """`row_counts` has each vocabulary row's count in a corpus of `word_count` distinct words."""
    kept_counts = row_counts[1:]
    top_counts = np.sort(kept_counts)[-max(1, word_count // 100) :]
    return VocabularyCoverage(
        word_count=word_count,
        token_count=token_count,
        line_end_count=int(row_counts[0]),
        dropped_word_count=word_count - int(np.count_nonzero(kept_counts)),
        dropped_token_count=token_count - int(kept_counts.sum()),
        concentration=int(top_counts.sum()) / max(token_count, 1),
    )
