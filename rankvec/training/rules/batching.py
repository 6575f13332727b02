"""Chooses how much work a thread does between its writes to the shared model.

Larger batches are faster, but their gradients are computed from staler values. Too many stale updates of
one row overshoot together, so batches shrink with more threads, a higher rate or a few dominant words.
kernels/state.pxd defines the terms position, lane, strip, batch, block and slot.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.dataset import Dataset
from rankvec.settings import TrainConfig
from rankvec.training._tables import MERGE_TIER_COUNT
from rankvec.training.rules.samplers import can_train_in_blocks
from rankvec.training.schedule import MAX_CHUNK_PAGES, count_page_chunks

DEFAULT_BLOCK_SIZE = 24  # examples; a multiple of the three that are scored together
MAX_SMALL_POOL_DRAWS = 8
SMALL_POOL_CBOW_BLOCK_SIZE = 12  # more examples would update the pool's rows too much, and lower accuracy
SMALL_POOL_SKIPGRAM_BLOCK_SIZE = 48  # its updates are smaller, and more pairs amortize a block's fixed cost
TREE_BLOCK_POSITIONS = 3  # so that the rows of their paths stay in the L1 cache
MAX_TREE_BATCH_POSITIONS = 96  # in a larger batch, a tree's root would exceed MAX_MISSED_UPDATES
STRIP_LENGTH = 8  # so that a batch's vectors stay in the L2 cache
SLIDING_STRIP_LENGTH = 16  # or -window if that is more, because a strip also reads and writes one window
# A collision rate is a mean over the corpus. It is far higher within a page if the lines are sorted by topic,
# so a sliding strip is long only if its batch mixes many pages.
SLIDING_STRIP_LENGTH_PER_PAGE = 2
STALENESS_LIMIT = 0.5
WHOLE_LINE_STALENESS_LIMIT = 0.125  # with few items all contexts are similar, so their updates are correlated

MAX_SLOT_COUNT = 8
REPEATABLE_STRIP_SCALE = 2  # longer strips have fewer deferred updates per position
MAX_ROUND_UPDATES = 32  # of a row, at the sigmoid's slope and a rate scale of 1; more lower its rate

MAX_LOCAL_ROWS = 1024
MAX_LOCAL_BYTES = 1 << 24  # of one matrix, over all threads
MISSED_UPDATES_PER_MERGE = 16  # by the other threads, of a row that has a thread-local copy
MAX_MISSED_UPDATES = 128  # in one batch; if a row has more, as a tree's root may, no row is copied


@dataclass(frozen=True)
class BatchShape:
    lane_count: int
    strip_length: int
    block_size: int
    slot_count: int = 1

    @property
    def position_count(self) -> int:
        return self.lane_count * self.strip_length


@dataclass(frozen=True)
class UpdateCollisionRates:
    """The statistics of a corpus that determine how often concurrent updates affect the same row."""

    context_size: float  # the mean number of context words of a position
    collision_rate: float  # the probability that two positions have the same word, weighted by rate scale
    deferred_line_length: float = 0  # the positions whose errors a lane defers; see kernels/whole_lines.pxd
    chunk_page_count: int = MAX_CHUNK_PAGES

    def compute_max_stale_positions(self, settings: TrainConfig) -> float:
        """Returns how many positions all threads together may train before they see each other's updates."""
        limit = WHOLE_LINE_STALENESS_LIMIT if self.deferred_line_length else STALENESS_LIMIT
        return limit / max(settings.alpha * self.context_size * self.collision_rate, 1e-12)


