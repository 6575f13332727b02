"""`rankvec train` gives the clean file's result from any source, and from text however it was saved."""

import gzip
import io
import os
import threading
import zipfile
from collections import Counter

import pytest
from support.cli import CORPUS, run_training
from support.io import COMPRESSORS, CORPUS_HALVES

import rankvec

pytestmark = pytest.mark.usefixtures("working_directory")


def count_vocabulary(text, *flags):
    """Returns the lines of -save-vocab for a corpus on standard input."""
    result = run_training("-train", "-", "-output", None, "-save-vocab", "-", *flags, stdin=text)
    return result.stdout.splitlines()


def train_in_process(corpus_path):
    """Writes the file that run_training writes, without the cost of a subprocess."""
    rankvec.train(corpus_path, size=8, iter=1, threads=1).save("out", binary=False)


def format_word_counts(text):
    return [b"%s %d" % entry for entry in Counter(text.split()).most_common()]


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_member_of_a_compressed_file_is_read(working_directory, reference_vectors, suffix):
    (working_directory / f"corpus.{suffix}").write_bytes(b"".join(map(COMPRESSORS[suffix], CORPUS_HALVES)))
    train_in_process(f"corpus.{suffix}")
    assert (working_directory / "out").read_bytes() == reference_vectors


@pytest.mark.parametrize("suffix", COMPRESSORS)
@pytest.mark.parametrize("damage", ["truncated", "corrupt"])
def test_a_damaged_compressed_file_gives_no_output(working_directory, suffix, damage):
    data = COMPRESSORS[suffix](CORPUS)
    (working_directory / f"bad.{suffix}").write_bytes(
        data[:-20] if damage == "truncated" else data[:12] + bytes(99) + data[111:]
    )
    assert (
        f"cannot read bad.{suffix}".encode()
        in run_training("-train", f"bad.{suffix}", expected_status=1).stderr
    )
    assert not (working_directory / "out").exists()


def test_a_directory_is_read_in_name_order_without_hidden_files(working_directory, reference_vectors):
    (working_directory / "texts/b").mkdir(parents=True)
    (working_directory / "texts/b/second.gz").write_bytes(gzip.compress(CORPUS_HALVES[1]))
    (working_directory / "texts/a.txt").write_bytes(CORPUS_HALVES[0])
    (working_directory / "texts/.DS_Store").write_bytes(bytes(8))
    train_in_process("texts")
    assert (working_directory / "out").read_bytes() == reference_vectors


def test_standard_input_trains_as_a_file_does(working_directory, reference_vectors):
    run_training("-train", "-", stdin=CORPUS)
    assert (working_directory / "out").read_bytes() == reference_vectors


def test_a_named_pipe_trains_as_a_file_does(working_directory, reference_vectors):
    os.mkfifo("pipe")
    threading.Thread(target=(working_directory / "pipe").write_bytes, args=[CORPUS], daemon=True).start()
    run_training("-train", "pipe")
    assert (working_directory / "out").read_bytes() == reference_vectors


def test_any_path_works(working_directory, reference_vectors):
    path = working_directory / ("long " * 40) / ("é" * 100) / os.fsdecode(b"\xff $x*.txt")
    path.parent.mkdir(parents=True)
    path.write_bytes(CORPUS)
    assert os.fsencode(path) in run_training("-train", path, "-output", "o" * 255).stdout
    assert (working_directory / ("o" * 255)).read_bytes() == reference_vectors


def test_counts_are_exact_and_ties_keep_their_first_order():
    assert count_vocabulary(CORPUS) == [b"</s> 300", *format_word_counts(CORPUS)]
    assert count_vocabulary(b"z y rare z </s> y x x x", "-min-count", 2) == [
        b"</s> 1",
        b"x 3",
        b"z 2",
        b"y 2",
    ]
    assert count_vocabulary(b"a B b c c", "-min-count", 1, "-max-vocab", 2) == [b"</s> 0", b"c 2", b"a 1"]


TEXT_VARIANTS = {
    "BOM and CRLF": b"\xef\xbb\xbf" + CORPUS.replace(b"\n", b"\r\n"),
    "CR only": CORPUS.replace(b"\n", b"\r"),
    "tabs and runs of spaces": CORPUS.replace(b" t1", b"\tt1").replace(b" ", b"   "),
    "NBSP and NEL": CORPUS.replace(b" t1", "\xa0t1".encode()).replace(b" ", "\x85".encode()),
    "U+2028 and form feed": CORPUS.replace(b" t1", "\u2028t1".encode()).replace(b" ", b"\f"),
}


