"""The arrays that training updates, their allocation, and the final vectors that are computed from them."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus._tokenizer import MAX_SENTENCE_LENGTH
from rankvec.errors import RankvecError
from rankvec.resources import get_usable_memory, get_usable_threads
from rankvec.rows import iterate_row_blocks
from rankvec.search.context_weights import compute_context_weights
from rankvec.settings import TrainConfig
from rankvec.threads import map_in_threads, run_in_threads
from rankvec.training._tables import CACHE_LINE_FLOATS, fill_uniform
from rankvec.training.blend import iterate_aligned_blocks, iterate_blended_blocks

Matrix = NDArray[np.float32]
HUGE_PAGE_BYTES = 1 << 21
MAX_ABSOLUTE_VALUE = 1e6  # far above any trained value, and far below an overflow of a norm
MAX_LINE_PAIRS = 20  # for each word, in skip-gram on whole lines


@dataclass(frozen=True, eq=False)
class PinnedVectors:
    """Vectors of an earlier run. Those with `is_pinned` are written unchanged."""

    is_pinned: NDArray[np.bool_]
    rows: Matrix
    # Set if `rows` has every old word's vector from a vector file; the blend is then aligned with `rows`.
    earlier_counts: NDArray[np.int64] | None = None


@dataclass(frozen=True, eq=False)
class Parameters:
    size: int
    inputs: Matrix
    outputs: Matrix | None = None  # for negative sampling
    nodes: Matrix | None = None  # for hierarchical softmax
    context_weights: NDArray[np.float32] | None = None  # if they are learned: one for each offset, ascending
    pinned: PinnedVectors | None = None
    unit: float = 0  # if not 0, the matrices hold the bits of packed rows; see packing.py

    def get_matrices(self) -> dict[str, Matrix]:
        matrices = {"inputs": self.inputs, "outputs": self.outputs, "nodes": self.nodes}
        return {name: matrix for name, matrix in matrices.items() if matrix is not None}

    def iterate_vector_blocks(
        self, settings: TrainConfig, counts: NDArray[np.int64]
    ) -> Iterator[tuple[slice, Matrix]]:
        """Yields the final vectors in blocks of rows, with their slices. It modifies no parameter."""
        inputs, thread_count = self.inputs[:, : self.size], get_usable_threads(settings.threads)
        blocks: Iterator[tuple[slice, Matrix]]
        if settings.vectors != "blend" or self.outputs is None:
            blocks = ((block, inputs[block]) for block in iterate_row_blocks(inputs))
        elif self.pinned and (earlier := self.pinned.earlier_counts) is not None:
            outputs = self.outputs[:, : self.size]
            blocks = iterate_aligned_blocks(
                inputs, outputs, self.pinned.rows, counts - earlier, earlier > 0, thread_count
            )
        else:
            blocks = iterate_blended_blocks(inputs, self.outputs[:, : self.size], counts, thread_count)
        for block, rows in blocks:
            if self.pinned:
                yield block, np.where(self.pinned.is_pinned[block, None], self.pinned.rows[block], rows)
            else:
                yield block, rows

    def finalize_vectors(self, settings: TrainConfig, counts: NDArray[np.int64]) -> Matrix:
        """Returns the final vectors. They overwrite `inputs` to save memory, so training cannot continue."""
        inputs = self.inputs[:, : self.size]
        for block, rows in self.iterate_vector_blocks(settings, counts):
            inputs[block] = rows
        return inputs

    def has_valid_values(self, thread_count: int = 1, limit: float = MAX_ABSOLUTE_VALUE) -> bool:
        def is_valid_block(rows: Matrix) -> bool:
            return bool(rows.min() > -limit and rows.max() < limit)

        matrices = self.get_matrices().values()
        blocks = (matrix[block] for matrix in matrices for block in _iterate_huge_page_blocks(matrix))
        return all(map_in_threads(is_valid_block, blocks, thread_count))


def get_padded_size(size: int) -> int:
    """Returns the stride of a matrix's rows, which are padded with zeros to whole cache lines."""
    return -(-size // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS


def get_max_offset(settings: TrainConfig) -> int:
    """Returns the maximum number of context words on one side of a target."""
    return min(
        settings.window or (MAX_SENTENCE_LENGTH if settings.cbow else MAX_LINE_PAIRS), MAX_SENTENCE_LENGTH
    )


def create_parameters(
    word_count: int,
    settings: TrainConfig,
    scratch_row_count: int,
    initial_limit: float,
    seed: int,
    copy_count: int = 1,
) -> Parameters:
    """Returns input vectors that are uniform in ±`initial_limit`, and other matrices of zeros.

    Raises unless `copy_count` copies of the matrices and `scratch_row_count` more rows fit in memory.
    """
    stride = get_padded_size(settings.size)
    matrix_count = 1 + bool(settings.negative) + bool(settings.hs)
    required_bytes = (copy_count * matrix_count * word_count + scratch_row_count) * stride * 4
    message = (
        f"{word_count} words at -size {settings.size} need {required_bytes / 1e9:.1f} GB, "
        "which is more memory than this process can have; lower -size or -max-vocab, or raise -min-count"
    )
    if required_bytes > get_usable_memory():
        raise RankvecError(message)
    try:
        inputs = _allocate_matrix(word_count, stride)
        outputs = _allocate_matrix(word_count, stride) if settings.negative else None
        nodes = _allocate_matrix(word_count - 1, stride) if settings.hs else None
    except OSError as error:
        raise RankvecError(message) from error
    run_in_threads(
        lambda block: fill_uniform(inputs[block, : settings.size], initial_limit, seed, block.start),
        _iterate_huge_page_blocks(inputs),
        get_usable_threads(settings.threads),
    )
    weights = None
    if settings.context_weights == "learned":
        weights = compute_context_weights(settings, get_max_offset(settings)).by_offset
    return Parameters(settings.size, inputs, outputs, nodes, weights)


def _iterate_huge_page_blocks(matrix: Matrix) -> Iterator[slice]:
    """Yields slices of about one huge page, so that threads seldom fault on the same page."""
    row_count = max(1, HUGE_PAGE_BYTES // matrix.strides[0])
    return (slice(start, start + row_count) for start in range(0, len(matrix), row_count))


def _allocate_matrix(row_count: int, stride: int) -> Matrix:
    """Returns zeros on huge pages, if available, because random access to rows causes many TLB misses."""
    memory = mmap.mmap(-1, row_count * stride * 4 + HUGE_PAGE_BYTES, flags=mmap.MAP_PRIVATE)
    with suppress(AttributeError, OSError):
        memory.madvise(mmap.MADV_HUGEPAGE)
    offset = -np.frombuffer(memory, np.uint8).ctypes.data % HUGE_PAGE_BYTES
    return np.frombuffer(memory, np.float32, row_count * stride, offset).reshape(row_count, stride)
