"""Samples random walks over a graph in compressed sparse row form, without the GIL."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from rankvec.corpus.word_table cimport prefetch
from rankvec.splitmix cimport draw_random_bits

import numpy as np


cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object)


cdef enum:
    NO_NODE = -1  # fills the rest of a walk that has reached a sink
    GROUP_SIZE = 32  # walks that advance together, so that their cache misses overlap
    MIN_TRIALS = 4
    COPY_BYTES = 16  # a token of up to this size is copied by one instruction
    EDGES_PER_FILTER_WORD = 6  # with three bits set for each, about 2% of the absent edges pass the filter


cdef struct Walker:
    int32_t* start
    int32_t* last  # the current node, which is followed by the candidate for the next one
    uint64_t state
    int64_t edge  # to the candidate, or -1 if that needs no test
    int64_t trial_count  # of the current step


cdef inline double draw_fraction(uint64_t* state) noexcept nogil:
    """Returns a uniform number in [0, 1)."""
    return <int64_t>(draw_random_bits(state) >> 11) * (1.0 / (1LL << 53))


cdef inline int64_t draw_below(uint64_t* state, int64_t bound) noexcept nogil:
    return <int64_t>(draw_fraction(state) * bound)


cdef inline uint64_t hash_edge(uint64_t source, uint64_t target) noexcept nogil:
    cdef uint64_t state = source << 32 | target
    return draw_random_bits(&state)


cdef inline uint64_t get_filter_mask(uint64_t edge_hash) noexcept nogil:
    return 1ULL << (edge_hash & 63) | 1ULL << (edge_hash >> 6 & 63) | 1ULL << (edge_hash >> 12 & 63)


@cython.final
cdef class Graph:
    """The edges from node v have the indices from `offsets[v]` to `offsets[v + 1]`, sorted by target."""

    cdef int64_t[::1] offsets
    cdef int32_t[::1] targets
    cdef double[::1] weight_sums  # cumulative within each node's edges
    cdef uint64_t[::1] edge_filter  # a Bloom filter, in which all bits of an edge are in one word
    cdef bint is_weighted, is_directed
    cdef readonly int64_t node_count, edge_count

    def __init__(self, int64_t node_count, endpoints, weights, bint directed):
        """`endpoints` has a row of two nodes for each edge. `weights` is None, or positive numbers."""
        self.node_count, self.is_directed = node_count, directed
        self.index_edges(endpoints, directed)
        if weights is not None:
            self.sum_weights(endpoints, weights, directed)

    cdef index_edges(self, const int32_t[:, ::1] endpoints, bint directed):
        cdef int64_t row, source, target, key, previous_key = -1, row_count = endpoints.shape[0], size = 0
        key_array = np.empty(row_count if directed else 2 * row_count, np.int64)
        cdef int64_t[::1] keys = key_array
        for row in range(row_count):
            source, target = endpoints[row, 0], endpoints[row, 1]
            keys[row] = source << 32 | target
            if not directed:
                keys[row_count + row] = target << 32 | source
        key_array.sort()
        self.targets = np.empty(len(keys), np.int32)
        degrees = np.zeros(self.node_count + 1, np.int64)
        self.offsets = degrees
        for row in range(keys.shape[0]):
            key = keys[row]
            if key != previous_key:
                self.targets[size] = <int32_t>key
                self.offsets[(key >> 32) + 1] += 1
                self.edge_count += directed or key >> 32 <= <int32_t>key
                size += 1
            previous_key = key
        degrees.cumsum(out=degrees)

    cdef sum_weights(self, const int32_t[:, ::1] endpoints, const double[::1] weights, bint directed):
        cdef int64_t row, edge, source, target
        self.is_weighted = True
        self.weight_sums = np.zeros(self.offsets[self.node_count])
        for row in range(endpoints.shape[0]):
            source, target = endpoints[row, 0], endpoints[row, 1]
            self.weight_sums[self.find_edge(source, target)] += weights[row]
            if not directed and source != target:
                self.weight_sums[self.find_edge(target, source)] += weights[row]
        for source in range(self.node_count):
            for edge in range(self.offsets[source] + 1, self.offsets[source + 1]):
                self.weight_sums[edge] += self.weight_sums[edge - 1]

    cdef build_edge_filter(self):
        """`has_edge` needs the filter, which spares it a binary search for most absent edges."""
        cdef int64_t source, edge
        cdef uint64_t edge_hash
        self.edge_filter = np.zeros(1 + self.offsets[self.node_count] // EDGES_PER_FILTER_WORD, np.uint64)
        for source in range(self.node_count):
            for edge in range(self.offsets[source], self.offsets[source + 1]):
                edge_hash = hash_edge(source, self.targets[edge])
                self.get_filter_word(edge_hash)[0] |= get_filter_mask(edge_hash)

    cdef inline uint64_t* get_filter_word(self, uint64_t edge_hash) noexcept nogil:
        return &self.edge_filter[(edge_hash >> 32) * <uint64_t>self.edge_filter.shape[0] >> 32]

    cdef inline bint has_edge(self, int32_t source, int32_t target) noexcept nogil:
        cdef uint64_t edge_hash = hash_edge(source, target), mask = get_filter_mask(edge_hash)
        return self.get_filter_word(edge_hash)[0] & mask == mask and self.find_edge(source, target) >= 0

    cdef inline int64_t get_degree(self, int32_t node) noexcept nogil:
        return self.offsets[node + 1] - self.offsets[node]

    cdef inline int64_t find_edge(self, int32_t source, int32_t target) noexcept nogil:
        """Returns the edge's index, or -1 if there is none. `source` must not be a sink."""
        cdef int64_t edge = self.offsets[source], size = self.get_degree(source)
        while size > 1:
            edge += size // 2 if self.targets[edge + size // 2] <= target else 0
            size -= size // 2
        return edge if self.targets[edge] == target else -1

    cdef inline double get_weight(self, int32_t source, int64_t edge) noexcept nogil:
        if not self.is_weighted:
            return 1
        return self.weight_sums[edge] - (self.weight_sums[edge - 1] if edge > self.offsets[source] else 0)

    cdef inline double get_reverse_weight(self, int32_t source, int32_t target) noexcept nogil:
        """Given an edge from `source` to `target`, returns the weight of the opposite edge, or 0 if none."""
        if not (self.is_directed or self.is_weighted):
            return 1
        cdef int64_t edge = self.find_edge(target, source)
        return self.get_weight(target, edge) if edge >= 0 else 0

    cdef inline double get_total_weight(self, int32_t node) noexcept nogil:
        return self.weight_sums[self.offsets[node + 1] - 1] if self.is_weighted else self.get_degree(node)

    cdef inline int64_t draw_edge(self, int32_t source, uint64_t* state) noexcept nogil:
        """Returns the index of an edge from `source`, drawn in proportion to its weight."""
        cdef int64_t edge = self.offsets[source], size = self.get_degree(source)
        if not self.is_weighted:
            return edge + draw_below(state, size)
        cdef double threshold = draw_fraction(state) * self.get_total_weight(source)
        while size > 1:
            edge += size // 2 if self.weight_sums[edge + size // 2 - 1] <= threshold else 0
            size -= size // 2
        return edge


