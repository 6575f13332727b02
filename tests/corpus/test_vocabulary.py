"""Which words are kept, and vocabulary files as word2vec, editors and spreadsheets save them."""

import random
from collections import Counter

import pytest

import rankvec
from rankvec.corpus.dataset import open_dataset
from rankvec.corpus.vocabulary import read_vocabulary
from rankvec.errors import RankvecError
from rankvec.settings import create_config

CLEAN = "</s> 3\ncafé 9\n, 8\n1,000 7\n"


def read_entries(tmp_path, data):
    (tmp_path / "vocab").write_bytes(data)
    vocabulary = read_vocabulary(str(tmp_path / "vocab"), create_config())
    return list(zip(vocabulary.words, vocabulary.counts.tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(" ", "\t").replace("\n", " \n\n"),
        "1,000 7\n, 8\n</s> 3\ncafé 9\n",
        'Word,Count\n</s>,3\ncafé,9\n",",8\n"1,000",7\n',
        CLEAN.replace(" ", ";"),
        "Our vocabulary\n\nword; count\n" + CLEAN.replace(" ", "; "),
    ],
)
def test_saved_forms_give_the_clean_vocabulary(tmp_path, text):
    assert read_entries(tmp_path, text.encode()) == [("</s>", 3), ("café", 9), (",", 8), ("1,000", 7)]


def test_only_spaces_and_tabs_delimit_a_word(tmp_path):
    words = ["a\u00a0b", "\u00a0", "c\u3000", "\u2028d", "e\x0cf", '"g"', "#h", "i,"]
    text = "".join(f"{word} 7\n" for word in words)
    assert read_entries(tmp_path, text.encode()) == [("</s>", 0), *((word, 7) for word in words)]
    vectors = rankvec.train([["#h", "i,"]] * 20, read_vocab=tmp_path / "vocab", size=4, iter=1, threads=1)
    assert vectors.words == ["</s>", *words]


@pytest.mark.parametrize("line", ["word", "word -5", "word 1.5", "word 1,000", "new york 7", "café 6"])
def test_an_error_names_the_invalid_line(tmp_path, line):
    with pytest.raises(RankvecError, match="vocab, line 5: "):
        read_entries(tmp_path, (CLEAN + line).encode())


def test_utf_16_is_rejected(tmp_path):
    with pytest.raises(RankvecError, match=r"UTF-16.*save it as UTF-8"):
        read_entries(tmp_path, CLEAN.encode("utf-16"))


@pytest.mark.parametrize("min_count", [0, 1, 3])
def test_max_vocab_keeps_the_most_frequent_words_and_the_earliest_of_a_tie(min_count):
    rng = random.Random(0)
    tokens = [f"w{int(60 ** rng.random())}" for _ in range(150)]
    frequent = [entry for entry in Counter(tokens).most_common() if entry[1] >= min_count]
    for max_vocab in [*range(1, len(set(tokens)) + 2), None]:
        with open_dataset([tokens], create_config(min_count=min_count, max_vocab=max_vocab)) as dataset:
            kept = list(zip(dataset.vocabulary.words, dataset.occurrences.tolist(), strict=True))
        assert kept == [("</s>", 1), *frequent[:max_vocab]]
