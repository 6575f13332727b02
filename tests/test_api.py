"""`rankvec.train` and `rankvec.load`."""

import copy
import os
import shutil
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from support.cli import CORPUS

import rankvec

LINES = [line.split() for line in CORPUS.decode().splitlines()]
FLAGS = {"size": 8, "iter": 1, "threads": 1}


@pytest.mark.parametrize("form", ["path", "lists", "generator"])
def test_the_api_trains_as_the_command_does_and_prints_nothing(
    working_directory, reference_vectors, capfd, form
):
    corpus = {"path": working_directory / "corpus.txt", "lists": LINES, "generator": iter(LINES)}[form]
    vectors = rankvec.train(corpus, **FLAGS)
    vectors.save(working_directory / "out")
    assert (working_directory / "out").read_bytes() == reference_vectors
    assert vectors.matrix.flags.c_contiguous and vectors.matrix.shape == (41, 8)
    assert rankvec.load(working_directory / "out", limit=5).words == vectors.words[:5]
    assert capfd.readouterr() == ("", "")


def test_epochs_are_reported_on_the_callers_thread(capfd):
    calls = []
    rankvec.train(
        LINES,
        iter=np.int64(3),
        progress=True,
        on_epoch=lambda epoch: calls.append((epoch.epoch, threading.get_ident())),
    )
    assert calls == [(epoch, threading.get_ident()) for epoch in (1, 2, 3)]
    assert "Epoch 3/3" in capfd.readouterr().err


def test_a_callbacks_exception_passes_through(working_directory):
    def fail(epoch):
        raise FileNotFoundError("from the callback")

    with pytest.raises(FileNotFoundError, match="from the callback"):
        rankvec.train(LINES, on_epoch=fail, log="log", **FLAGS)


@pytest.mark.parametrize("flags", [{}, {"repeatable": True}], ids=str)
def test_ctrl_c_stops_training_and_leaves_no_thread(flags):
    threads = set(threading.enumerate())
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        rankvec.train(LINES * 20, iter=10**6, **flags)
    # A thread that the signal caught being started or joined ends by itself, and join() may not wait for it.
    deadline = time.monotonic() + 5
    while set(threading.enumerate()) - threads and time.monotonic() < deadline:
        time.sleep(0.01)
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"vector_size": 8}, "unknown setting vector_size; did you mean size"),
        ({"widow": 8}, "did you mean window"),
        ({"size": 0}, "-size must be at least 1"),
        ({"size": "8"}, "-size must be a whole number"),
        ({"objective": "wordrank", "negative": 5}, "-objective wordrank does not use -negative"),
        ({"objective": "adaptive", "repeatable": True}, "-repeatable 1 needs -objective optrank or logistic"),
        ({"objective": "adaptive", "power": 0}, "needs -power above 0"),
        ({"context_weights": "learned", "window": 0}, "needs -window above 0"),
    ],
    ids=str,
)
def test_bad_settings_are_value_errors(flags, message):
    with pytest.raises(ValueError, match=message):
        rankvec.train(LINES, **flags)


def test_with_min_count_1_every_id_in_a_basket_is_trained():
    baskets = [[1, 2]] * 20000 + [[1, number] for number in range(3, 500)]
    flags = {"min_count": 1, "window": 0, "vectors": "input", "threads": 1}
    start, trained = (rankvec.train(baskets, alpha=alpha, **flags) for alpha in (1e-30, 0.05))
    assert len(trained) == 500 and (start.matrix != trained.matrix).any(axis=1)[1:].all()


def test_two_short_lists_are_learned_and_integers_are_found():
    epochs = []
    vectors = rankvec.train([[1, 2, 3], [4, 2, 5]], min_count=1, on_epoch=epochs.append)
    assert any(epoch.loss for epoch in epochs)
    assert 4 in vectors and vectors.most_similar(4) == vectors.most_similar("4")


def test_importing_the_package_loads_nothing_heavy():
    command = [sys.executable, "-c", "import rankvec, sys; print(*sys.modules)"]
    modules = subprocess.check_output(command, text=True).split()
    assert "rankvec" in modules and "numpy" not in modules


@pytest.mark.parametrize(
    ("name", "binary", "is_binary"), [("v.bin", None, True), ("v.txt", None, False), ("v.bin", False, False)]
)
def test_a_name_that_ends_in_bin_is_saved_as_binary(tmp_path, name, binary, is_binary):
    rankvec.Vectors(["a"], np.ones((1, 1), np.float32)).save(tmp_path / name, binary)
    assert (np.float32(1).tobytes() in (tmp_path / name).read_bytes()) == is_binary


def test_vectors_are_evaluated_on_a_file(tmp_path):
    (tmp_path / "pairs.txt").write_text("a b 9\na c 5\na d 1\n")
    vectors = rankvec.Vectors(list("abcd"), np.array([[1, 0], [2, 1], [1, 2], [-1, 1]], np.float32))
    assert rankvec.evaluate(vectors, tmp_path / "pairs.txt").mean_similarity == pytest.approx(1)


def test_words_and_rows_must_match():
    with pytest.raises(rankvec.SettingError, match="2 words"):
        rankvec.Vectors(["a", "b"], np.ones((3, 4), np.float32))


def test_a_failed_last_checkpoint_does_not_cost_the_vectors(tmp_path):
    (tmp_path / "removed").mkdir()
    with pytest.raises(rankvec.UnsavedCheckpointError) as caught:
        rankvec.train(
            LINES,
            checkpoint=tmp_path / "removed/run",
            on_epoch=lambda _: shutil.rmtree(tmp_path / "removed"),
            **FLAGS,
        )
    assert np.array_equal(caught.value.vectors.matrix, rankvec.train(LINES, **FLAGS).matrix)


def test_an_unfinished_update_is_not_applied_twice(working_directory):
    def stop(_):
        raise KeyboardInterrupt

    rankvec.train(LINES, checkpoint="run", **FLAGS)
    with pytest.raises(KeyboardInterrupt):
        rankvec.train(LINES, update="run", checkpoint="run", on_epoch=stop)
    with pytest.raises(rankvec.SettingError, match="-resume run"):
        rankvec.train(LINES, update="run", checkpoint="run")


@pytest.mark.parametrize("name", ["new/", ".", "vectors.npy"])
def test_saving_refuses_what_the_command_refuses(working_directory, name):
    with pytest.raises(rankvec.RankvecError, match="cannot write"):
        rankvec.Vectors(["a"], np.ones((1, 2), np.float32)).save(name)
    assert [path.name for path in working_directory.iterdir()] == ["corpus.txt"]


def test_a_copy_of_an_unsaved_checkpoints_error_keeps_the_vectors():
    vectors = rankvec.Vectors(["a"], np.ones((1, 2), np.float32))
    error = copy.deepcopy(rankvec.UnsavedCheckpointError("full", vectors))  # as a process pool passes it
    assert (str(error), error.vectors.words) == ("full", ["a"])
