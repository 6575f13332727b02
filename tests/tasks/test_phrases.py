import gzip
import itertools
import random
import sys
from collections import Counter

import numpy as np
import pytest
from support.cli import run_rankvec

from rankvec.cli import phrases
from rankvec.tasks.phrases import join_phrases

CITY = b"new york is big\nwe like new york\nnew york\n"
JOINED_CITY = b" new_york is big\n we like new_york\n new_york\n"
LOW_THRESHOLD_FLAGS = ("-min-count", 2, "-threshold", 1)


def run_reference_word2phrase(lines, min_count, threshold):
    counts = Counter(word for line in lines for word in line)
    tokens = np.float32(counts.total())
    counts.update(f"{a}_{b}" for line in lines for a, b in itertools.pairwise(line))
    text = []
    for line in lines:
        previous = None
        for word in line:
            is_joined = False
            if previous is not None:
                joint_count, first, second = np.float32(
                    [counts[f"{previous}_{word}"], counts[previous], counts[word]]
                )
                is_frequent = min(joint_count, first, second) >= min_count
                is_joined = (
                    (joint_count - min_count) / first / second * tokens if is_frequent else 0
                ) > threshold
            text.append(("_" if is_joined else " ") + word)
            previous = None if is_joined else word
        text.append("\n")
    return "".join(text), counts


@pytest.mark.parametrize(("min_count", "threshold"), [(5, 1.0), (1, 2.5), (0, 8), (3, 0), (5, -1)])
@pytest.mark.parametrize("max_line_length", [12, 20_000])
def test_output_follows_the_formula(tmp_path, min_count, threshold, max_line_length):
    generator = random.Random(1)
    words = ["a", "b", "c", "a_b", "b_c", "a_b_c", "_", "a_", "_b", "é", "longer_than_eight"]
    words += [f"word{number:0{number % 9}}" for number in range(400)]
    weights = [1 / (rank + 3) for rank in range(len(words))]
    lines = [
        generator.choices(words, weights, k=generator.randint(1, max_line_length))
        for _ in range(40_000 // max_line_length)
    ]
    (tmp_path / "in").write_text("".join(" ".join(line) + "\n" for line in lines), "utf-8")
    result = join_phrases(str(tmp_path / "in"), str(tmp_path / "out"), min_count, threshold)
    text, counts = run_reference_word2phrase(lines, min_count, threshold)
    assert (tmp_path / "out").read_text("utf-8").split("\n") == text.split("\n")
    assert result.token_count > text.count(" ")  # some pairs were joined
    assert result.entry_count == len(counts)
    assert result.frequent_entry_count == sum(count >= min_count for count in counts.values())


def join_text(text, tmp_path, **settings):
    (tmp_path / "in").write_bytes(text)
    join_phrases(str(tmp_path / "in"), str(tmp_path / "out"), **settings)
    return (tmp_path / "out").read_bytes()


def test_a_score_at_the_threshold_does_not_join(tmp_path):
    text = b"a b\na b\n"  # (2 - 1) * 4 / (2 * 2)
    assert join_text(text, tmp_path, min_count=1, threshold=1) == b" a b\n a b\n"
    assert join_text(text, tmp_path, min_count=1, threshold=0.99) == b" a_b\n a_b\n"


def test_pairs_are_not_counted_across_lines(tmp_path):
    assert join_text(b"a\nb\n" * 9 + b"a b\n", tmp_path, threshold=0).endswith(b" a b\n")


def test_blank_lines_are_preserved(tmp_path):
    assert join_text(b"\na\n \n\nb\n\nc", tmp_path) == b"\n a\n\n\n b\n\n c"


def test_a_missing_final_newline_is_not_added(tmp_path):
    assert join_text(b"one\r\ntwo\tcaf\xe9", tmp_path) == b" one\n two caf\xe9"


def test_the_longest_words_are_joined_whole(tmp_path):
    word = b"x_" * (1 << 19)
    text = (word + b" " + word + b"\n") * 2
    assert join_text(text, tmp_path, min_count=1, threshold=0) == (b" " + word + b"_" + word + b"\n") * 2


def test_messages_match_word2phrase(tmp_path):
    (tmp_path / "city").write_bytes(CITY)
    result = run_rankvec("phrases", "-train", "city", "-output", "out", *LOW_THRESHOLD_FLAGS, cwd=tmp_path)
    assert result.stdout == (
        b"Starting training using file city\n\nVocab size (unigrams + bigrams): 8\nWords in train file: 10\n"
    )
    assert (tmp_path / "out").read_bytes() == JOINED_CITY


def test_a_pipe_carries_only_the_text():
    text = CITY.decode().encode("utf-16")
    result = run_rankvec(
        "phrases", "-train", "-", "-output", "-", "-encoding", "utf-16", *LOW_THRESHOLD_FLAGS, stdin=text
    )
    assert result.stdout == JOINED_CITY
    assert b"Words in train file: 10" in result.stderr


def test_a_directory_of_files_is_one_corpus(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.gz").write_bytes(gzip.compress(CITY[:15]))
    (tmp_path / "in/2").write_bytes(CITY[16:])
    join_phrases(str(tmp_path / "in"), str(tmp_path / "out.gz"), 2, 1)
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == JOINED_CITY


@pytest.mark.parametrize(
    ("text", "flags", "status", "cause"),
    [
        (b" \n", [], 1, b"no words"),
        (CITY.decode().encode("utf-16"), [], 1, b"-encoding"),
        (CITY, ["-encoding", "rot13"], 2, b"-encoding"),
        (CITY, ["-threshold", "nan"], 2, b"-threshold"),
        (CITY, ["-min-count", -1], 2, b"-min-count"),
        (CITY, ["-output", "in"], 2, b"overwrite"),
    ],
)
def test_invalid_input_changes_nothing(tmp_path, text, flags, status, cause):
    (tmp_path / "in").write_bytes(text)
    (tmp_path / "out").write_bytes(b"old")
    assert (
        cause
        in run_rankvec(
            "phrases", *flags, "-train", "in", "-output", "out", cwd=tmp_path, expected_status=status
        ).stderr
    )
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"in": text, "out": b"old"}


@pytest.mark.parametrize(("is_terminal", "debug"), [(True, "2"), (True, "1"), (False, "2")])
def test_a_terminal_gets_progress_bars(working_directory, capsys, monkeypatch, is_terminal, debug):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    phrases.command.main(["-train", "corpus.txt", "-output", "out", "-debug", debug], standalone_mode=False)
    errors = capsys.readouterr().err
    assert ["Reading:" in errors, "Joining:" in errors] == [is_terminal and debug == "2"] * 2
