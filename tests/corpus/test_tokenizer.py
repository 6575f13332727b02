"""Compares the tokenizer and the token cache with a reference implementation."""

import os
import random
import re
import sys
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from rankvec import resources
from rankvec.corpus import reader
from rankvec.corpus._tokenizer import CACHE_PAGE_BYTES, MAX_SENTENCE_LENGTH, Tokenizer
from rankvec.errors import RankvecError

FUZZ_ITERATIONS = int(os.environ.get("RANKVEC_FUZZ_ROUNDS", "1000"))
LINE_END = "</s>"
SPACES = [character for character in map(chr, range(sys.maxunicode + 1)) if character.isspace()]
FRAGMENTS = [
    *(space.encode() for space in SPACES),
    *(b" ", b"\n", b"\r", b"\r\n", b"\0", b"a", b"b", b"</s>", b"\xef\xbb\xbf") * 4,
    *(b"\xc2", b"\xe2", b"\xe2\x80", b"\xef\xbb", b"\x80", b"\x85", b"\xa0", b"\xff", b"\xed\xa0\x80"),
    *(b"\x01", b"\x1b", b"!", b"\x7f", b"1234567", b"12345678", b"x" * 300),
    *(text.encode() for text in ("é", "語", "\u200b", "\u180e", "😀")),
]


@pytest.fixture(autouse=True)
def use_many_cores(monkeypatch):
    monkeypatch.setattr(resources, "get_usable_cores", lambda: 8)


def split_reference_tokens(data):
    """Returns the words of a file, with LINE_END for each line end."""
    text = re.sub(r"\r\n|\r|\n", f" {LINE_END} ", data.decode(errors="surrogateescape")).replace("\0", " ")
    return [word for field in text.split() if (word := field.lstrip("\ufeff"))]


def build_reference_stream(files, keep_blank_lines):
    """Returns the expected tokens of the cache, in which each file's last line is terminated."""
    stream = [LINE_END]
    for data in files:
        for token in split_reference_tokens(data):
            if keep_blank_lines or not token == stream[-1] == LINE_END:
                stream.append(token)
        if stream[-1] != LINE_END:
            stream.append(LINE_END)
    return stream[1:]


def decode_page(page):
    data = page[2 : 2 + int.from_bytes(page[:2], "little")]
    ids, start = [], 0
    while start < len(data):
        stop = start + 1 + data[start] % 4
        ids.append(int.from_bytes(data[start:stop], "little") >> 2)
        start = stop
    assert start == len(data) > 0
    return ids


def split_into_blocks(data, generator, block_sizes):
    start = 0
    while block := data[start : start + generator.choice(block_sizes)]:
        yield block
        start += len(block)


def tokenize(files, generator, block_sizes, keep_blank_lines=False, threads=1):
    pages = []
    token_cache = SimpleNamespace(append_pages=pages.append, directory=None)
    tokenizer = reader.read_corpus(
        map(str, range(len(files))),
        token_cache,
        keep_blank_lines=keep_blank_lines,
        threads=threads,
        read_blocks=lambda path: split_into_blocks(files[int(path)], generator, block_sizes),
    )
    return tokenizer, b"".join(pages)


def split_pages(pages):
    return [pages[start : start + CACHE_PAGE_BYTES] for start in range(0, len(pages), CACHE_PAGE_BYTES)]


def assert_matches_reference(files, generator, block_sizes, keep_blank_lines=False):
    """Compares words, counts and token cache with the reference. Returns each page's ids."""
    tokenizer, pages = tokenize(files, generator, block_sizes, keep_blank_lines)
    counts = Counter({LINE_END: 0})
    for data in files:
        counts.update(split_reference_tokens(data))
    words = tokenizer.get_words(np.arange(len(tokenizer.get_counts())))
    assert list(zip(words, tokenizer.get_counts().tolist(), strict=True)) == list(counts.items())
    assert [tokenizer.find_id(word) for word in [*words, "absent"]] == [*range(len(words)), -1]
    assert tokenizer.count_invalid_words() == sum(bool(re.search("[\udc80-\udcff]", word)) for word in words)

    ids = [decode_page(page) for page in split_pages(pages)]
    stream = build_reference_stream(files, keep_blank_lines)
    assert [words[word_id] for page in ids for word_id in page] == stream
    lengths = np.diff([-1, *(index for index, token in enumerate(stream) if token == LINE_END)]) - 1
    assert tokenizer.max_line_length == max(lengths, default=0)
    return ids


