"""Held-out scoring (-holdout) and the epoch log (-log)."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from support.cli import run_training
from support.corpora import generate_topic_lines

import rankvec
from rankvec.corpus.dataset import open_dataset
from rankvec.evaluation.holdout import HoldoutEvaluator
from rankvec.settings import CLASSIC_DEFAULTS, create_config
from rankvec.training.context_trainer import ContextTrainer

LINES = generate_topic_lines()


@pytest.mark.parametrize("length", [12, 1000, 200_000])
def test_held_out_words_are_not_trained_on(length):
    tokens = [f"w{index}" for index in np.random.default_rng(0).integers(5000, size=200_000)]
    lines = [tokens[start : start + length] for start in range(0, len(tokens), length)]
    settings = create_config(holdout=0.2, min_count=1, size=4, iter=1, sample=0)
    with open_dataset(lines, settings) as dataset:
        trainer, reports = ContextTrainer(dataset, settings), []
        trainer.train_epochs(reports.append)
        worker, trained_counts = trainer.create_kernel_worker(), Counter()
        for page in range(dataset.token_cache.page_count):
            worker.load_chunk(dataset.token_cache.read_pages([page]), 0, 0, 0)
            trained_counts.update(worker.get_position_words())
    holdout_counts = Counter(dataset.holdout_rows[dataset.holdout_rows >= 0].tolist())
    assert holdout_counts.total() == pytest.approx(40_000, rel=0.35)
    assert reports[-1].token_count == dataset.occurrences[1:].sum() == 200_000 - holdout_counts.total()
    assert all(
        trained_counts[row] + holdout_counts[row] <= count
        for row, count in enumerate(dataset.vocabulary.counts)
    )


@pytest.mark.parametrize(
    "flags", [{}, {"window": 0}, {"context_weights": "learned"}, {"hs": True, "negative": 0}], ids=str
)
def test_the_scores_follow_their_definition(flags):
    settings = create_config(**{"holdout": 0.05, "size": 8, "iter": 1, "window": 2, "sample": 0} | flags)
    with open_dataset(LINES, settings) as dataset:
        trainer, evaluator = ContextTrainer(dataset, settings), HoldoutEvaluator(dataset, settings)
        model, tree = trainer.train_epochs(), trainer.plan.tree
    if model.context_weights is not None:
        model.context_weights[:] = [0.1, 2, 1, 0.5]
    ranks = []
    for target_index in evaluator._target_indices:
        line = range(evaluator._line_starts[target_index], evaluator._line_ends[target_index])
        context_indices = [
            index
            for index in line
            if index != target_index and abs(index - target_index) <= (settings.window or 99)
        ]
        weights = [
            1 if model.context_weights is None else [0.1, 2, 0, 1, 0.5][index - target_index + 2]
            for index in context_indices
        ]
        context_mean = (
            np.array(weights)
            @ model.inputs[evaluator._token_rows[context_indices]].astype(float)
            / len(context_indices)
        )
        if tree is None:
            scores = model.outputs @ context_mean
        else:
            log_probabilities = -np.logaddexp(
                0, (model.nodes @ context_mean)[tree.path_branches >> 1] * (tree.path_branches % 2 * 2.0 - 1)
            )
            scores = np.add.reduceat(log_probabilities, tree.path_starts[:-1]) - 0.75 * np.log(
                dataset.vocabulary.counts
            )
        other_scores = np.delete(
            scores, [0, evaluator._token_rows[target_index], *evaluator._token_rows[context_indices]]
        )
        ranks.append(1 + (other_scores >= scores[evaluator._token_rows[target_index]]).sum())
    assert len(ranks) > 500
    expected = np.mean(np.array(ranks) <= 10), np.mean(1 / np.array(ranks))
    assert evaluator.score_model(model, tree) == pytest.approx(expected, abs=0.003)
    assert evaluator.score_model(replace(model, inputs=0 * model.inputs), tree)[0] < 0.1


@pytest.mark.parametrize(
    "flags", [{}, CLASSIC_DEFAULTS, {"cbow": False}, {"hs": True, "negative": 0}], ids=str
)
def test_every_objective_scores_far_above_chance(flags):
    epochs = []
    rankvec.train(LINES, holdout=0.05, size=24, sample=0, on_epoch=epochs.append, **flags)
    assert 0.25 < epochs[-1].hit_rate_at_10 < 0.75  # chance is 0.05


def test_the_log_has_a_line_for_each_epoch(working_directory):
    errors = run_training("-iter", 3, "-log", "log", "-holdout", 0.3, "-output", None).stderr.decode()
    lines = [json.loads(line) for line in (working_directory / "log").read_text().splitlines()]
    assert [(line["epoch"], round(line["rate"], 3)) for line in lines] == [(1, 0.033), (2, 0.017), (3, 0)]
    assert all(
        line["loss"] > 0 and line["words_per_second"] > 0 and 1 <= line["trials"] <= 2 for line in lines
    )
    assert (
        f"hit rate at 10 {lines[-1]['hit_rate_at_10']:.4f}, MRR {lines[-1]['mean_reciprocal_rank']:.4f}"
        in errors
    )
    assert "warning" not in errors


def test_the_log_can_be_standard_output(working_directory):
    assert json.loads(run_training("-log", "-", "-objective", "wordrank").stdout)["hit_rate_at_10"] is None


def test_an_empty_holdout_is_rejected_and_the_old_log_is_unchanged(working_directory):
    (working_directory / "log").write_text("old")
    assert (
        b"selects no usable line" in run_training("-holdout", 1e-9, "-log", "log", expected_status=1).stderr
    )
    assert (working_directory / "log").read_text() == "old"