@pytest.mark.parametrize("form", TEXT_VARIANTS)
def test_bom_line_end_and_whitespace_variants_give_the_reference_vectors(
    working_directory, reference_vectors, form
):
    (working_directory / "corpus.txt").write_bytes(TEXT_VARIANTS[form])
    train_in_process("corpus.txt")
    assert (working_directory / "out").read_bytes() == reference_vectors


def test_blank_lines_and_a_missing_last_newline_lose_no_word():
    assert count_vocabulary(b"\n" + CORPUS.replace(b"\n", b"\n \n\n").rstrip())[1:] == format_word_counts(
        CORPUS
    )


def create_zip(data):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr("corpus.txt", data)
    return stream.getvalue()


@pytest.mark.parametrize(
    "data",
    [CORPUS.decode().encode("utf-16"), create_zip(CORPUS), gzip.compress(CORPUS)],
    ids=["utf-16", "zip", "gz"],
)
def test_binary_data_is_refused(data):
    message = run_training("-train", "-", stdin=data, expected_status=1).stderr
    assert all(part in message for part in (b"standard input", b"UTF-16", b"zip", b"-encoding"))


def test_utf_16_with_its_encoding_gives_the_reference_vectors(working_directory, reference_vectors):
    run_training("-train", "-", "-encoding", "utf-16", stdin=CORPUS.decode().encode("utf-16"))
    assert (working_directory / "out").read_bytes() == reference_vectors


def test_a_late_nul_separates_words():
    assert count_vocabulary(b"a " * 40_000 + b"b\0b", "-min-count", 1)[1:] == [b"a 40000", b"b 2"]


def test_invalid_utf_8_is_kept_and_reported(working_directory):
    (working_directory / "corpus.txt").write_bytes("café olé café tea".encode("latin-1"))
    flags = "-min-count", 1, "-save-vocab", "-", "-debug", 0
    raw = run_training(*flags)
    assert b"caf\xe9 2\n" in raw.stdout and b"\ncaf\xe9 " in (working_directory / "out").read_bytes()
    assert b"2 distinct words are not valid UTF-8" in raw.stderr and b"-encoding" in raw.stderr
    assert "café 2\n".encode() in run_training(*flags, "-encoding", "latin-1").stdout
    assert b"corpus.txt is not utf-8 text" in run_training("-encoding", "utf-8", expected_status=1).stderr


def test_a_word_over_one_mebibyte_is_refused_with_its_offset(working_directory):
    (working_directory / "corpus.txt").write_bytes(CORPUS + b"x" * (2**20 + 1))
    assert (
        b"corpus.txt has a word of over 1 MiB at byte %d\n" % len(CORPUS)
        in run_training(expected_status=1).stderr
    )


def test_a_saved_vocabulary_gives_the_same_vectors(working_directory, reference_vectors):
    run_training("-output", None, "-save-vocab", "vocab.gz")
    assert not (working_directory / "out").exists()
    run_training("-read-vocab", "vocab.gz")
    assert (working_directory / "out").read_bytes() == reference_vectors


def test_an_external_vocabulary_is_sorted_and_filtered_and_gets_its_line_end(working_directory):
    (working_directory / "vocab").write_bytes(b"t0w0 7\nabsent 8\nt0w1 4\nt1w0 9000000000\n")
    result = run_training("-read-vocab", "vocab", "-save-vocab", "-", "-sample", 0)
    assert result.stdout == b"</s> 0\nt1w0 9000000000\nabsent 8\nt0w0 7\n"
    assert b"Words in train file: 9000000015\n" in result.stderr
    assert b"not in corpus.txt" in result.stderr


def test_external_counts_do_not_set_the_learning_rate_schedule(working_directory):
    """Proportional counts do not change subsampling or negatives, so only the schedule could differ."""
    outputs = []
    for scale in (1, 1024):
        counts = Counter(CORPUS.split()).most_common()
        (working_directory / "vocab").write_bytes(
            b"".join(b"%s %d\n" % (word, count * scale) for word, count in counts)
        )
        run_training("-read-vocab", "vocab", "-vectors", "input", "-power", 0)
        outputs.append((working_directory / "out").read_bytes())
    assert outputs[0] == outputs[1]


def test_a_directory_with_several_links_is_read_once(working_directory, reference_vectors):
    (working_directory / "all/2024").mkdir(parents=True)
    (working_directory / "corpus.txt").rename(working_directory / "all/2024/corpus.txt")
    (working_directory / "all/latest").symlink_to("2024")
    (working_directory / "all/self").symlink_to(".")
    train_in_process("all")
    assert (working_directory / "out").read_bytes() == reference_vectors
