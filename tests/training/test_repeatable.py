"""-repeatable 1 gives the same bytes for a seed, regardless of thread count and scheduling."""

import itertools

import numpy as np
import pytest
from support.corpora import generate_topic_lines, measure_topic_purity, write_lines

import rankvec
from rankvec import resources
from rankvec.corpus.token_cache import TokenCache
from rankvec.settings import CLASSIC_DEFAULTS
from rankvec.training.parallel import worker_pools


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_lines(
        tmp_path_factory.mktemp("repeatable") / "corpus.txt", generate_topic_lines(20, 50, line_count=5000)
    )


@pytest.fixture
def train(corpus, monkeypatch):
    monkeypatch.setattr(resources, "get_usable_cores", lambda: 16)  # oversubscription causes contention
    return lambda **flags: rankvec.train(corpus, **{"size": 20, "iter": 2, "repeatable": True} | flags)


@pytest.mark.parametrize(
    "flags",
    [
        {},
        CLASSIC_DEFAULTS | {"iter": 20},
        {"cbow": False},
        {"hs": True, "negative": 0},
        {"hs": True, "cbow": False, "window": 2},
        {"window": 0},
        {"window": 0, "cbow": False, "iter": 1},
        {"context_weights": "learned"},
        {"pool": 0},
    ],
    ids=str,
)
def test_any_number_of_threads_gives_the_same_bytes(train, flags):
    epochs = {threads: [] for threads in (1, 2, 3, 16)}
    first, *others = (train(threads=threads, on_epoch=epochs[threads].append, **flags) for threads in epochs)
    assert all(other.matrix.tobytes() == first.matrix.tobytes() for other in others)
    assert len({tuple(epoch.loss for epoch in reports) for reports in epochs.values()}) == 1
    assert measure_topic_purity(first.words, first.matrix) > 0.8


def test_skipgram_on_a_tree_stays_stable_with_many_pairs_per_word(train):
    epochs = []
    for repeatable in (False, True):
        train(
            cbow=False,
            hs=True,
            negative=0,
            window=12,
            iter=1,
            threads=1,
            repeatable=repeatable,
            on_epoch=epochs.append,
        )
    assert epochs[1].loss == pytest.approx(epochs[0].loss, rel=0.03)


def test_the_result_depends_on_the_seed(train):
    assert not np.array_equal(train(seed=1).matrix, train(seed=2).matrix)


def test_the_thread_count_may_change_between_rounds(train, monkeypatch):
    expected = train(threads=1, iter=5).matrix
    thread_counts, next_counts = [], itertools.cycle([4, 1, 3, 2])

    def change_thread_count(pool, has_contention):
        thread_counts.append(pool._thread_count)
        pool._thread_count = next(next_counts)

    monkeypatch.setattr(worker_pools.RepeatableWorkerPool, "_adjust_thread_count", change_thread_count)
    assert np.array_equal(train(threads=4, iter=5).matrix, expected)
    assert thread_counts[0] == 4 and set(thread_counts) == {1, 2, 3, 4}


@pytest.mark.parametrize("failing_read", [3, 8])
def test_a_failure_on_one_thread_releases_the_others(train, monkeypatch, failing_read):
    read, read_indices = TokenCache.read_pages, itertools.count()

    def read_or_fail(token_cache, pages):
        if next(read_indices) == failing_read:
            raise OSError("the disk has failed")
        return read(token_cache, pages)

    monkeypatch.setattr(TokenCache, "read_pages", read_or_fail)
    with pytest.raises(OSError, match="the disk has failed"):
        train(threads=4, **CLASSIC_DEFAULTS)
