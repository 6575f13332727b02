"""`train -subwords 1` and `convert -subwords 1`, and the model files that they write."""

import errno
import json
import os
import subprocess
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.cli import MPIEXEC, RANKVEC, build_train_arguments, needs_mpi, run_rankvec, run_training

import rankvec
from rankvec import RankvecError, SettingError, Vectors
from rankvec.cli import convert
from rankvec.io.scratch import ScratchDirectory
from rankvec.model import create_model_from_vectors
from rankvec.runner.console import Console
from rankvec.runner.job import run_training as run_job
from rankvec.settings import TrainOptions
from rankvec.tasks.classes import assign_classes
from rankvec.tasks.conversion import FORMATS
from rankvec.training import subword_fit

pytestmark = pytest.mark.usefixtures("working_directory")
SETTINGS = {"size": 8, "iter": 2, "threads": 1}
NEW_LINES = [["t0w0", "t0w0new", "t0w1"]] * 9


def train(**settings):
    return rankvec.train("corpus.txt", **SETTINGS | {"subwords": True} | settings)


def write_run_outputs(**options):
    """Runs what `rankvec train` runs, in this process."""
    return run_job("corpus.txt", TrainOptions(SETTINGS | {"binary": True} | options), Console())


def run_convert(*arguments):
    convert.command.main([*map(str, arguments)], standalone_mode=False)


def read_format_version(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("state.json"))["format"]


def assert_same_subword_model(actual, expected):
    assert actual.words == expected.words
    np.testing.assert_array_equal(actual.matrix, expected.matrix, strict=True)
    for name, value in vars(expected.subwords).items():
        np.testing.assert_array_equal(getattr(actual.subwords, name), value, name)


@pytest.fixture
def fit_calls(monkeypatch):
    """The keyword arguments of each fit in a training run."""
    calls, fit_subwords = [], subword_fit.fit_subwords

    def record_call(*arguments, **keywords):
        calls.append(keywords)
        return fit_subwords(*arguments, **keywords)

    monkeypatch.setattr(subword_fit, "fit_subwords", record_call)
    return calls


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cbow": False, "context_weights": "learned"},
        {"hs": True, "negative": 0},
        {"objective": "logistic", "optimizer": "sgd"},
        {"objective": "adaptive"},
        {"objective": "wordrank"},
    ],
)
def test_each_method_gives_one_model_in_python_and_in_files(settings):
    model, plain = train(**settings), train(subwords=False, **settings)
    assert plain.subwords is None
    assert not np.array_equal(model.matrix, plain.matrix)
    np.testing.assert_array_equal(model.output_matrix, plain.output_matrix)
    model.save_model("python.model")
    write_run_outputs(subwords=True, save_model="cli.model", output="out", **settings)
    for path in ("python.model", "cli.model"):
        assert_same_subword_model(rankvec.load(path), model)
        np.testing.assert_array_equal(rankvec.load(path).output_matrix, plain.output_matrix)
    np.testing.assert_array_equal(rankvec.load("out").matrix, model.matrix)


def test_all_outputs_and_a_resumed_finished_run_share_one_fit(fit_calls, caplog):
    write_run_outputs(minn=2, maxn=4, bucket=999, output="out", checkpoint="run", save_model="model")
    write_run_outputs(resume="run", output="resumed", checkpoint="copy", save_model="resumed.model")
    model = rankvec.train("corpus.txt", resume="run")
    assert len(fit_calls) == 1
    assert (model.subwords.min_length, model.subwords.max_length, model.subwords.bucket_count) == (2, 4, 999)
    assert len({Path(path).read_bytes() for path in ("run", "model", "copy", "resumed.model")}) == 1
    assert Path("out").read_bytes() == Path("resumed").read_bytes()
    assert_same_subword_model(rankvec.load("model"), model)
    assert not caplog.messages


def test_a_checkpoint_stores_the_raw_input_vectors():
    write_run_outputs(subwords=True, checkpoint="run")
    write_run_outputs(checkpoint="plain")
    with np.load("run") as arrays, np.load("plain") as expected:
        np.testing.assert_array_equal(arrays["inputs"], expected["inputs"])
    assert (read_format_version("run"), read_format_version("plain")) == (2, 1)


@pytest.mark.parametrize("stage", ["epoch", "fit"])
def test_an_interrupted_run_resumes_to_the_same_model(stage, monkeypatch):
    def interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    expected = train(repeatable=True)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(subword_fit, "fit_subwords", interrupt)
        train(repeatable=True, checkpoint="run", on_epoch=interrupt if stage == "epoch" else None)
    with pytest.raises(RankvecError, match="unfinished run"):
        rankvec.load("run")
    assert_same_subword_model(rankvec.train("corpus.txt", resume="run", threads=2), expected)
    assert_same_subword_model(rankvec.load("run"), expected)