@cython.final
cdef class WalkSampler:
    """Walk i starts at node `start_nodes[i % node_count]`, and depends only on i and the seed."""

    cdef Graph graph
    cdef int32_t[::1] start_nodes
    cdef uint64_t seed
    cdef double return_bias, outward_bias  # node2vec's 1/p and 1/q
    cdef bint is_biased

    def __init__(self, Graph graph not None, double p, double q, uint64_t seed):
        cdef int64_t index, other
        self.graph, self.return_bias, self.outward_bias = graph, 1 / p, 1 / q
        self.is_biased = p != 1 or q != 1
        if self.is_biased:
            graph.build_edge_filter()
        self.seed = draw_random_bits(&seed)
        cdef int32_t[::1] nodes = np.arange(graph.node_count, dtype=np.int32)
        for index in range(graph.node_count):
            other = draw_below(&seed, index + 1)
            nodes[index], nodes[other] = nodes[other], nodes[index]
        self.start_nodes = nodes

    def sample_walks(self, int64_t first_index, int64_t walk_count, int64_t length):
        """Returns a row of `length` nodes for each walk."""
        walks = np.empty((walk_count, length), np.int32)
        cdef int32_t[:, ::1] rows = walks
        cdef int64_t row = 0
        with nogil:
            while row < walk_count:
                self.sample_group(&rows[row, 0], first_index + row, min(walk_count - row, GROUP_SIZE), length)
                row += GROUP_SIZE
        return walks

    cdef void sample_group(
        self, int32_t* walks, int64_t first_index, int size, int64_t length
    ) noexcept nogil:
        """Each round draws one candidate for every unfinished walk, in passes that prefetch for the next."""
        cdef Walker walkers[GROUP_SIZE]
        cdef Walker* walker
        cdef uint64_t state
        cdef int row
        for row in range(size):
            state = self.seed + first_index + row
            walkers[row].state = draw_random_bits(&state)
            walkers[row].start = walkers[row].last = walks + row * length
            walkers[row].last[0] = self.start_nodes[(first_index + row) % self.graph.node_count]
            walkers[row].trial_count = 0
        while size:
            row = 0
            while row < size:
                walker = walkers + row
                if walker.last + 1 < walker.start + length and self.graph.get_degree(walker.last[0]):
                    walker.edge = self.graph.draw_edge(walker.last[0], &walker.state)
                    prefetch(&self.graph.targets[walker.edge])
                    row += 1
                    continue
                while walker.last + 1 < walker.start + length:
                    walker.last += 1
                    walker.last[0] = NO_NODE
                size -= 1
                walker[0] = walkers[size]
            for row in range(size):
                walker = walkers + row
                walker.last[1] = self.graph.targets[walker.edge]
                prefetch(&self.graph.offsets[walker.last[1]])
                if self.is_biased and walker.last > walker.start:
                    prefetch(self.graph.get_filter_word(hash_edge((walker.last - 1)[0], walker.last[1])))
                else:
                    walker.last += 1
                    walker.edge = -1
            if self.is_biased:
                for row in range(size):
                    if walkers[row].edge >= 0:
                        self.test_candidate(walkers + row)

    cdef inline double get_bias(self, int32_t previous, int32_t candidate) noexcept nogil:
        if candidate == previous:
            return self.return_bias
        return 1 if self.graph.has_edge(previous, candidate) else self.outward_bias

    cdef inline void test_candidate(self, Walker* walker) noexcept nogil:
        """Advances `walker` to node2vec's successor, unless it rejects the candidate `walker.last[1]`.

        A candidate is accepted with probability bias / max_bias. The part of the return edge's bias above
        max_bias is drawn separately, so a small p causes no rejections (Yang et al., KnightKing, 2019).
        """
        cdef int32_t previous = (walker.last - 1)[0], node = walker.last[0], candidate = walker.last[1]
        cdef double threshold, max_bias = max(1.0, self.outward_bias), excess_bias = 0
        cdef bint is_accepted = True
        if self.return_bias > max_bias:
            excess_bias = (self.return_bias - max_bias) * self.graph.get_reverse_weight(previous, node)
            excess_bias /= self.graph.get_total_weight(node)
        if walker.trial_count == MIN_TRIALS + self.graph.get_degree(node):
            walker.last[1] = self.draw_by_scan(previous, node, &walker.state)
        else:  # without branches, which would be unpredictable
            threshold = draw_fraction(&walker.state) * (max_bias + excess_bias)
            is_accepted = (threshold >= max_bias) | (threshold < self.get_bias(previous, candidate))
            walker.last[1] = candidate + (threshold >= max_bias) * (previous - candidate)
        walker.last += is_accepted
        walker.trial_count = (walker.trial_count + 1) * (1 - is_accepted)

    cdef int32_t draw_by_scan(self, int32_t previous, int32_t node, uint64_t* state) noexcept nogil:
        """Draws from the same distribution in one pass over the edges, which bounds the cost of a step."""
        cdef int64_t edge
        cdef double weight, total_weight = 0
        cdef int32_t selected = self.graph.targets[self.graph.offsets[node]]
        for edge in range(self.graph.offsets[node], self.graph.offsets[node + 1]):
            weight = self.graph.get_weight(node, edge) * self.get_bias(previous, self.graph.targets[edge])
            total_weight += weight
            if draw_fraction(state) * total_weight < weight:
                selected = self.graph.targets[edge]
        return selected


