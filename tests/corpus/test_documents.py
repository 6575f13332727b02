import csv
import gzip
import itertools
import json
import random
import subprocess
import sys

import pytest
from support.cli import run_rankvec

import rankvec
from rankvec import RankvecError, tokenize_documents
from rankvec.corpus.builders import documents, splitter_pool, word_boundaries
from rankvec.corpus.builders.documents import TokenizeOptions, generate_token_lines


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a small input use several blocks, threads and processes, whatever the number of cores."""
    monkeypatch.setattr(documents, "BLOCK_LENGTH", 97)
    monkeypatch.setattr(splitter_pool, "MAX_IN_PROCESS_BYTES", 200)
    monkeypatch.setattr(splitter_pool, "get_usable_threads", lambda count: count or 2)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Hello," she said (twice).', "hello she said twice"),
        ("Don’t don't e-mail U.S.A. 3.14 1,000 new_york", "don't don't e mail u.s.a 3.14 1,000 new_york"),
        ("Cafe\u0301 CAFÉ Straße ﬁn ＡＢＣ Acme™", "café café strasse fin abc acme"),
        ("co\xadoperate \ufeffa\u200bb\xa0c\0d \u200fe", "cooperate a b c d e"),
        ("हिन्दी भाषा में।", "हिन्दी भाषा में"),
        ("ภาษาไทยมีน้ำ", "ภาษา ไทย มี น้ำ"),
        ("我们喜欢自然语言。", "我们 喜欢 自然 语言"),
        ("한국어를 배운다.", "한국어를 배운다"),
        ("می\u200cخواهم", "می\u200cخواهم"),
        ("… 👍🏽 -- </s> \ud83d", "s"),
    ],
)
def test_words_are_segmented_and_normalised(text, expected):
    assert list(tokenize_documents([text])) == [expected.split()]


def test_case_can_be_kept():
    assert list(tokenize_documents(["Straße, ＵＳ"], lowercase=False)) == [["Straße", "US"]]


def test_each_document_gives_one_list_in_every_iteration():
    result = tokenize_documents(["A\nb\r\nc\u2028d", "", None, float("nan"), "?!", "e"])
    assert list(result) == list(result) == [["a", "b", "c", "d"], [], [], [], [], ["e"]]


def test_plain_alphabets_are_unchanged_by_the_unicode_rules():
    generator = random.Random(1)
    for ranges in word_boundaries.PLAIN_ALPHABETS:
        letters = [chr(code) for first, last in ranges for code in range(ord(first), ord(last) + 1)]
        words = letters + ["".join(generator.choices(letters, k=6)) for _ in range(3000)]
        lines = word_boundaries.split_lines("\n".join([*words, ""]).encode(), lowercase=True)
        assert lines.decode().split(" \n")[:-1] == words


@pytest.mark.parametrize("lowercase", [False, True])
def test_plain_chunks_have_the_tokens_of_the_unicode_rules(lowercase):
    punctuation = word_boundaries.BREAK_CHARACTERS + word_boundaries.INFIX_CHARACTERS
    letters = "aZ7éя한"
    chunks = ["".join(parts) for parts in itertools.product(letters, punctuation, letters)]
    generator = random.Random(3)
    characters = [*letters * 6, *punctuation, *word_boundaries.INFIX_CHARACTERS, *"_@É語\u0301😀"]
    chunks += ["".join(generator.choices(characters, k=generator.randint(1, 7))) for _ in range(10_000)]
    expected = word_boundaries.split_lines("\n".join(chunks).encode(), lowercase).decode().split("\n")
    assert list(tokenize_documents(chunks, lowercase=lowercase)) == list(map(str.split, expected))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.usefixtures("small_blocks")
def test_blocks_the_cache_and_workers_do_not_change_the_result(tmp_path, monkeypatch, threads):
    generator = random.Random(2)
    pieces = [*"aB7é.,'-_ 한語ก\u0301\u0e33\xa0\t\n\u037a\ufdfa\ufeff😀", " ", " ", "x" * 40]
    text = "".join(generator.choices(pieces, k=20_000)) + " z"
    (tmp_path / "text").write_text(text)
    expected = "".join(
        " ".join(word_boundaries.split_lines("\n".join(line.split()).encode(), True).decode().split()) + "\n"
        for line in text.split("\n")
    )
    monkeypatch.setattr(splitter_pool, "MAX_CACHE_BYTES", 5000)
    assert (
        b"".join(generate_token_lines(tmp_path / "text", TokenizeOptions(threads=threads))).decode()
        == expected
    )
    assert list(tokenize_documents(tmp_path / "text", threads=1)) == list(
        map(str.split, expected.splitlines())
    )


@pytest.mark.usefixtures("small_blocks")
def test_an_endless_source_streams_and_closing_ends_the_workers(monkeypatch):
    processes = []
    start_process = subprocess.Popen
    monkeypatch.setattr(
        subprocess,
        "Popen",
        lambda *args, **kwargs: processes.append(start_process(*args, **kwargs)) or processes[-1],
    )
    lists = iter(tokenize_documents(f"LÍNE {number}.{number}" for number in itertools.count()))
    assert list(itertools.islice(lists, 500)) == [["líne", f"{number}.{number}"] for number in range(500)]
    lists.close()
    assert processes and all(process.returncode is not None for process in processes)


@pytest.mark.usefixtures("small_blocks")
def test_a_failed_worker_is_an_error(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(RankvecError, match="a tokenizer process ended with status 1"):
        list(tokenize_documents(map("{0}.{0}".format, range(2000))))


def test_a_directory_of_text_files_needs_no_table_engine(tmp_path, monkeypatch):
    monkeypatch.setattr("rankvec.extras.find_spec", lambda name: None)
    (tmp_path / "1.txt").write_bytes(b"\xef\xbb\xbfOne.\r\n\r\nTwo")
    (tmp_path / "2.txt.gz").write_bytes(gzip.compress(b"Three\n"))
    assert list(tokenize_documents(tmp_path)) == [["one"], [], ["two"], ["three"]]
    with pytest.raises(RankvecError, match=r"rankvec\[tables\]"):
        list(tokenize_documents(tmp_path, "text"))


def test_the_encoding_can_be_named(tmp_path):
    (tmp_path / "text").write_bytes("Café\n".encode("latin-1"))
    with pytest.raises(RankvecError, match=r"not UTF-8 text.*-encoding"):
        list(tokenize_documents(tmp_path / "text"))
    assert list(tokenize_documents(tmp_path / "text", encoding="latin-1")) == [["café"]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["A sentence, not a path."], "put it in a list"),
        ([[["a", "b"]]], "document 1 is of type list"),
        ([["a"], "text"], "apply to a file"),
        ([3], "not int"),
        (["rows.csv"], "-column"),
    ],
)
def test_invalid_documents_are_refused(working_directory, arguments, message):
    (working_directory / "rows.csv").write_text("text\na\n")
    with pytest.raises(RankvecError, match=message):
        list(tokenize_documents(*arguments))


def test_a_column_stays_aligned_and_trains(tmp_path):
    rows = [["label", "text"], [1, 'Good,\n"very" good'], [2, ""], [3, "Bad"]]
    with open(tmp_path / "rows.csv", "w", newline="") as file:
        csv.writer(file).writerows(rows)
    lists = tokenize_documents(tmp_path / "rows.csv", "text")
    assert list(lists) == [["good", "very", "good"], [], ["bad"]]
    assert rankvec.train(lists, min_count=1, size=4, iter=1).words == ["</s>", "good", "very", "bad"]


def test_the_command_filters_standard_input():
    records = "".join(json.dumps(record) + "\n" for record in [{"text": "A\nB."}, {}, {"text": "É"}]).encode()
    result = run_rankvec("tokenize", "-", "-column", "text", "-lowercase", 0, stdin=records)
    assert (result.stdout.decode(), result.stderr) == ("A B\n\nÉ\n", b"Wrote 3 lines\n")
    assert b"looks like JSON Lines" in run_rankvec("tokenize", "-", stdin=records).stderr
