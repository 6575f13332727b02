import os
import pty
import select
import subprocess
import sys

import numpy as np
import pytest
from support.cli import run_rankvec

from rankvec.vectors import Vectors

DISTANCE_PROMPT = b"Enter word or sentence (EXIT to break): "
ANALOGY_PROMPT = b"Enter three words (EXIT to break): "
RULE = b"-" * 72 + b"\n"
ROWS = {
    "</s>": [3, 4, 0],
    "man": [1, 0, 0],
    "woman": [0, 0, 2],
    "king": [4, 3, 0],
    "café": [0, 3, 4],
    "=1+1": [-1, 0, 0],
    "zero": [0, 0, 0],
}


@pytest.fixture
def model(tmp_path):
    Vectors(list(ROWS), np.array(list(ROWS.values()), np.float32)).save(tmp_path / "model.bin", binary=True)
    return tmp_path / "model.bin"


def format_neighbours(*pairs):
    return b"".join(b"%50s\t\t%f\n" % (word.encode(), cosine) for word, cosine in pairs)


def test_distance_prints_what_the_c_tool_prints(model):
    result = run_rankvec("distance", model, stdin=b"man\nman  duke king\nEXIT\nking\n")
    assert result.stdout == DISTANCE_PROMPT.join(
        [
            b"",
            b"\nWord: man  Position in vocabulary: 1\n\n"
            + b" " * 46
            + b"Word       Cosine distance\n"
            + RULE
            + format_neighbours(("king", 0.8), ("</s>", 0.6), ("woman", 0), ("café", 0)),
            b"\nWord: man  Position in vocabulary: 1\n"
            b"\nWord: duke  Position in vocabulary: -1\nOut of dictionary word!\n",
            b"",
        ]
    )


def test_analogy_prints_what_the_c_tool_prints(model):
    queries = b"man king\nman king duke\nman king woman </s>\n"
    _, short, unknown, answer, end = run_rankvec("analogy", model, stdin=queries).stdout.split(ANALOGY_PROMPT)
    assert short.startswith(b"Only 2 words were entered..")
    assert unknown.endswith(b"Word: duke  Position in vocabulary: 0\nOut of dictionary word!\n")
    table = format_neighbours(("café", 1.16 / 1.4**0.5), ("=1+1", 0.2 / 1.4**0.5))
    assert answer.endswith(b"\n\n" + b" " * 46 + b"Word              Distance\n" + RULE + table)
    assert end == b""


def test_queries_may_have_a_bom_crlf_and_any_bytes_in_any_locale(model):
    queries = b"\xef\xbb\xbfcaf\xc3\xa9\r\n\r\ncaf\xe9\r\nzero"
    result = run_rankvec("distance", model, stdin=queries, env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert b"Word: caf\xc3\xa9  Position in vocabulary: 4\n" in result.stdout
    assert b"Word: caf\xe9  Position in vocabulary: -1\n" in result.stdout
    assert result.stdout.endswith(RULE + DISTANCE_PROMPT)
    assert result.stderr == b""


def test_unusable_vectors_are_refused(tmp_path):
    assert b"absent.bin" in run_rankvec("distance", tmp_path / "absent.bin", expected_status=1).stderr
    assert b"standard input" in run_rankvec("analogy", "-", expected_status=2).stderr


def test_a_terminal_gets_spellings_and_history(model):
    pytest.importorskip("readline")
    keyboard, terminal = pty.openpty()

    def send_keys(keys, expected):
        os.write(keyboard, keys)
        screen = b""
        while DISTANCE_PROMPT not in screen.partition(expected)[2]:
            assert select.select([keyboard], [], [], 30)[0], screen
            screen += os.read(keyboard, 4096)

    command = [sys.executable, "-m", "rankvec", "distance", model]
    environment = {**os.environ, "TERM": "xterm", "INPUTRC": os.devnull}
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, env=environment) as process:
        try:
            assert select.select([keyboard], [], [], 30)[0]
            send_keys(b"kinng\n", b"Did you mean king?")
            send_keys(b"\x1b[A\x1b[D\x7f\n", b"Word: king  Position")  # up, left, backspace
            os.write(keyboard, b"\x04")
            assert process.wait(30) == 0
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)


def parse_table(result):
    return [line.split("\t") for line in result.stdout.decode().splitlines()]


def test_neighbours_of_every_word_omit_the_end_of_line_token(model):
    result = run_rankvec("neighbours", model, "-top", 1)
    assert parse_table(result) == [
        ["man", "king", "0.800000"],
        ["woman", "café", "0.800000"],
        ["king", "man", "0.800000"],
        ["café", "woman", "0.800000"],
        ["=1+1", "woman", "0.000000"],
    ]
    assert result.stderr == b""


def test_neighbours_read_standard_input_only_with_the_words_flag(model):
    result = run_rankvec("neighbours", model, "-top", 2, "-words", "-", stdin=b"king duke\r\nman")
    assert [row[0] for row in parse_table(result)] == ["king", "king", "man", "man"]
    assert b"'duke'" in result.stderr
    empty = run_rankvec("neighbours", model, "-words", "-")
    assert empty.stdout == b"" and b"contains no words" in empty.stderr
    untold = run_rankvec("neighbours", model, "-top", 1, stdin=b"king\n")
    assert len(parse_table(untold)) == 5 and b"-words -" in untold.stderr


def test_neighbours_take_words_as_arguments(model):
    assert parse_table(run_rankvec("neighbours", model, "king", "-top", 1)) == [["king", "man", "0.800000"]]
    both = run_rankvec("neighbours", model, "king", "-top", 1, "-words", "-", stdin=b"woman")
    assert [row[0] for row in parse_table(both)] == ["king", "woman"]


def test_neighbours_for_a_spreadsheet_contain_no_formula(model):
    result = run_rankvec("neighbours", model, "-top", 1, "-words", "-", "-spreadsheet", 1, stdin=b"=1+1")
    assert parse_table(result) == [["'=1+1", "woman", "0.000000"]]


def test_failed_neighbours_keep_the_old_files(model, tmp_path):
    old = tmp_path / "old.tsv"
    old.write_text("old")
    assert (
        b"duke"
        in run_rankvec(
            "neighbours", model, "-words", "-", "-output", old, stdin=b"duke", expected_status=1
        ).stderr
    )
    assert old.read_text() == "old"
    assert b"overwrite" in run_rankvec("neighbours", model, "-output", model, expected_status=2).stderr


def test_neighbours_finds_an_id_with_a_space_by_its_token(working_directory):
    (working_directory / "items.txt").write_text("2 2\nred␣shoe 1 0\nhat 1 1\n", encoding="utf-8")
    assert run_rankvec("neighbours", "items.txt", "red shoe").stdout.decode().startswith("red␣shoe\that\t")
