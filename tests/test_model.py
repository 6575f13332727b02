"""Model, -save-model, and model files wherever vectors are read."""

import gzip
import pickle
import shutil
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from support.cli import CORPUS, MPIEXEC, RANKVEC, build_train_arguments, needs_mpi, run_rankvec, run_training

import rankvec
from rankvec import RankvecError, SettingError
from rankvec.formats import array_archive

pytestmark = pytest.mark.usefixtures("working_directory")
STORED = Path(__file__).parent / "stored"
SETTINGS = {"size": 8, "iter": 2, "threads": 1}
NEW_LINES = [["t0w0", "new", "t0w1"]] * 9


def train_and_save(**settings):
    model = rankvec.train("corpus.txt", **SETTINGS | settings)
    model.save_model("model")
    return model


def assert_same_model(actual, expected):
    assert isinstance(actual, rankvec.Model)
    assert (actual.words, actual.settings) == (expected.words, expected.settings)
    for name in ("matrix", "output_matrix", "counts"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name), name, strict=True)


def write_unfinished_checkpoint(path):
    shutil.copy(STORED / "format-1-stopped.ckpt", path)


def test_a_model_has_the_counts_settings_and_output_vectors_of_its_run():
    model = rankvec.train("corpus.txt", vectors="input", **SETTINGS)
    run_training("-iter", 2, "-binary", 1, "-output-context", "contexts")
    assert np.array_equal(model.matrix, rankvec.load("out").matrix)
    assert np.array_equal(model.output_matrix, rankvec.load("contexts").matrix)
    assert model.counts[1:].tolist() == [CORPUS.decode().split().count(word) for word in model.words[1:]]
    assert {"size": 8, "objective": "optrank"}.items() <= model.settings.items()
    assert rankvec.train("corpus.txt", hs=True, negative=0, **SETTINGS).output_matrix is None


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"vectors": "input", "hs": True, "context_weights": "learned"},
        {"hs": True, "negative": 0},
        {"objective": "adaptive"},
        {"objective": "wordrank"},
    ],
    ids=str,
)
def test_a_saved_model_loads_and_pickles_unchanged(settings):
    expected = train_and_save(**settings)
    loaded = rankvec.load("model")
    assert_same_model(pickle.loads(pickle.dumps(loaded)), expected)
    assert_same_model(loaded, expected)
    assert loaded.most_similar("t0w0") == expected.most_similar("t0w0")
    loaded.save_model("copy")
    assert Path("copy").read_bytes() == Path("model").read_bytes()


def test_a_model_file_is_the_finished_checkpoint():
    expected = train_and_save(checkpoint="run", hs=True)
    assert Path("model").read_bytes() == Path("run").read_bytes()
    assert np.array_equal(rankvec.train("corpus.txt", resume="model").matrix, expected.matrix)


@pytest.mark.parametrize("vectors", ["blend", "input"])
def test_the_model_of_a_frozen_update_has_the_frozen_vectors(vectors):
    old = train_and_save(vectors=vectors)
    updated = rankvec.train(NEW_LINES, update="model", freeze=True)
    updated.save_model("model")
    assert_same_model(rankvec.load("model"), updated)
    assert np.array_equal(rankvec.load("model")[old.words], old.matrix)


@pytest.mark.parametrize("kind", ["finished", "tree", "update", "frozen-update"])
def test_a_finished_checkpoint_of_an_earlier_release_is_a_model(kind):
    model = rankvec.load(STORED / f"format-1-{kind}.ckpt")
    expected = rankvec.load(STORED / ("format-1.bin" if kind == "finished" else f"format-1-{kind}.bin"))
    assert model.words == expected.words and np.array_equal(model.matrix, expected.matrix)
    assert model.most_similar("t0w0") == expected.most_similar("t0w0")
    model.save_model("model")
    assert_same_model(rankvec.load("model"), model)


def test_a_limit_selects_the_first_rows_and_prevents_saving():
    expected = train_and_save()
    model = rankvec.load("model", limit=5)
    assert model.words == expected.words[:5]
    for name in ("matrix", "output_matrix", "counts"):
        assert np.array_equal(getattr(model, name), getattr(expected, name)[:5])
    with pytest.raises(SettingError, match="only the first 5 of 41 words"):
        model.save_model("model")


def test_the_commands_give_the_same_output_for_a_model_file_and_its_vectors():
    run_training("-binary", 1, "-save-model", "model")
    Path("questions").write_text(": topics\nt0w0 t0w1 t1w0 t1w1\n")
    for command, stdin in {
        "distance {}": b"t0w0\n",
        "neighbours {} t0w0": b"",
        "convert {} - -limit 7": b"",
        "eval {} questions": b"",
    }.items():
        actual, expected = (
            run_rankvec(*command.format(path).split(), stdin=stdin) for path in ("model", "out")
        )
        assert actual.stdout == expected.stdout


