"""A checkpoint belongs to one run at a time, and no other output replaces it."""

import os
import shutil
from pathlib import Path

import pytest
from support.cli import CORPUS, run_rankvec, run_training
from support.io import read_directory, start_training

import rankvec
from rankvec.errors import SettingError
from rankvec.runner import job
from rankvec.runner.console import Console
from rankvec.runner.results import write_outputs
from rankvec.settings import TrainOptions

pytestmark = pytest.mark.usefixtures("working_directory")
SETTINGS = {"size": 8, "iter": 3, "threads": 1}
CORRUPTIONS = {
    "first byte": lambda data: b"?" + data[1:],
    "first block": lambda data: bytes(512) + data[512:],
    "truncated": lambda data: data[:20],
    "first byte and truncated": lambda data: b"?" + data[1:100],
}


def write_unfinished_checkpoint(path):
    def interrupt_after_first_epoch(epoch):
        if epoch.epoch == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        rankvec.train("corpus.txt", checkpoint=path, on_epoch=interrupt_after_first_epoch, **SETTINGS)


def test_a_checkpoint_is_locked_from_the_start_of_a_run_until_its_process_ends(working_directory):
    os.symlink("run", "link")
    with start_training("-train", "-", "-checkpoint", "run") as process:
        assert process.stdout.readline().startswith(b"Starting training")
        for files in (
            {"checkpoint": "run"},
            {"checkpoint": "link"},
            {"log": (working_directory / "run").as_uri()},
        ):
            with pytest.raises(
                SettingError, match="is the checkpoint or model file of another running process"
            ):
                rankvec.train("corpus.txt", **files, **SETTINGS)
        process.kill()
        process.wait()
    rankvec.train("corpus.txt", checkpoint="run", **SETTINGS)
    assert set(os.listdir()) == {"corpus.txt", "link", "run"}


def test_a_resumed_run_locks_its_checkpoint():
    write_unfinished_checkpoint("run")

    def generate_sentences():
        with pytest.raises(SettingError, match="another running process"):
            rankvec.train("corpus.txt", resume="run")
        yield from (line.split() for line in CORPUS.decode().splitlines())

    assert len(rankvec.train(generate_sentences(), resume="run")) == 41


def test_a_model_file_is_locked_while_a_run_updates_it(working_directory):
    rankvec.train("corpus.txt", **SETTINGS).save_model("model")
    arguments = "-update", "model", "-save-model", "model", "-output", None
    with start_training("-train", "-", *arguments) as process:
        assert process.stdout.readline().startswith(b"Starting training")
        second_run = run_training(*arguments, expected_status=2)
        assert b"another running process" in second_run.stderr
        with pytest.raises(SettingError, match="another running process"):
            rankvec.load("model").save_model("model")
        process.communicate(b"first second\n" * 100)
    assert process.returncode == 0 and "first" in rankvec.load("model")
    assert set(os.listdir()) == {"corpus.txt", "model"}


def test_the_lock_on_a_model_file_lasts_until_it_is_written(monkeypatch):
    def check_lock_and_write(outputs, result):
        with pytest.raises(SettingError, match="another running process"):
            rankvec.train("corpus.txt", checkpoint="model", **SETTINGS)
        write_outputs(outputs, result)

    monkeypatch.setattr(job, "write_outputs", check_lock_and_write)
    job.run_training("corpus.txt", TrainOptions({"save_model": "model", **SETTINGS}), Console())
    assert len(rankvec.load("model")) == 41


def test_a_resumed_run_may_save_its_model_to_its_checkpoint():
    write_unfinished_checkpoint("run")
    job.run_training("corpus.txt", TrainOptions({"resume": "run", "save_model": "./run"}), Console())
    assert len(rankvec.load("run")) == 41


def test_no_output_replaces_a_checkpoint(working_directory):
    write_unfinished_checkpoint("run")
    vectors = rankvec.train("corpus.txt", **SETTINGS)
    vectors.save("vectors")
    expected = read_directory(working_directory)
    for arguments in (
        "train -train corpus.txt -output run",
        "convert vectors run",
        "phrases -train vectors -output run",
    ):
        assert b"would overwrite a checkpoint" in run_rankvec(*arguments.split(), expected_status=2).stderr
    with pytest.raises(SettingError, match="would overwrite a checkpoint"):
        vectors.save("run")
    assert read_directory(working_directory) == expected


@pytest.mark.parametrize("corruption", CORRUPTIONS)
def test_nothing_replaces_a_corrupt_checkpoint(corruption):
    vectors = rankvec.train("corpus.txt", checkpoint="run", **SETTINGS)
    data = CORRUPTIONS[corruption](Path("run").read_bytes())
    Path("run").write_bytes(data)
    with pytest.raises(SettingError, match="will not replace a file that it cannot read"):
        rankvec.train("corpus.txt", checkpoint="run", **SETTINGS)
    with pytest.raises(SettingError, match="would overwrite a checkpoint"):
        vectors.save("run")
    assert Path("run").read_bytes() == data


def test_a_checkpoint_replaces_an_empty_file_but_not_other_data():
    shutil.copy("corpus.txt", "notes")
    with pytest.raises(SettingError, match="notes is not a checkpoint"):
        rankvec.train("corpus.txt", checkpoint="notes", **SETTINGS)
    Path("empty").touch()
    rankvec.train("corpus.txt", checkpoint="empty", **SETTINGS)
    assert len(rankvec.train("corpus.txt", resume="empty")) == 41


def test_a_checkpoint_is_written_with_a_source_date_before_1980(monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    run_training("-checkpoint", "run")
    assert len(rankvec.train("corpus.txt", resume="run")) == 41
