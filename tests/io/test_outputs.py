"""An output is checked before the work, is durable when it is published, and is kept if publishing fails."""

import errno
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.cli import CORPUS, run_rankvec, run_training
from support.io import read_directory, start_training, write_output

import rankvec
from rankvec.errors import RankvecError, SettingError
from rankvec.io.outputs import OutputGroup, open_output
from rankvec.tasks.launchers import write_launchers

pytestmark = pytest.mark.usefixtures("working_directory")
VECTORS = rankvec.Vectors(["a", "b"], np.eye(2, dtype=np.float32))
needs_dev_full = pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs /dev/full")


def raise_busy_error(*_):
    raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))


def find_recovery_paths(error):
    return [Path(path) for path in re.findall(r"is kept in ([^;]+)", str(error))]


@pytest.mark.parametrize("failing_calls", [["replace"], ["replace", "rename"], ["replace", "rename", "link"]])
def test_a_failed_rename_keeps_the_old_files_and_the_results(working_directory, monkeypatch, failing_calls):
    write_output("out", b"old")
    for name in failing_calls:
        monkeypatch.setattr(os, name, raise_busy_error)
    with pytest.raises(RankvecError, match=r"^cannot write out: .*busy") as caught, OutputGroup() as group:
        write_output("out", b"vectors", group)
        write_output("vocab", b"counts", group)
    recovered = dict(
        zip((path.name for path in find_recovery_paths(caught.value)), [b"vectors", b"counts"], strict=True)
    )
    assert read_directory(working_directory) == {"corpus.txt": CORPUS, "out": b"old"} | recovered


