"""`embed` and `embed_documents`."""

import gzip
import random
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cli import run_rankvec
from support.spellings import WORDS, create_subword_vectors, create_vectors

import rankvec
from rankvec import RankvecError, SettingError, Vectors
from rankvec.cli import embed
from rankvec.corpus import line_batches, reader
from rankvec.corpus.line_batches import CountedLines
from rankvec.search import embedding

pytestmark = pytest.mark.usefixtures("working_directory")
DOCUMENTS = [["walk", "talks", "walk"], [], ["qqq"], ["한국어", "книгed", "qqq"]]
TEXT = "".join(" ".join(document) + "\n" for document in DOCUMENTS)


@pytest.fixture
def vectors():
    result = create_vectors()
    result.save("vectors.bin")
    Path("lines.txt").write_text(TEXT)
    return result


def run_embed(*arguments):
    embed.command.main(["vectors.bin", *map(str, arguments)], standalone_mode=False)


def generate_documents(count):
    generator = random.Random(1)
    return [generator.choices([*WORDS, "walker", "qqq"], k=generator.randrange(30)) for _ in range(count)]


def test_a_row_is_the_whitened_weighted_sum_at_length_one():
    vectors, documents = create_vectors(size=10), generate_documents(20)
    ranks = np.arange(1, len(WORDS) + 1)
    units = vectors.matrix / np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
    variances, axes = np.linalg.eigh((units.T / np.sqrt(ranks))[:, 1:] @ units[1:])
    whitening = axes * (variances / variances.mean() + 0.02 + 10 / len(WORDS)) ** -0.5 @ axes.T
    counts = np.array([[document.count(word) for word in WORDS] for document in documents])
    weights = (counts > 0) * (1 + np.log(counts.clip(1))) * ranks / (ranks + len(WORDS) / 100)
    for row, document in zip(weights, documents, strict=True):
        known = [word for word in document if word in WORDS[1:]]
        row *= [1 + 40 / (20 + known.index(word)) if word in known else 0 for word in WORDS]
    expected = weights[:, 1:] @ vectors.matrix[1:] @ whitening
    expected /= np.linalg.norm(expected, axis=1, keepdims=True).clip(1e-9)
    assert_allclose(vectors.embed_documents(documents), expected, atol=1e-5)


def test_unseen_documents_are_nearest_to_those_of_their_topic():
    model = rankvec.train("corpus.txt", size=16, threads=1)
    topics = np.arange(4).repeat(3)
    documents = [
        [f"t{topic}w{index % 3 * 3 + offset}" for offset in range(3)] for index, topic in enumerate(topics)
    ]
    rows = model.embed_documents(documents)  # no two share a word
    assert_array_equal(topics[(rows @ rows.T - 2 * np.eye(12)).argmax(axis=1)], topics)
    model.save("trained.bin")
    assert_array_equal(rankvec.load("trained.bin").embed_documents(documents), rows)


def test_a_row_depends_on_no_other_document_batch_or_thread(monkeypatch):
    vectors, documents = create_subword_vectors(), generate_documents(200)
    expected = vectors.embed_documents(documents)
    assert_array_equal(np.vstack([vectors.embed_documents([each]) for each in documents]), expected)
    monkeypatch.setattr(embedding, "TOKENS_PER_BATCH", 50)
    assert_array_equal(vectors.embed_documents(map(iter, reversed(documents))), expected[::-1])


def test_documents_without_a_known_word_are_zero_and_counted(vectors, caplog):
    rows = vectors.embed_documents([*DOCUMENTS, ["</s>"]])
    assert_allclose(np.linalg.norm(rows, axis=1), [1, 0, 0, 1, 0], atol=1e-6)
    assert caplog.messages == ["3 of 5 documents have no known word, so their vectors are zero"]
    assert vectors.embed_documents([]).shape == (0, 8)


def test_subwords_give_unknown_words_a_vector():
    walker, walk, talk, unknown = create_subword_vectors().embed_documents(
        [["jumper"], ["jump"], ["книг"], ["q"]]
    )
    assert walker @ walk > max(0.5, walker @ talk) and not unknown.any()


def test_integers_and_strided_matrices_are_accepted():
    matrix = create_vectors().matrix
    words = list(map(str, range(len(matrix))))
    expected = Vectors(words, matrix).embed_documents([["1", "2", "2"]])
    for document in [1, "2", 2], np.array([1, 2, 2]):
        assert_array_equal(
            Vectors(words, np.repeat(matrix, 2, 1)[:, ::2]).embed_documents([document]), expected
        )


@pytest.mark.parametrize("document", ["walk talk", None, [1.5], [["walk"]], [b"walk"]])
def test_a_document_must_be_a_list_of_tokens(vectors, document):
    with pytest.raises(RankvecError, match=r"document 2 .* not a list of tokens|must be a str or an int"):
        vectors.embed_documents([["walk"], document])


def test_the_command_reads_a_pipe_and_writes_a_matrix(vectors):
    result = run_rankvec("embed", "vectors.bin", "-output", "out.npy", stdin=TEXT.encode())
    assert_array_equal(np.load("out.npy"), vectors.embed_documents(DOCUMENTS), strict=True)
    assert b"warning: 2 of 4 documents" in result.stderr and b"2 of 7 tokens have no vector" in result.stderr
    assert not list(Path().glob(".*"))


