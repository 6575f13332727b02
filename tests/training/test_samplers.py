"""The kernels' random choices follow their intended distributions, on every build."""

import numpy as np
import pytest
from support.corpora import generate_topic_lines
from support.kernels import train_page, train_with_observer

pytestmark = pytest.mark.usefixtures("build")


def get_windows(events):
    return [window for _, _, choices in events for window in choices["windows"]]


@pytest.mark.parametrize("length", [2, 3, 40, 1000])
def test_each_token_is_a_target_once_and_windows_stay_in_their_line(open_trainer, length):
    lines = generate_topic_lines(line_count=2000 // length, line_length=length)
    with open_trainer(lines, window=5) as trainer:
        windows = get_windows(train_with_observer(trainer, 0)[1])
    assert sorted(position for position, _, _ in windows) == list(range(len(lines) * length))
    assert all(
        (position - before) // length == (position + after) // length for position, before, after in windows
    )


def test_the_window_radius_is_uniform_and_equal_on_both_sides(open_trainer):
    with open_trainer(generate_topic_lines(line_count=3, line_length=1000), window=4) as trainer:
        windows = get_windows(train_with_observer(trainer, 0)[1])
    inner = [(before, after) for position, before, after in windows if 4 <= position % 1000 < 996]
    assert all(before == after for before, after in inner)
    np.testing.assert_allclose(np.bincount([before for before, _ in inner])[1:] / len(inner), 0.25, atol=0.03)


def test_subsampling_keeps_word2vecs_fraction(open_trainer):
    with open_trainer([["a", "b", "a", "a"] * 250] * 4, sample=0.02, optimizer="sgd") as trainer:
        kept = np.mean([train_with_observer(trainer, 0, seed)[0]["example_count"] for seed in range(20)])
    ratios = 0.02 * 4004 / np.array([3000, 1000])
    assert kept == pytest.approx((np.sqrt(ratios) + ratios) @ [3000, 1000], rel=0.03)


@pytest.mark.parametrize("pool", [None, 0])
def test_negatives_follow_the_noise_distribution(open_trainer, pool):
    lines = generate_topic_lines(topic_count=1, words_per_topic=12, line_count=3, line_length=1000)
    with open_trainer(lines, objective="logistic", negative=40, pool=pool, power=0.5) as trainer:
        drawn = [word for _, _, choices in train_with_observer(trainer, 0)[1] for word in choices["pool"]]
        roots = np.sqrt(trainer.dataset.vocabulary.counts)
    expected = np.append(0, roots[1:] + roots[0] / 12) / roots.sum()
    np.testing.assert_allclose(np.bincount(drawn) / len(drawn), expected, rtol=0.15)


@pytest.mark.parametrize("pool", [None, 0])
@pytest.mark.parametrize("outranked_by", [2, 10, 50])
def test_trials_estimate_the_true_rank(open_trainer, pool, outranked_by):
    """Nearly every target is the word `t`, which a known number of the 100 words outscore."""
    others = [[f"w{number}"] for number in range(99)]
    lines = [["t"] * 1000, ["w0", "w1"], *others]
    with open_trainer(
        lines, power=0.0, epsilon=0.0, max_trials=1000, negative=4, pool=pool, size=4
    ) as trainer:
        trainer.model.inputs[:, :4] = 1
        trainer.model.inputs[2:, :4] = -1  # so that the searches of the one other line end at once
        trainer.model.outputs[:, :4] = -1
        trainer.model.outputs[1, :4] = 0
        trainer.model.outputs[2 : 2 + outranked_by, :4] = 1
        all_stats = [train_page(trainer, trainer.create_kernel_worker(), seed, 0) for seed in range(3)]
    mean_trials = np.mean([stats["trial_count"] / stats["example_count"] / 4 for stats in all_stats])
    assert 100 / mean_trials == pytest.approx(outranked_by, rel=0.1)


@pytest.mark.parametrize("length", [21, 22, 200])
def test_skipgram_on_whole_lines_takes_a_bounded_uniform_sample_of_pairs(open_trainer, length):
    with open_trainer([[f"w{number}" for number in range(length)]], window=0, cbow=False, size=2) as trainer:
        pairs = np.zeros((length + 1, length + 1))
        for seed in range(8):
            windows = set(get_windows(train_with_observer(trainer, 0, seed)[1]))
            worker = trainer.create_kernel_worker()
            train_page(trainer, worker, seed, 0)
            words = worker.get_position_words()
            assert sorted(words) == list(range(1, length + 1))
            for position, before, after in windows:
                assert 10 <= before + after <= 20
                pairs[words[position], words[position - before : position + after + 1]] += 1
    distances = np.abs(np.subtract.outer(*[np.arange(length)] * 2))
    near, far = (pairs[1:, 1:][chosen].mean() for chosen in (distances == 1, distances > length // 2))
    assert near == pytest.approx(far, rel=0.25)


@pytest.mark.parametrize("size", [3, 21])
def test_the_adaptive_sampler_follows_its_formula(open_trainer, size):
    """Nearly every example has the context and the target `t`."""
    lines = [["t"] * 1000, ["w0", "w1"], *([f"w{number}"] for number in range(29))]
    with open_trainer(lines, objective="adaptive", power=0.05, negative=60, size=size) as trainer:
        outputs, hidden = trainer.model.outputs[1:, :size], trainer.model.inputs[1, :size]
        outputs *= np.arange(1, size + 1)
        outputs[0] = 1.01 * outputs.max(axis=0) * (hidden > 0)  # the target leads some orders, with no tie
        trainer.plan.sampling.sampler.sorted_index.sort_words(trainer.model.outputs)
        drawn = [word for _, _, choices in train_with_observer(trainer, 0)[1] for word in choices["pool"]]
    ranks = np.argsort(np.argsort(-outputs * np.sign(hidden), axis=0), axis=0)
    probabilities = np.exp(-ranks / (0.05 * 30)) @ (np.abs(hidden) * outputs.std(axis=0))
    probabilities /= probabilities.sum()
    target_probability = probabilities[0] ** 5  # the target again, after four redraws
    expected = [
        0,
        target_probability,
        *(probabilities[1:] / probabilities[1:].sum() * (1 - target_probability)),
    ]
    np.testing.assert_allclose(np.bincount(drawn, minlength=31) / len(drawn), expected, atol=0.005)


def test_the_adaptive_sampler_starts_from_the_counts(open_trainer):
    with open_trainer([["a"] * 81 + ["b"] * 16] * 10, objective="adaptive", negative=20) as trainer:
        drawn = [word for _, _, choices in train_with_observer(trainer, 0)[1] for word in choices["pool"]]
    weights = np.array([810, 160]) ** 0.75 + 10**0.75 / 2
    assert drawn.count(1) / len(drawn) == pytest.approx(weights[0] / weights.sum(), abs=0.02)
