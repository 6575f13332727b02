"""The kernels, on every build that this processor runs, against tests/support/reference.py."""

import numpy as np
import pytest
from support.corpora import generate_topic_lines
from support.kernels import override_config, train_page, train_with_observer
from support.reference import Reference

from rankvec.settings import CLASSIC_DEFAULTS
from rankvec.training.plan import create_plan
from rankvec.training.simd import load_kernels

pytestmark = pytest.mark.usefixtures("build")
RATE = 0.01
SHORT_LINES = generate_topic_lines(topic_count=4, words_per_topic=12, line_count=10, line_length=7)


def assert_same_model(model, reference, tolerance=1e-4):
    for name in ("inputs", "outputs", "nodes"):
        if getattr(reference, name) is not None:
            np.testing.assert_allclose(getattr(model, name), getattr(reference, name), atol=tolerance, rtol=0)
    if model.context_weights is not None:
        np.testing.assert_allclose(model.context_weights, reference.weights, atol=tolerance, rtol=0)


def assert_matches_reference(trainer, lines, rate=RATE, loss_tolerance=1e-4, weight_decay=0, tolerance=1e-4):
    override_config(
        trainer, min_gradient=0, input_decay=weight_decay, output_decay=2 * weight_decay, decay_period=1
    )
    rows = {word: row for row, word in enumerate(trainer.dataset.vocabulary.words)}
    reference = Reference(trainer, [rows[word] for line in lines for word in line], rate)
    before = trainer.model.inputs.copy()
    stats, events = train_with_observer(trainer, rate)
    reference.replay_events(events)

    assert np.abs(trainer.model.inputs - before).max() > 10 * tolerance
    assert_same_model(trainer.model, reference, tolerance)
    assert stats["trial_count"] == reference.trial_count
    assert stats["loss"] == pytest.approx(reference.loss, rel=loss_tolerance)


@pytest.mark.parametrize("cbow", [True, False])
@pytest.mark.parametrize("activation", ["zolu", "sigmoid"])
@pytest.mark.parametrize("optimizer", ["scaled", "sgd"])
@pytest.mark.parametrize(
    "output",
    [
        {"objective": "logistic"},
        {"objective": "logistic", "pool": 0},
        {"objective": "optrank"},
        {"objective": "optrank", "pool": 0, "max_trials": 8},
        {"hs": True, "negative": 0},
        {"hs": True, "objective": "optrank"},
    ],
    ids=str,
)
def test_every_method_follows_its_formulas(open_trainer, cbow, activation, optimizer, output):
    with open_trainer(
        SHORT_LINES, cbow=cbow, activation=activation, optimizer=optimizer, **output
    ) as trainer:
        assert_matches_reference(trainer, SHORT_LINES)


@pytest.mark.parametrize(
    "flags",
    [
        *({"size": size, "hs": True} for size in (1, 7, 50, 104, 127, 208, 300, 1000)),
        *({"negative": negative} for negative in (1, 8, 17, 70)),
        *({"pool": pool, "negative": 9} for pool in (0, 1, 3, 7, 128)),
        *({"window": window, "cbow": cbow} for window in (1, 5000) for cbow in (True, False)),
        {"window": 0, "cbow": False},
        {"max_trials": 200, "epsilon": -1.0},
        {"max_trials": 200, "pool": 0, "negative": 2},
        *({"search": "first", "max_trials": trials, "pool": pool} for trials, pool in [(2, 12), (9, 0)]),
        {"zolu_slope": 2.0},
        {"optimizer": "sgd", "rank_phi": 3.0, "rank_rho": 5.0},
    ],
    ids=str,
)
def test_any_shape_follows_the_formulas(open_trainer, flags):
    with open_trainer(SHORT_LINES, **flags) as trainer:
        assert_matches_reference(trainer, SHORT_LINES)


@pytest.mark.parametrize("cbow", [True, False])
@pytest.mark.parametrize(
    ("lane_count", "strip_length", "block_size"), [(5, 3, 5), (7, 8, 4), (100, 2, 24), (1, 64, 2)]
)
def test_any_batch_follows_the_formulas(open_trainer, cbow, lane_count, strip_length, block_size):
    with open_trainer(SHORT_LINES, cbow=cbow, hs=True) as trainer:
        override_config(trainer, lane_count=lane_count, strip_length=strip_length, block_size=block_size)
        assert_matches_reference(trainer, SHORT_LINES)


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"negative": 19, "recency": 0.5, "reverse": 0.3, "window": 5},
        {"pool": 0, "activation": "sigmoid"},
        {"hs": True, "negative": 0},
        {"context_weights": "learned"},
        {"cbow": False, "reverse": 0.3},
    ],
    ids=str,
)
def test_a_left_context_follows_its_formulas(open_trainer, flags):
    with open_trainer(SHORT_LINES, context="left", **flags) as trainer:
        assert_matches_reference(trainer, SHORT_LINES)


