import gzip
import io
import lzma
import tracemalloc

import numpy as np
import pytest
from support.cli import run_rankvec

from rankvec.errors import RankvecError
from rankvec.formats._row_format import format_tsv
from rankvec.formats.projector import write_projector_files
from rankvec.formats.vector_writer import write_vectors
from rankvec.model import load_vectors

WORDS = ["</s>", "café", "#tag", "1984"]
MATRIX = np.array([[0.5, -1, 0], [2.25, 100, -0.125], [1, 2, 3], [-4, 5, 6]], np.float32)
TEXT = "4 3\n</s> 0.5 -1 0\ncafé 2.25 100 -0.125\n#tag 1 2 3\n1984 -4 5 6\n".encode()
BINARY_ROWS = [word.encode() + b" " + row.tobytes() for word, row in zip(WORDS, MATRIX, strict=True)]
BINARY = b"4 3\n" + b"\n".join(BINARY_ROWS) + b"\n"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a21\nsize 12345\n"


def format_binary(words, matrix, terminator):
    rows = (
        word.encode() + b" " + row.tobytes() + terminator for word, row in zip(words, matrix, strict=True)
    )
    return b"%d %d\n" % matrix.shape + b"".join(rows)


def format_vectors(words, matrix, binary):
    stream = io.BytesIO()
    write_vectors(stream, words, matrix, binary)
    return stream.getvalue()


def generate_finite_floats(seed, count):
    values = np.random.default_rng(seed).integers(0, 2**32, count, np.uint32).view(np.float32)
    return values[np.isfinite(values)]


@pytest.fixture
def read_data(tmp_path):
    def read_bytes(data, name="vectors", limit=None):
        (tmp_path / name).write_bytes(data)
        return load_vectors(str(tmp_path / name), limit)

    return read_bytes


def test_layouts_are_word2vecs():
    assert format_vectors(WORDS, MATRIX, binary=True) == BINARY
    assert format_vectors(["a", "b"], MATRIX[:2, :2], binary=False) == (
        b"2 2\na 0.500000 -1.000000 \nb 2.250000 100.000000 \n"
    )


def test_text_values_are_rounded_as_printf_does():
    ties = np.arange(-2000, 2000) / 128
    edges = [-0.0, -1e-9, 0.9999995, 9.9999995, 999999936, 1e9, 3.4028235e38, -3.4028235e38, 1e-45]
    typical_values = np.random.default_rng(0).normal(size=20000)
    values = np.concatenate([generate_finite_floats(0, 20000), ties, edges, typical_values]).astype(
        np.float32
    )
    assert format_vectors(["w"], values[None], binary=False).split()[3:] == [
        b"%f" % value for value in values
    ]


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    ("word", "value", "cause"),
    [("a", np.nan, "nan or inf"), ("a", -np.inf, "nan or inf"), ("a b", 1, "space"), ("", 1, "empty")],
)
def test_unreadable_rows_are_not_written(word, value, cause, binary):
    with pytest.raises(RankvecError, match=cause):
        format_vectors([word], np.array([[0, value]], np.float32), binary)


@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        TEXT[4:],
        TEXT[:-1],
        b"\xef\xbb\xbf" + TEXT,
        b"\xef\xbb\xbf" + TEXT[4:],
        TEXT.replace(b"\n", b" \r\n"),
        TEXT.replace(b"\n", b"\r"),
        b"\n" + TEXT.replace(b"\n", b"\n \n\n"),
        TEXT.replace(b" ", b"\t"),
        TEXT.replace(b" ", b"   ").replace(b"\n", b"\n  "),
        TEXT.replace(b"100", b"+1E2").replace(b"0.5", b"5.000000000000000000000000e-01"),
        b"word\t0\t1\t2\n" + TEXT[4:].replace(b" ", b"\t"),
        b"\t1\t2\t3\n" + TEXT[4:].replace(b" ", b"\t"),
        b"word x y z\n" + TEXT[4:],
        TEXT[4:].replace(b" ", b","),
        b"node,x_0,x_1,x_2\r\n" + TEXT[4:].replace(b" ", b", ").replace(b"\n", b",\r\n,,,\r\n"),
        b"\xef\xbb\xbfMy vectors\n\n,0,1,2\n" + TEXT[4:].replace(b" ", b","),
        TEXT[4:].replace(b" ", b";").replace(b".", b","),
        b'"' + TEXT[4:-1].replace(b" ", b'"\t"').replace(b"\n", b'"\n"') + b'"',
        BINARY,
        BINARY[:-1],
        b"4 3\n" + b"".join(BINARY_ROWS),
        b"\xef\xbb\xbf4 3\r\n" + b"\r\n".join(BINARY_ROWS),
    ],
)
def test_every_format_variant_gives_the_same_vectors(read_data, data):
    for vectors in read_data(data), read_data(gzip.compress(data), "vectors.gz"):
        assert vectors.words == WORDS
        assert np.array_equal(vectors.matrix, MATRIX)
    assert read_data(data, limit=2).words == WORDS[:2]
    assert read_data(data, limit=10**12).matrix.shape == (4, 3)