def test_random_bytes_in_random_block_sizes_match_the_reference():
    for seed in range(FUZZ_ITERATIONS):
        generator = random.Random(seed)
        fragments = [*FRAGMENTS, *(generator.randbytes(3) for _ in range(8))]
        files = [
            b"".join(generator.choices(fragments, k=generator.choice([0, 3, 40, 300])))
            for _ in range(1 + seed % 2)
        ]
        assert_matches_reference(
            files,
            generator,
            generator.choice([[1, 2, 3], [1, 8, 50], [10**6]]),
            keep_blank_lines=seed % 3 == 0,
        )


def test_only_whitespace_and_nul_separate_words():
    characters = (chr(code) for code in range(0x10100) if not 0xD800 <= code < 0xE000)
    assert_matches_reference(
        ["".join(f"a{character}b " for character in characters).encode()], random.Random(0), [4099]
    )


def test_pages_split_only_lines_over_the_sentence_limit():
    for seed in range(max(2, FUZZ_ITERATIONS // 500)):
        generator = random.Random(seed)
        lengths = (
            generator.choices([1, 3, 40, MAX_SENTENCE_LENGTH - 1, MAX_SENTENCE_LENGTH, 1500, 9000], k=25)
            + [9000] * 2
        )
        # Half the words are frequent and half mostly new, so that ids of every width mix.
        lines = [
            [generator.randrange(generator.choice([30, 10**9])) for _ in range(length)] for length in lengths
        ]
        lines.append(range(1 << 14))
        generator.shuffle(lines)
        ids = assert_matches_reference(
            ["\n".join(" ".join(map(str, line)) for line in lines).encode()], generator, [777, 70_000]
        )
        assert max(map(max, ids)) >= 1 << 14
        line_stops = np.cumsum([len(line) + 1 for line in lines])
        split_offsets = np.setdiff1d(np.cumsum([len(page) for page in ids]), line_stops)
        assert len(split_offsets) and all(
            len(lines[line]) > MAX_SENTENCE_LENGTH for line in np.searchsorted(line_stops, split_offsets)
        )


@pytest.mark.parametrize("block_size", [100_003, 1 << 22])
def test_words_are_whole_up_to_one_mebibyte(block_size):
    longest = b"x" * (1 << 20)
    assert_matches_reference(
        [b"a " + longest + b" " + longest[:-1] + b"y\n" + longest], random.Random(0), [block_size]
    )
    for excess in (b"x more", longest * 3):
        with pytest.raises(RankvecError, match=r"has a word of over 1 MiB at byte 250000$"):
            tokenize([b"word " * 50_000 + longest + excess], random.Random(0), [block_size], threads=2)


def test_counts_that_overflow_their_counter_stay_exact():
    repeat_count = 17 << 20
    data = b"before a after " + b"a " * repeat_count
    tokenizer, _ = tokenize([data], random.Random(0), [1 << 18], threads=2)
    assert tokenizer.get_counts().tolist() == [0, 1, 1 + repeat_count, 1]
    assert tokenizer.get_words(np.arange(4)) == [LINE_END, "before", "a", "after"]
    assert tokenizer.get_words(tokenizer.find_frequent_ids(repeat_count, 0)) == [LINE_END, "a"]


def test_counts_and_pages_do_not_depend_on_the_thread_count():
    """The ids exceed the count cache, and the table is reallocated while other threads scan."""
    generator = random.Random(0)
    numbers = [int((index + 2) ** generator.random()) + index // 3 for index in range(250_000)]
    data = "".join(str(number) + generator.choice("      \n") for number in numbers).encode()
    expected_counts = Counter({LINE_END: data.count(b"\n")}) + Counter(data.split())
    _, expected_pages = tokenize([data], generator, [len(data)])
    for threads in (2, 8):
        tokenizer, pages = tokenize([data], generator, [900, 20_000], threads=threads)
        assert tokenizer.get_counts().tolist() == list(expected_counts.values())
        assert pages == expected_pages


def test_blocks_may_be_scanned_in_any_order_before_they_are_appended():
    tokenizer, texts = Tokenizer(), [b"a b\n", b"c b c", b" d a"]
    scanned_blocks = [tokenizer.scan_block(b"", text, len(text)) for text in reversed(texts)]
    for scanned in reversed(scanned_blocks):
        tokenizer.append_block(scanned, False)
    assert decode_page(tokenizer.finish_corpus()) == [1, 2, 0, 3, 2, 3, 4, 1]
    assert tokenizer.get_counts().tolist() == [1, 2, 2, 2, 1]


def test_the_unused_end_of_each_page_is_zero():
    text = "\n".join(" ".join(map(str, range(line, line + 900))) for line in range(40)).encode()
    pages = split_pages(tokenize([text], random.Random(0), [5000])[1])
    tails = [page[2 + int.from_bytes(page[:2], "little") :] for page in pages]
    assert max(map(len, tails)) > 500 and not any(map(any, tails))