@pytest.mark.parametrize("reverse", [0, 0.3])
def test_a_left_context_is_the_whole_window_on_one_side(open_trainer, reverse):
    with open_trainer(generate_topic_lines(4, 12, 100, 7), context="left", reverse=reverse) as trainer:
        _, events = train_with_observer(trainer, RATE)
    windows = np.array([window for *_, choices in events for window in choices["windows"]])
    indices, before, after = windows[(windows[:, 0] % 7 > 0) & (windows[:, 0] % 7 < 6)].T
    np.testing.assert_array_equal(before, np.where(after, 0, np.minimum(3, indices % 7)))
    np.testing.assert_array_equal(after, np.where(before, 0, np.minimum(3, 6 - indices % 7)))
    assert np.mean(after > 0) == pytest.approx(reverse, rel=0.2)


@pytest.mark.parametrize(
    "flags",
    [{}, {"cbow": False}, {"window": 0}, {"hs": True}, {"hs": True, "negative": 0}, {"context": "left"}],
    ids=str,
)
def test_weight_decay_follows_its_formula(open_trainer, flags):
    """A row decays from its latest value, which differs from the formula by the square of the rate."""
    with open_trainer(SHORT_LINES, **flags) as trainer:
        assert 1 < trainer.plan.config.first_excluded_row < len(trainer.model.inputs)
        assert_matches_reference(
            trainer, SHORT_LINES, rate=2e-5, loss_tolerance=1e-3, weight_decay=0.25, tolerance=1e-5
        )


def test_periodic_weight_decay_keeps_its_mean(open_trainer):
    with open_trainer(SHORT_LINES) as trainer:
        start_inputs = trainer.model.inputs.copy()

        def measure_shrinkage(decay_period, seed):
            override_config(trainer, decay_period=decay_period, lane_count=2, strip_length=2)
            trainer.model.inputs[:], trainer.model.outputs[:] = start_inputs, 0  # so that only the decay acts
            train_with_observer(trainer, 1e-4, seed)
            return np.vdot(start_inputs - trainer.model.inputs, start_inputs)

        plain, periodic = ([measure_shrinkage(period, seed) for seed in range(200)] for period in (1, 4))
        assert np.mean(periodic) == pytest.approx(np.mean(plain), rel=0.1)
        assert np.std(periodic) > 3 * np.std(plain)


def test_thread_local_rows_merge_all_their_updates_into_the_model(open_trainer):
    with open_trainer(SHORT_LINES, hs=True, alpha=0.001) as trainer:
        trainer.plan = create_plan(trainer.dataset, trainer.settings, thread_count=2)
        override_config(trainer, lane_count=3, strip_length=2)
        assert trainer.plan.input_updates.local_row_count > 0
        assert_matches_reference(trainer, SHORT_LINES)


def test_a_merge_keeps_the_updates_of_other_threads(open_trainer):
    with open_trainer(SHORT_LINES) as trainer:
        trainer.plan = create_plan(trainer.dataset, trainer.settings, thread_count=2)
        assert trainer.plan.input_updates.local_row_count > 1
        expected = trainer.model.inputs.copy()

        def write_as_another_thread(*_):
            trainer.model.inputs[1] += 0.5
            expected[1] += 0.5

        train_page(trainer, trainer.create_kernel_worker(write_as_another_thread), 1, 0)
        np.testing.assert_array_equal(trainer.model.inputs, expected)


def test_rounding_small_gradients_keeps_their_mean(open_trainer):
    with open_trainer(SHORT_LINES, **CLASSIC_DEFAULTS) as trainer:
        start_inputs, start_outputs = trainer.model.inputs.copy(), trainer.model.outputs.copy()

        def compute_deltas(min_gradient, seed):
            override_config(trainer, min_gradient=min_gradient, lane_count=100, block_size=100)
            trainer.model.inputs[:], trainer.model.outputs[:] = start_inputs, start_outputs
            train_with_observer(trainer, RATE, seed)
            return trainer.model.outputs - start_outputs

        errors = np.array([compute_deltas(0.5, seed) - compute_deltas(0, seed) for seed in range(400)])
        assert np.abs(errors).mean() > 0
        assert np.linalg.norm(errors.mean(axis=0)) < 0.1 * np.linalg.norm(errors, axis=(1, 2)).mean()