@pytest.mark.parametrize("style", ["%.9g", "%r", "%.18e", "%.3f", "%.30f"])
def test_text_values_are_read_as_python_reads_them(read_data, style):
    values = [*generate_finite_floats(1, 3000).tolist(), *np.random.default_rng(1).normal(size=3000).tolist()]
    fields = [style % value for value in values]
    matrix = read_data(("w " + " ".join(fields)).encode()).matrix
    assert matrix.tobytes() == np.array([float(field) for field in fields], np.float32).tobytes()


def test_the_format_of_tiny_files_is_detected(read_data):
    random = np.random.default_rng(2)
    for _ in range(300):
        matrix = random.normal(size=random.integers(1, 4, 2)).astype(np.float32)
        words = [str(row) for row in range(len(matrix))]
        assert np.array_equal(read_data(format_vectors(words, matrix, binary=True)).matrix, matrix)
        assert np.allclose(read_data(format_vectors(words, matrix, binary=False)).matrix, matrix, atol=1e-6)
    # As text, each of these rows has the four bytes of a binary one.
    assert read_data(b"2 1\na 0.25\nb 1.75\n").matrix.tolist() == [[0.25], [1.75]]
    # The first of these binary rows is also a decimal number.
    assert read_data(b"2 1\na 7\n\x80?\nb \0\0\0@\n").matrix[1, 0] == 2


