"""What `rankvec train` and the word2vec launcher write and print."""

import gzip
import os
import re
import subprocess

import numpy as np
import pytest
import smart_open
from support.cli import build_train_arguments, run_rankvec, run_training

from rankvec import load
from rankvec.tasks.launchers import write_launchers

pytestmark = pytest.mark.usefixtures("working_directory")
STATUS = b"Starting training using file corpus.txt\nVocab size: 41\nWords in train file: 2700\n"
CLASSIC = "-objective", "logistic", "-activation", "sigmoid", "-optimizer", "sgd"


def get_first_fields(data):
    return [line.split(b" ")[0] for line in data.splitlines()]


def load_matrix(path):
    return load(path).matrix


def test_both_formats_have_word2vecs_layout(working_directory, reference_vectors):
    assert run_training("-binary", 2, "-save-vocab", "vocab").stdout == STATUS
    stream = (working_directory / "out").read_bytes().removeprefix(b"41 8\n")
    text = b"41 8\n"
    for word in get_first_fields((working_directory / "vocab").read_bytes()):
        row, stream = stream[: len(word) + 34], stream[len(word) + 34 :]
        assert row.startswith(word + b" ") and row.endswith(b"\n")
        text += word + b" " + b"".join(b"%f " % value for value in np.frombuffer(row[-33:-1], "<f4")) + b"\n"
    assert not stream
    assert text == reference_vectors and text.startswith(b"41 8\n</s> ")


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_the_output_is_compressed_as_its_name_says(working_directory, reference_vectors, suffix):
    run_training("-output", f"out.{suffix}")
    assert (working_directory / f"out.{suffix}").stat().st_size < len(reference_vectors)
    with smart_open.open(f"out.{suffix}", "rb") as stream:
        assert stream.read() == reference_vectors


@pytest.mark.parametrize("path", ["-", "/dev/stdout"])
def test_status_goes_to_stderr_when_standard_output_carries_the_vectors(reference_vectors, path):
    result = run_training("-output", path)
    assert result.stdout == reference_vectors
    assert result.stderr.startswith(STATUS)


def test_the_null_device_is_written_through():
    assert run_training("-output", os.devnull, "-save-vocab", os.devnull).stdout == STATUS
    assert not os.path.isfile(os.devnull)


