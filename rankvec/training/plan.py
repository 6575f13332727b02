"""Computes the training plan: all that the kernels read, except for the corpus and the parameters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.dataset import Dataset
from rankvec.search.context_weights import ContextWeights, compute_context_weights
from rankvec.settings import TrainConfig
from rankvec.training._tables import build_huffman_paths
from rankvec.training.kernel_config import KernelConfig, create_kernel_config
from rankvec.training.parameters import get_max_offset
from rankvec.training.rules.batching import choose_batch_shape, choose_local_rows, compute_round_damping
from rankvec.training.rules.optimizers import create_optimizer
from rankvec.training.rules.regularization import choose_regularization
from rankvec.training.rules.samplers import Sampler, create_sampler
from rankvec.training.rules.subsampling import compute_keep_probabilities, create_token_table
from rankvec.training.rules.target_weights import compute_target_weights
from rankvec.training.rules.warm_start import WarmStartState

MAX_SIGMOID_SLOPE = 0.25


@dataclass(frozen=True, eq=False)
class UpdatePlan:
    """How the rows of one matrix are updated."""

    rate_scales: NDArray[np.float32]  # each row's multiple of the learning rate
    cumulative_rates: NDArray[np.float32]  # each row's rate scale times its number of updates in an epoch
    local_row_count: int  # see `choose_local_rows`
    tier_ends: list[int]


@dataclass(frozen=True, eq=False)
class SamplingPlan:
    """The part of a plan for negative sampling."""

    updates: UpdatePlan  # of the output vectors
    sampler: Sampler
    target_weights: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class TreePlan:
    """The part of a plan for hierarchical softmax. `build_huffman_paths` defines the paths."""

    updates: UpdatePlan  # of the nodes' vectors
    path_starts: NDArray[np.int64]
    path_branches: NDArray[np.uint32]
    max_depth: int


@dataclass(frozen=True, eq=False)
class Plan:
    config: KernelConfig
    tokens: NDArray[np.uint32]  # see `create_token_table`
    context_weights: ContextWeights
    input_updates: UpdatePlan
    sampling: SamplingPlan | None
    tree: TreePlan | None

    @property
    def untrained_loss(self) -> float:
        """An upper bound on an example's loss while all scores are zero."""
        terms: float = self.tree.max_depth if self.tree else 0
        if self.sampling:
            terms += self.config.negative + float(self.sampling.target_weights.max())
        return float(terms * max(1, 0.5 / self.config.zolu_slope if self.config.uses_zolu else 0))


def create_plan(
    dataset: Dataset, settings: TrainConfig, thread_count: int, warm_start: WarmStartState | None = None
) -> Plan:
    planner = _Planner(dataset, settings, thread_count, warm_start)
    return Plan(
        config=planner.create_config(),
        tokens=create_token_table(dataset.row_of_id, planner.keep_probabilities),
        context_weights=compute_context_weights(settings, get_max_offset(settings)),
        input_updates=planner.plan_input_updates(),
        sampling=planner.plan_sampling() if settings.negative else None,
        tree=planner.plan_tree() if settings.hs else None,
    )


