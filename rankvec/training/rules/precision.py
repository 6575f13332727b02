"""Decides when a run trains on packed rows; see training/packing.py.

A run starts on floats, because its initial values are only a few units large. The values are examined at
fixed points of each epoch, and once they suit the packed range, the rest of the epoch is packed. A checkpoint
does not record that choice: its values are all multiples of the unit exactly if they were packed.
"""

from dataclasses import dataclass

import numpy as np

from rankvec.corpus.dataset import Dataset
from rankvec.settings import TrainConfig
from rankvec.training.parameters import Parameters
from rankvec.training.plan import Plan

PACKED_LIMIT = 1 << 15  # units
UNIT = 2.0**-11
SGD_CBOW_UNIT = 2.0**-10  # word2vec's input vectors grow larger in CBOW
MIN_SIZE = 32  # fewer values have more magnitude each, and fit one or two cache lines as floats
MIN_TOKENS = 250_000  # in an epoch; packing a shorter one saves no noticeable time
MIN_TOKENS_PER_WORD = 16  # so that the conversions cost less than they save
MAX_DECAY_WEIGHT = 2  # of a term of an update; the kernels' packed factors saturate above this
SAMPLE_ROW_COUNT = 256
MIN_TYPICAL_UNITS = 32  # the standard deviation of the leading rows of each matrix
FIRST_CHECK_DIVISOR = 32  # the values are examined after this fraction of an epoch, twice that, and so on


def choose_packed_unit(dataset: Dataset, settings: TrainConfig, plan: Plan) -> float:
    """Returns 0 if the run is too short to gain, or has a method whose weights can exceed 1."""
    config, counts = plan.config, dataset.vocabulary.counts
    decay = max(config.input_decay, config.output_decay) * config.decay_period
    can_pack = (
        settings.size >= MIN_SIZE
        and counts.sum() >= max(MIN_TOKENS, MIN_TOKENS_PER_WORD * len(counts))
        and (
            config.slides_window or (not settings.cbow and decay * 2 * config.max_offset <= MAX_DECAY_WEIGHT)
        )
        and settings.context_weights != "learned"
        and settings.objective != "adaptive"
        and (plan.tree is None or settings.alpha * plan.tree.updates.rate_scales.max() <= 1)
        and (plan.sampling is None or plan.sampling.target_weights.max() <= 1)
    )
    if not can_pack:
        return 0
    return SGD_CBOW_UNIT if settings.optimizer == "sgd" and settings.cbow else UNIT


@dataclass(frozen=True)
class PackingSchedule:
    unit: float
    chunks_per_epoch: int
    slot_count: int

    def find_next_check(self, chunk_count: int) -> int:
        """Returns the first number of chunks above `chunk_count` at which the values are examined."""
        check = self.slot_count * max(1, self.chunks_per_epoch // (FIRST_CHECK_DIVISOR * self.slot_count))
        while check <= chunk_count:
            check *= 2
        return min(check, self.chunks_per_epoch)

    def should_pack(self, model: Parameters, chunk_count: int, thread_count: int) -> bool:
        """Returns whether the epoch continues on packed rows after `chunk_count` chunks."""
        samples = [
            matrix[:SAMPLE_ROW_COUNT, : model.size] / np.float32(self.unit)
            for matrix in model.get_matrices().values()
        ]
        if chunk_count and all((sample == np.rint(sample)).all() for sample in samples):
            return True
        return (
            (not chunk_count or chunk_count == self.find_next_check(chunk_count - 1))
            and all(sample.std(dtype=np.float64) >= MIN_TYPICAL_UNITS for sample in samples)
            and model.has_valid_values(thread_count, self.unit * PACKED_LIMIT / 2)
        )
