"""Generated corpora with a known structure."""

import numpy as np

from rankvec import generate_walks


def generate_topic_lines(topic_count=10, words_per_topic=20, line_count=3000, line_length=12, seed=0):
    """Each line samples 80% of its words from one topic. The word `t3w7` belongs to topic 3."""
    random = np.random.default_rng(seed)
    shape = (line_count, line_length)
    weights = 1 / np.arange(2, words_per_topic + 2)
    words = random.choice(words_per_topic, shape, p=weights / weights.sum())
    is_noise = random.random(shape) < 0.2
    topics = np.where(
        is_noise, random.integers(topic_count, size=shape), random.integers(topic_count, size=(line_count, 1))
    )
    return [[f"t{t}w{w}" for t, w in zip(*line, strict=True)] for line in zip(topics, words, strict=True)]


def write_lines(path, lines):
    path.write_text("".join(" ".join(line) + "\n" for line in lines))
    return str(path)


def measure_topic_purity(words, matrix, top=5):
    """Returns the fraction of each word's `top` nearest neighbours that belong to its topic."""
    topics = np.array([word.split("w")[0] for word in words[1:]])
    unit_vectors = matrix[1:] / np.linalg.norm(matrix[1:], axis=1, keepdims=True)
    cosines = unit_vectors @ unit_vectors.T
    np.fill_diagonal(cosines, -2)
    return float((topics[np.argsort(-cosines)[:, :top]] == topics[:, None]).mean())


def generate_walk_lines(
    community_count=6, community_size=100, edge_count=1400, walks_per_node=10, line_length=40, seed=0
):
    """Returns random walks on a sparse graph with communities. The node `t3w307` is in community 3."""
    random = np.random.default_rng(seed)
    node_count = community_count * community_size
    edges = random.integers(node_count, size=(2, edge_count))
    is_internal = random.random(edge_count) < 0.7
    internal_targets = edges[0] // community_size * community_size + edges[1] % community_size
    edges[1, is_internal] = internal_targets[is_internal]
    names = np.array([f"t{node // community_size}w{node}" for node in range(node_count)])
    return list(generate_walks(names[edges.T], length=line_length, count=walks_per_node))
