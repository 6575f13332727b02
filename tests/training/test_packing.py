"""Training on packed rows: the conversions, the kernels' formulas, and the choice of the format."""

from contextlib import nullcontext
from itertools import count

import numpy as np
import pytest
from support.corpora import generate_topic_lines, write_lines
from support.kernels import override_config, pack_model, train_with_observer
from support.reference import Reference

import rankvec
from rankvec.corpus.dataset import open_dataset
from rankvec.settings import CLASSIC_DEFAULTS, create_config
from rankvec.training._processor import get_supported_builds
from rankvec.training.checkpointer import Checkpointer
from rankvec.training.packing import RowPacker
from rankvec.training.parameters import create_parameters
from rankvec.training.plan import create_plan
from rankvec.training.rules import precision
from rankvec.training.simd import load_kernels

UNIT = 2.0**-11
LINES = generate_topic_lines(topic_count=4, words_per_topic=12, line_count=10, line_length=7)
LONG_LINES = generate_topic_lines(topic_count=2, words_per_topic=30, line_count=2, line_length=90)


@pytest.fixture(params=[build for build in get_supported_builds() if build != "baseline"])
def packed_build(request, monkeypatch):
    monkeypatch.setenv("RANKVEC_SIMD", request.param)


def round_model(trainer):
    with pack_model(trainer, UNIT):
        pass


@pytest.mark.parametrize("size", [32, 33, 48, 100, 300])
def test_packing_in_place_rounds_each_value_to_the_unit(size):
    model = create_parameters(9000, create_config(size=size), scratch_row_count=0, initial_limit=7, seed=1)
    expected = np.rint(model.inputs / UNIT)
    packer = RowPacker(model, UNIT, thread_count=3)
    with packer.pack_rows():
        integers = packer.packed_model.inputs.view(np.int16)
        np.testing.assert_array_equal(integers[:, :size], expected[:, :size])
        assert not integers[:, size:].any()
    np.testing.assert_array_equal(model.inputs, expected * UNIT)


def test_an_initial_vector_below_the_unit_keeps_a_direction():
    model = create_parameters(9, create_config(size=40), scratch_row_count=0, initial_limit=UNIT / 3, seed=1)
    expected = np.sign(model.inputs) * UNIT
    with RowPacker(model, UNIT, thread_count=1).pack_rows():
        pass
    np.testing.assert_array_equal(model.inputs, expected)
    assert not model.outputs.any()


