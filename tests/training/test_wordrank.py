"""WordRank: its counts and its kernel against NumPy, and whole runs."""

import signal
import threading
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support.corpora import generate_topic_lines, measure_topic_purity, write_lines

from rankvec.corpus.dataset import open_dataset
from rankvec.errors import RankvecError
from rankvec.settings import create_config
from rankvec.training._processor import get_supported_builds
from rankvec.training.parameters import create_parameters
from rankvec.training.simd import load_kernels
from rankvec.training.wordrank import trainer as wordrank
from rankvec.training.wordrank.cooccurrence import count_cooccurrences
from rankvec.training.wordrank.plan import create_wordrank_plan
from rankvec.training.wordrank.trainer import WordRankTrainer

UNLIMITED_BYTES = 1 << 40
PHI, RHO = 7.0, 9.0
SMALL_CORPUS = generate_topic_lines(topic_count=4, words_per_topic=12, line_count=300, line_length=9)


@pytest.fixture(params=get_supported_builds())
def kernels(request, monkeypatch):
    monkeypatch.setenv("RANKVEC_SIMD", request.param)
    return load_kernels("rankvec.training.wordrank")


@pytest.fixture
def open_lines(tmp_path):
    return lambda lines, **flags: open_dataset(
        write_lines(tmp_path / "corpus.txt", lines), create_config(**flags)
    )


@pytest.fixture
def train(open_lines):
    def train_vectors(lines=SMALL_CORPUS, on_progress=lambda progress: None, **flags):
        settings = create_config(**{"objective": "wordrank", "size": 24, "iter": 1, "threads": 1} | flags)
        with open_lines(lines, min_count=1) as dataset:
            model = WordRankTrainer(dataset, settings).train_epochs(on_progress)
        return dataset.vocabulary.words, model.finalize_vectors(settings, dataset.vocabulary.counts)

    return train_vectors


@pytest.fixture
def plan_and_weights(open_lines):
    """Returns the plan for a small corpus, and its weights r according to NumPy."""
    with open_lines(SMALL_CORPUS) as dataset:
        plan = create_wordrank_plan(count_cooccurrences(dataset, 3, UNLIMITED_BYTES), PHI, RHO)
        return plan, compute_cell_weights(SMALL_CORPUS, dataset.vocabulary.words, 3)


def compute_cell_weights(lines, words, max_offset):
    word_to_row = {word: row for row, word in enumerate(words)}
    counts = np.zeros((len(words), len(words)))
    for line in lines:
        rows = np.array([word_to_row[word] for word in line if word in word_to_row], int)
        for distance in range(1, min(max_offset + 1, len(rows))):
            np.add.at(counts, (rows[:-distance], rows[distance:]), 1 / distance)
    return np.minimum(1, ((counts + counts.T) / 100) ** 0.75)


def compute_objective(u, v, weights):
    """Returns the published J, as a mean over the weights. Row 0 is </s>, which is no context."""
    scores = u @ v.T
    bounds = np.maximum(0, 1 - (scores[:, :, None] - scores[:, None, 1:])).sum(axis=2)
    return (weights * np.log2((bounds + RHO) / PHI)).sum() / weights.sum()


def train_reference_block(u, v, plan, block, rate):
    """Trains a block in place, and returns its mean loss."""
    words, contexts, pool = block
    word_copies = u[words]
    pool_scores = word_copies @ v[pool].T
    pool_updates, losses = np.zeros((len(pool), v.shape[1])), []
    for word, word_copy, cells, negative_scores in zip(
        words, word_copies, contexts, pool_scores, strict=True
    ):
        hinges = np.maximum(0, 1 - ((v[cells] @ word_copy)[:, None] - negative_scores))
        bounds = np.maximum(1, hinges @ plan.importance_weights[pool])
        violations = (hinges > 0) * plan.importance_weights[pool]
        xi = PHI / np.maximum(bounds + RHO, violations.sum(1) / plan.max_positive_gradient)
        pairs = plan.word_weights[word] * xi[:, None] * violations
        u[word] += rate * plan.rate_scales[word] * (pairs.sum(1) @ v[cells] - pairs.sum(0) @ v[pool])
        np.add.at(v, cells, rate * np.outer(plan.rate_scales[cells] * pairs.sum(1), word_copy))
        pool_updates -= np.outer(pairs.sum(0), word_copy)
        losses.append(plan.word_weights[word] * np.log2((bounds + RHO) / PHI))
    np.add.at(v, pool, rate * plan.rate_scales[pool, None] * pool_updates)
    return np.mean(losses)