@pytest.mark.parametrize("binary", [False, True])
def test_unusual_words_and_large_files_round_trip(read_data, binary):
    words = ["x" * (1 << 20), "a\u00a0b", "\udce9t\udce9", "語" * 40, *map(str, range(3000))]
    matrix = (np.random.default_rng(3).integers(-999, 999, (len(words), 150)) / 8).astype(np.float32)
    data = format_vectors(words, matrix, binary)
    for vectors in read_data(data), read_data(gzip.compress(data, 1), "vectors.gz"):
        assert vectors.words == words
        assert np.array_equal(vectors.matrix, matrix)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b" \n", "is empty"),
        (b"0 3\n", "no vectors"),
        (b"4 0\n", "no vectors"),
        (b"word\n", "line 1: expected a header"),
        (LFS_POINTER, "line 1: .*'version https://git-lfs"),
        (TEXT + b"<unk> 1 2 3\nextra 1 2 3\n", "line 7: the file continues"),
        (TEXT + b"<unk> 1 2\n", "line 6: '<unk>' has 2 values"),
        (TEXT[4:].replace(b"\n1984", b" dog"), "line 3: '#tag' has 7 values"),
        (TEXT.replace(b"#tag", b"Apollo 11"), "line 4: 'Apollo' has 4 values, not 3; .* tab"),
        (b"0\tcat\t0.5\t1.5\n1\tdog\t2.5\t3.5\n", "line 1: the value 'cat'"),
        (b"cat\t0.5,1.5\ndog\t2.5,3.5\n", "line 1: the value '0.5,1.5'"),
        (b"cat 0,5 1,5\ndog 2,5 3,5\n", "line 1: the value '0,5'"),
        (b"cat,0.5,1.5\ndog,2.5\n", "line 2: 'dog' has 1 values?, not 2"),
        (b"cat,0.5,1.5\ndog,2.5,1e39\n", "line 2: the value '1e39'"),
        (b'cat,0.5,1.5\ndog,"1,234",1\n', "line 2: the value '1,234'"),
        (b'cat,0.5,1.5\n"dog,1,2\nsun,1,2\n', "line 2: a quoted field is not terminated"),
        (b",node,x_0\n0,17,0.5\n1,18,1.5\n", "line 1: column 2 is named 'node'"),
        (b"x,y,z,word\n0.5,1.5,2.5,cat\n", "line 1: column 4 is named 'word'"),
        (format_tsv(MATRIX), "has values but no words"),
        (b"0,1,2\n0.5,1.5,2.5\n0.25,3.5,4.5\n", "has values but no words"),
        (b"1 2\n 0.5 1.5\n", "has values but no words"),
        (format_binary(WORDS, MATRIX.astype("f8") / 7, b"\n"), r"12 bytes of values \(3 float32\), not 24"),
        (format_binary(WORDS, MATRIX.astype("f2") / 7, b""), "float16"),
        (TEXT.replace(b"1 2 3", b"1 2"), "line 4: '#tag' has 2 values, not 3"),
        (TEXT.replace(b"0.5 -1 0", b"0.5"), "line 2: '</s>' has 1 value, not 3"),
        (TEXT.replace(b"1 2 3", b"1 2 3 4").replace(b"\n", b"\r\n"), "line 4: '#tag' has 4 values"),
        (TEXT.replace(b"2.25", b"2,25"), "line 3: the value '2,25' of 'café' is not a number"),
        (TEXT.replace(b"100", b"1_0"), "line 3: .* not a number"),
        (TEXT.replace(b"100", b"nan"), "line 3: .* not a finite"),
        (TEXT.replace(b"100", b"1e39"), "line 3: .* not a finite"),
        (TEXT.replace(b"4 3", b"5 3"), "ends after 4 complete rows, but its header specifies 5"),
        (TEXT.replace(b"4 3", b"3 3"), "line 5: the file continues after the 3 rows"),
        (TEXT[:-10], "line 5: '19' has 0 values"),
        (TEXT.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(TEXT, mtime=0), "compressed"),
        (b"w" * (2 << 20) + b" 1\n", "line 1: a word is longer than 1 MiB"),
        (BINARY[:-3], r"row 4 \(byte 59\): the file ends after 3 complete rows"),
        (BINARY[:30], "the file ends at byte 30"),
        (BINARY.replace(b"4 3", b"3 3"), r"row 4 \(byte 59\): the file continues"),
        (BINARY.replace(b"4 3", b"4 2"), "row 2 .* no word starts here"),
        (
            BINARY.replace(MATRIX[2, 2].tobytes(), np.float32("inf").tobytes()),
            "row 3 .*'#tag' contains nan or inf",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_error_names_its_line_or_row(read_data, data, message):
    with pytest.raises(RankvecError, match=message):
        read_data(data)


@pytest.mark.parametrize("padding", range(7))
def test_lines_are_counted_across_reads(read_data, padding):
    with pytest.raises(RankvecError, match="line 100001:"):
        read_data(b" " * padding + b"w 1 2\r\n" * 100000 + b"w 1\r\n")


@pytest.mark.parametrize("header", [b"100000000 3", b"4 10000000", b"9" * 30 + b" 3", b"4 " + b"9" * 30])
@pytest.mark.parametrize("body", [TEXT[3:], BINARY[3:]], ids=["text", "binary"])
def test_an_incorrect_header_allocates_little_memory(read_data, header, body):
    for name, data in ("vectors", header + body), ("vectors.gz", gzip.compress(header + body)):
        tracemalloc.start()
        try:
            with pytest.raises(RankvecError, match=r"header specifies|values, not"):
                read_data(data, name)
            assert tracemalloc.get_traced_memory()[1] < 60e6
        finally:
            tracemalloc.stop()


def test_a_truncated_compressed_file_is_rejected(read_data):
    with pytest.raises(RankvecError, match="cannot read"):
        read_data(gzip.compress(BINARY)[:-4], "vectors.gz")


def test_the_unknown_word_row_of_glove_may_exceed_the_header(read_data):
    data = TEXT + b"<unk> 7 8 9"
    for vectors in read_data(data), read_data(data, limit=5), read_data(gzip.compress(data), "vectors.gz"):
        assert vectors.words == [*WORDS, "<unk>"]
        assert vectors.matrix.tolist() == [*MATRIX.tolist(), [7, 8, 9]]
    assert read_data(data, limit=4).words == WORDS


@pytest.mark.parametrize("blank_word", ["", "\t", " "])
@pytest.mark.parametrize("row", [0, 1, 3])
def test_a_row_with_a_blank_word_is_skipped(read_data, caplog, blank_word, row):
    words, matrix = [*WORDS[:row], blank_word, *WORDS[row + 1 :]], MATRIX + np.float32(0.1)
    text = "".join(f"{word} {x} {y} {z}\n" for word, (x, y, z) in zip(words, matrix, strict=True)).encode()
    for data in text, b"4 3\n" + text, format_binary(words, matrix, b"\n"), format_binary(words, matrix, b""):
        caplog.clear()
        vectors = read_data(data)
        assert vectors.words == WORDS[:row] + WORDS[row + 1 :]
        assert np.array_equal(vectors.matrix, np.delete(matrix, row, 0))
        assert f"an empty word in 1 of its rows, first in row {row + 1}" in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ENTITY/New York\t0.5 1.5\ncat\t2.5 3.5\n", ["ENTITY/New York", "cat"]),
        ("Apollo 11\t0.5 1.5\nRoute 66\t2.5 3.5\n", ["Apollo 11", "Route 66"]),
        ("New York\t0.5\t1.5\nRoute 66\t2.5\t3.5\n", ["New York", "Route 66"]),
        ("2 2\nAda Lovelace 0.5 1.5\nApollo 11 crew 2.5 3.5\n", ["Ada Lovelace", "Apollo 11 crew"]),
        ("2 2\nSão Paulo (cidade)\t0.5 1.5\n東 京都 2.5 3.5\n", ["São Paulo (cidade)", "東 京都"]),
        (", 0.5 1.5\n. . . 2.5 3.5\n", [",", ". . ."]),
        ("1,000 0.5 1.5\n2,000 2.5 3.5\n", ["1,000", "2,000"]),
        ("17 0.5 1.5\n-3 2.5 3.5\n", ["17", "-3"]),
        ("2 2\n250.01 0.5 1.5\n401.9 2.5 3.5\n", ["250.01", "401.9"]),
        ("gene\t0\t1\nTP53\t0.5\t1.5\nEGFR\t2.5\t3.5\n", ["TP53", "EGFR"]),
        ('word,x,y\n"two\nlines",0.5,1.5\ncat,2.5,3.5\n', ["two\nlines", "cat"]),
        ("node,x_0,x_1\n0,0.5,1.5\n1,2.5,3.5\n", ["0", "1"]),
        ('"Paris, Texas",0.5,1.5\nWeb 2.0,2.5,3.5\n', ["Paris, Texas", "Web 2.0"]),
    ],
)
def test_words_with_spaces_digits_or_commas_are_read_whole(read_data, text, words):
    vectors = read_data(text.encode())
    assert (vectors.words, vectors.matrix.tolist()) == (words, [[0.5, 1.5], [2.5, 3.5]])