def test_a_failed_temporary_file_does_not_lose_the_run(monkeypatch):
    class FullDirectory(ScratchDirectory):
        def create_file(self):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    write_run_outputs(subwords=True, save_model="expected")
    monkeypatch.setattr(subword_fit, "ScratchDirectory", FullDirectory)
    write_run_outputs(subwords=True, save_model="actual")
    with np.load("actual") as actual, np.load("expected") as expected:
        for name in ("inputs", "outputs", "written"):
            np.testing.assert_array_equal(actual[name], expected[name])


def test_output_context_and_classes_use_the_fitted_vectors(caplog):
    model = train(vectors="input")
    write_run_outputs(subwords=True, output="out", output_context="contexts")
    (message,) = caplog.messages
    assert "add -save-model" in message
    np.testing.assert_array_equal(rankvec.load("out").matrix, model.matrix)
    np.testing.assert_array_equal(rankvec.load("contexts").matrix, model.output_matrix)
    write_run_outputs(subwords=True, output="classes", classes=4, vectors="input")
    classes = [int(line.split()[1]) for line in Path("classes").read_text().splitlines()]
    assert classes == assign_classes(model.matrix, 4).tolist()


def test_an_update_inherits_subwords_and_may_switch_them():
    train(minn=2, maxn=4).save_model("with")
    train(subwords=False).save_model("without")
    table = rankvec.train(NEW_LINES, update="with").subwords
    assert (table.min_length, table.max_length) == (2, 4)
    assert rankvec.train(NEW_LINES, update="with", subwords=False).subwords is None
    assert rankvec.train(NEW_LINES, update="without").subwords is None
    assert rankvec.train(NEW_LINES, update="without", maxn=5).subwords.max_length == 5


def test_an_update_does_not_mix_the_ngrams_in_twice():
    train(hs=True, negative=0).save_model("with")
    train(hs=True, negative=0, subwords=False).save_model("without")
    models = [rankvec.train(NEW_LINES, update=path, subwords=True, threads=1) for path in ("with", "without")]
    assert_same_subword_model(*models)


def test_repeated_updates_of_a_vector_file_do_not_accumulate_ngrams():
    train(subwords=False).save("vectors.bin")
    for subwords in (True, False):
        train(update="vectors.bin", subwords=subwords).save_model(f"first-{subwords}")
    with np.load("first-False") as plain:
        words, inputs = rankvec.load("first-False").words, plain["inputs"]
    rankvec.train(NEW_LINES, update="first-True", threads=1).save_model("second")
    absent_words = [word for word in words[1:] if word not in NEW_LINES[0]]
    expected = Vectors(words, inputs)[absent_words]
    with np.load("second") as second:
        np.testing.assert_array_equal(
            Vectors(rankvec.load("second").words, second["inputs"])[absent_words], expected
        )
    np.testing.assert_array_equal(*(rankvec.load(path)[absent_words] for path in ("second", "first-True")))


def test_memory_does_not_grow_with_the_bucket_count():
    tracemalloc.start()
    try:
        model = train(bucket=2**31 - 1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 200e6
    np.testing.assert_allclose(model.matrix, train(bucket=9_999_991).matrix, atol=1e-5)


def test_a_word_that_cannot_be_encoded_is_unknown():
    with pytest.raises(rankvec.UnknownWordError):
        train()["t0w0\ud800"]


@pytest.mark.parametrize("progress", [False, True])
def test_progress_announces_the_fit(progress, capsys):
    model = train(progress=progress)
    assert (f"Fitting subwords to {len(model)} words" in capsys.readouterr().err) == progress


@pytest.mark.parametrize("source", ["model", "vectors.bin", "converted.model"])
def test_a_frozen_update_keeps_every_bit(source):
    old = train()
    old.save_model("model")
    old.save("vectors.bin")
    run_convert("vectors.bin", "converted.model", "-subwords", 0)
    words = rankvec.load(source).words
    new = rankvec.train(NEW_LINES, update=source, freeze=True, subwords=True, checkpoint="run")
    assert "t0w0new" in new
    np.testing.assert_array_equal(new[words], old[words])
    assert_same_subword_model(rankvec.load("run"), new)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"subwords": False, "minn": 3}, "-minn 3 needs -subwords 1"),
        ({"minn": 5, "maxn": 4}, "-minn 5 must be at most -maxn 4"),
        ({"minn": 0}, "-minn must be at least 1"),
        ({"maxn": 33}, "-maxn must be at most 32"),
        ({"bucket": 0}, "-bucket must be at least 1"),
    ],
)
def test_invalid_settings_are_refused_by_name(settings, message):
    with pytest.raises(SettingError, match=message):
        train(**settings)
    flags = [part for name, value in settings.items() for part in (f"-{name}", int(value))]
    with pytest.raises(SettingError, match=message):
        run_convert("in", "out.model", *flags)


