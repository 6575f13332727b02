"""A file that resembles a supported format is read correctly, or its error names the cause."""

from pathlib import Path

import pytest

import rankvec

pytestmark = pytest.mark.usefixtures("working_directory")
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\nsize 12\n"


@pytest.mark.parametrize(
    ("name", "content", "expected_error"),
    [
        ("v.tsv", "1e-05\t2e-05\n3e-06\t1e-07\n", "has values but no words"),
        ("v.csv", "0,1;0,2;0,3\n-0,4;0,5;0,6\n", "has values but no words"),
        ("v.floret", "1 2 3 5 2 2166136261 < >\n0 0.1 0.2\n", "is a floret table"),
        ("v.bin.gz", LFS_POINTER, "text that starts with 'version https://git-lfs"),
        ("v.bin.bz2", LFS_POINTER, "text that starts with 'version https://git-lfs"),
    ],
)
def test_the_error_names_the_cause(name, content, expected_error):
    Path(name).write_text(content)
    with pytest.raises(rankvec.RankvecError, match=expected_error):
        rankvec.load(name)


@pytest.mark.parametrize(("header", "expected_words"), [('"V1" "V2"\n', ["a", "b"]), ("", ['"a"', '"b"'])])
def test_words_are_unquoted_only_below_quoted_column_names(header, expected_words):
    Path("v.txt").write_text(header + '"a" 0.5 1\n"b" 2 0.25\n')
    vectors = rankvec.load("v.txt")
    assert (vectors.words, vectors.matrix.tolist()) == (expected_words, [[0.5, 1], [2, 0.25]])


def test_data_around_a_model_file_is_an_error():
    rankvec.train("corpus.txt", size=8, iter=1).save_model("model")
    model = Path("model").read_bytes()
    for content in (model + model, model + b"tail"):
        Path("joined").write_bytes(content)
        with pytest.raises(rankvec.RankvecError, match="other data before or after"):
            rankvec.load("joined")
