"""The rules that keep the high rates of `-optimizer scaled` from fitting noise.

`pair_counts` holds, for each row, the number of (target, context word) pairs in which it is the target
during one epoch, after subsampling.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.dataset import Dataset
from rankvec.corpus.overdispersion import measure_overdispersion
from rankvec.settings import TrainConfig
from rankvec.training.rules.optimizers import create_optimizer
from rankvec.training.rules.warm_start import WarmStartState

DECAY_PER_STANDARD_ERROR = 1.15
MAX_WEIGHT_DECAY = 0.25  # a decay near 1 would suppress even a deterministic association
MAX_DECAY_PERIOD = 8
MAX_BATCH_DECAY = 0.05  # the limit of the decay times its period
MAX_CHANCE_COPIES = 0.25  # the expected copies of a word in a context, above which its repeats are kept
TREE_DECAY_SCALE = 3  # of the input vectors, because the nodes of a tree do not decay


@dataclass(frozen=True)
class Regularization:
    """These are fields of `KernelConfig`."""

    first_excluded_row: int
    input_decay: float = 0
    output_decay: float = 0
    decay_period: int = 1


def choose_regularization(
    dataset: Dataset,
    settings: TrainConfig,
    kept_counts: NDArray[np.float64],
    context_size: float,
    warm_start: WarmStartState | None,
) -> Regularization:
    """`kept_counts` has each row's count after subsampling, and `context_size` is the mean for a target."""
    if not create_optimizer(settings).is_regularized:
        return Regularization(first_excluded_row=len(kept_counts))
    is_whole_line = settings.cbow and not settings.window
    context_size = max(1, dataset.lines.typical - 1 if is_whole_line else context_size)
    pair_counts = kept_counts * context_size
    if (output_decay := settings.weight_decay) is None:
        # Word order has no effect under -window 0, and sorted lines would seem to repeat their pairs.
        output_decay = compute_weight_decay(
            pair_counts, measure_overdispersion(dataset) if settings.window else 1
        )
    input_decay = output_decay if settings.negative else TREE_DECAY_SCALE * output_decay
    # A small decay saves time if few batches apply it. A whole line applies it for all its pairs at once.
    period = 1
    if input_decay and not is_whole_line:
        period = max(1, int(min(MAX_DECAY_PERIOD, MAX_BATCH_DECAY / input_decay)))
    if warm_start:
        input_decay, output_decay = warm_start.adjust_weight_decay(input_decay, output_decay, settings.freeze)
    return Regularization(
        find_first_excluded_row(pair_counts, context_size), input_decay, output_decay, period
    )


def compute_weight_decay(pair_counts: NDArray[np.float64], overdispersion: float) -> float:
    """Returns a decay that suppresses associations which are no stronger than their sampling noise.

    The relative standard error of a word's context distribution is the inverse square root of its number of
    independent pairs. The decay is proportional to the geometric mean of that over all tokens.
    """
    counts = pair_counts[pair_counts > 0]
    typical_count = np.exp(np.average(np.log(counts), weights=counts))
    return min(MAX_WEIGHT_DECAY, DECAY_PER_STANDARD_ERROR * float(np.sqrt(overdispersion / typical_count)))


def find_first_excluded_row(pair_counts: NDArray[np.float64], context_size: float) -> int:
    """Returns the first row from which on a target's own copies are excluded from its context.

    The rows before it are so frequent that a context often has them by chance. Their absence would then
    reveal the target.
    """
    is_frequent = pair_counts * context_size > MAX_CHANCE_COPIES * pair_counts.sum()
    return int(np.flatnonzero(is_frequent).max(initial=0)) + 1
