"""Whole runs recover the structure that was planted in a corpus."""

import itertools

import numpy as np
import pytest
from support.corpora import generate_topic_lines, generate_walk_lines, measure_topic_purity, write_lines

from rankvec.corpus.dataset import open_dataset
from rankvec.errors import RankvecError
from rankvec.settings import CLASSIC_DEFAULTS, create_config
from rankvec.training._processor import get_supported_builds
from rankvec.training.context_trainer import ContextTrainer

LINES = generate_topic_lines()
TOKENS = list(itertools.chain(*LINES))


@pytest.fixture
def train(tmp_path):
    def train_vectors(lines=LINES, **flags):
        settings = create_config(**{"size": 24, "sample": 0} | flags)
        reports = []
        with open_dataset(write_lines(tmp_path / "corpus.txt", lines), settings) as dataset:
            model = ContextTrainer(dataset, settings).train_epochs(reports.append)
        matrix = model.finalize_vectors(settings, dataset.vocabulary.counts)
        return dataset.vocabulary.words, matrix, [report for report in reports if report.is_epoch_done]

    return train_vectors


@pytest.mark.parametrize("cbow", [True, False])
@pytest.mark.parametrize("activation", ["zolu", "sigmoid"])
@pytest.mark.parametrize("optimizer", ["scaled", "sgd"])
@pytest.mark.parametrize(
    "output",
    [
        *(
            {"objective": objective, "pool": pool}
            for objective in ("logistic", "optrank")
            for pool in (None, 0)
        ),
        {"hs": True, "negative": 0},
        {"hs": True},
    ],
    ids=str,
)
def test_every_mode_finds_the_topics(train, cbow, activation, optimizer, output):
    words, matrix, _ = train(cbow=cbow, activation=activation, optimizer=optimizer, **output)
    assert measure_topic_purity(words, matrix) > 0.9  # chance is 0.1


@pytest.mark.parametrize("build", get_supported_builds())
def test_every_build_finds_the_topics(train, monkeypatch, build):
    monkeypatch.setenv("RANKVEC_SIMD", build)
    words, matrix, _ = train(size=127)
    assert measure_topic_purity(words, matrix) > 0.9


@pytest.mark.parametrize(
    "flags",
    [
        {"alpha": 0.025},
        {"alpha": 0.1},
        {"negative": 1},
        {"negative": 25},
        {"window": 0},
        {"window": 50},
        {"iter": 1},
        {"iter": 15},
        {"size": 1000},
        {"sample": 1e-3},
        {"power": -0.5},
        {"context_weights": "learned"},
        {"objective": "adaptive"},
        {"repeatable": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("cbow", [True, False])
def test_the_defaults_find_the_topics_when_one_flag_changes(train, flags, cbow):
    words, matrix, _ = train(cbow=cbow, **flags)
    assert measure_topic_purity(words, matrix) > 0.9


@pytest.mark.parametrize(
    "flags", [{}, {"cbow": False}, {"sample": 1e-3}, {"alpha": 0.1, "negative": 25}], ids=str
)
def test_the_defaults_find_the_topics_of_fifty_words(train, flags):
    words, matrix, _ = train(generate_topic_lines(topic_count=5, words_per_topic=10), size=100, **flags)
    assert measure_topic_purity(words, matrix) > 0.9


@pytest.mark.parametrize("length", [3, len(TOKENS)])
def test_any_line_length_finds_the_topics(train, length):
    lines = [TOKENS[start : start + length] for start in range(0, len(TOKENS), length)]
    words, matrix, epochs = train(lines)
    assert measure_topic_purity(words, matrix) > 0.9
    assert [epoch.token_count for epoch in epochs] == [len(TOKENS) * index for index in range(1, 6)]


@pytest.mark.parametrize("flags", [{}, CLASSIC_DEFAULTS], ids=str)
def test_the_loss_decreases(train, flags):
    losses = [epoch.loss for epoch in train(**flags)[2]]
    assert 0 < losses[-1] < losses[0]


def test_one_thread_is_deterministic_for_a_seed(train):
    first, again, other = (train(threads=1, seed=seed, iter=1)[1] for seed in (7, 7, 8))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("alpha", [5, 1e6, 1e300])
@pytest.mark.parametrize(
    "flags", [{}, CLASSIC_DEFAULTS, {"cbow": False}, {"hs": True, "negative": 0}], ids=str
)
def test_divergence_is_an_error(train, flags, alpha):
    with pytest.raises(RankvecError, match="diverged"):
        train(alpha=alpha, **flags)


def test_the_defaults_outperform_word2vec_on_graph_walks(train):
    default_purity, classic_purity = (
        measure_topic_purity(
            *train(generate_walk_lines(10, 200, edge_count=6000), size=64, **flags)[:2], top=40
        )
        for flags in ({}, CLASSIC_DEFAULTS)
    )
    assert default_purity > classic_purity > 0.3


@pytest.mark.parametrize("cbow", [True, False])
@pytest.mark.parametrize("length", [1000, 2500])  # training splits the longer lines
def test_whole_lines_of_a_thousand_words_find_the_topics(train, cbow, length):
    words, matrix, _ = train(generate_topic_lines(line_count=60, line_length=length), window=0, cbow=cbow)
    assert measure_topic_purity(words, matrix) > 0.9


@pytest.mark.parametrize(("words_per_topic", "lines"), [(10, 100), (10, 400), (20, 400)])
def test_large_baskets_from_a_small_catalogue_train_without_subsampling(train, words_per_topic, lines):
    baskets = [
        list(dict.fromkeys(line)) for line in generate_topic_lines(4, words_per_topic, lines, line_length=30)
    ]
    words, matrix, _ = train(baskets, window=0, sample=0, size=50, threads=1)
    assert measure_topic_purity(words, matrix) > 0.5  # chance is a quarter