@pytest.mark.usefixtures("packed_build")
@pytest.mark.parametrize(
    ("lines", "flags"),
    [
        (LINES, {}),
        (LINES, {"size": 300, "negative": 9}),
        (LINES, {"cbow": False}),
        (LINES, {"cbow": False, "hs": True, "negative": 0}),
        (LINES, {"hs": True}),
        (LINES, {"hs": True, "negative": 0, "size": 230}),
        (LINES, {"pool": 0}),
        (LONG_LINES, {"window": 50}),
        (LONG_LINES, {"window": 50, "hs": True, "negative": 0}),
        (LINES + LONG_LINES, {"window": 5000}),
        ([["a"] * 20 + ["b"] + ["a"] * 20, *LINES], {"window": 20}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_packed_rows_follow_the_formulas_to_a_few_units(open_trainer, lines, flags):
    """The objective is continuous in the scores, so that no rounding error changes a search's result."""
    flags = {"size": 50, "activation": "sigmoid"} | flags
    with open_trainer(
        lines, **flags | ({"objective": "logistic"} if flags.get("negative", 5) else {})
    ) as trainer:
        override_config(trainer, min_gradient=0, input_decay=0, output_decay=0, first_excluded_row=1)
        for matrix in trainer.model.get_matrices().values():
            matrix *= 0.5
        round_model(trainer)
        rows = {word: row for row, word in enumerate(trainer.dataset.vocabulary.words)}
        reference = Reference(trainer, [rows[word] for line in lines for word in line], 0.01)
        before = trainer.model.inputs.copy()
        with pack_model(trainer, UNIT):
            stats, events = train_with_observer(trainer, 0.01)
        reference.replay_events(events)

        max_deviation = 4 if trainer.settings.window < 50 else 6  # each term of a window is rounded
        assert np.abs(trainer.model.inputs - before).max() > 100 * UNIT
        for name, matrix in trainer.model.get_matrices().items():
            errors = (matrix - getattr(reference, name)) / UNIT
            assert np.abs(errors).max() < 6 * max_deviation and errors.std() < max_deviation
            assert not matrix[:, flags["size"] :].any()
        assert stats["loss"] == pytest.approx(reference.loss, rel=2e-3)


@pytest.mark.usefixtures("packed_build")
@pytest.mark.parametrize("flags", [{}, {"cbow": False}, {"hs": True}], ids=str)
def test_updates_below_one_unit_keep_their_mean(open_trainer, flags):
    with open_trainer(LINES, size=50, **CLASSIC_DEFAULTS, **flags) as trainer:
        round_model(trainer)
        matrices = trainer.model.get_matrices()
        start = {name: matrix.copy() for name, matrix in matrices.items()}

        def compute_deltas(seed, is_packed):
            with pack_model(trainer, UNIT) if is_packed else nullcontext():
                train_with_observer(trainer, 3e-4, seed)
            deltas = [matrices[name] - rows for name, rows in start.items()]
            for name, rows in start.items():
                matrices[name][:] = rows
            return deltas

        for exact, packed in zip(
            *(
                map(sum, zip(*(compute_deltas(seed, is_packed) for seed in range(100)), strict=True))
                for is_packed in (False, True)
            ),
            strict=True,
        ):
            assert np.median(np.abs(exact[:, :50])) < 150 * UNIT  # about one unit in each run
            assert np.vdot(packed, exact) / np.vdot(exact, exact) == pytest.approx(1, abs=0.1)
            assert abs((packed - exact).mean()) < 0.02 * np.abs(exact).mean()


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    if not load_kernels().SUPPORTS_PACKED_ROWS:
        pytest.skip("this SIMD build has no packed rows")
    monkeypatch.setattr(precision, "MIN_TOKENS", 0)
    lines = generate_topic_lines(topic_count=10, words_per_topic=30, line_count=4000, line_length=20)
    return write_lines(tmp_path / "corpus.txt", lines)


def is_packed(model):
    multiples = model.output_matrix / precision.UNIT
    return bool((multiples == np.rint(multiples)).all())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({}, True),
        ({"cbow": False}, True),
        ({"alpha": 1e-5}, False),  # the values stay below a few units
        ({"size": 16}, False),
        ({"window": 0}, False),
        ({"objective": "optrank", "optimizer": "sgd"}, False),
    ],
    ids=str,
)
def test_a_run_packs_its_rows_if_that_suits_them(corpus, flags, expected):
    assert is_packed(rankvec.train(corpus, **{"size": 32, "iter": 2, "sample": 0} | flags)) == expected


@pytest.mark.parametrize(("alpha", "expected"), [(0.05, precision.UNIT), (1.5, 0)])
def test_a_tree_is_packed_only_if_no_node_rate_exceeds_one(corpus, alpha, expected):
    settings = create_config(hs=True, negative=0, cbow=False, optimizer="sgd", alpha=alpha)
    with open_dataset(corpus, settings) as dataset:
        assert precision.choose_packed_unit(dataset, settings, create_plan(dataset, settings, 1)) == expected


def test_values_beyond_half_of_the_packed_range_stay_floats(corpus, monkeypatch):
    monkeypatch.setattr(precision, "UNIT", 2.0**-16)
    model = rankvec.train(corpus, size=32, iter=2, sample=0, vectors="input")
    assert np.abs(model.matrix).max() > 0.5
    assert not is_packed(model)


@pytest.mark.parametrize("segment_count", [1, 2, 3, 4])
def test_a_repeatable_run_resumes_to_the_same_values_in_either_format(
    corpus, tmp_path, monkeypatch, segment_count
):
    flags = {"size": 32, "iter": 2, "sample": 0, "repeatable": True}
    expected = rankvec.train(corpus, **flags)
    save_checkpoint, saves = Checkpointer.save_checkpoint, count(1)

    def save_and_fail(checkpointer):
        save_checkpoint(checkpointer)
        if next(saves) == segment_count:
            raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Checkpointer, "is_due", lambda *_: True)
        patch.setattr(Checkpointer, "save_checkpoint", save_and_fail)
        rankvec.train(corpus, checkpoint=tmp_path / "run", **flags)
    resumed = rankvec.train(corpus, resume=tmp_path / "run", threads=1)
    assert is_packed(expected)
    np.testing.assert_array_equal(resumed.matrix, expected.matrix)