def create_random_model(word_count, size, scale=1.5):
    """Returns a model, and a copy of each matrix in double precision."""
    model = create_parameters(word_count, create_config(size=size), 0, 0, 0)
    random = np.random.default_rng(1)
    for matrix in (model.inputs, model.outputs):
        matrix[:, :size] = random.normal(0, scale / size**0.25, (word_count, size))
    return model, model.inputs.astype(float), model.outputs.astype(float)


@pytest.mark.parametrize(("window", "max_offset"), [(1, 1), (15, 15), (0, 1000), (2**31 - 1, 1000)])
def test_counts_match_numpy(open_lines, window, max_offset):
    lines = [
        *generate_topic_lines(3, 30, line_count=1500, line_length=20),
        [],
        ["t0w0", "rare", "t0w1"],
        ["dropped"],
    ]
    lines += [["alone"]] * 5
    if window:
        lines += generate_topic_lines(
            3, 30, line_count=1, line_length=9000
        )  # longer than a page of the token cache
    with open_lines(lines) as dataset:
        counts = count_cooccurrences(dataset, window, UNLIMITED_BYTES)
        expected = compute_cell_weights(lines, dataset.vocabulary.words, max_offset)
    actual = np.zeros_like(expected)
    for word, row in enumerate(np.split(counts.cells, counts.row_starts[1:-1])):
        actual[word, row[:, 0]] = np.diff(row[:, 1], prepend=0) / 2**32 * counts.row_weights[word]
    assert (expected == 1).any() and len(counts.cells) == np.count_nonzero(expected)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("size", "scale", "max_positive_gradient"), [(1, 1.5, 2), (20, 1.5, 0.3), (20, 6, 2), (300, 1.5, 2)]
)
def test_a_block_matches_numpy(kernels, plan_and_weights, size, scale, max_positive_gradient):
    plan, weights = (
        replace(plan_and_weights[0], max_positive_gradient=max_positive_gradient),
        plan_and_weights[1],
    )
    model, u, v = create_random_model(len(weights), size, scale)
    worker = kernels.Worker(plan, model)
    for seed in range(3):
        before = u.copy()
        loss = worker.train_blocks(1, seed, 0.01)
        assert loss == pytest.approx(
            train_reference_block(u, v, plan, worker.get_last_block(), 0.01), rel=1e-4
        )
        assert np.abs(u - before).max() > 1e-3
        np.testing.assert_allclose(model.inputs, u, atol=2e-5)
        np.testing.assert_allclose(model.outputs, v, atol=2e-5)


def test_cells_are_drawn_in_proportion_to_their_weights(kernels, plan_and_weights):
    plan, weights = plan_and_weights
    worker = kernels.Worker(plan, create_random_model(len(weights), 4)[0])
    draw_counts = np.zeros_like(weights)
    for seed in range(1500):
        worker.train_blocks(1, seed, 0)
        words, contexts, _ = worker.get_last_block()
        np.add.at(draw_counts, (np.array(words)[:, None], contexts), 1)
    draw_counts *= plan.word_weights[:, None]
    assert not draw_counts[weights == 0].any()
    assert np.abs(draw_counts / draw_counts.sum() - weights / weights.sum()).sum() < 0.07


