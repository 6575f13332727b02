"""On corpora unlike text, the defaults score no lower than word2vec's method, and do not diverge."""

import numpy as np
import pytest
from support.corpora import generate_topic_lines, measure_topic_purity

import rankvec
from bench.robustness.datasets import load_planted
from bench.robustness.planted import PlantedCorpus
from rankvec.corpus.dataset import open_dataset
from rankvec.corpus.overdispersion import measure_overdispersion
from rankvec.settings import CLASSIC_DEFAULTS, create_config
from rankvec.training.rules.regularization import (
    MAX_WEIGHT_DECAY,
    compute_weight_decay,
    find_first_excluded_row,
)

MODES = [{}, {"cbow": False}, {"window": 0}]


def assert_defaults_match_classic(planted, min_purity, **flags):
    corpus = load_planted(planted)
    default, classic = (
        corpus.score(rankvec.train(corpus.lines, size=48, threads=1, **flags, **method))
        for method in ({}, CLASSIC_DEFAULTS)
    )
    assert default >= max(classic - 0.02, min_purity)


@pytest.mark.parametrize("flags", MODES, ids=str)
@pytest.mark.parametrize("pattern", ["back-to-back", "alternating", "recurring"])
def test_ids_that_repeat_within_a_line(pattern, flags):
    assert_defaults_match_classic(
        PlantedCorpus("topics", 500, 10, 15_000, 10, True, 0.5, pattern), 0.6, **flags
    )


@pytest.mark.parametrize("flags", MODES, ids=str)
@pytest.mark.parametrize(
    "planted",
    [
        PlantedCorpus("markov", 20, 5, 30_000, 20, signal=1),
        PlantedCorpus("topics", 16, 4, 30_000, 100, True, 0.8),
    ],
    ids=lambda planted: planted.structure,
)
def test_a_small_vocabulary(planted, flags):
    assert_defaults_match_classic(planted, 0.9, **flags)


@pytest.mark.parametrize(
    "planted",
    [
        PlantedCorpus("baskets", 2000, 10, 200_000, 700, signal=0.3),
        PlantedCorpus("topics", 1000, 10, 100_000, 100, pattern="sorted-lines"),
        PlantedCorpus("topics", 1000, 100, 100_000, 100, True, pattern="alternating"),
    ],
    ids=lambda planted: planted.name,
)
def test_long_lines_as_contexts(planted):
    corpus = load_planted(planted)
    assert corpus.score(rankvec.train(corpus.lines, size=48, window=0, threads=1)) > 0.85


@pytest.mark.parametrize(
    "flags", [{"window": 0, "cbow": False}, {"hs": True}, {"hs": True, "cbow": False}], ids=str
)
def test_a_repeatable_run_on_a_small_corpus_converges(flags):
    lines, epochs = load_planted(PlantedCorpus("topics", 3000, 30, 80_000, 60, True)).lines, []
    rankvec.train(lines, size=24, iter=2, repeatable=True, on_epoch=epochs.append, **flags)
    assert epochs[1].loss < epochs[0].loss


@pytest.mark.parametrize(
    "flags", [{"window": 0, "cbow": False}, {"window": 30, "cbow": False}, {"window": 50}], ids=str
)
def test_long_runs_of_one_id_in_a_wide_window_converge(flags):
    random, epochs = np.random.default_rng(0), []
    lines = PlantedCorpus("topics", 2000, 20, 3000, 10, True).generate_lines()
    lines = [np.repeat(line, random.geometric(0.1, len(line))) for line in lines]
    rankvec.train(lines, size=32, iter=3, threads=1, on_epoch=epochs.append, **flags)
    assert all(epoch.loss < 1 for epoch in epochs)  # that of an untrained model


@pytest.mark.parametrize("copies", [1, 7])
def test_overdispersion_is_the_number_of_copies_of_a_sparse_corpus(copies):
    lines = np.random.default_rng(0).integers(20_000, size=(5000, 10)).tolist()
    with open_dataset(lines * copies, create_config(min_count=1)) as dataset:
        assert measure_overdispersion(dataset) == pytest.approx(copies, rel=0.01)


def test_pairs_that_repeat_by_chance_or_pair_a_word_with_itself_are_not_overdispersed():
    lines = np.repeat(np.random.default_rng(0).integers(50, size=(5000, 10)), 3, axis=1).tolist()
    with open_dataset(lines, create_config()) as dataset:
        assert measure_overdispersion(dataset) < 1.05


def test_weight_decay_follows_the_standard_error_up_to_its_limit():
    pair_counts = np.array([0, 10_000.0, 10_000.0])
    assert compute_weight_decay(pair_counts, 1) == pytest.approx(0.0115)
    assert compute_weight_decay(pair_counts, 4) == pytest.approx(0.023)
    assert compute_weight_decay(pair_counts / 10_000, 1) == MAX_WEIGHT_DECAY


def test_only_words_that_a_context_has_by_chance_may_predict_themselves():
    pair_counts = np.array([0, 100.0, 50, 40, *[10] * 81])
    assert find_first_excluded_row(pair_counts, 6) == 3
    assert find_first_excluded_row(pair_counts, 2) == 1


@pytest.mark.parametrize("window", [5, 10])
def test_the_defaults_do_not_diverge_on_a_small_corpus_that_is_sorted_by_topic(window):
    lines = generate_topic_lines(line_count=6000)
    lines = sorted(lines, key=lambda line: line[0]) + [[f"t1{word[1:]}" for word in line] for line in lines]
    model = rankvec.train(lines, size=24, window=window, sample=0, iter=1, threads=1)
    assert measure_topic_purity(model.words, model.matrix) > 0.9
