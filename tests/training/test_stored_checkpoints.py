"""Checkpoints that earlier releases wrote open completely. tests/stored/README.md describes the files."""

import gzip
import json
import shutil
import subprocess
from contextlib import closing
from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest
from support.cli import MPIEXEC, RANKVEC, needs_mpi

import rankvec
from rankvec.formats.checkpoint_file import open_local_checkpoint
from rankvec.training.checkpoint import Checkpoint
from rankvec.training.parameters import create_parameters

STORED = Path(__file__).parents[1] / "stored"
FINISHED_CORPORA = {
    "finished": "format-1.txt",
    "tree": "format-1.txt",
    "update": "format-1-new.txt",
    "frozen-update": "format-1-new.txt",
}
STOPPED_CORPORA = {
    "stopped": "format-1.txt",
    "mid-epoch": "format-1-long.txt.gz",
    "tree-stopped": "format-1.txt",
    "context-weights": "format-1.txt",
    "update-stopped": "format-1-new.txt",
    "frozen-update-stopped": "format-1-new.txt",
    "vector-update-stopped": "format-1-new.txt",
}
KINDS = [*FINISHED_CORPORA, *STOPPED_CORPORA, "two-processes"]


def copy_checkpoint(kind):
    """Resuming rewrites a checkpoint, so tests use a copy."""
    return shutil.copy(STORED / f"format-1-{kind}.ckpt", "run.ckpt")


def load_expected_vectors(kind):
    return rankvec.load(
        STORED / ("format-1.bin" if kind in ("finished", "stopped") else f"format-1-{kind}.bin")
    )


def assert_same_directions(vectors, expected):
    """The last epoch runs with the present rates and random draws, so the directions agree only roughly."""
    assert vectors.words == expected.words
    actual_rows, expected_rows = (
        matrix / np.linalg.norm(matrix, axis=1, keepdims=True) for matrix in (vectors.matrix, expected.matrix)
    )
    cosines = (actual_rows * expected_rows).sum(axis=1)
    assert np.median(cosines) > 0.9 and cosines.mean() > 0.85


@pytest.mark.parametrize("kind", KINDS)
def test_every_stored_member_is_read(kind):
    path = STORED / f"format-1-{kind}.ckpt"
    with np.load(path) as archive:
        members = dict(archive)
    state = json.loads(members.pop("state.json"))
    with closing(Checkpoint(open_local_checkpoint(str(path)))) as checkpoint:
        record, vocabulary, warm_start = checkpoint.record, checkpoint.vocabulary, checkpoint.warm_start
        model = create_parameters(
            len(vocabulary.words), record.settings, scratch_row_count=0, initial_limit=0, seed=0
        )
        pinned = checkpoint.restore_parameters(model)

    assert vocabulary.words == members.pop("words.txt").decode().split("\n")
    assert record.settings.get_option_values().items() >= state["settings"].items()
    assert astuple(record.position) == (state["position"]["epoch"], (*state["position"]["tally"].values(),))
    assert [astuple(epoch) for epoch in record.epochs] == [(*line.values(),) for line in state["epochs"]]
    arrays = {
        "counts": vocabulary.counts,
        "earlier_counts": warm_start and warm_start.earlier_counts,
        "context_weights": model.context_weights,
        "written": pinned and pinned.rows,
        "is_pinned": pinned and pinned.is_pinned,
    }
    for name, stored in members.items():
        actual = arrays[name] if name in arrays else getattr(model, name)[:, : model.size]
        np.testing.assert_array_equal(actual, stored, err_msg=name)


@pytest.mark.parametrize("kind", FINISHED_CORPORA)
def test_a_finished_run_writes_the_same_vectors(working_directory, kind):
    vectors = rankvec.train(STORED / FINISHED_CORPORA[kind], resume=copy_checkpoint(kind))
    expected = load_expected_vectors(kind)
    assert vectors.words == expected.words and np.array_equal(vectors.matrix, expected.matrix)


@pytest.mark.parametrize("kind", STOPPED_CORPORA)
def test_a_stopped_run_trains_its_last_epoch(working_directory, kind):
    epochs = []
    corpus = STORED / STOPPED_CORPORA[kind]
    vectors = rankvec.train(corpus, resume=copy_checkpoint(kind), threads=1, on_epoch=epochs.append)
    assert [epoch.epoch for epoch in epochs] == [3]
    assert_same_directions(vectors, load_expected_vectors(kind))


def test_a_stopped_frozen_update_keeps_the_old_vectors(working_directory):
    vectors = rankvec.train(STORED / "format-1-new.txt", resume=copy_checkpoint("frozen-update-stopped"))
    old = load_expected_vectors("finished")
    assert all(np.array_equal(vectors[word], old[word]) for word in old)


@needs_mpi
def test_a_stopped_run_of_two_processes_trains_its_last_epoch(working_directory):
    (working_directory / "long.txt").write_bytes(
        gzip.decompress((STORED / "format-1-long.txt.gz").read_bytes())
    )
    flags = f"-train long.txt -resume {copy_checkpoint('two-processes')} -output out -distributed 1"
    command = [MPIEXEC, "-n", "2", *RANKVEC, "train", *flags.split()]
    subprocess.run(command, stdin=subprocess.DEVNULL, timeout=60, check=True)
    assert_same_directions(rankvec.load("out"), load_expected_vectors("two-processes"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_frozen_update_adds_a_word_and_keeps_the_others(working_directory, kind):
    updated = rankvec.train([["t0w0", "new"]] * 9, update=copy_checkpoint(kind), freeze=True)
    expected = load_expected_vectors(kind)
    assert set(updated) == {*expected, "new"}
    if kind in FINISHED_CORPORA:
        assert all(np.array_equal(updated[word], expected[word]) for word in expected)
