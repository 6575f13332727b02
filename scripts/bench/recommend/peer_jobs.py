"""Usage: PEER LINES THREADS, or speed LINES THREADS SIZE. Runs in the peer environment.

A peer trains on LINES without their last items, and prints the hit rate and NDCG at 10 of its best variant as
JSON. That variant is selected on the hidden items themselves, which favours the peer.
"""

import json
import sys
from collections.abc import Callable, Iterator

import numpy as np
from gensim.models import Word2Vec
from implicit.cpu.als import AlternatingLeastSquares
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from bench.timing import print_elapsed_seconds

TOP = 10
BATCH_SIZE = 1000
EASE_PENALTY = 200
NEIGHBOUR_COUNT = 100
ALS_SIZE, ALS_PENALTY, ALS_CONFIDENCE = 128, 20.0, 20.0
# The weight of the item at each distance from the hidden one. The last is rankvec's default.
RECENCY_WEIGHTS = {
    "uniform": lambda distances: np.ones(len(distances)),
    "0.8^age": lambda distances: 0.8 ** (distances - 1),
    "0.5^age": lambda distances: 0.5 ** (distances - 1),
    "1/distance": lambda distances: 1 / distances,
}
Scorer = Callable[[sparse.csr_matrix], np.ndarray]  # from weighted histories to the scores of all items


class Events:
    def __init__(self, path: str, thread_count: int) -> None:
        self.thread_count = thread_count
        self.indices: dict[str, int] = {}
        with open(path, encoding="utf-8") as file:
            lines = [line.split() for line in file]
        self.histories = [line[:-1] for line in lines]
        self._columns = [
            self.indices.setdefault(item, len(self.indices)) for each in self.histories for item in each
        ]
        self._starts = np.cumsum([0, *map(len, self.histories)])
        self.distances = np.concatenate([np.arange(len(each), 0, -1.0) for each in self.histories])
        self.targets = np.array([self.indices.get(line[-1], -1) for line in lines])
        self.matrix = self.create_matrix(np.ones(len(self.distances)))

    def create_matrix(self, weights: np.ndarray) -> sparse.csr_matrix:
        return sparse.csr_matrix((weights.astype(np.float32), self._columns, self._starts))


def train_popular(events: Events) -> Iterator[Scorer]:
    counts = np.asarray(events.matrix.sum(axis=0))
    yield lambda histories: counts.repeat(histories.shape[0], axis=0)


def train_item_knn(events: Events) -> Iterator[Scorer]:
    """Yields the cosines of all items, and then of each item's nearest only."""
    cosines = (events.matrix.T @ events.matrix).toarray(order="C")
    norms = np.sqrt(cosines.diagonal())
    cosines /= norms
    cosines /= norms[:, None]
    yield lambda histories: histories @ cosines
    for row in cosines:
        row[np.argpartition(-row, min(NEIGHBOUR_COUNT, len(row) - 1))[NEIGHBOUR_COUNT + 1 :]] = 0
    nearest = sparse.csr_matrix(cosines)
    yield lambda histories: (histories @ nearest).toarray()


def train_ease(events: Events) -> Iterator[Scorer]:
    """The diagonal of the weights is left nonzero, because it affects only the items of the history."""
    gram = (events.matrix.T @ events.matrix).toarray(order="F")
    gram[np.diag_indices_from(gram)] += EASE_PENALTY
    weights = np.ascontiguousarray(linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos").T)
    weights /= -weights.diagonal()
    yield lambda histories: histories @ weights


def train_als(events: Events) -> Iterator[Scorer]:
    """The recency weights scale the confidences from which a user's factors are computed."""
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            ALS_SIZE,
            ALS_PENALTY,
            ALS_CONFIDENCE,
            iterations=10,
            num_threads=events.thread_count,
            random_state=1,
        )
        model.fit(events.matrix, show_progress=False)
        yield (
            lambda histories: (
                model.recalculate_user(np.arange(histories.shape[0]), histories) @ model.item_factors.T
            )
        )


def train_gensim(events: Events) -> Iterator[Scorer]:
    model = Word2Vec(
        events.histories,
        window=3,
        negative=20,
        epochs=20,
        alpha=0.05,
        sample=0,
        ns_exponent=0,
        min_count=1,
        workers=events.thread_count,
    )
    rows = [model.wv.key_to_index[item] for item in events.indices]
    inputs, outputs = model.wv.vectors[rows], model.syn1neg[rows]
    yield lambda histories: (histories @ inputs) @ outputs.T


def measure_scores(events: Events, score_items: Scorer, histories: sparse.csr_matrix) -> tuple[float, float]:
    """Returns the hit rate and NDCG. An item that training never saw is a miss. Ties keep item order."""
    ranks = []
    for start in range(0, len(events.targets), BATCH_SIZE):
        batch = slice(start, start + BATCH_SIZE)
        scores = score_items(histories[batch])
        scores[events.matrix[batch].nonzero()] = -np.inf
        for row, target in zip(scores, events.targets[batch], strict=True):
            rank = 1 + np.count_nonzero(row > row[target]) + np.count_nonzero(row[:target] == row[target])
            ranks.append(rank if target >= 0 and np.isfinite(row[target]) else TOP + 1)
    hit_ranks = np.array([rank for rank in ranks if rank <= TOP])
    return len(hit_ranks) / len(ranks), float((1 / np.log2(hit_ranks + 1)).sum()) / len(ranks)


def print_best_scores(peer: str, events: Events) -> None:
    weight_names = ["uniform"] if peer == "popular" else RECENCY_WEIGHTS
    results = [
        (*measure_scores(events, scorer, events.create_matrix(RECENCY_WEIGHTS[name](events.distances))), name)
        for scorer in PEERS[peer](events)
        for name in weight_names
    ]
    print(json.dumps(max(results)))


def time_recommendations(events: Events, size: int) -> None:
    """Prints the seconds of one batched call. The factors are random, which does not affect its speed."""
    with threadpool_limits(1, "blas"):  # as implicit advises; it has its own threads
        model = AlternatingLeastSquares(size, num_threads=events.thread_count)
        rng = np.random.default_rng(1)
        model.user_factors, model.item_factors = (
            rng.standard_normal((count, size), np.float32) for count in events.matrix.shape
        )
        with print_elapsed_seconds():
            model.recommend(np.arange(len(events.targets)), events.matrix, N=TOP)


PEERS = {
    "popular": train_popular,
    "item-knn": train_item_knn,
    "ease": train_ease,
    "als": train_als,
    "gensim": train_gensim,
}

if __name__ == "__main__":
    job_events = Events(sys.argv[2], int(sys.argv[3]))
    if sys.argv[1] == "speed":
        time_recommendations(job_events, int(sys.argv[4]))
    else:
        print_best_scores(sys.argv[1], job_events)