@pytest.mark.parametrize("cbow", [True, False])
@pytest.mark.parametrize("flags", [{}, CLASSIC_DEFAULTS, {"hs": True}, {"window": 9}], ids=str)
def test_learned_context_weights_follow_their_formulas(open_trainer, cbow, flags):
    with open_trainer(SHORT_LINES, cbow=cbow, context_weights="learned", **flags) as trainer:
        weights = trainer.model.context_weights
        weights[:] = before = np.linspace(0.5, 1.5, len(weights))
        override_config(trainer, weight_rate_scale=0.05)
        assert_matches_reference(trainer, SHORT_LINES)
        assert np.abs(weights - before).max() > 2e-3


@pytest.mark.parametrize("cbow", [True, False])
def test_the_adaptive_objective_uses_word2vecs_gradients(open_trainer, cbow):
    with open_trainer(
        SHORT_LINES, **CLASSIC_DEFAULTS | {"objective": "adaptive"}, cbow=cbow, power=0.1
    ) as trainer:
        trainer.plan.sampling.sampler.sorted_index.sort_words(trainer.model.outputs)
        assert_matches_reference(trainer, SHORT_LINES)


# No two lines share a word, since a line does not see the errors that another defers.
UNEVEN_LINES = [
    [f"{word}-{number}" for word in line[: 2 + 7 * number % 23]]
    for number, line in enumerate(generate_topic_lines(1, 12, 9, 30))
]


@pytest.mark.parametrize("first_excluded_row", [1, 20, 1000])
@pytest.mark.parametrize("strip_length", [1, 3, 8, 64])
def test_whole_lines_follow_the_plain_formulas_though_they_span_batches(
    open_trainer, strip_length, first_excluded_row
):
    with open_trainer(UNEVEN_LINES, window=0) as trainer:
        override_config(
            trainer,
            lane_count=1,
            strip_length=strip_length,
            block_size=4,
            max_line_errors=10,
            first_excluded_row=first_excluded_row,
        )
        assert_matches_reference(trainer, UNEVEN_LINES)


@pytest.mark.parametrize(("lane_count", "strip_length"), [(2, 8), (7, 3), (24, 1), (200, 8)])
def test_lanes_may_begin_and_end_inside_whole_lines(open_trainer, lane_count, strip_length):
    """Two lanes in one line differ from the plain formulas, but only by the square of the rate."""
    with open_trainer(UNEVEN_LINES, window=0, **CLASSIC_DEFAULTS) as trainer:
        override_config(trainer, lane_count=lane_count, strip_length=strip_length)
        assert_matches_reference(trainer, UNEVEN_LINES, rate=1e-4, loss_tolerance=2e-3)


@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"cbow": False},
        {"hs": True},
        {"hs": True, "negative": 0, "cbow": False},
        {"context_weights": "learned"},
    ],
    ids=str,
)
def test_a_round_sums_updates_that_are_computed_from_one_model(open_trainer, flags):
    with open_trainer(SHORT_LINES, **flags) as trainer:
        override_config(
            trainer,
            slot_count=3,
            lane_count=3,
            strip_length=4,
            block_size=5,
            min_gradient=0,
            weight_rate_scale=0.05,
        )
        batches = [[], [], []]

        def create_observer(slot):
            def record_block(is_path, first, count):
                if first == 0 and is_path == bool(flags.get("hs")):
                    batches[slot].append([])
                batches[slot][-1].append((is_path, first, workers[slot].inspect_block(first, count)))

            return record_block

        workers = [trainer.create_kernel_worker(create_observer(slot)) for slot in range(3)]
        reference = Reference(trainer, None, RATE)
        for seed, worker in enumerate(workers):
            worker.load_chunk(trainer.dataset.token_cache.read_pages([0]), seed, RATE, RATE)
        load_kernels().SynchronizedWorkers(workers).train_slots(0, 3)
        for events in zip(*batches, strict=True):
            reference.replay_round(
                zip([worker.get_position_words() for worker in workers], events, strict=True)
            )
        assert len(batches[0]) == 6
        assert_same_model(trainer.model, reference)
