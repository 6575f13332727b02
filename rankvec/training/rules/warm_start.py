"""The rules that a run with -update follows, so that it keeps what the earlier model has learned.

An old word is one of the earlier model, and a new word one that the new corpus adds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

UNKNOWN_COUNT_RATE_SCALE = 0.5  # as if the earlier corpus were as large as the new one


@dataclass(frozen=True, eq=False)
class WarmStartState:
    """The properties of the earlier model that affect an update."""

    earlier_counts: NDArray[np.int64]  # of each row; 0 for a new word
    vector_scale: float  # the old input vectors' norm, divided by the norm that the learning rates assume
    has_outputs: bool  # whether the old words have trained output vectors

    def compute_rate_scales(self, new_counts: NDArray[np.int64], is_frozen: bool) -> NDArray[np.float32]:
        """Returns, for each row, the fraction of its word's occurrences that are in the new corpus."""
        if is_frozen or not self.has_outputs:
            old_word_scale = 0 if is_frozen else UNKNOWN_COUNT_RATE_SCALE
            return np.where(self.earlier_counts, old_word_scale, 1).astype(np.float32)
        return (new_counts / np.maximum(new_counts + self.earlier_counts, 1)).astype(np.float32)

    def compute_noise_counts(self, total_counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Returns the counts by which negatives are drawn.

        An old word keeps about the frequency for which its output vector was trained. A word without an
        output vector has its frequency in the new corpus.
        """
        new_counts = np.maximum(total_counts - self.earlier_counts, 0)
        if not self.has_outputs:
            return new_counts
        rescaled_counts = new_counts * (int(total_counts.sum()) / max(int(new_counts.sum()), 1))
        return np.where(self.earlier_counts, total_counts, rescaled_counts.astype(np.int64))

    def adjust_weight_decay(
        self, input_decay: float, output_decay: float, is_frozen: bool
    ) -> tuple[float, float]:
        """Returns both decays, corrected for the effect of `vector_scale` on the learning rates."""
        if not self.has_outputs and not is_frozen:
            input_decay = 0  # until output vectors are learned, no gradient opposes the old vectors' decay
        return input_decay / self.vector_scale**2, output_decay * self.vector_scale**2