def test_a_named_pipe_is_written_through(working_directory, reference_vectors):
    os.mkfifo("out")
    with open(os.open("out", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        run_training()  # the vectors fit in the pipe's buffer
        assert pipe.read() == reference_vectors
    assert (working_directory / "out").is_fifo()


def test_a_link_stays_and_its_file_keeps_its_mode(working_directory, reference_vectors):
    (working_directory / "real").touch(0o600)
    (working_directory / "out").symlink_to("real")
    run_training()
    assert (working_directory / "out").is_symlink()
    assert (working_directory / "real").read_bytes() == reference_vectors
    assert (working_directory / "real").stat().st_mode & 0o777 == 0o600


def test_a_bin_name_alone_gives_text_and_a_warning(working_directory, reference_vectors):
    assert b"add -binary 1" in run_training("-output", "out.bin.gz").stderr
    assert gzip.decompress((working_directory / "out.bin.gz").read_bytes()) == reference_vectors


def test_output_context_writes_both_raw_matrices(working_directory, reference_vectors):
    run_training("-output-context", "context")
    run_training("-output", "raw", "-vectors", "input")
    assert (
        (working_directory / "out").read_bytes()
        == (working_directory / "raw").read_bytes()
        != reference_vectors
    )
    assert get_first_fields((working_directory / "context").read_bytes()) == get_first_fields(
        reference_vectors
    )
    context = load_matrix("context")
    assert not context[0].any() and context[1:].any(axis=1).all()
    assert not np.allclose(context[1:], load_matrix("out")[1:])


def test_classes_replace_the_vectors(working_directory, reference_vectors):
    assert (
        b"-binary does not apply"
        in run_training("-classes", 4, "-binary", 1, "-iter", 5, "-sample", 0).stderr
    )
    rows = re.findall(rb"(\S+) ([0-3])\n", data := (working_directory / "out").read_bytes())
    assert get_first_fields(data) == [word for word, _ in rows] == get_first_fields(reference_vectors)[1:]
    assert len({word_class for _, word_class in rows}) > 1


def test_the_seed_changes_the_vectors(working_directory, reference_vectors):
    run_training("-seed", 2)
    assert (working_directory / "out").read_bytes() != reference_vectors


def test_the_first_of_a_repeated_flag_wins(working_directory, reference_vectors):
    assert b"-size is given more than once" in run_rankvec(*build_train_arguments(), "--size=3").stderr
    assert (working_directory / "out").read_bytes() == reference_vectors


def test_debug_levels_choose_what_is_printed():
    quiet, totals = run_training("-debug", 0), run_training("-debug", 1)
    assert (quiet.stdout, quiet.stderr) == (STATUS.splitlines(keepends=True)[0], b"")
    assert (totals.stdout, totals.stderr) == (STATUS, b"")


def test_progress_off_a_terminal_is_a_few_plain_lines():
    lines = run_training("-iter", 95).stderr.decode().split("\n")[:-1]
    assert len(lines) <= 10 and lines[-1].startswith("Epoch 95/95: ")
    for line in lines:
        assert re.fullmatch(r"Epoch \d+/95: [\d.]+M words/s, rate [\d.]+, loss [\d.]+, trials [\d.]+", line)


@pytest.fixture
def word2vec(working_directory):
    write_launchers("tools")

    def run_launcher(*flags):
        return subprocess.run(
            ["tools/word2vec", *map(str, flags)], capture_output=True, check=True, timeout=120
        )

    return run_launcher


@pytest.mark.parametrize(("cbow", "alpha"), [(1, 0.05), (0, 0.025)])
def test_the_launcher_has_word2vecs_defaults(working_directory, word2vec, cbow, alpha):
    architecture = () if cbow else ("-cbow", 0)
    assert (
        word2vec("-train", "corpus.txt", "-output", "launched", "-threads", 1, *architecture).stdout == STATUS
    )
    model = "-size", 100, "-window", 5, "-hs", 0, "-negative", 5, "-cbow", cbow, "-vectors", "input"
    run_training(
        *CLASSIC, *model, "-sample", 1e-3, "-alpha", alpha, "-iter", 5, "-min-count", 5, "-binary", 0
    )
    assert (working_directory / "launched").read_bytes() == (working_directory / "out").read_bytes()
    assert 0.4 / 100 < np.abs(load_matrix("launched")[0]).max() <= 0.5 / 100  # </s> keeps its initial values


def test_the_launcher_takes_the_flags_of_word2vecs_demos_and_wrappers(word2vec):
    flags = (
        "-train corpus.txt -output out -size 20 -window 8 -sample 1e-4 -hs 1 -negative 0 -threads 40 "
        "-iter 15 -min-count 5 -alpha 0.025 -debug 2 -binary 1 -cbow 1 -classes 0 -save-vocab vocab"
    )
    result = word2vec(*flags.split())
    assert result.stdout == STATUS and len(result.stderr) < 4096
    assert load_matrix("out").shape == (41, 20)


def test_no_arguments_print_the_usage():
    assert b"-min-count" in run_rankvec("train").stdout


def test_gzip_outputs_repeat_exactly(working_directory):
    for name in ("one.gz", "two.gz"):
        run_training("-output", name)
    assert (working_directory / "one.gz").read_bytes() == (working_directory / "two.gz").read_bytes()


@pytest.mark.parametrize("url", ["nosuch://bucket/out", "file://missing/out"])
def test_a_url_that_cannot_be_written_is_refused_before_any_work(working_directory, url):
    result = run_training("-output", url, expected_status=1)
    assert b"cannot write" in result.stderr and not result.stdout


def test_classes_do_not_replace_the_vectors_that_they_update(working_directory):
    run_training()
    assert b"would overwrite" in run_training("-update", "out", "-classes", 3, expected_status=2).stderr


def test_an_output_inside_the_corpus_directory_is_refused_unless_hidden(working_directory):
    assert b"part of the corpus" in run_training("-train", ".", expected_status=2).stderr
    run_training("-train", ".", "-output", ".out")


def test_a_resumed_run_writes_the_raw_pair_of_matrices(working_directory):
    run_training("-checkpoint", "run")
    run_training("-resume", "run", "-output", "resumed", "-output-context", "contexts")
    run_training("-output-context", "contexts")
    assert (working_directory / "resumed").read_bytes() == (working_directory / "out").read_bytes()


def test_invalid_commands_get_a_hint(working_directory):
    assert b"did you mean -iter?" in run_training("-epochs", 3, expected_status=2).stderr
    assert b"rankvec train -train" in run_rankvec("-train", "corpus.txt", expected_status=2).stderr