@cython.final
cdef class WalkFormatter:
    """Converts the rows of `WalkSampler.sample_walks` to text or to lists of tokens."""

    cdef list tokens
    cdef bytes text  # each token and a space
    cdef const int64_t[::1] offsets
    cdef readonly int64_t max_token_bytes

    def __init__(self, list tokens):
        self.tokens = tokens
        self.text = " ".join([*tokens, "\0" * COPY_BYTES]).encode(errors="surrogateescape")
        offsets = np.append(0, np.flatnonzero(np.frombuffer(self.text, np.uint8) == ord(" ")) + 1)
        self.offsets, self.max_token_bytes = offsets, np.diff(offsets).max()

    def format_lines(self, const int32_t[:, ::1] walks) -> bytes:
        cdef int64_t row, step, node, size = 0, token_size
        cdef const uint8_t* text = self.text
        with nogil:
            for row in range(walks.shape[0]):
                for step in range(get_walk_length(&walks[row, 0], walks.shape[1])):
                    node = walks[row, step]
                    size += self.offsets[node + 1] - self.offsets[node]
        cdef bytes lines = PyBytes_FromStringAndSize(NULL, size)
        cdef char* cursor = lines
        with nogil:
            for row in range(walks.shape[0]):
                for step in range(get_walk_length(&walks[row, 0], walks.shape[1])):
                    node = walks[row, step]
                    token_size = self.offsets[node + 1] - self.offsets[node]
                    if token_size <= COPY_BYTES <= size:
                        memcpy(cursor, text + self.offsets[node], COPY_BYTES)
                    else:
                        memcpy(cursor, text + self.offsets[node], token_size)
                    cursor += token_size
                    size -= token_size
                (cursor - 1)[0] = c"\n"
        return lines

    def list_tokens(self, const int32_t[:, ::1] walks):
        """Yields the tokens of each walk."""
        cdef int64_t row, step, length
        for row in range(walks.shape[0]):
            length = get_walk_length(&walks[row, 0], walks.shape[1])
            for step in range(length):
                prefetch(PySequence_Fast_ITEMS(self.tokens)[walks[row, step]])
            yield [self.tokens[walks[row, step]] for step in range(length)]


cdef inline int64_t get_walk_length(const int32_t* walk, int64_t length) noexcept nogil:
    while walk[length - 1] == NO_NODE:
        length -= 1
    return length