def test_a_first_vector_of_consecutive_integers_is_not_a_header(read_data):
    assert read_data(b"a 0 1\nb 0.5 0.5\n").words == read_data(b"a\t1\t2\nb\t3\t4\n").words == ["a", "b"]
    assert read_data(b"word 1 2\nb 3 4\n").words == ["word", "b"]


@pytest.mark.parametrize("terminator", [b"", b"\n"])
@pytest.mark.parametrize("size", [3, 8, 100])
def test_binary_words_with_spaces_are_read_whole(read_data, terminator, size):
    phrases = ["new york", "vitamin c", "type 2", "the red sea", "rio de janeiro", "são paulo", "東 京"]
    words = [word for index, phrase in enumerate(phrases) for word in (phrase, f"w{index}")][:-1]
    for seed in range(20):
        matrix = np.random.default_rng(seed).normal(size=(len(words), size)).astype(np.float32)
        vectors = read_data(format_binary(words, matrix, terminator))
        assert vectors.words == words, seed
        assert np.array_equal(vectors.matrix, matrix), seed


@pytest.mark.parametrize("size", [1, 2, 16])
def test_values_that_resemble_text_are_not_joined_to_the_word(read_data, size):
    words = [f"w{row}" for row in range(30000)]
    extreme_values = generate_finite_floats(4, 2 * len(words) * size)[: len(words) * size]
    normal_values = np.random.default_rng(4).normal(size=len(words) * size).astype(np.float32)
    for values, terminator in (extreme_values, b"\n"), (normal_values, b""):
        vectors = read_data(format_binary(words, values.reshape(-1, size), terminator))
        assert vectors.words == words
        assert vectors.matrix.tobytes() == values.tobytes()