@needs_mpi
def test_two_processes_write_a_model_with_subwords():
    arguments = build_train_arguments("-distributed", 1, "-subwords", 1, "-checkpoint", "run", "-binary", 1)
    subprocess.run([MPIEXEC, "-n", "2", *RANKVEC, *arguments], check=True, capture_output=True, timeout=120)
    model = rankvec.load("run")
    assert model.subwords is not None
    np.testing.assert_array_equal(model.matrix, rankvec.load("out").matrix)


def test_corruption_of_the_table_is_reported_when_it_is_used():
    model = train()
    model.save_model("model")
    data = bytearray(Path("model").read_bytes())
    data[data.index(model.subwords.matrix.tobytes())] ^= 1
    Path("model").write_bytes(data)
    loaded = rankvec.load("model")
    assert loaded.most_similar("t0w0") == model.most_similar("t0w0")
    with pytest.raises(RankvecError, match="damaged: bad CRC-32 in subword_matrix"):
        _ = loaded.subwords


def test_convert_fits_ngrams_to_a_vector_file(caplog):
    run_training("-binary", 1)
    run_rankvec("convert", "out", "fitted.model", "-minn", 2)
    model = rankvec.load("fitted.model")
    assert (model.subwords.min_length, model.counts, model.output_matrix, model.settings) == (
        2,
        None,
        None,
        {},
    )
    assert not np.array_equal(model.matrix, rankvec.load("out").matrix)
    run_convert("out", "fitted.bin", "-minn", 2, "-binary", 1)
    (message,) = caplog.messages
    assert "-format model" in message
    np.testing.assert_array_equal(rankvec.load("fitted.bin").matrix, model.matrix)

    run_convert("fitted.model", "copy", "-format", "model", "-subwords", 1)
    assert_same_subword_model(rankvec.load("copy"), model)
    with pytest.raises(SettingError, match="already has subwords with -minn 2"):
        run_convert("fitted.model", "other.model", "-minn", 3)


def test_a_converted_model_has_no_run_and_updates_as_a_vector_file():
    train(subwords=False).save("vectors.bin")
    run_convert("vectors.bin", "plain.model")
    with pytest.raises(RankvecError, match="has no run to resume"):
        rankvec.train("corpus.txt", resume="plain.model")
    first, second = (
        rankvec.train(NEW_LINES, update=path, threads=1) for path in ("vectors.bin", "plain.model")
    )
    np.testing.assert_array_equal(first.matrix, second.matrix)
    run_convert("vectors.bin", "fitted.model", "-subwords", 1)
    assert rankvec.train(NEW_LINES, update="fitted.model").subwords is not None


def test_convert_keeps_the_content_of_a_model_file():
    model = train(subwords=False)
    model.save_model("source")
    run_convert("source", "copy.model")
    assert Path("copy.model").read_bytes() == Path("source").read_bytes()
    run_convert("source", "fitted.model", "-subwords", 1, "-limit", 20)
    fitted = rankvec.load("fitted.model")
    np.testing.assert_array_equal(fitted.counts, model.counts[:20])
    np.testing.assert_array_equal(fitted.output_matrix, model.output_matrix[:20])


def test_convert_checks_the_format_and_its_flags():
    assert tuple(FORMATS) == convert.FORMAT_NAMES
    train().save("vectors.txt")
    with pytest.raises(SettingError, match="the format model does not use -binary"):
        run_convert("vectors.txt", "out.model", "-binary", 1)
    with pytest.raises(SettingError, match="will not replace"):
        run_convert("vectors.txt", "corpus.txt", "-format", "model")
    run_convert("vectors.txt", "text.model", "-format", "word2vec")
    assert Path("text.model").read_bytes() == Path("vectors.txt").read_bytes()


def test_a_word_with_a_line_break_is_not_stored():
    model = create_model_from_vectors(Vectors(["a", "b\nc"], np.ones((2, 3), np.float32)))
    with pytest.raises(RankvecError, match="line break"):
        model.save_model("model")
    assert not Path("model").exists()