def choose_batch_shape(
    dataset: Dataset, settings: TrainConfig, thread_count: int, context_size: float, collision_rate: float
) -> BatchShape:
    """`UpdateCollisionRates` defines the last two parameters."""
    deferred_line_length = dataset.lines.typical if settings.cbow and settings.window == 0 else 0
    page_count = dataset.token_cache.page_count
    chunk_page_count = -(-page_count // count_page_chunks(page_count))
    collisions = UpdateCollisionRates(context_size, collision_rate, deferred_line_length, chunk_page_count)
    if settings.repeatable:
        return _compute_repeatable_shape(settings, page_count, collisions)
    return compute_batch_shape(settings, thread_count, collisions)


def compute_batch_shape(
    settings: TrainConfig, worker_count: int, collisions: UpdateCollisionRates
) -> BatchShape:
    """Returns the largest shape that `worker_count` concurrent workers can train without overshooting."""
    if not can_train_in_blocks(settings):
        return BatchShape(1, 1, 1)
    examples_per_position = 1 if settings.cbow else collisions.context_size
    max_positions = collisions.compute_max_stale_positions(settings) / worker_count
    max_strip_length = _choose_max_strip_length(settings, collisions.chunk_page_count)
    position_count = max(1, min(max_positions, max_strip_length * DEFAULT_BLOCK_SIZE / examples_per_position))
    block_size = _choose_block_size(settings)
    max_lanes = max_positions / max(1, collisions.deferred_line_length)
    lane_count = max(1, int(min(position_count, max_lanes, block_size / examples_per_position + 0.5)))
    if not settings.negative:
        if has_sliding_window(settings):
            lane_count = min(lane_count, max(1, MAX_TREE_BATCH_POSITIONS // max_strip_length))
        block_size = max(2, min(DEFAULT_BLOCK_SIZE, round(TREE_BLOCK_POSITIONS * examples_per_position)))
    strip_length = int(min(max_strip_length, position_count / lane_count))
    return BatchShape(lane_count, strip_length, block_size)


def has_sliding_window(settings: TrainConfig) -> bool:
    """Returns whether all words of a window have the same weight; see kernels/sliding_windows.pxd."""
    is_unweighted = settings.context == "both" and settings.context_weights != "learned"
    return settings.cbow and settings.window > 0 and is_unweighted


def _choose_max_strip_length(settings: TrainConfig, chunk_page_count: int) -> int:
    length = STRIP_LENGTH * (REPEATABLE_STRIP_SCALE if settings.repeatable else 1)
    if not has_sliding_window(settings):
        return length
    if not (settings.hs and settings.negative):  # a pool needs many lanes, and a tree a small batch
        length = max(SLIDING_STRIP_LENGTH, settings.window)
    return min(length, SLIDING_STRIP_LENGTH_PER_PAGE * chunk_page_count)


def _choose_block_size(settings: TrainConfig) -> int:
    draw_count = settings.negative * settings.max_trials
    if draw_count <= MAX_SMALL_POOL_DRAWS and settings.cbow:
        return SMALL_POOL_CBOW_BLOCK_SIZE
    if 0 < draw_count <= MAX_SMALL_POOL_DRAWS and not settings.hs:
        return SMALL_POOL_SKIPGRAM_BLOCK_SIZE
    return DEFAULT_BLOCK_SIZE


def _compute_repeatable_shape(
    settings: TrainConfig, page_count: int, collisions: UpdateCollisionRates
) -> BatchShape:
    """Returns a shape that does not depend on the thread count."""
    serial_shape = compute_batch_shape(settings, 1, collisions)
    if serial_shape.block_size == 1:  # each example depends on the previous update, so training is serial
        return serial_shape
    # A slot keeps at least a quarter of the serial batch size.
    max_slots = 4 * collisions.compute_max_stale_positions(settings) / serial_shape.position_count
    slot_count = 2 ** int(np.log2(min(max(2, max_slots), MAX_SLOT_COUNT, page_count)))
    return replace(compute_batch_shape(settings, slot_count, collisions), slot_count=slot_count)


def compute_round_damping(
    update_weights: NDArray[np.float64], shape: BatchShape, examples_per_position: float
) -> NDArray[np.float64]:
    """Returns a factor of each row's rate, which averages a repeatable round's updates if they are many.

    All updates of a round are computed from the same values, so their sum could overshoot. `update_weights`
    has each row's expected update per position. Skip-gram's examples count half, as does its default rate.
    """
    if shape.slot_count == 1:
        return np.ones_like(update_weights)
    round_updates = (
        update_weights * max(1, examples_per_position / 2) * shape.position_count * shape.slot_count
    )
    return MAX_ROUND_UPDATES / np.maximum(round_updates, MAX_ROUND_UPDATES)


def choose_local_rows(
    frequencies: NDArray[np.float64], shape: BatchShape, thread_count: int, size: int
) -> tuple[int, list[int]]:
    """Returns how many leading rows each thread copies, and how many it merges every 1, 2, 4, ... batches.

    `frequencies` has the probability that a position updates each row. See kernels/thread_local_rows.pxd.
    """
    row_count = min(len(frequencies), MAX_LOCAL_ROWS, MAX_LOCAL_BYTES // (8 * size * thread_count))
    concurrent_positions = shape.position_count * (thread_count - 1)  # of other threads, during a batch
    if not 0 < frequencies.max() * concurrent_positions <= MAX_MISSED_UPDATES or shape.position_count == 1:
        row_count = 0
    missed_updates = np.maximum.accumulate(frequencies[:row_count][::-1]) * concurrent_positions
    return row_count, [
        int((missed_updates * 2 ** (tier + 1) > MISSED_UPDATES_PER_MERGE).sum())
        for tier in range(MERGE_TIER_COUNT)
    ]
