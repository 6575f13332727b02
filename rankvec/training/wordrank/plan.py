"""The sampling distributions and per-row learning rates of WordRank. docs/methods.md justifies them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.training._tables import build_alias_table
from rankvec.training.simd import load_kernels
from rankvec.training.wordrank.cooccurrence import Cooccurrences

MAX_POSITIVE_GRADIENT = 2.0
# Exponents of a row's total weight
WORD_POWER = 0.6
POOL_POWER = 0.75
RATE_POWER = -0.4
MAX_RATE_SCALE = 2.2  # of a row of weight 1 or less; makes -alpha 0.05 a good rate


@dataclass(frozen=True, eq=False)
class WordRankPlan:
    counts: Cooccurrences
    phi: float  # the paper's alpha
    rho: float  # the paper's beta
    max_positive_gradient: float  # per cell; one rare negative in the pool could make it very large
    word_table: NDArray[np.uint32]
    word_weights: NDArray[np.float32]  # correct for words not being drawn in proportion to row weight
    pool_table: NDArray[np.uint32]
    importance_weights: NDArray[np.float32]  # of each context, which make sums over a pool unbiased
    rate_scales: NDArray[np.float32]  # of each row's learning rate, in both matrices


def create_wordrank_plan(counts: Cooccurrences, phi: float, rho: float) -> WordRankPlan:
    weights = counts.row_weights
    word_probabilities = _normalize_weights(weights**WORD_POWER)
    pool_probabilities = _normalize_weights(weights**POOL_POWER)
    pool_size = load_kernels("rankvec.training.wordrank").CONTEXTS_PER_POOL
    rate_scales = MAX_RATE_SCALE / phi * np.maximum(weights, 1) ** RATE_POWER
    return WordRankPlan(
        counts=counts,
        phi=phi,
        rho=rho,
        max_positive_gradient=MAX_POSITIVE_GRADIENT,
        word_table=build_alias_table(word_probabilities),
        word_weights=_divide_by_probabilities(_normalize_weights(weights), word_probabilities),
        pool_table=build_alias_table(pool_probabilities),
        importance_weights=_divide_by_probabilities(1 / pool_size, pool_probabilities),
        rate_scales=rate_scales.astype(np.float32),
    )


def _normalize_weights(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return weights / float(weights.sum())


def _divide_by_probabilities(
    values: NDArray[np.float64] | float, probabilities: NDArray[np.float64]
) -> NDArray[np.float32]:
    """Returns `values / probabilities`, with 0 for the words that are never drawn."""
    return (values / np.where(probabilities > 0, probabilities, np.inf)).astype(np.float32)