def test_a_vector_file_is_keyed_by_line_number_or_id(vectors):
    run_embed("lines.txt", "-output", "numbers.bin", "-binary", 1)
    numbered = rankvec.load("numbers.bin")
    assert numbered.words == ["1", "2", "3", "4"] and numbered.most_similar(1)[0][0] == "4"
    assert_array_equal(numbered.matrix, vectors.embed_documents(DOCUMENTS))
    Path("ids").write_bytes("\ufeffa\r\nb c \r\n\r\nd␛0009e\r\nf\tg".encode())
    run_embed("lines.txt", "-output", "ids.txt.gz", "-ids", "ids")
    assert rankvec.load("ids.txt.gz").words == ["a", "b␣c", "d␛0009e", "f␛0009g"]


@pytest.mark.parametrize("seed", range(12))
def test_lines_and_tokens_are_split_as_in_python(vectors, monkeypatch, seed):
    monkeypatch.setattr(reader, "BLOCK_BYTES", 7)
    monkeypatch.setattr(line_batches, "BATCH_BYTES", 40)
    monkeypatch.setattr(embedding, "VALUES_PER_BATCH", 24)
    generator = random.Random(seed)
    pieces = [*WORDS[:2], "walk", "한국어", "\udcff", *" \t\r\n\n\xa0\u2028", "\r\n"]
    data = ("\ufeffwalk " + "".join(generator.choices(pieces, k=150))).encode(errors="surrogateescape")
    Path("random.txt").write_bytes(data)
    Path("random.txt.gz").write_bytes(gzip.compress(data))
    run_embed("random.txt.gz" if seed % 2 else "random.txt", "-output", "out.npy")
    with open("random.txt", encoding="utf-8-sig", errors="surrogateescape") as lines:
        assert_array_equal(np.load("out.npy"), vectors.embed_documents(map(str.split, lines)))


def test_a_directory_and_another_encoding_are_read(vectors):
    Path("parts").mkdir()
    Path("parts/1").write_text("walk", "utf-16")
    Path("parts/2").write_text("étoil\n", "utf-16")
    run_embed("parts", "-output", "out.npy", "-encoding", "utf-16")
    assert_array_equal(np.load("out.npy"), vectors.embed_documents([["walk"], ["étoil"]]))


@pytest.mark.parametrize(
    ("arguments", "error_type", "message"),
    [
        ("lines.txt -output old.npy -ids lines.txt", SettingError, "-ids needs a vector file"),
        ("lines.txt -output old.npy -binary 1", SettingError, "-binary needs a vector file"),
        ("lines.txt -output lines.txt", SettingError, "would overwrite the input"),
        ("lines.txt -output out.csv", SettingError, "not in the .csv format"),
        ("lines.txt -output out.model", SettingError, "means the format model"),
        ("lines.txt -output out.glove.gz", SettingError, "means the format glove"),
        ("lines.txt -output out.floret", SettingError, "means the format floret"),
        ("-output old -ids -", SettingError, "standard input cannot carry both"),
        ("lines.txt -output old -ids corpus.txt", RankvecError, "has 300 ids, but lines.txt has 4 lines"),
        ("empty -output old.npy", RankvecError, "empty has no lines"),
        ("utf-16 -output old.npy", RankvecError, "has NUL bytes"),
    ],
)
def test_invalid_input_changes_no_file(vectors, arguments, error_type, message):
    for name, content in {"old": b"old", "old.npy": b"old", "empty": b"", "utf-16": b"a\0\n\0"}.items():
        Path(name).write_bytes(content)
    expected = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(error_type, match=message):
        run_embed(*arguments.split())
    assert {path: path.read_bytes() for path in Path().iterdir()} == expected


@pytest.mark.parametrize("new_text", [TEXT + "walk\n", "walk\n"])
def test_a_file_that_changes_between_the_passes_is_an_error(vectors, new_text):
    lines = CountedLines("lines.txt", None)
    Path("lines.txt").write_text(new_text)
    with pytest.raises(RankvecError, match="changed while it was read"):
        list(lines.iterate_batches(10))


@pytest.mark.parametrize(
    ("text", "expected_kinds"),
    [
        ('{"text": "walk talks"}\n', ["JSON Lines"]),
        ("Walk, talks. Walk! Talks?\n", ["raw text"]),
        (TEXT, []),
    ],
)
def test_untokenized_documents_cause_a_warning(vectors, caplog, text, expected_kinds):
    Path("lines.txt").write_text(text)
    run_embed("lines.txt", "-output", "out.npy")
    warnings = [message for message in caplog.messages if "`rankvec tokenize" in message]
    assert [warning.split(",")[0] for warning in warnings] == [
        f"lines.txt looks like {kind}" for kind in expected_kinds
    ]


def test_swapped_arguments_name_the_position_of_the_vectors(vectors):
    with pytest.raises(RankvecError, match=r"the vectors \(the first argument\): lines.txt"):
        embed.command.main(["lines.txt", "vectors.bin", "-output", "out.npy"], standalone_mode=False)
