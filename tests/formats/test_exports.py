"""`convert -format glove` and `-format numpy`."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rankvec
from rankvec import RankvecError, SettingError, Vectors
from rankvec.cli import convert
from rankvec.model import create_model_from_vectors
from rankvec.tasks.conversion import Conversion, convert_vectors

pytestmark = pytest.mark.usefixtures("working_directory")
WORDS = ["</s>", "café", "raw\udcff"]
WORD_LINES = b"</s>\ncaf\xc3\xa9\nraw\xff\n"
MATRIX = np.array([[0, 1], [0.5, -2], [3, 0.25]], np.float32)


@pytest.fixture(autouse=True)
def write_source(working_directory):
    Vectors(WORDS, MATRIX).save("source.bin")


def run_convert(*arguments):
    convert.command.main([*map(str, arguments)], standalone_mode=False)


def test_glove_has_no_header_and_no_trailing_spaces():
    run_convert("source.bin", "out.txt", "-format", "glove", "-limit", 2)
    assert Path("out.txt").read_text() == "</s> 0.000000 1.000000\ncafé 0.500000 -2.000000\n"
    run_convert("source.bin", "out.glove.gz")
    assert gzip.decompress(Path("out.glove.gz").read_bytes()).startswith(b"</s> ")
    loaded = rankvec.load("out.glove.gz")
    assert loaded.words == WORDS and np.array_equal(loaded.matrix, MATRIX)


@pytest.mark.parametrize(
    ("arguments", "words_path"),
    [
        ("out.npy", "out.words.txt"),
        ("a.b.NPY.gz", "a.b.words.txt"),
        ("out -format numpy", "out.words.txt"),
        ("out.npy -metadata vocabulary", "vocabulary"),
    ],
)
def test_numpy_writes_the_words_beside_the_matrix(arguments, words_path):
    target, *flags = arguments.split()
    run_convert("source.bin", target, *flags)
    with (gzip.open if target.endswith(".gz") else open)(target, "rb") as stream:
        assert_array_equal(np.load(stream), MATRIX, strict=True)
    assert Path(words_path).read_bytes() == WORD_LINES


def test_numpy_replaces_both_files_or_neither():
    run_convert("source.bin", "out.npy")
    create_model_from_vectors(Vectors(["a", "b", "c"], MATRIX + 7)).save_model("corrupt.model")
    data = Path("corrupt.model").read_bytes()
    Path("corrupt.model").write_bytes(data.replace((MATRIX + 7).tobytes(), MATRIX.tobytes()))
    create_model_from_vectors(Vectors(["a", "b", "c\rd"], MATRIX + 7)).save_model("break.model")
    for source, message in {"corrupt.model": "is damaged", "break.model": "line break"}.items():
        with pytest.raises(RankvecError, match=message):
            run_convert(source, "out.npy")
        assert np.array_equal(np.load("out.npy"), MATRIX) and Path("out.words.txt").read_bytes() == WORD_LINES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("source.bin - -format numpy", "-metadata must name the file"),
        ("in.words.txt in.npy", "would overwrite the input"),
        ("source.bin out.npy -metadata out.npy", "two outputs"),
        ("source.bin out.npy -format glove", r"not in the \.npy format"),
        ("source.bin out.glove -binary 1", "does not use -binary"),
    ],
)
def test_conflicting_outputs_are_refused(arguments, message):
    Path("in.words.txt").write_text("a 1 2\n")
    with pytest.raises(SettingError, match=message):
        run_convert(*arguments.split())


def test_a_matrix_is_not_read_as_a_vector_file():
    run_convert("source.bin", "out.npy")
    with pytest.raises(RankvecError, match="is a NumPy array, which has no words"):
        rankvec.load("out.npy")


@pytest.mark.parametrize("flags", [{}, {"format": "glove"}, {"metadata": "words.tsv"}])
def test_text_formats_keep_the_row_order_on_several_threads(tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rankvec.rows.VALUES_PER_BLOCK", 1)
    monkeypatch.setattr("rankvec.tasks.conversion.get_usable_cores", lambda: 3)
    values = np.arange(3000, dtype=np.float32)
    Vectors([f"w{row}" for row in range(len(values))], np.column_stack([values, values])).save("in.bin")
    convert_vectors(
        Conversion(source="in.bin", target="out", metadata=flags.get("metadata")), flags.get("format")
    )
    lines = (tmp_path / "out").read_text().splitlines()[-len(values) :]
    assert [float(line.split()[-1]) for line in lines] == values.tolist()
