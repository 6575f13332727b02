"""Lists of tokens give the dataset that the same text gives from a file."""

import itertools
import random
import signal
import sys

import numpy as np
import pytest

from rankvec.corpus.dataset import open_dataset
from rankvec.errors import RankvecError, SettingError
from rankvec.settings import create_config

SPACES = [character for character in map(chr, range(sys.maxunicode + 1)) if character.isspace()]


def read_dataset(corpus, **settings):
    with open_dataset(corpus, create_config(min_count=1, **settings)) as dataset:
        return (
            dataset.vocabulary.words,
            dataset.vocabulary.counts.tolist(),
            dataset.row_of_id.tolist(),
            dataset.lines.longest,
            b"".join(dataset.token_cache.iterate_pages()),
        )


def read_dataset_from_file(directory, sentences):
    text = "".join(" ".join(map(str, sentence)) + "\n" for sentence in sentences)
    (directory / "corpus.txt").write_bytes(text.encode(errors="surrogateescape"))
    return read_dataset(directory / "corpus.txt")


def test_lists_and_generators_give_the_dataset_of_a_file(tmp_path):
    generator = random.Random(0)
    tokens = ["a", "é", "語", "😀", "caf\udce9", "</s>", "\ufeffb", "\x01", "x" * 300, np.str_("numpy")]
    tokens += [0, -7, 2**63 - 1, -(2**63), 2**70, np.uint8(200), "200", *range(3000)]
    sentences = [generator.choices(tokens, k=length) for length in [0, 1, 30, 1500, 0, 90_000, 2] * 2]
    expected = read_dataset_from_file(tmp_path, sentences)
    assert read_dataset(sentences) == expected
    assert read_dataset(iter(sentence) for sentence in sentences) == expected


@pytest.mark.parametrize("dtype", ["int8", "uint16", ">i4", "uint64", "U20", object])
def test_rows_of_an_array_are_sentences(tmp_path, dtype):
    walks = np.random.default_rng(0).integers(-50, 50, (20, 12)).astype(dtype)[:, ::2]
    assert read_dataset(walks) == read_dataset_from_file(tmp_path, walks)


@pytest.mark.parametrize(
    ("sentence", "cause"),
    [
        ("a plain string", "is the string 'a plain string'.*split"),
        (b"bytes", "is the string b'bytes'"),
        (None, "is of type NoneType"),
        (np.int64(3), "is of type int64"),
        ({"text": "a row"}, "is of type dict"),
        (["a", ""], "has an empty token"),
        (["x" * (2**20 + 1)], "has a token of over 1 MiB"),
        (["\ud800"], "has the token .* surrogate"),
        ([b"a"], "has a token of type bytes"),
        ([True], "has a token of type bool"),
        ([["a"]], "has a token of type list"),
        (np.ones(2), "has a token of type float, 1.0"),
    ],
)
def test_an_invalid_sentence_is_named(sentence, cause):
    with pytest.raises(RankvecError, match=f"^sentence 3 of the corpus {cause}"):
        read_dataset([["a"], [], sentence])


def test_a_token_that_a_file_would_split_is_refused():
    for space, form in itertools.product([*SPACES, "\0"], ["{}", "{}a", "new{}york", "a_long_word{}"]):
        with pytest.raises(RankvecError, match=r"^sentence 1 .* whitespace"):
            read_dataset([[form.format(space)]])


def test_a_corpus_without_sentences_is_refused():
    with pytest.raises(RankvecError, match="the corpus contains no words"):
        read_dataset(iter([]))
    with pytest.raises(RankvecError, match="a path or an iterable of token lists, not NoneType"):
        read_dataset(None)
    with pytest.raises(SettingError, match="-encoding"):
        read_dataset([["a"]], encoding="latin-1")


@pytest.mark.parametrize("error", [TypeError("mine"), OSError("mine"), KeyboardInterrupt()])
def test_the_callers_exceptions_pass_unchanged(error):
    class FailingIterable:
        def __iter__(self):
            raise error

    for corpus in (
        FailingIterable(),
        [["a"], FailingIterable()],
        itertools.chain([["a"]] * 200_000, FailingIterable()),
    ):
        with pytest.raises(type(error)) as caught:
            read_dataset(corpus)
        assert caught.value is error


@pytest.mark.parametrize("corpus", [itertools.repeat([]), [itertools.repeat("a")]], ids=["lines", "tokens"])
def test_sigint_stops_an_infinite_corpus_that_executes_no_bytecode(corpus):
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            read_dataset(corpus)
    finally:
        signal.signal(signal.SIGALRM, previous)
