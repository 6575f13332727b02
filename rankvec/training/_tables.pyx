"""Builds the inputs of training: initial values, the alias table for negatives, and the Huffman tree."""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from rankvec.kernels.prefetch cimport LINE_FLOATS
from rankvec.kernels.random cimport AliasEntry, draw_word
from rankvec.kernels.state cimport TIER_COUNT
from rankvec.splitmix cimport draw_random_bits

import numpy as np

CACHE_LINE_FLOATS = LINE_FLOATS
MERGE_TIER_COUNT = TIER_COUNT


def fill_uniform(float[:, :] rows, float limit, uint64_t seed, uint64_t first_row=0):
    """Fills the rows with values in ±limit: those of a larger matrix from its row `first_row` on."""
    cdef Py_ssize_t row, column
    cdef float unit = limit / (1 << 23)
    cdef uint64_t state_increment = 0
    draw_random_bits(&state_increment)  # each draw adds this constant to the state
    seed += first_row * rows.shape[1] * state_increment
    with nogil:
        for row in range(rows.shape[0]):
            for column in range(rows.shape[1]):
                rows[row, column] = (<int64_t>draw_random_bits(&seed) >> 40) * unit


def build_alias_table(weights):
    """Returns Walker's alias table for draws in proportion to `weights`: (threshold, alias) for each word."""
    cdef double[::1] probabilities = weights * (len(weights) / weights.sum())
    cdef uint32_t count = probabilities.shape[0], word, donor = 0, recipient
    table = np.empty((count, 2), np.uint32)
    table[:, 0] = 0
    table[:, 1] = np.argmax(weights)  # the alias of a word that has no donor because of rounding
    cdef uint32_t[:, ::1] rows = table
    for word in range(count):
        recipient = word
        while probabilities[recipient] < 1:
            rows[recipient, 0] = <uint32_t>(max(probabilities[recipient], 0.0) * 4294967296.0)
            while donor < count and probabilities[donor] < 1:
                donor += 1
            if donor == count:
                break
            rows[recipient, 1] = donor
            probabilities[donor] -= 1 - probabilities[recipient]
            if donor > word:  # if the donor is now below 1, the outer loop will reach it later
                break
            recipient = donor
    for word in range(count):
        if probabilities[word] >= 1:
            rows[word, 1] = word
    return table


def draw_words(const uint32_t[:, ::1] table, Py_ssize_t count, uint64_t seed) -> list:
    """Draws from an alias table, as training does."""
    cdef const AliasEntry* entries = <const AliasEntry*>&table[0, 0]
    return [draw_word(draw_random_bits(&seed), entries, table.shape[0]) for _ in range(count)]


def build_huffman_paths(counts):
    """Returns the start index of each word's path, and the branches of all paths from the root.

    A branch is node << 1 | bit. Nodes are numbered by descending weight, and the lighter child has bit 0.
    """
    cdef Py_ssize_t leaf_count = len(counts), root = 2 * leaf_count - 2
    cdef Py_ssize_t next_leaf = 0, next_node = leaf_count, node, child, word
    cdef int bit
    cdef int64_t index
    cdef const int64_t[::1] leaves_by_count = np.argsort(counts, kind="stable")
    cdef int64_t[::1] weights = np.concatenate([counts, np.zeros(leaf_count - 1, np.int64)])
    cdef uint32_t[::1] branch_into = np.zeros(2 * leaf_count - 1, np.uint32)
    for node in range(leaf_count, 2 * leaf_count - 1):
        for bit in range(2):
            if next_leaf < leaf_count and (
                next_node == node or weights[leaves_by_count[next_leaf]] <= weights[next_node]
            ):
                child = leaves_by_count[next_leaf]
                next_leaf += 1
            else:
                child = next_node
                next_node += 1
            weights[node] += weights[child]
            branch_into[child] = (root - node) << 1 | bit

    cdef uint8_t[::1] depths = np.zeros(2 * leaf_count - 1, np.uint8)
    for child in reversed(range(2 * leaf_count - 2)):
        depths[child] = depths[root - (branch_into[child] >> 1)] + 1
    path_starts = np.concatenate([[0], np.cumsum(depths[:leaf_count], dtype=np.int64)])
    branch_count = path_starts[leaf_count]
    path_branches = np.zeros(branch_count + 32, np.uint32)[:branch_count]  # padded for SIMD loads
    cdef const int64_t[::1] starts = path_starts
    cdef uint32_t[::1] branches = path_branches
    for word in range(leaf_count):
        child = word
        for index in reversed(range(starts[word], starts[word + 1])):
            branches[index] = branch_into[child]
            child = root - (branch_into[child] >> 1)
    return path_starts, path_branches
