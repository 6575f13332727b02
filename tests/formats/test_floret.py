"""floret's table, read by a plain statement of what spaCy does."""

import struct
import subprocess
import sys

import numpy as np
import pytest
from support.cli import run_rankvec
from support.spellings import UNKNOWN_WORDS, WORDS, create_subword_vectors, create_vectors

from rankvec import Vectors
from rankvec.model import create_model_from_vectors
from rankvec.tasks.conversion import Conversion, convert_vectors

mmh3 = pytest.importorskip("mmh3", reason="needs the floret extra")


def compute_keys(string, seed):
    return struct.unpack("<4I", mmh3.hash_bytes(string.encode(), seed))


def compute_floret_vectors(text, queries):
    header, *lines = text.splitlines()
    *numbers, begin_mark, end_mark = header.split(" ")
    row_count, size, min_length, max_length, hash_count, seed = map(int, numbers)
    table = np.array([line.rstrip().split(" ") for line in lines], float)
    assert table.shape == (row_count, 1 + size) and table[:, 0].tolist() == list(range(row_count))
    means = []
    for word in queries:
        marked = begin_mark + word + end_mark
        spans = [(i, i + n) for n in range(min_length, max_length + 1) for i in range(len(marked) - n + 1)]
        strings = [marked, *(marked[i:j] for i, j in spans)]
        rows = [key % row_count for string in strings for key in compute_keys(string, seed)[:hash_count]]
        means.append(table[rows, 1:].mean(axis=0))
    return np.array(means)


def compute_cosines(first, second):
    return np.vecdot(first, second) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)


def test_the_reference_keys_are_spacys():
    assert compute_keys("<한국", 2166136261) == (1151187817, 2352251365, 1400624225, 4069757444)


@pytest.mark.parametrize("lengths", [(3, 6), (1, 4)])
def test_the_table_approximates_known_and_unknown_words(tmp_path, caplog, lengths):
    vectors = create_subword_vectors(*lengths)
    source, target = tmp_path / "vectors.model", tmp_path / "vectors.floret"
    create_model_from_vectors(vectors).save_model(source)
    convert_vectors(Conversion(source=str(source), target=str(target)))
    text = target.read_text()
    assert tuple(map(int, text.split()[2:4])) == lengths and not caplog.records
    errors = compute_floret_vectors(text, WORDS) - vectors.matrix
    assert np.linalg.norm(errors) < 0.1 * np.linalg.norm(vectors.matrix)
    assert compute_cosines(compute_floret_vectors(text, UNKNOWN_WORDS), vectors[UNKNOWN_WORDS]).mean() > 0.8


def test_bucket_sets_the_rows_and_does_not_change_the_vectors(working_directory):
    vectors = create_vectors()
    vectors.save("vectors.bin")
    result = run_rankvec("convert", "vectors.bin", "-", "-format", "floret", "-bucket", 3000)
    assert result.stdout.startswith(b"3000 8 3 6 ") and not result.stderr
    errors = compute_floret_vectors(result.stdout.decode(), WORDS) - vectors.matrix
    assert np.linalg.norm(errors) < 0.05 * np.linalg.norm(vectors.matrix)


def test_a_word_that_repeats_its_ngrams_does_not_disturb_the_fit(working_directory):
    matrix = create_vectors().matrix
    Vectors([*WORDS[:-1], "0" * 40], matrix).save("vectors.bin")
    convert_vectors(Conversion(source="vectors.bin", target="vectors.floret"))
    actual = compute_floret_vectors(
        (working_directory / "vectors.floret").read_text(), [*WORDS[:-1], "0" * 40]
    )
    assert compute_cosines(actual, matrix).min() > 0.9


def test_a_table_that_is_too_small_gives_a_warning(working_directory, caplog):
    create_subword_vectors().save("vectors.bin")
    convert_vectors(Conversion(source="vectors.bin", target="vectors.floret", bucket=4))
    assert "with 4 rows" in caplog.text and "raise -bucket" in caplog.text


def test_a_missing_extra_is_named_before_the_source_is_read(working_directory):
    program = "import sys; sys.modules['mmh3'] = None; from rankvec.cli.main import main; main()"
    command = [sys.executable, "-c", program, "convert", "missing.bin", "vectors.floret"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 1 and 'pip install "rankvec[floret]"' in message
