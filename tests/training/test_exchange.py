"""The encoding of the processes' deltas, and the factors by which they are merged."""

import numpy as np
import pytest

from rankvec.training.parallel._deltas import add_bfloat16, encode_deltas, merge_deltas


def exchange_rows(replicas, synchronized_replicas, cumulative_rates):
    """Each argument but the last has a matrix for each process."""
    process_count, row_count, size = synchronized_replicas.shape
    messages = np.empty((process_count, row_count, size + 1), np.uint16)
    sums = np.zeros_like(messages[0])
    for rows, synchronized_rows, message in zip(replicas, synchronized_replicas, messages, strict=True):
        encode_deltas(rows, synchronized_rows, message)
        add_bfloat16(message.tobytes(), sums.reshape(-1).view(np.uint8))
    for arrays in zip(replicas, synchronized_replicas, messages, strict=True):
        merge_deltas(*arrays, sums, np.array(cumulative_rates, np.float32), 1, process_count)


def test_small_deltas_are_summed_and_large_ones_averaged():
    replicas = np.eye(8, dtype=np.float32)[:, None].repeat(4, axis=1)  # orthogonal deltas
    exchange_rows(replicas, np.zeros_like(replicas), [0, 1e-3, 10, 1e30])
    between = (1 - np.exp(-1)) / (8 * (1 - np.exp(-1 / 8)))
    np.testing.assert_allclose(replicas.T, np.tile([[1], [1], [between], [1 / 8]], (8, 1, 8)), rtol=1e-3)


@pytest.mark.parametrize("size", [3, 16, 40])
def test_equal_deltas_overshoot_by_at_most_half(size):
    replicas = np.ones((8, 1, size), np.float32)
    exchange_rows(replicas, np.zeros_like(replicas), [0])
    np.testing.assert_allclose(replicas, 1.5, rtol=0.01)


def test_the_rounding_error_of_a_delta_is_sent_later_and_padding_is_unchanged():
    expected = np.random.default_rng(0).normal(size=(5, 20)).astype(np.float32)
    replicas, synchronized_replicas = np.zeros((2, 5, 32), np.float32), np.zeros((2, 5, 20), np.float32)
    replicas[0, :, :20] = expected
    exchange_rows(replicas, synchronized_replicas, [0] * 5)
    assert 1e-4 < abs(replicas[1, :, :20] / expected - 1).max() <= 2**-8
    exchange_rows(replicas, synchronized_replicas, [0] * 5)
    assert abs(replicas[:, :, :20] / expected - 1).max() <= 2**-15
    assert np.array_equal(*synchronized_replicas) and not replicas[:, :, 20:].any()
