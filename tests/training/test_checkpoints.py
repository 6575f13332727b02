"""-checkpoint and -resume."""

import gzip
import json
import resource
import shutil
import signal
import subprocess
import time
import zipfile
from contextlib import closing, nullcontext

import numpy as np
import pytest
from support.cli import CORPUS, RANKVEC, build_train_arguments, run_training
from support.corpora import generate_topic_lines, measure_topic_purity, write_lines

import rankvec
from rankvec.formats.checkpoint_file import open_local_checkpoint
from rankvec.training.checkpoint import Checkpoint
from rankvec.training.checkpointer import Checkpointer

LINES = generate_topic_lines(20, 50, line_count=12000)
LONG_RUN = ("-train", "long.txt", "-iter", 40, "-size", 16, "-repeatable", 1, "-binary", 1)


def read_position(path):
    with closing(Checkpoint(open_local_checkpoint(str(path)))) as checkpoint:
        return checkpoint.record.position


@pytest.fixture(scope="module")
def reference_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference_run")
    write_lines(directory / "long.txt", LINES)
    run_training(*LONG_RUN, "-log", "log", cwd=directory)
    return directory


def read_losses(path):
    return [(line["epoch"], line["loss"]) for line in map(json.loads, path.read_text().splitlines())]


@pytest.mark.parametrize(
    ("signal_number", "interval_seconds"),
    [(signal.SIGINT, None), (signal.SIGTERM, None), (signal.SIGKILL, 0)],
    ids=str,
)
def test_a_stopped_run_resumes_to_the_same_bytes(
    working_directory, reference_run, signal_number, interval_seconds
):
    shutil.copy(reference_run / "long.txt", working_directory)
    flags = (
        *LONG_RUN,
        "-threads",
        2,
        "-checkpoint",
        "run",
        "-checkpoint-every",
        interval_seconds,
        "-log",
        "log",
    )
    with subprocess.Popen(
        [*RANKVEC, *build_train_arguments(*flags, "-debug", 0)], stdout=subprocess.DEVNULL
    ) as process:
        while not (working_directory / "run").exists() and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(signal_number)
        time.sleep(0.001)
        process.send_signal(signal_number)  # as `timeout` does
    assert process.returncode == (-signal_number if signal_number == signal.SIGKILL else 128 + signal_number)
    assert read_position("run").epoch < 40 and not (working_directory / "out").exists()
    assert b"run holds an unfinished run; add -resume run" in run_training(*flags, expected_status=2).stderr

    run_training(
        "-train", "long.txt", "-size", None, "-iter", None, "-resume", "run", "-binary", 1, "-log", "log"
    )
    assert (working_directory / "out").read_bytes() == (reference_run / "out").read_bytes()
    assert read_losses(working_directory / "log") == read_losses(reference_run / "log")
    assert read_position("run").epoch == 40


@pytest.mark.parametrize(
    "flags",
    [
        {"repeatable": True},
        {"repeatable": True, "hs": True, "cbow": False, "window": 1, "context_weights": "learned"},
        {"repeatable": True, "holdout": 0.05, "window": 0},
        {"threads": 1, "iter": 1},
    ],
    ids=str,
)
def test_every_checkpoint_of_a_run_resumes_to_the_same_vectors(working_directory, monkeypatch, flags):
    save, copies = Checkpointer.save_checkpoint, []

    def save_and_copy(checkpointer):
        save(checkpointer)
        copies.append(shutil.copy("run", f"copy-{len(copies)}"))

    corpus = write_lines(working_directory / "long.txt", LINES)
    flags = {"size": 8, "iter": 2} | flags
    expected = rankvec.train(corpus, **flags).matrix
    monkeypatch.setattr(Checkpointer, "save_checkpoint", save_and_copy)
    assert np.array_equal(
        rankvec.train(corpus, checkpoint="run", checkpoint_every=0, **flags).matrix, expected
    )
    assert read_position(copies[0]).stats.chunk_count > 0  # inside an epoch
    monkeypatch.setattr(Checkpointer, "save_checkpoint", save)
    for copy in [*copies[:: len(copies) // 3], copies[-1]]:
        assert np.array_equal(rankvec.train(corpus, resume=copy, threads=1).matrix, expected)


def test_a_lock_free_run_that_is_interrupted_trains_every_token_once(working_directory, monkeypatch):
    corpus, epochs = write_lines(working_directory / "long.txt", LINES), []

    def raise_interrupt(*_):
        patch.undo()  # a second SIGINT would abort the save
        signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("rankvec.training.parallel.synchronizers.REPORT_INTERVAL_SECONDS", 0)
        patch.setattr("rankvec.training.trainer._EpochLoop._report_progress", raise_interrupt)
        rankvec.train(corpus, size=100, iter=1, cbow=False, checkpoint="run")
    stopped = read_position("run")
    assert stopped.epoch == 0 and 0 < stopped.stats.token_count < 144000
    reports = nullcontext((epochs.append, lambda epoch: None))
    monkeypatch.setattr("rankvec.runner.console.Console.show_training_progress", lambda *_: reports)
    vectors = rankvec.train(corpus, resume="run")
    assert stopped.stats.token_count + epochs[-1].token_count == 144000
    assert measure_topic_purity(vectors.words, vectors.matrix) > 0.9


def test_a_run_that_diverges_leaves_the_old_checkpoint(working_directory):
    run_training("-checkpoint", "run")
    before = (working_directory / "run").read_bytes()
    assert (
        b"diverged"
        in run_training("-checkpoint", "run", "-alpha", 1e6, "-sample", 0, expected_status=1).stderr
    )
    assert (working_directory / "run").read_bytes() == before


def test_a_checkpoint_that_cannot_be_written_does_not_prevent_writing_the_vectors(working_directory):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))

    errors = run_training(
        "-checkpoint",
        "run",
        "-size",
        40,
        "-binary",
        1,
        "-iter",
        2,
        "-debug",
        0,
        preexec_fn=limit_file_size,
        expected_status=1,
    ).stderr
    assert errors.count(b"cannot write run") == 2
    assert len(rankvec.load("out")) == 41 and not (working_directory / "run").exists()


