"""The weights with which training and scoring combine a context's input vectors into one context vector."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.settings import TrainConfig


@dataclass(frozen=True, eq=False)
class ContextWeights:
    """A context vector is the weighted sum of its n input vectors, multiplied by `scales[n]`."""

    by_offset: NDArray[np.float32]  # for the offsets -max_offset to -1, and then 1 to max_offset
    scales: NDArray[np.float32]


def compute_context_weights(settings: TrainConfig, max_offset: int) -> ContextWeights:
    """`max_offset` is the maximum number of context words on one side of a target."""
    distances = np.arange(1, max_offset + 1)
    scales = np.float32(1) / np.maximum(np.arange(2 * max_offset + 1, dtype=np.float32), 1)
    if settings.context == "both":
        weights = np.ones(max_offset)
    elif not settings.cbow:
        weights = 1 - (distances - 1) / settings.window  # the probability that a window includes the distance
    else:
        weights = distances ** -float(settings.recency)
        scales[1 : max_offset + 1] = np.cumsum(weights) ** -0.5
    return ContextWeights(np.concatenate([weights[::-1], weights], dtype=np.float32), scales)