def test_a_model_file_may_be_compressed_piped_or_repacked():
    expected = train_and_save()
    expected.save_model("model.gz")
    expected.save_model("model.gz")
    assert gzip.decompress(Path("model.gz").read_bytes()) == Path("model").read_bytes()
    assert_same_model(rankvec.load("model.gz"), expected)
    updates = [rankvec.train(NEW_LINES, update=path, threads=1) for path in ("model.gz", "model")]
    assert_same_model(*updates)
    assert (
        b"would overwrite"
        in run_training("-update", "model.gz", "-output", "model.gz", expected_status=2).stderr
    )

    piped = run_training("-iter", 2, "-output", None, "-save-model", "-").stdout
    run_rankvec("convert", "-", "out", "-binary", 1, stdin=piped)
    assert np.array_equal(rankvec.load("out").matrix, expected.matrix)

    with zipfile.ZipFile("model") as source, zipfile.ZipFile("repacked", "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name))
    assert_same_model(rankvec.load("repacked"), expected)


def test_an_unfinished_checkpoint_or_another_archive_does_not_load():
    write_unfinished_checkpoint("run")
    with pytest.raises(RankvecError, match="run holds an unfinished run, with 2 of 3 epochs"):
        rankvec.load("run")
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("vectors.txt", "a 1 2\n")
    Path("other.zip.gz").write_bytes(gzip.compress(Path("other.zip").read_bytes()))
    for path in ("other.zip", "other.zip.gz"):
        with pytest.raises(RankvecError, match="is a zip archive, but not a checkpoint or model file"):
            rankvec.load(path)


def test_an_update_replaces_its_model_file_while_it_is_mapped():
    expected = train_and_save()
    mapped = rankvec.load("model")
    Path("new.txt").write_text("t0w0 new t0w1\n" * 9)
    result = run_training("-train", "new.txt", "-output", None, "-update", "model", "-save-model", "model")
    assert b"warning: without -output" not in result.stderr
    assert set(rankvec.load("model")) == {*expected, "new"}
    assert_same_model(mapped, expected)


def test_a_model_file_replaces_no_unfinished_run_and_no_other_data():
    model = train_and_save()
    write_unfinished_checkpoint("run")
    model.save("vectors")
    for path, message in {"run": "holds an unfinished run", "vectors": "is not a checkpoint"}.items():
        expected = Path(path).read_bytes()
        with pytest.raises(SettingError, match=message):
            model.save_model(path)
        assert message in run_training("-save-model", path, expected_status=2).stderr.decode()
        assert Path(path).read_bytes() == expected
    run_rankvec("train", "-train", STORED / "format-1.txt", "-resume", "run", "-save-model", "run")
    assert rankvec.load("run").settings["iter"] == 3


@needs_mpi
def test_several_processes_write_one_model_file():
    arguments = build_train_arguments("-distributed", 1, "-binary", 1, "-save-model", "model")
    subprocess.run(
        [MPIEXEC, "-n", "2", *RANKVEC, *arguments], stdin=subprocess.DEVNULL, timeout=60, check=True
    )
    assert np.array_equal(rankvec.load("model").matrix, rankvec.load("out").matrix)


def test_the_vectors_go_to_a_temporary_file_if_memory_is_short(monkeypatch):
    expected = rankvec.train("corpus.txt", **SETTINGS)
    monkeypatch.setattr("rankvec.training.final_model.get_usable_memory", lambda: 0)
    model = rankvec.train("corpus.txt", **SETTINGS)
    assert isinstance(model.matrix.base.base, np.memmap)
    assert_same_model(model, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/self/maps")
def test_the_matrices_are_aligned_views_of_a_shared_mapping():
    train_and_save()
    model = rankvec.load("model")
    (line,) = (
        line for line in Path("/proc/self/maps").read_text().splitlines() if f"{Path.cwd()}/model" in line
    )
    addresses, permissions = line.split()[:2]
    start, end = (int(address, 16) for address in addresses.split("-"))
    assert permissions == "r--s"
    for matrix in (model.matrix, model.output_matrix):
        assert start <= matrix.ctypes.data < end and matrix.ctypes.data % 64 == 0


def test_block_checksums_cover_each_256_kib_of_the_vectors():
    data = train_and_save(size=4000).matrix.tobytes()
    with np.load("model") as archive:
        checksums = archive["written.crc32"].tolist()
    assert checksums == [zlib.crc32(data[start : start + 2**18]) for start in range(0, len(data), 2**18)]


def test_a_lookup_verifies_every_block_of_its_row_and_no_other(monkeypatch):
    monkeypatch.setattr(array_archive, "CHECKSUM_BLOCK_BYTES", 48)  # one and a half rows
    expected = train_and_save()
    data = bytearray(Path("model").read_bytes())
    data[data.index(expected.matrix.tobytes()) + 48] ^= 1  # in the block of rows 1 and 2
    Path("model").write_bytes(data)
    model = rankvec.load("model")
    assert np.array_equal(model[[model.words[0], *model.words[3:]]], np.delete(expected.matrix, [1, 2], 0))
    for read_data in (lambda: model[model.words[1]], lambda: model[model.words[:3]], lambda: model.matrix):
        with pytest.raises(RankvecError, match="model is damaged"):
            read_data()
    with pytest.raises(RankvecError, match="model is damaged"):
        model.save_model("copy")
    assert not Path("copy").exists()


@pytest.mark.parametrize("is_stored", [False, True])
def test_corruption_is_an_error_or_changes_nothing(is_stored):
    train_and_save(hs=True)
    path = STORED / "format-1-finished.ckpt" if is_stored else Path("model")
    expected, original = rankvec.load(path), path.read_bytes()
    generator, messages = np.random.default_rng(0), []
    for trial in range(200):
        data, offset = bytearray(original), generator.integers(len(original))
        data[offset] ^= 1 << generator.integers(8)
        Path(f"corrupt-{trial}").write_bytes(data[:offset] if trial % 5 == 0 else data)
        try:
            model = rankvec.load(f"corrupt-{trial}")
            assert np.array_equal(model["t0w0"], expected["t0w0"])
            assert_same_model(model, expected)
        except RankvecError as error:
            messages.append(str(error))
    assert len(messages) > 100 and not any("\n" in message for message in messages)
