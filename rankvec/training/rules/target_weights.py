"""The weights by which an objective scales the gradient of a target and the error of an example."""

import numpy as np
from numpy.typing import NDArray

from rankvec.settings import TrainConfig

DEFAULT_WORDS_PER_PHI = 660  # V / phi under -optimizer scaled, unless -rank-phi is given


def compute_target_weights(settings: TrainConfig, word_count: int) -> NDArray[np.float32]:
    """Returns the target's weight for each possible total of trials in an example's searches."""
    trial_counts = np.arange(settings.negative * settings.max_trials + 1)
    if settings.objective != "optrank":
        return np.ones(len(trial_counts), np.float32)
    mean_trials = np.maximum(trial_counts / settings.negative, 1)
    if settings.rank_phi is None or settings.rank_rho is None:
        weights = np.log2(1 + DEFAULT_WORDS_PER_PHI / mean_trials)
    else:
        rank = np.maximum(word_count / mean_trials, 2)  # at rank 1 the weight would be zero
        weights = np.log2((rank + settings.rank_rho) / settings.rank_phi)
    if settings.optimizer == "scaled":
        weights *= 1 / weights[0]  # the weight is 1 if every search ends at its first trial
    return np.asarray(weights, np.float32)


def get_error_scale(settings: TrainConfig) -> float:
    """Returns the fraction of negative sampling's error that each context word receives."""
    is_published_method = settings.objective == "optrank" and settings.optimizer == "sgd"
    return 1 / (settings.negative + 1) if is_published_method else 1
