"""word2vec's subsampling, which discards tokens of frequent words at random."""

import numpy as np
from numpy.typing import NDArray


def compute_keep_probabilities(counts: NDArray[np.int64], threshold: float) -> NDArray[np.float64]:
    """Returns the probability that a token of each row is kept. A `threshold` of 0 keeps all but </s>."""
    ratio = min(threshold or 1, 1) * counts.sum() / np.maximum(counts, 1)
    probabilities: NDArray[np.float64] = np.minimum(1, np.sqrt(ratio) + ratio)
    probabilities[0] = 0
    return probabilities


def create_token_table(
    row_of_id: NDArray[np.integer], keep_probabilities: NDArray[np.float64]
) -> NDArray[np.uint32]:
    """Returns a `Token` of kernels/state.pxd for each id in the token cache."""
    tokens = np.empty((len(row_of_id), 2), np.uint32)
    tokens[:, 0] = row_of_id
    tokens[:, 1] = (keep_probabilities * 2**31).astype(np.uint32)[row_of_id]
    return tokens