def test_updates_follow_the_gradient_of_the_published_objective(kernels, plan_and_weights):
    plan, weights = plan_and_weights
    model, u, v = create_random_model(len(weights), 3)
    worker = kernels.Worker(replace(plan, rate_scales=np.ones_like(plan.rate_scales)), model)
    blocks, rate = 4000, 1e-4
    assert worker.train_blocks(blocks, 1, 0) == pytest.approx(compute_objective(u, v, weights), abs=0.02)

    updates = np.zeros((2, *u.shape))
    for seed in range(blocks):
        worker.train_blocks(1, seed, rate)
        updates += model.inputs - u, model.outputs - v
        model.inputs[:], model.outputs[:] = u, v
    cells = blocks * kernels.CELLS_PER_BLOCK
    for matrix, update in zip((u, v), updates[:, :, :3] / (cells * rate * PHI * np.log(2)), strict=True):
        gradient, before = np.zeros_like(update), compute_objective(u, v, weights)
        for index in np.ndindex(update.shape):
            matrix[index] += 1e-6
            gradient[index] = (compute_objective(u, v, weights) - before) / 1e-6
            matrix[index] -= 1e-6
        assert np.linalg.norm(update + gradient) < 0.06 * np.linalg.norm(gradient)


@pytest.mark.parametrize(("vectors", "threads", "phi"), [("blend", 2, 100), ("input", 1, 1)])
def test_planted_topics_are_found(train, vectors, threads, phi):
    reports = []
    lines = [*generate_topic_lines(), ["t0w99"]]  # the last word has no context
    words, matrix = train(lines, reports.append, iter=3, vectors=vectors, threads=threads, rank_phi=phi)
    assert matrix.shape == (len(words), 24) and np.isfinite(matrix).all()
    assert measure_topic_purity(words, matrix) > 0.95
    epoch_reports = [report for report in reports if report.is_epoch_done]
    assert [report.epoch for report in epoch_reports] == [1, 2, 3]
    assert epoch_reports[-1].fraction_done == 1 and epoch_reports[-1].loss < epoch_reports[0].loss


def test_one_thread_is_deterministic_for_a_seed(train):
    first, again, other = (train(seed=seed)[1] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


@pytest.mark.parametrize("alpha", [50, 1e30, 1e300])
def test_divergence_is_an_error(train, alpha):
    with pytest.raises(RankvecError, match="diverged"):
        train(alpha=alpha)


def test_a_corpus_without_usable_contexts_is_rejected(train):
    with pytest.raises(RankvecError, match="no word has a context"):
        train([["a"], ["b"]])


@pytest.mark.parametrize("memory", [300_000, 2_500_000])  # too little for the text, and for the cells
def test_counts_that_exceed_memory_are_rejected_before_allocation(open_lines, monkeypatch, memory):
    monkeypatch.setattr(wordrank, "get_usable_memory", lambda: memory)
    settings = create_config(objective="wordrank", size=8, window=0)
    with open_lines(np.random.default_rng(0).integers(1000, size=(500, 100)).astype(str)) as dataset:
        monkeypatch.setattr("rankvec.training.trainer.check_trainable", lambda *_: None)  # has a 1 MB buffer
        tracemalloc.start()
        try:
            with pytest.raises(RankvecError, match=r"co-occurrence counts of .* need more than"):
                WordRankTrainer(dataset, settings)
            assert tracemalloc.get_traced_memory()[1] < memory
        finally:
            tracemalloc.stop()


def test_ctrl_c_stops_a_long_epoch(train, monkeypatch):
    monkeypatch.setattr(wordrank, "DRAWS_PER_WEIGHT", 10**6)
    train_chunk, chunks, thread_count = wordrank.BlockWorker.train_chunk, [], threading.active_count()
    monkeypatch.setattr(
        wordrank.BlockWorker,
        "train_chunk",
        lambda self, chunk: chunks.append(chunk) or train_chunk(self, chunk),
    )
    with pytest.raises(KeyboardInterrupt):
        train(on_progress=lambda progress: signal.raise_signal(signal.SIGINT), size=300, threads=2)
    assert chunks[-1].rate > 0.9 * chunks[0].rate  # the rate decays to 0 over the epoch
    assert threading.active_count() == thread_count


def test_files_without_a_last_line_end_count_as_lines(tmp_path, open_lines):
    (tmp_path / "directory").mkdir()
    for number, line in enumerate(SMALL_CORPUS):
        (tmp_path / f"directory/{number:04}").write_text(" ".join(line))
    with (
        open_dataset(tmp_path / "directory", create_config()) as directory,
        open_lines(SMALL_CORPUS) as single_file,
    ):
        actual, expected = (count_cooccurrences(dataset, 5, 10**9) for dataset in (directory, single_file))
    assert np.array_equal(actual.cells, expected.cells)
