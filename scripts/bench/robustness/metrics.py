"""Scores vectors by cosine, which is how users search them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

import rankvec

MAX_QUERY_COUNT = 2000
NEIGHBOUR_COUNT = 5
HIT_COUNT = 10


def measure_purity(vectors: rankvec.Vectors, get_group: Callable[[str], object], top: int) -> float:
    """Returns the fraction of a word's `top` nearest neighbours that are in its group."""
    words = sorted(vectors.words[1:])
    queries = [words[index] for index in np.random.default_rng(0).permutation(len(words))[:MAX_QUERY_COUNT]]
    matches = sum(
        get_group(word) == get_group(neighbour)
        for word, neighbours in zip(queries, vectors.most_similar_batch(queries, top), strict=True)
        for neighbour, _ in neighbours
    )
    return matches / (len(queries) * top)


def measure_label_purity(vectors: rankvec.Vectors, labels: Mapping[str, str]) -> float:
    return measure_purity(vectors, labels.__getitem__, NEIGHBOUR_COUNT)


def measure_hit_rate(vectors: rankvec.Vectors, questions: Sequence[tuple[Sequence[str], str]]) -> float:
    """Each question has visible items and a hidden one, which should be among the nearest to their mean."""
    hit_count = 0
    for visible, hidden in questions:
        if known := [item for item in visible if item in vectors]:
            mean = np.mean([vectors[item] for item in known], axis=0)
            nearest = vectors.most_similar_to_vector(mean, HIT_COUNT + len(known))
            hit_count += hidden in [item for item, _ in nearest if item not in known][:HIT_COUNT]
    return hit_count / len(questions)
