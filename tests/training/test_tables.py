"""The parts of a plan: the alias table, the tree, target weights, the schedule and the blend."""

import heapq

import numpy as np
import pytest

from rankvec.settings import create_config
from rankvec.training._tables import build_alias_table, build_huffman_paths, draw_words, fill_uniform
from rankvec.training.blend import DIRECT_WEIGHT, MAPPED_WEIGHT, iterate_blended_blocks
from rankvec.training.rules.batching import UpdateCollisionRates, choose_local_rows, compute_batch_shape
from rankvec.training.rules.optimizers import create_optimizer
from rankvec.training.rules.samplers import compute_noise_weights
from rankvec.training.rules.target_weights import compute_target_weights
from rankvec.training.schedule import PageSchedule, count_page_chunks


def generate_descending_counts(seed):
    random = np.random.default_rng(seed)
    return np.append(random.integers(50), -np.sort(-random.zipf(1.5, random.integers(2, 300)))).astype(
        np.int64
    )


@pytest.mark.parametrize(
    ("word_count", "reference_count"), [(1000, 5000), (20_000, 5000), (40_000, 10_000), (10**7, 16_000)]
)
def test_the_rarity_scale_grows_with_a_large_vocabulary_up_to_a_limit(word_count, reference_count):
    counts = np.array([1, 1000, 10**6], np.float64)
    scales = create_optimizer(create_config(), 6, word_count).compute_rate_scales(1, counts)
    np.testing.assert_allclose(scales, np.minimum(4.8, (reference_count / counts) ** 0.4), rtol=1e-6)


@pytest.mark.parametrize("power", [0.75, 0, 1, -1, 40, -1e300, 1e300])
def test_the_alias_table_holds_exactly_the_noise_distribution(power):
    for seed in range(30):
        weights = compute_noise_weights(generate_descending_counts(seed), power)
        table = build_alias_table(weights)
        keep_probabilities = table[:, 0] / 2**32
        probabilities = (
            keep_probabilities + np.bincount(table[:, 1], 1 - keep_probabilities, len(table))
        ) / len(table)
        assert probabilities[0] == 0
        np.testing.assert_allclose(probabilities, weights / weights.sum(), atol=1e-8)