class _Planner:
    """Holds the statistics that the parts of a plan share. A position is a token that subsampling keeps."""

    def __init__(
        self, dataset: Dataset, settings: TrainConfig, thread_count: int, warm_start: WarmStartState | None
    ) -> None:
        self._dataset, self._settings, self._warm_start = dataset, settings, warm_start
        self._thread_count = thread_count
        self._context_size = _estimate_context_size(dataset, settings)
        has_line_limit = settings.cbow and not settings.window
        self._optimizer = optimizer = create_optimizer(
            settings, 1 if has_line_limit else self._context_size, int(np.count_nonzero(dataset.occurrences))
        )
        self._counts = dataset.vocabulary.counts
        # A threshold below the mean frequency would discard tokens of every word, without balancing them.
        min_sample = 1 / len(self._counts) if settings.sample and optimizer.is_regularized else 0
        self.keep_probabilities = compute_keep_probabilities(self._counts, max(settings.sample, min_sample))

        position_counts = dataset.occurrences * self.keep_probabilities
        self._frequencies = position_counts / position_counts.sum()
        self._examples_per_position = 1 if settings.cbow else self._context_size
        self._example_count = position_counts.sum() * self._examples_per_position  # in an epoch

        # An update also counts the positions in the earlier corpora.
        earlier_counts = warm_start.earlier_counts if warm_start else 0
        self._kept_counts = (dataset.occurrences + earlier_counts) * self.keep_probabilities
        self._run_counts = self._kept_counts * float(settings.iter)
        self._squared_vector_scale = warm_start.vector_scale**2 if warm_start else 1

        input_scales = optimizer.compute_rate_scales(optimizer.input_gain, self._run_counts)
        collision_rate = float(self._frequencies**2 @ input_scales)
        self._shape = choose_batch_shape(dataset, settings, thread_count, self._context_size, collision_rate)

    def create_config(self) -> KernelConfig:
        regularization = choose_regularization(
            self._dataset, self._settings, self._kept_counts, self._context_size, self._warm_start
        )
        return create_kernel_config(self._settings, self._shape, regularization)

    def plan_input_updates(self) -> UpdatePlan:
        rate_scales = self._optimizer.compute_rate_scales(self._optimizer.input_gain, self._run_counts)
        if self._warm_start:
            rate_scales *= self._warm_start.compute_rate_scales(
                self._dataset.occurrences, self._settings.freeze
            )
        return self._plan_updates(rate_scales, self._frequencies, self._squared_vector_scale)

    def plan_sampling(self) -> SamplingPlan:
        settings, warm_start = self._settings, self._warm_start
        rate_scales = self._optimizer.compute_rate_scales(self._optimizer.output_gain, self._run_counts)
        if warm_start and warm_start.has_outputs:
            rate_scales *= warm_start.compute_rate_scales(self._dataset.occurrences, settings.freeze)
        noise_counts = warm_start.compute_noise_counts(self._counts) if warm_start else self._counts
        return SamplingPlan(
            self._plan_updates(rate_scales, self._frequencies, 1 / self._squared_vector_scale),
            create_sampler(settings, noise_counts),
            compute_target_weights(settings, len(self._counts)),
        )

    def plan_tree(self) -> TreePlan:
        path_starts, path_branches = build_huffman_paths(self._counts)
        depths = np.diff(path_starts)
        node_run_counts, node_frequencies = (
            np.bincount(path_branches >> 1, np.repeat(word_values, depths)).astype(np.float64)
            for word_values in (self._run_counts, self._frequencies)
        )
        rate_scales = self._optimizer.compute_rate_scales(self._optimizer.output_gain, node_run_counts)
        updates = self._plan_updates(rate_scales, node_frequencies, 1 / self._squared_vector_scale)
        return TreePlan(updates, path_starts, path_branches, int(depths.max()))

    def _plan_updates(
        self, rate_scales: NDArray[np.float32], frequencies: NDArray[np.float64], norm_correction: float
    ) -> UpdatePlan:
        """`frequencies` has the probability that a position updates each row. Modifies `rate_scales`.

        `norm_correction` compensates for the norm of an update's initial vectors, so that the scores change
        as fast as in other runs.
        """
        settings = self._settings
        relative_slope = settings.zolu_slope / MAX_SIGMOID_SLOPE if settings.activation == "zolu" else 1
        rate_scales *= compute_round_damping(
            frequencies * rate_scales * relative_slope, self._shape, self._examples_per_position
        )
        lock_free_thread_count = 1 if settings.repeatable else self._thread_count
        return UpdatePlan(
            rate_scales * np.float32(norm_correction),
            (rate_scales * frequencies * self._example_count).astype(np.float32),
            *choose_local_rows(frequencies, self._shape, lock_free_thread_count, settings.size),
        )


def _estimate_context_size(dataset: Dataset, settings: TrainConfig) -> float:
    """Returns the approximate mean number of context words of a position."""
    context_size: float
    if settings.context == "left":
        mean_window = settings.window if settings.cbow else (settings.window + 1) / 2
        context_size = min(mean_window, max(1, dataset.lines.typical / 2))
    elif settings.window:
        context_size = settings.window + 1
    else:
        max_line_errors = create_optimizer(settings).max_line_errors
        context_size = min(get_max_offset(settings), max_line_errors, max(1, dataset.lines.typical - 1))
    return min(context_size, dataset.lines.longest - 1)