def test_a_recovery_file_has_the_suffix_and_survives_later_writes(monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(RankvecError) as caught:
        patch.setattr(os, "replace", raise_busy_error)
        VECTORS.save("out.bin.gz")
    VECTORS.save("out.bin.gz")
    [recovery_path] = find_recovery_paths(caught.value)
    assert recovery_path.name.endswith("-out.bin.gz")
    assert rankvec.load(recovery_path).words == VECTORS.words


def test_the_error_names_the_outputs_that_were_already_published(working_directory):
    with pytest.raises(RankvecError, match="; a is written; the data for b is kept"), OutputGroup() as group:
        write_output("a", b"a", group)
        write_output("b", b"b", group)
        os.mkdir("b")


@needs_dev_full
@pytest.mark.parametrize("failing_output", ["-save-model", "-save-vocab", "-output-context"])
def test_the_vectors_are_kept_if_another_output_cannot_be_written(failing_output):
    write_output("out", b"old")
    message = run_training(failing_output, "/dev/full", "-debug", 0, expected_status=1).stderr.decode()
    assert "cannot write /dev/full: No space" in message
    [recovery_path] = find_recovery_paths(message.strip())
    assert rankvec.load(recovery_path).matrix.shape == (41, 8)
    assert Path("out").read_bytes() == b"old"


@pytest.mark.parametrize("name", ["m.gz", "m.bz2", "m.xz", "m.zst"])
def test_vectors_do_not_replace_a_compressed_model_file(name):
    VECTORS.save(name)
    VECTORS.save(name)  # compressed vectors are replaceable
    os.unlink(name)
    model = rankvec.train("corpus.txt", size=8, iter=1)
    model.save_model(name)
    with pytest.raises(SettingError, match="would overwrite a checkpoint"):
        VECTORS.save(name)
    assert rankvec.load(name).words == model.words


@pytest.mark.parametrize("name", ["f.bin", "f.bin.gz"])
def test_vectors_do_not_replace_the_fasttext_model_that_they_update(name):
    VECTORS.save("vectors")
    run_rankvec("convert", "vectors", name, "-format", "fasttext")
    assert b"overwrite the input" in run_training("-update", name, "-output", name, expected_status=2).stderr


def test_repeated_failures_to_publish_a_checkpoint_keep_one_file(working_directory, monkeypatch):
    monkeypatch.setattr(os, "replace", raise_busy_error)
    with pytest.raises(rankvec.UnsavedCheckpointError) as caught:
        rankvec.train("corpus.txt", size=8, iter=3, checkpoint="run", checkpoint_every=0)
    [recovery_path] = find_recovery_paths(caught.value)
    assert set(read_directory(working_directory)) == {"corpus.txt", recovery_path.name}
    assert np.array_equal(
        rankvec.train("corpus.txt", resume=recovery_path).matrix, caught.value.vectors.matrix
    )


@pytest.fixture
def system_calls(monkeypatch):
    """Records each fsync with its inode and file size, and each rename."""
    calls, fsync, replace = [], os.fsync, os.replace

    def record_fsync(descriptor):
        calls.append(describe_fsync(descriptor))
        fsync(descriptor)

    def record_replace(*paths):
        calls.append("replace")
        replace(*paths)

    monkeypatch.setattr(os, "fsync", record_fsync)
    monkeypatch.setattr(os, "replace", record_replace)
    return calls


def describe_fsync(file):
    return os.stat(file).st_ino, os.path.isdir(file) or os.stat(file).st_size


def test_a_new_file_is_synced_before_its_rename_and_its_directory_after(system_calls):
    VECTORS.save("out.gz")
    assert system_calls == [describe_fsync("out.gz"), "replace", describe_fsync(".")]


def test_checkpoints_logs_and_new_directories_are_synced(system_calls):
    write_launchers("new/tools")
    assert {*map(describe_fsync, [".", "new", "new/tools", "new/tools/word2vec"])} <= {*system_calls}
    rankvec.train("corpus.txt", size=8, iter=1, checkpoint="run", log="log")
    assert {*map(describe_fsync, ["run", "log"])} <= {*system_calls}


def test_the_next_write_removes_the_temp_file_of_a_killed_run(working_directory):
    with start_training("-output", "-", "-save-vocab", "vocab", "-size", 2000) as process:
        process.stdout.read(1)  # the vectors are written last, and exceed the pipe's capacity
        VECTORS.save("out")
        assert len(list(working_directory.glob(".rankvec-*.part"))) == 1
        process.kill()
        process.wait()
    Path(".rankvec-notes.part").touch()
    VECTORS.save("out")
    assert set(os.listdir()) == {"corpus.txt", "out", ".rankvec-notes.part"}


def test_concurrent_writers_do_not_remove_each_others_temp_files():
    with open_output("out") as stream:
        write_output("out", b"first")
        stream.write(b"last")
    assert Path("out").read_bytes() == b"last"


@pytest.mark.parametrize(
    "name", ["v.npy", "v.PT", "v.safetensors", "v.lz4", "v.npy.gz", "v.tar.gz", "v.gz.xz"]
)
def test_saving_refuses_the_suffix_of_another_format(name):
    with pytest.raises(SettingError, match=f"^cannot write {name}: this output is not in the "):
        VECTORS.save(name)
    assert os.listdir() == ["corpus.txt"]


@pytest.mark.parametrize(
    "arguments",
    [
        "convert missing v.safetensors",
        "neighbours missing -output v.xlsx",
        "phrases -train corpus.txt -output v.zip",
        "train -train corpus.txt -output v.lz4",
    ],
)
def test_commands_refuse_the_suffix_of_another_format_before_reading(arguments):
    assert b"use another suffix" in run_rankvec(*arguments.split(), expected_status=2).stderr


def test_logs_and_checkpoints_take_the_suffixes_of_their_own_formats():
    rankvec.train("corpus.txt", size=8, iter=1, checkpoint="run.npz", log="log.jsonl")
    assert len(np.load("run.npz")["counts"]) == 41 and json.loads(Path("log.jsonl").read_text())["epoch"] == 1
    for files in ({"checkpoint": "run.pt"}, {"log": "log.csv"}):
        with pytest.raises(SettingError, match="use another suffix"):
            rankvec.train("corpus.txt", **files)


@pytest.mark.parametrize(
    "arguments",
    [
        "train -train corpus.txt -output -",
        "convert vectors /dev/stdout",
        "neighbours vectors",
        "distance vectors",
    ],
)
def test_data_for_a_closed_standard_output_is_an_error(arguments):
    VECTORS.save("vectors")
    assert (
        b"descriptor"
        in run_rankvec(*arguments.split(), preexec_fn=lambda: os.close(1), expected_status=1).stderr
    )


def test_standard_output_may_not_be_the_corpus():
    with open("corpus.txt", "ab") as corpus, start_training("-output", "-", stdout=corpus) as process:
        assert process.wait(60) == 2
    assert Path("corpus.txt").read_bytes() == CORPUS


@needs_dev_full
def test_a_failed_log_is_reported_after_the_vectors_are_written(reference_vectors):
    assert (
        b"cannot write /dev/full: No space"
        in run_training("-log", "/dev/full", "-debug", 0, expected_status=1).stderr
    )
    assert Path("out").read_bytes() == reference_vectors


@pytest.mark.parametrize("log_path", ["/dev/stderr", "/dev/fd/2", "errors"])
def test_a_log_on_an_inherited_descriptor_is_appended(log_path):
    Path("errors").write_bytes(b"previous line\n")
    with (
        open("errors", "ab") as errors,
        start_training("-log", log_path, "-debug", 0, stdout=subprocess.DEVNULL, stderr=errors) as process,
    ):
        assert process.wait(60) == 0
    first_line, log_line = Path("errors").read_text().splitlines()
    assert first_line == "previous line" and json.loads(log_line)["epoch"] == 1


def test_the_error_of_a_background_fsync_fails_the_output(working_directory, monkeypatch):
    """The kernel reports a failed writeback to one fsync only."""
    errors = [OSError(errno.EIO, "Input/output error")]

    def fail_once(_descriptor):
        if errors:
            raise errors.pop()

    monkeypatch.setattr("rankvec.io.outputs.WRITEBACK_BYTES", 1)
    monkeypatch.setattr(os, "fsync", fail_once)
    with pytest.raises(RankvecError, match="cannot write out: Input/output error"):
        write_output("out", b"vectors")
    assert list(read_directory(working_directory)) == ["corpus.txt"]
