"""The two optimizers: word2vec's and OptRank's published rules (`sgd`), and rankvec's own (`scaled`)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.settings import TrainConfig

MAX_RARITY_SCALE = 4.8  # at the default -alpha, in contexts of up to MAX_UNSCALED_CONTEXT_SIZE words
MAX_UNSCALED_CONTEXT_SIZE = 9
REFERENCE_COUNT = 5000
SKIPGRAM_REFERENCE_COUNT = 16_000  # without a tree; its default -alpha is half of CBOW's
# A larger vocabulary has more pairs to learn and is far from converged, so its reference count grows with it.
MAX_UNSCALED_WORD_COUNT = 20_000
MAX_REFERENCE_GROWTH = 3.2
MAX_RARE_COUNT_PER_WORD = 50  # a corpus of few words has few pairs to learn, and its repeats overshoot


@dataclass(frozen=True)
class Optimizer:
    """The defaults are word2vec's. docs/methods.md gives the formulas and the reason for each."""

    initial_range: float = 0.5  # input values start uniform within ± this, divided by the size
    input_gain: float = 1
    output_gain: float = 1
    reference_count: float = 1  # a word that occurs this often in a whole run has a rarity scale of 1
    rarity_exponent: float = 0
    max_rarity_scale: float = 1
    max_rare_count: float = math.inf  # a word that occurs more often has a rarity scale of at most 1
    max_line_errors: int = 1 << 30  # the errors of a whole line move its mean at most as far as this many
    is_regularized: bool = False  # whether the rules in regularization.py apply

    def compute_rate_scales(self, gain: float, run_counts: NDArray[np.float64]) -> NDArray[np.float32]:
        """Returns each row's multiple of the learning rate, given its occurrences in the whole run."""
        counts = np.maximum(run_counts, 1)
        max_rarity = np.maximum(1, self.max_rare_count / counts)
        rarity = np.minimum(self.reference_count / counts, max_rarity)
        return (gain * np.minimum(rarity**self.rarity_exponent, self.max_rarity_scale)).astype(np.float32)


def create_optimizer(
    settings: TrainConfig, context_size: float = 1, word_count: float = math.inf
) -> Optimizer:
    """`context_size` is the number of errors that a row receives at once. `word_count` is the corpus's."""
    if settings.optimizer == "sgd":
        return Optimizer()
    # Rare rows overshoot first, so neither a higher -alpha nor a larger context enlarges their updates.
    update_growth = max(1, settings.alpha / settings.default_alpha) * max(
        1, context_size / MAX_UNSCALED_CONTEXT_SIZE
    )
    reference_count = REFERENCE_COUNT if settings.cbow or settings.hs else SKIPGRAM_REFERENCE_COUNT
    reference_growth = min(max(1, word_count / MAX_UNSCALED_WORD_COUNT), MAX_REFERENCE_GROWTH)
    return Optimizer(
        initial_range=5,
        input_gain=0.5,
        output_gain=2.2,
        reference_count=reference_count * reference_growth,
        rarity_exponent=0.4,
        max_rarity_scale=max(1, MAX_RARITY_SCALE / update_growth),
        max_rare_count=MAX_RARE_COUNT_PER_WORD * word_count,
        max_line_errors=32,
        is_regularized=True,
    )
