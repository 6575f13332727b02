"""Computes the blend: a weighted sum of each word's input and output vectors.

The output vector is added twice. Added directly, it makes words that co-occur more similar. Mapped into
the input space by least squares, it is a second estimate of the input vector, with independent noise.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rankvec.blas import use_one_blas_thread
from rankvec.rows import compute_row_norms, invert_norms, iterate_row_blocks, normalize_rows
from rankvec.threads import map_in_threads, run_in_threads

Rows = NDArray[np.float32]
DIRECT_WEIGHT = 0.45
MAPPED_WEIGHT = 0.5
RIDGE = 1e-3  # of the mean variance; keeps the map defined when the output vectors span few dimensions
MIN_FITTED_WORDS = 20_000  # the map is fitted on the most frequent words: this many, or 20 per dimension
MIN_NEW_WORDS = 5  # with fewer, their mean direction would mostly be each word's own direction
HALF_WEIGHT_COUNT = 20  # the new occurrences at which an old word's output vector has half its weight


def iterate_blended_blocks(
    inputs: Rows, outputs: Rows, counts: NDArray[np.int64], thread_count: int = 1
) -> Iterator[tuple[slice, Rows]]:
    """Each row keeps its norm, and row 0 (</s>) its values. A yielded block is not read again."""
    weights, size = _compute_word_weights(counts), inputs.shape[1]
    with use_one_blas_thread():
        input_mean = _compute_mean_direction(inputs, weights, thread_count)
        output_mean = _compute_mean_direction(outputs, weights, thread_count)
        mapping = None
        if len(inputs) - 1 > 2 * size:  # with fewer words, a map would only copy the input vectors
            fitted = inputs[: _get_fitted_word_count(size)]
            mapping = _fit_map(fitted, outputs, input_mean, output_mean, weights, thread_count)

        def blend_block(block: slice) -> tuple[slice, Rows]:
            blended = _centre_rows(inputs[block], input_mean)
            centred_outputs = _centre_rows(outputs[block], output_mean)
            blended += DIRECT_WEIGHT * centred_outputs
            if mapping is not None:
                blended += MAPPED_WEIGHT * normalize_rows(centred_outputs @ mapping)
            norms = compute_row_norms(blended)
            blended *= compute_row_norms(inputs[block]) * invert_norms(norms)
            is_unchanged = (norms[:, 0] == 0) | (np.arange(block.start, block.stop) == 0)
            blended[is_unchanged] = inputs[block][is_unchanged]
            return block, blended

        yield from map_in_threads(blend_block, iterate_row_blocks(inputs), thread_count)


def iterate_aligned_blocks(
    inputs: Rows,
    outputs: Rows,
    file_vectors: Rows,
    counts: NDArray[np.int64],
    is_old: NDArray[np.bool_],
    thread_count: int = 1,
) -> Iterator[tuple[slice, Rows]]:
    """Yields a blend that is aligned with `file_vectors`, the old words' vectors from any trainer's file.

    All output vectors were trained in this run, so the map fitted on the old words also applies to new ones.
    Training moves all input vectors in one common direction, `drift`, which is projected out.
    """
    counts = np.maximum(counts, 0)
    old_weights, new_weights = _compute_word_weights(counts * is_old), _compute_word_weights(counts * ~is_old)
    with use_one_blas_thread():
        old_mean = new_mean = _compute_mean_direction(file_vectors, old_weights, thread_count)
        output_mean = _compute_mean_direction(outputs, old_weights, thread_count)
        if (~is_old).sum() >= MIN_NEW_WORDS:
            new_mean = _compute_mean_direction(inputs, new_weights, thread_count)
        drift = normalize_rows((_compute_mean_direction(inputs, old_weights, thread_count) - old_mean)[None])
        fitted = file_vectors[: _get_fitted_word_count(inputs.shape[1])]
        mapping = _fit_map(fitted, outputs, old_mean, output_mean, old_weights, thread_count)
        residual_norm = max(1 - float(old_mean @ old_mean), 1e-6) ** 0.5

        def align_block(block: slice) -> tuple[slice, Rows]:
            old_rows = np.asarray(
                inputs[block] - (inputs[block] - file_vectors[block]) @ drift.T * drift, np.float32
            )
            mapped = normalize_rows(_centre_rows(outputs[block], output_mean) @ mapping)
            block_counts = counts[block, None].astype(np.float32)
            mapped_weights = MAPPED_WEIGHT * block_counts / (block_counts + HALF_WEIGHT_COUNT)
            blended = np.where(
                is_old[block, None],
                _centre_rows(old_rows, old_mean) + mapped_weights * mapped,
                _centre_rows(inputs[block], new_mean) + mapped,
            )
            directions = normalize_rows(old_mean + residual_norm * normalize_rows(blended))
            return block, directions * compute_row_norms(inputs[block])

        yield from map_in_threads(align_block, iterate_row_blocks(inputs), thread_count)


def estimate_outputs(inputs: Rows, outputs: Rows, counts: NDArray[np.int64], thread_count: int = 1) -> None:
    """Sets the output vector of each word with a count of 0 to an estimate from its input vector.

    The estimate is a least-squares map from the other words' input vectors to their output vectors. In the
    directions that those words do not span, it is the identity.
    """
    weights = _compute_word_weights(counts)
    with use_one_blas_thread():
        input_mean = _compute_mean_direction(inputs, _compute_word_weights(counts + 1), thread_count)
        output_mean = _compute_mean_direction(outputs, weights, thread_count)
        mapping = _fit_map(outputs, inputs, output_mean, input_mean, weights, thread_count, identity_weight=1)
        mean_norm = np.float32((weights * compute_row_norms(outputs)).sum(dtype=np.float64))
        residual_norm = max(1 - float(output_mean @ output_mean), 1e-6) ** 0.5

        def estimate_block(block: slice) -> None:
            estimates = mean_norm * (
                output_mean
                + residual_norm * normalize_rows(_centre_rows(inputs[block], input_mean) @ mapping)
            )
            outputs[block] = np.where(counts[block, None] == 0, estimates, outputs[block])

        run_in_threads(estimate_block, iterate_row_blocks(inputs), thread_count)
    outputs[0] = 0


def _compute_word_weights(counts: NDArray[np.int64]) -> Rows:
    weights = np.sqrt(counts).astype(np.float32)[:, None]
    weights[0] = 0
    weights /= max(weights.sum(dtype=np.float64), 1)
    return weights


def _get_fitted_word_count(size: int) -> int:
    return max(MIN_FITTED_WORDS, 20 * size)


def _fit_map(
    targets: Rows,
    sources: Rows,
    target_mean: Rows,
    source_mean: Rows,
    weights: Rows,
    thread_count: int,
    identity_weight: float = 0,
) -> Rows:
    """Returns the ridge regression of the centred `targets` on as many centred rows of `sources`.

    `identity_weight` shrinks it to the identity.
    """

    def compute_moments(block: slice) -> tuple[Rows, Rows]:
        centred_sources = _centre_rows(sources[block], source_mean)
        weighted = (centred_sources * weights[block]).T
        return weighted @ centred_sources, weighted @ _centre_rows(targets[block], target_mean)

    size = targets.shape[1]
    variance, covariance = np.zeros((2, size, size))
    for moments in map_in_threads(compute_moments, iterate_row_blocks(targets), thread_count):
        variance += moments[0]
        covariance += moments[1]
    unit_variance = np.eye(size) / size
    variance += (RIDGE + identity_weight) * unit_variance
    covariance += identity_weight * unit_variance
    return np.linalg.solve(variance, covariance).astype(np.float32)


def _compute_mean_direction(matrix: Rows, weights: Rows, thread_count: int) -> Rows:
    def sum_block(block: slice) -> Rows:
        scales = weights[block] * invert_norms(compute_row_norms(matrix[block]))
        return np.asarray(scales[:, 0] @ matrix[block])

    block_sums = map_in_threads(sum_block, iterate_row_blocks(matrix), thread_count)
    return sum(block_sums, np.zeros(matrix.shape[1])).astype(np.float32)


def _centre_rows(rows: Rows, mean: Rows) -> Rows:
    """Returns the unit rows minus `mean`, normalized again. A zero row stays zero."""
    norms = compute_row_norms(rows)
    centred = rows * invert_norms(norms)
    centred -= mean
    centred *= invert_norms(compute_row_norms(centred)) * (norms > 0)
    return centred