def test_the_corpus_may_move_but_not_change(working_directory, reference_vectors):
    run_training("-checkpoint", "run", "-output", None)
    (working_directory / "moved.gz").write_bytes(gzip.compress(CORPUS))
    run_training("-resume", "run", "-train", "moved.gz")
    assert (working_directory / "out").read_bytes() == reference_vectors
    for changed in (
        CORPUS + b"t0w0 t0w1\n",
        CORPUS.replace(b"t0w1 ", b"t0w2 ", 1),
        CORPUS.replace(b"t0w1", b"x"),
    ):
        with pytest.raises(rankvec.RankvecError, match="the corpus differs from the corpus that run was"):
            rankvec.train([line.split() for line in changed.decode().splitlines()], resume="run")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (("-resume", "run", "-iter", 2), 2, "-iter 2 conflicts with run, which was trained with -iter 1"),
        (("-resume", "run", "-pool", 8), 2, "which was trained with no -pool"),
        (("-resume", "run", "-update", "run"), 2, "-resume and -update cannot be combined"),
        (("-resume", "run", "-output", "run"), 2, "would overwrite the input run"),
        (("-resume", "corpus.txt"), 1, "corpus.txt is not a checkpoint"),
        (("-resume", "missing"), 1, "cannot read missing"),
        (("-checkpoint", "corpus.txt"), 2, "would overwrite the input"),
        (("-checkpoint", "out"), 2, "two outputs"),
        (("-checkpoint", "run.gz"), 2, "-checkpoint must be a local file"),
        (("-checkpoint", "nowhere/run"), 1, "cannot write nowhere/run"),
        (("-checkpoint", "run", "-objective", "adaptive"), 2, "-checkpoint run needs -objective optrank or"),
        (("-checkpoint-every", 5), 2, "-checkpoint-every needs -checkpoint"),
    ],
    ids=str,
)
def test_conflicting_flags_are_refused_by_name(working_directory, flags, status, message):
    rankvec.train("corpus.txt", size=8, iter=1, checkpoint="run")
    assert message in run_training(*flags, expected_status=status).stderr.decode()
    assert not (working_directory / "out").exists()


def test_corruption_is_detected_or_harmless(working_directory):
    expected = rankvec.train("corpus.txt", size=8, iter=1, hs=True, checkpoint="run")
    original, random, error_count = (working_directory / "run").read_bytes(), np.random.default_rng(0), 0
    for trial in range(150):
        damaged, offset = bytearray(original), random.integers(len(original))
        damaged[offset] ^= 1 << random.integers(8)
        (working_directory / "damaged").write_bytes(damaged[:offset] if trial % 5 == 0 else damaged)
        try:
            vectors = rankvec.train("corpus.txt", resume="damaged")
        except rankvec.RankvecError as error:
            assert "damaged" in str(error) and "\n" not in str(error)
            error_count += 1
        else:
            assert vectors.words == expected.words and np.array_equal(vectors.matrix, expected.matrix)
    assert error_count > 120


def test_a_later_format_is_refused(working_directory):
    with zipfile.ZipFile("run", "w") as archive:
        archive.writestr("state.json", '{"format": 99}')
    with pytest.raises(rankvec.RankvecError, match=r"format 99.*upgrade"):
        rankvec.train("corpus.txt", resume="run")


def test_a_checkpoint_that_cannot_be_read_is_not_replaced(working_directory):
    with zipfile.ZipFile("run", "w") as archive:
        archive.writestr("state.json", '{"format": 99}')
    before = (working_directory / "run").read_bytes()
    assert b"format 99" in run_training("-checkpoint", "run", expected_status=2).stderr
    assert (working_directory / "run").read_bytes() == before


def test_resuming_without_an_output_says_that_nothing_is_written(working_directory):
    run_training("-checkpoint", "run")
    assert b"no vectors are written" in run_training("-resume", "run", "-output", None).stderr
