"""fastText's .bin files, checked against a plain statement of the format, the fasttext program and gensim."""

import gzip
import random
import struct
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.cli import run_rankvec
from support.peers import needs_fasttext, needs_gensim, run_fasttext, start_gensim
from support.spellings import UNKNOWN_WORDS, WORDS, create_subword_vectors, create_vectors

from rankvec import RankvecError, UnknownWordError, Vectors, load, train
from rankvec.model import create_model_from_vectors
from rankvec.tasks.conversion import Conversion, convert_vectors

MAGIC = b"\xba\x16\x4f\x2f"
QUERIES = WORDS + UNKNOWN_WORDS
LENGTH_RANGES = [(3, 6), (1, 4), (5, 5)]


def compute_hash(ngram):
    value = 2166136261
    for (signed_byte,) in struct.iter_unpack("b", ngram.encode()):
        value = (value ^ signed_byte) * 16777619 % 2**32
    return value


def compute_expected_vectors(queries, words, input_matrix, min_length, max_length):
    bucket_count = len(input_matrix) - len(words)
    means = []
    for word in queries:
        marked = "" if word == "</s>" else f"<{word}>"
        spans = [(i, i + n) for n in range(min_length, max_length + 1) for i in range(len(marked) - n + 1)]
        ngrams = [marked[i:j] for i, j in spans if (i, j) not in [(0, 1), (len(marked) - 1, len(marked))]]
        rows = [len(words) + compute_hash(ngram) % bucket_count for ngram in ngrams if bucket_count]
        means.append(input_matrix[rows + ([words.index(word)] if word in words else [])].mean(axis=0))
    return np.array(means)


def parse_file(data):
    """Returns the words, their counts, the input matrix and the range of n-gram lengths."""
    assert data[:8] == MAGIC + struct.pack("<i", 12)
    (size,), (bucket_count, *lengths) = struct.unpack_from("<i", data, 8), struct.unpack_from("<3i", data, 40)
    entry_count, word_count, label_count, _, prune_count = struct.unpack_from("<3i2q", data, 64)
    assert (entry_count, label_count, prune_count) == (word_count, 0, -1)
    words, counts, offset = [], [], 92
    for _ in range(word_count):
        end = data.index(0, offset)
        count, entry_type = struct.unpack_from("<qb", data, end + 1)
        assert count > 0 and entry_type == 0
        words.append(data[offset:end].decode(errors="surrogateescape"))
        counts.append(count)
        offset = end + 10
    matrices = []
    for row_count in word_count + bucket_count, word_count:
        assert struct.unpack_from("<b2q", data, offset) == (0, row_count, size)
        matrices.append(np.frombuffer(data, "<f4", row_count * size, offset + 17).reshape(-1, size))
        offset += 17 + matrices[-1].nbytes
    assert offset == len(data)
    return words, counts, matrices[0], lengths


def build_file(words=WORDS, lengths=(3, 6), *, bucket_count=97, labels=(), model=2, version=12, **options):
    """Returns the bytes of a file and its random input matrix."""
    matrix = np.random.default_rng(0).normal(size=(len(words) + bucket_count, 4)).astype("<f4")
    data = MAGIC + struct.pack("<12i", version, 4, 5, 5, 5, 5, 1, 2, model, bucket_count, *lengths)
    data += struct.pack("<2i", 2, 2) if options.get("is_floret") else b""
    prune_count = options.get("prune_count", -1)
    data += struct.pack(
        "<id3i2q", 100, 1e-4, len(words) + len(labels), len(words), len(labels), 999, prune_count
    )
    for word in [*words, *labels]:
        data += word.encode(errors="surrogateescape") + struct.pack("<xqb", 5, word in labels)
    data += bytes(8 * max(prune_count, 0))
    data += struct.pack("<b2q", options.get("is_quantised", 0), *matrix.shape) + matrix.tobytes()
    return data + struct.pack("<b2q", 0, len(words), 4) + bytes(16 * len(words)), matrix


def export_vectors(vectors, directory, **flags):
    source, target = directory / "source.model", directory / "exported.bin"
    create_model_from_vectors(vectors).save_model(source)
    convert_vectors(Conversion(source=str(source), target=str(target), **flags), "fasttext")
    return target


def query_fasttext(path, queries):
    stdout = run_fasttext("print-word-vectors", path, stdin="\n".join([*queries, ""]).encode())
    return np.array([line.split()[1:] for line in stdout.splitlines()], float)


def test_the_reference_hash_has_fasttexts_values():
    assert list(map(compute_hash, ["cat", "<ét", "<한국"])) == [108289031, 1975908133, 2209124397]


