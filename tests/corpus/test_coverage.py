"""A run reports the words that its vocabulary drops, and those that it cannot learn."""

import random

import numpy as np
import pytest
from support.cli import CORPUS, run_training

import rankvec
from rankvec.corpus.dataset import open_dataset
from rankvec.settings import create_config

FLAGS = {"size": 4, "iter": 1, "threads": 1}
ISOLATED_WORDS_WARNING = (
    "%d words are never in a line with a different word of the vocabulary, "
    "so this run learns nothing about them"
)


def generate_lines(word_counts):
    """Returns shuffled lines of ten tokens, in which word `index` occurs `word_counts[index]` times."""
    tokens = np.random.default_rng(0).permutation(np.repeat(np.arange(len(word_counts)), word_counts))
    return [tokens[start : start + 10] for start in range(0, len(tokens), 10)]


def test_paired_words_match_a_reference_count():
    for seed in range(200):
        generator = random.Random(seed)
        lines = [generator.choices("abcdefg", k=generator.randint(0, 3)) for _ in range(8)] + [["a"]] * 3
        with open_dataset(lines, create_config(min_count=2)) as dataset:
            word_sets = [set(line) & set(dataset.vocabulary.words) for line in lines]
            expected = {word for words in word_sets if len(words) > 1 for word in words}
            assert dataset.count_paired_words() == len(expected), seed


@pytest.mark.parametrize("threads", [1, 2])
def test_a_pair_in_the_last_batch_of_pages_is_counted(threads):
    lines = [["late"], ["isolated"], *[["a", "b"] * 500] * 4000, ["late", "a"]]
    with open_dataset(lines, create_config(min_count=1, threads=threads)) as dataset:
        assert len(list(dataset.token_cache.iterate_pages())) > 3
        assert dataset.count_paired_words() == 3


@pytest.mark.parametrize(("min_count", "expected_count"), [(1, 2), (5, 3)])
def test_isolated_words_are_reported_at_any_min_count(caplog, min_count, expected_count):
    lines = [[index, index + 1] for index in range(30)] * 5 + [["single"], ["repeated"] * 3] * 5
    lines += [["with_rare_words", f"rare{index}"] for index in range(5)]
    rankvec.train(lines, min_count=min_count, **FLAGS)
    assert caplog.messages == [ISOLATED_WORDS_WARNING % expected_count]


@pytest.mark.parametrize(
    ("word_counts", "flags", "expected"),
    [
        ([40] * 44 + [2] * 56, {}, "56 of 100 distinct words (56.0%) and 112 of 1872 tokens (6.0%)"),
        ([500] + [10] * 99, {"max_vocab": 50}, "50 of 100 distinct words (50.0%) and 500 of 1490 tokens"),
        ([1000] * 2 + [4] * 198, {}, "198 of 200 distinct words (99.0%) and 792 of 2792 tokens (28.4%)"),
    ],
    ids=["graph", "max-vocab", "concentrated"],
)
def test_low_coverage_is_a_warning(caplog, word_counts, flags, expected):
    rankvec.train(generate_lines(word_counts), **FLAGS, **flags)
    (message,) = caplog.messages
    assert expected in message and "-min-count" in message


@pytest.mark.parametrize(
    "word_counts", [10_000 // np.arange(1, 10_001), [40] * 90 + [2] * 10], ids=["Zipf's law", "graph"]
)
def test_ordinary_coverage_is_no_warning(caplog, word_counts):
    vectors = rankvec.train(generate_lines(word_counts), **FLAGS)
    assert len(vectors.words) - 1 < len(word_counts)
    assert caplog.messages == []


def test_dropped_counts_are_a_status_line_on_standard_error(working_directory):
    (working_directory / "corpus.txt").write_bytes(CORPUS + b"rare rare rarer\n")
    result = run_training("-debug", 1)
    assert result.stdout.endswith(b"corpus.txt\nVocab size: 41\nWords in train file: 2701\n")
    assert result.stderr == (
        b"Dropped from the vocabulary: 2 of 42 distinct words (4.8%) and 3 of 2403 tokens (0.1%)\n"
    )
    assert run_training("-debug", 0).stderr == b""


def test_an_update_counts_only_the_new_corpus(working_directory):
    rankvec.train("corpus.txt", checkpoint="run", size=8, iter=1, threads=1)
    result = run_training("-train", "-", "-update", "run", stdin=b"t0w0 t0w1 new\n" * 5)
    assert result.stdout.endswith(b"Vocab size: 42\nWords in train file: 20\n")