def test_draws_follow_count_to_the_power():
    counts = np.array([0, 1000, 300, 50, 50, 5])
    drawn = draw_words(build_alias_table(compute_noise_weights(counts, 0.75)), 200_000, seed=3)
    np.testing.assert_allclose(
        np.bincount(drawn) / len(drawn), counts**0.75 / (counts**0.75).sum(), rtol=0.06
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_tree_is_an_optimal_prefix_code(seed):
    counts = generate_descending_counts(seed)
    starts, branches = build_huffman_paths(counts)
    heap, best_cost = sorted(counts.tolist()), 0
    while len(heap) > 1:
        joined = heapq.heappop(heap) + heapq.heappop(heap)
        best_cost += joined
        heapq.heappush(heap, joined)
    assert counts @ np.diff(starts) == best_cost

    node_at = {}
    codes = set()
    for path in np.split(branches, starts[1:-1]):
        bits = tuple(path % 2)
        codes.add(bits)
        for depth, branch in enumerate(path):
            assert node_at.setdefault(bits[:depth], branch >> 1) == branch >> 1
    assert len(codes) == len(counts)
    assert not codes & node_at.keys()
    assert sorted(node_at.values()) == list(range(len(counts) - 1))
    weights = np.bincount(branches, np.repeat(counts, np.diff(starts)))
    assert (weights[0::2] <= weights[1::2]).all()


def test_initial_values_are_uniform_and_the_padding_is_unchanged():
    rows = np.zeros((2000, 16), np.float32)
    fill_uniform(rows[:, :10], 0.05, seed=1)
    np.testing.assert_allclose(
        np.quantile(rows[:, :10], [0, 0.25, 0.5, 1]), [-0.05, -0.025, 0, 0.05], atol=2e-3
    )
    assert not rows[:, 10:].any()


@pytest.mark.parametrize("word_count", [3, 50, 66_000, 20_000_000])
@pytest.mark.parametrize("flags", [{}, {"optimizer": "sgd"}, {"rank_phi": 1e9}, {"rank_phi": 0.01}], ids=str)
def test_target_weights_are_positive_and_fall_with_the_trials(word_count, flags):
    weights = compute_target_weights(create_config(max_trials=200, **flags), word_count)
    assert np.isfinite(weights).all()
    assert (weights > 0).all()
    assert (np.diff(weights) <= 0).all()
    assert weights[-1] < weights[0]


def test_scaled_target_weights_do_not_depend_on_the_vocabulary():
    np.testing.assert_array_equal(
        compute_target_weights(create_config(), 50), compute_target_weights(create_config(), 20_000_000)
    )


@pytest.mark.parametrize("page_count", [1, 2, 6, 63, 64, 1000, 3613])
def test_an_epoch_takes_each_page_once_while_the_rate_falls_evenly(page_count):
    settings = create_config(iter=2, alpha=0.05)
    schedule = PageSchedule(settings, count_page_chunks(page_count), page_count, seed=1)
    epochs = [
        [schedule.get_chunk(epoch, index) for index in range(schedule.chunks_per_epoch)] for epoch in range(2)
    ]
    for chunks in epochs:
        assert sorted(page for chunk in chunks for page in chunk.pages) == list(range(page_count))
    assert len({chunk.seed for chunks in epochs for chunk in chunks}) == 2 * schedule.chunks_per_epoch
    assert [epochs[0][0].first_rate, epochs[1][0].first_rate, epochs[1][-1].last_rate] == pytest.approx(
        [0.05, 0.025, 0.05e-4]
    )


def test_batches_shrink_with_more_threads_and_with_dominant_words():
    def get_position_count(thread_count, overlap):
        return compute_batch_shape(
            create_config(), thread_count, UpdateCollisionRates(6, overlap)
        ).position_count

    assert get_position_count(2, 3e-4) > get_position_count(128, 3e-4) > get_position_count(128, 0.5) == 1


def blend_in_place(inputs, outputs, counts):
    """Prepends a row for </s> to each array, and checks that the blend does not change it."""
    arrays = [np.concatenate([np.ones_like(array[:1]), array]) for array in (inputs, outputs, counts)]
    blended = np.concatenate([rows for _, rows in iterate_blended_blocks(*arrays)])
    assert (blended[0] == 1).all()
    inputs[:] = blended[1:]


def test_blending_follows_its_formula():
    random = np.random.default_rng(0)
    inputs, noise = random.normal(0.3, 1, (2, 6000, 30)).astype(np.float32)
    outputs = inputs[:, ::-1] + noise
    counts = random.integers(1, 1000, 6000)

    def normalize_rows(rows):
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    centred_inputs, centred_outputs = (
        normalize_rows(normalize_rows(rows) - np.average(normalize_rows(rows), 0, counts**0.5))
        for rows in (inputs, outputs)
    )
    roots = counts[:, None] ** 0.25
    mapped = normalize_rows(
        centred_outputs @ np.linalg.lstsq(centred_outputs * roots, centred_inputs * roots, rcond=None)[0]
    )
    expected = (
        normalize_rows(centred_inputs + DIRECT_WEIGHT * centred_outputs + MAPPED_WEIGHT * mapped)
        * np.linalg.norm(inputs, axis=1)[:, None]
    )
    blend_in_place(inputs, outputs, counts)
    np.testing.assert_allclose(inputs, expected, atol=1e-3)


def test_blending_keeps_rows_that_equal_the_mean_direction():
    inputs = np.array([[2], [3], [4], [5]], np.float32)
    blend_in_place(inputs, np.zeros_like(inputs), np.ones(4, np.int64))
    assert inputs.tolist() == [[2], [3], [4], [5]]


def test_two_threads_keep_local_copies_of_the_top_of_a_tree():
    shape = compute_batch_shape(create_config(hs=True, negative=0), 2, UpdateCollisionRates(6, 3e-4))
    assert choose_local_rows(0.5 ** np.arange(20), shape, thread_count=2, size=100)[0] == 20