@pytest.mark.parametrize("lengths", LENGTH_RANGES)
def test_an_exported_file_gives_our_vectors(tmp_path, lengths):
    vectors = create_subword_vectors(*lengths)
    path = export_vectors(vectors, tmp_path)
    words, _, input_matrix, stored_lengths = parse_file(path.read_bytes())
    assert (words, tuple(stored_lengths)) == (WORDS, lengths)
    queries = [*WORDS, "walker", "étoilée", "книгами"]
    assert_allclose(
        compute_expected_vectors(queries, words, input_matrix, *lengths), vectors[queries], atol=1e-5
    )
    assert_allclose(load(path)[queries], vectors[queries], atol=1e-5)


def test_a_word_whose_buckets_are_all_zero_stays_unknown_after_an_export(tmp_path):
    vectors = create_subword_vectors()
    table = vectors.subwords
    path = export_vectors(Vectors(["ฟฟฟฟ", *WORDS[1:]], vectors.matrix, table), tmp_path)
    assert not table.compute_means(["ฟฟ"])[0].any()
    with pytest.raises(UnknownWordError):
        load(path)["ฟฟ"]


def test_vectors_without_subwords_are_exported_unchanged(tmp_path):
    vectors = Vectors(["caf\udce9", "new york", *WORDS[2:]], create_vectors().matrix)
    path = export_vectors(vectors, tmp_path, limit=20)
    words, _, input_matrix, lengths = parse_file(path.read_bytes())
    loaded = load(path)
    assert words == loaded.words == vectors.words[:20] and lengths == [0, 0] and loaded.subwords is None
    assert_array_equal(input_matrix, vectors.matrix[:20])
    assert_array_equal(loaded.matrix, input_matrix)


def test_a_trained_model_is_exported_with_its_counts(working_directory):
    model = train("corpus.txt", size=8, iter=1, threads=1)
    model.save_model("trained.model")
    data = run_rankvec("convert", "trained.model", "-", "-format", "fasttext").stdout
    assert parse_file(data)[:2] == (model.words, model.counts.tolist())


def test_the_memory_of_an_export_does_not_follow_the_bucket_count(tmp_path):
    vectors = create_subword_vectors(bucket_count=1_000_000)
    export_vectors(create_subword_vectors(), tmp_path)  # completes the lazy imports
    tracemalloc.start()
    try:
        path = export_vectors(vectors, tmp_path)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < path.stat().st_size / 5


@pytest.mark.parametrize("padding", range(4))
@pytest.mark.parametrize("lengths", LENGTH_RANGES)
def test_a_file_is_mapped_and_read_at_every_alignment(tmp_path, lengths, padding):
    words = [*WORDS, "z" * (1 + padding)]
    data, matrix = build_file(words, lengths, labels=["__label__x"])
    (tmp_path / "vectors").write_bytes(data)
    vectors = load(tmp_path / "vectors")
    queries = words + UNKNOWN_WORDS[:3]
    assert vectors.words == words and not vectors.subwords.matrix.flags.writeable
    assert_allclose(vectors[queries], compute_expected_vectors(queries, words, matrix, *lengths), atol=1e-5)
    with pytest.raises(UnknownWordError):
        vectors["ฟฟฟฟฟฟ"]


def test_a_compressed_file_longer_than_the_read_buffer_gives_the_same_vectors(tmp_path):
    data, _ = build_file([*WORDS, *(f"word{index}" for index in range(20_000))])
    (tmp_path / "vectors.bin").write_bytes(data)
    (tmp_path / "vectors.bin.gz").write_bytes(gzip.compress(data, 1))
    mapped, streamed = load(tmp_path / "vectors.bin"), load(tmp_path / "vectors.bin.gz")
    assert mapped.words == streamed.words
    assert_array_equal(mapped[mapped.words + UNKNOWN_WORDS], streamed[mapped.words + UNKNOWN_WORDS])


def test_commands_read_a_piped_file_with_a_limit():
    data, matrix = build_file()
    header, *lines = run_rankvec("convert", "-", "-", "-limit", 5, stdin=data).stdout.splitlines()
    actual = np.array([line.split()[1:] for line in lines], float)
    assert header == b"5 4"
    assert_allclose(actual, compute_expected_vectors(WORDS[:5], WORDS, matrix, 3, 6), atol=1e-5)


