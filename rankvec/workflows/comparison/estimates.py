"""Estimates each word's change and its noise floor from the aligned vectors of resamples.

Let u and v be a word's unit vectors in the two samples of a resample, or zero in a sample that lacks it. For
each corpus, the mean m is that of (u + v) / 2 over the resamples, and the reliability r is that of u · v.

    change = 1 - m_a · m_b        the mean cosine distance between a sample of A and one of B
    noise  = 1 - sqrt(r_a r_b)    its expected value for an unchanged word, even if r_a and r_b differ

A resample's deviation (u - v) / 2 is distributed like the sampling error of m. Its product with the gradient
of change - noise therefore gives that difference's standard error, by the delta method. For an unchanged word
the estimate is about sqrt(2) times too large, so fewer words are reported than CONFIDENCE allows.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankvec.tasks.alignment import Matrix

type Floats = NDArray[np.float32]
CONFIDENCE = 0.99
MIN_RELIABILITY = 1e-3  # keeps the ratio of two reliabilities finite


class ResampleStatistics:
    """Collects the resamples of one corpus."""

    def __init__(self, resample_count: int, word_count: int, size: int) -> None:
        self.mean = np.zeros((word_count, size), np.float32)
        self.deviations = np.zeros((resample_count, word_count, size), np.float16)
        self.cosines = np.zeros((resample_count, word_count), np.float32)

    def add_resample(self, index: int, first: Matrix, second: Matrix) -> None:
        self.mean += (first + second) / (2 * len(self.cosines))
        self.deviations[index] = (first - second) / 2
        self.cosines[index] = np.vecdot(first, second)

    def get_reliabilities(self) -> Floats:
        return np.asarray(self.cosines.mean(axis=0).clip(0, 1))

    def find_measurable_words(self) -> NDArray[np.bool_]:
        """Returns whether each word has a vector in both samples of at least half of the resamples."""
        return np.asarray(2 * np.count_nonzero(self.cosines, axis=0) >= len(self.cosines))

    def estimate_variance(self, other: ResampleStatistics) -> Floats:
        """Returns this corpus's contribution to the variance of change - noise."""
        own, others = (np.maximum(side.get_reliabilities(), MIN_RELIABILITY) for side in (self, other))
        ratios = others / own
        gradients = np.sqrt(ratios)[:, None] * self.mean - other.mean
        sampling_variance = np.mean([np.vecdot(gradients, rows) ** 2 for rows in self.deviations], axis=0)
        reliability_variance = self.cosines.var(axis=0, ddof=1) / len(self.cosines)
        return np.asarray(sampling_variance + ratios / 4 * reliability_variance)


class ChangeEstimates(NamedTuple):
    change: Floats
    low: Floats
    high: Floats
    noise: Floats
    ranking: NDArray[np.int64]  # the indices of the measurable words, most changed first


def estimate_changes(a: ResampleStatistics, b: ResampleStatistics) -> ChangeEstimates:
    """Words with `low` above `noise` rank by the ratio of the two, and the others by their t statistic."""
    change = 1 - np.vecdot(a.mean, b.mean)
    noise = 1 - np.sqrt(a.get_reliabilities() * b.get_reliabilities())
    standard_error = np.sqrt(a.estimate_variance(b) + b.estimate_variance(a))
    margin = _compute_t_quantile((1 + CONFIDENCE) / 2, 2 * len(a.cosines)) * standard_error
    low, high = np.clip([change - margin, change + margin], 0, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        order = np.lexsort(((noise - change) / standard_error, -np.fmax(low / noise, 1)))
    is_measurable = a.find_measurable_words() & b.find_measurable_words()
    return ChangeEstimates(change, low, high, noise, order[is_measurable[order]])


def _compute_t_quantile(probability: float, degrees_of_freedom: int) -> float:
    """Returns a quantile of Student's t distribution, from three terms of its Cornish-Fisher expansion."""
    z = NormalDist().inv_cdf(probability)
    first_term = (z**3 + z) / (4 * degrees_of_freedom)
    return z + first_term + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * degrees_of_freedom**2)