def test_the_projector_gets_no_blank_label():
    label_stream = io.BytesIO()
    write_projector_files(io.BytesIO(), label_stream, ["\u00a0", "\ufeff", "a\u00a0", "\u3000 "], MATRIX)
    labels = label_stream.getvalue().decode().split("\n")
    assert labels == [r"\xc2\xa0", r"\xef\xbb\xbf", "a\u00a0", r"\xe3\x80\x80\x20", ""]


@pytest.mark.parametrize("argument", [["café", "#tag"], ("café",), b"1984", MATRIX[0], None])
def test_a_query_that_is_not_a_word_is_a_type_error(read_data, argument):
    vectors = read_data(TEXT)
    with pytest.raises(TypeError, match="must be a str or an int"):
        vectors.most_similar(argument)
    assert argument not in vectors


def test_a_repeated_word_keeps_its_first_row(read_data, caplog):
    vectors = read_data(b"a 1\nb 2\na 3\nc 4\nb 5\nd 6\n")
    assert vectors.words == ["a", "b", "c", "d"]
    assert vectors.matrix.ravel().tolist() == [1, 2, 4, 6]
    assert "in 2 of its rows, first 'a' in row 3" in caplog.text


def test_convert_goes_both_ways_through_pipes_and_compression(tmp_path):
    run_rankvec("convert", "-", tmp_path / "vectors.bin.xz", "-binary", 1, stdin=TEXT[4:])
    assert lzma.decompress((tmp_path / "vectors.bin.xz").read_bytes()) == BINARY
    result = run_rankvec("convert", tmp_path / "vectors.bin.xz", "-", "-limit", 1)
    assert result.stdout == b"1 3\n</s> 0.500000 -1.000000 0.000000 \n"


def test_convert_writes_the_projectors_pair(tmp_path):
    matrix = MATRIX / 7
    values, labels = tmp_path / "values.tsv", tmp_path / "labels.tsv"
    run_rankvec("convert", "-", values, "-metadata", labels, stdin=format_vectors(WORDS, matrix, binary=True))
    assert np.array_equal(np.loadtxt(values, np.float32, delimiter="\t"), matrix)
    assert labels.read_text("utf-8").splitlines() == WORDS


def test_the_projectors_values_restore_every_float():
    bits = np.random.default_rng(1).integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    powers = (10.0 ** np.arange(-45, 39)).astype(np.float32)
    edges = [np.nextafter(powers, np.float32(toward)) for toward in (0, np.inf)]
    values = np.concatenate([bits[np.isfinite(bits)], powers, *edges, [-0.0, np.finfo("f").max]], dtype="f")
    text = format_tsv(values[:, None])
    assert np.array(text.split(), np.float32).tobytes() == values.tobytes()
    assert format_tsv(np.array([[0, -12.5]], np.float32)) == b"0.00000000e+00\t-1.25000000e+01\n"


def test_a_failed_conversion_modifies_no_file(tmp_path):
    old = tmp_path / "old.bin"
    old.write_bytes(BINARY)
    assert b"overwrite" in run_rankvec("convert", old, old, expected_status=2).stderr
    assert (
        b"-binary"
        in run_rankvec("convert", old, "-", "-binary", 1, "-metadata", "-", expected_status=2).stderr
    )
    errors = run_rankvec("convert", "-", old, stdin=BINARY[:-3], expected_status=1).stderr
    assert b"standard input, row 4" in errors
    assert b"will be text" in errors
    assert old.read_bytes() == BINARY