@pytest.mark.parametrize("options", [{"lengths": (3, 0)}, {"bucket_count": 0}])
def test_a_file_without_usable_ngrams_has_no_subwords(tmp_path, options):
    data, matrix = build_file(**options)
    (tmp_path / "vectors").write_bytes(data)
    vectors = load(tmp_path / "vectors")
    assert vectors.subwords is None
    assert_array_equal(vectors.matrix, matrix[: len(WORDS)])


VALID_DATA, VALID_MATRIX = build_file()
INVALID_FILES = {
    "a supervised fastText model": build_file(model=3, labels=["__label__x"])[0],
    "a quantised fastText model": build_file(model=3, is_quantised=1, prune_count=3)[0],
    "a floret model": build_file(is_floret=True)[0],
    "version 13": build_file(version=13)[0],
    "truncated .* in its header": VALID_DATA[:50],
    "truncated .* at byte 150, in its dictionary": VALID_DATA[:150],
    "truncated .* in its input matrix": VALID_DATA[:-1000],
    "truncated .* in its output matrix": VALID_DATA[:-1],
    "continues after its output matrix": VALID_DATA + b"\n",
    "corrupt .* 98 buckets": VALID_DATA[:40] + struct.pack("<i", 98) + VALID_DATA[44:],
    "'a' has nan or inf": VALID_DATA.replace(VALID_MATRIX[1].tobytes(), struct.pack("<4f", 0, np.nan, 0, 0)),
}


@pytest.mark.parametrize("name", ["model.bin", "model.bin.gz"])
@pytest.mark.parametrize("message", INVALID_FILES)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, message, name):
    data = INVALID_FILES[message]
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    with pytest.raises(RankvecError, match=message):
        load(tmp_path / name)


def test_a_file_with_a_changed_byte_is_read_or_refused(tmp_path):
    rng = random.Random(0)
    data, _ = build_file(WORDS[:4], bucket_count=3)
    refused_count = 0
    for index in range(len(MAGIC), len(data)):
        path = tmp_path / str(index)
        path.write_bytes(data[:index] + bytes([rng.choice([0, 1, 127, 255])]) + data[index + 1 :])
        try:
            assert np.isfinite(load(path).matrix).all()
        except RankvecError:
            refused_count += 1
    assert 40 < refused_count < len(data) / 2


@needs_fasttext
@pytest.mark.parametrize("lengths", [(3, 6), (1, 4), None])
def test_fasttext_gives_our_vectors(tmp_path, lengths):
    vectors, queries = (create_subword_vectors(*lengths), QUERIES) if lengths else (create_vectors(), WORDS)
    assert_allclose(query_fasttext(export_vectors(vectors, tmp_path), queries), vectors[queries], 1e-4, 1e-5)


@needs_fasttext
def test_we_give_fasttexts_vectors_and_refuse_its_classifiers(working_directory):
    rng = random.Random(0)
    lines = [f"__label__{index % 2} {' '.join(rng.choices(WORDS[1:], k=10))}\n" for index in range(200)]
    (working_directory / "corpus.txt").write_text("".join(lines), encoding="utf-8")
    flags = ["-input", "corpus.txt", "-dim", 8, "-bucket", 500, "-epoch", 2, "-thread", 1, "-verbose", 0]
    run_fasttext("skipgram", *flags, "-output", "words", "-t", 1)
    vectors = load("words.bin")
    assert sorted(vectors.words) == sorted(WORDS)
    assert_allclose(vectors[QUERIES], query_fasttext("words.bin", QUERIES), 1e-4, 1e-6)
    for command in "supervised", "quantize":
        run_fasttext(command, *flags, "-output", "classifier", "-wordNgrams", 2, "-cutoff", 300)
    for name, message in ("classifier.bin", "is a supervised"), ("classifier.ftz", "is a quantised"):
        with pytest.raises(RankvecError, match=message):
            load(name)


@needs_gensim
def test_gensim_and_rankvec_read_each_others_files(tmp_path):
    with start_gensim() as call_gensim:
        # Unlike fastText, gensim gives </s> n-grams.
        for vectors, queries in (create_subword_vectors(), QUERIES[1:]), (create_vectors(), WORDS):
            result = call_gensim(
                "query_fasttext_model", path=export_vectors(vectors, tmp_path), queries=queries
            )
            assert result["words"] == WORDS
            assert_allclose(result["matrix"], vectors[queries], atol=1e-5)
        path = tmp_path / "gensim.bin"
        expected = call_gensim("train_fasttext_model", path=path, sentences=[WORDS[1:]], queries=QUERIES[1:])
    assert_allclose(load(path)[QUERIES[1:]], expected, atol=1e-6)
