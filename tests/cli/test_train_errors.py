"""Invalid flags, unusable corpora, full disks and signals give a one-line error and lose no data."""

import contextlib
import fcntl
import os
import pty
import re
import resource
import signal
import struct
import termios
from pathlib import Path

import numpy as np
import pytest
from support.cli import CORPUS, build_train_arguments, run_rankvec, run_training
from support.io import read_directory, start_training

from rankvec.model import load_vectors

pytestmark = pytest.mark.usefixtures("working_directory")


@pytest.fixture
def files_unchanged(working_directory):
    """Creates existing outputs, and asserts afterwards that no file was added, removed or changed."""

    (working_directory / "out").write_bytes(b"old vectors")
    (working_directory / "vocab").write_bytes(b"t0w0 9\nt0w1 8\n")
    expected = read_directory(working_directory)
    yield
    assert read_directory(working_directory) == expected


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("-size 0", 2, "-size must be at least 1"),
        ("-window -1", 2, "-window must be at least 0"),
        ("-alpha nan", 2, "-alpha must be a finite number"),
        ("-rank-phi 0", 2, "-rank-phi must be above 0"),
        ("-threads 0", 2, "-threads must be at least 1"),
        ("-windw 5", 2, "unknown flag -windw; did you mean -window?"),
        ("-size abc", 2, "-size"),
        ("-iter 1e3", 2, "-iter"),
        ("-encoding klingon", 2, "-encoding klingon"),
        ("-hs 0 -negative 0", 2, "-hs 0 with -negative 0"),
        ("-output-context c -hs 1 -negative 0", 2, "-output-context c needs -negative"),
        ("-output ./corpus.txt", 2, "would overwrite the input corpus.txt"),
        ("-train . -output corpus.txt", 2, "would overwrite the input"),
        ("-read-vocab vocab -output vocab", 2, "would overwrite the input vocab"),
        ("-save-vocab out", 2, "two outputs"),
        ("-train missing.txt", 1, "cannot read missing.txt: No such file"),
        ("-read-vocab missing.txt", 1, "cannot read missing.txt: No such file"),
        ("-output missing/out", 1, "cannot write missing/out: No such file"),
        ("-save-vocab .", 1, "cannot write .: it names a directory"),
    ],
)
def test_invalid_flags_are_reported_before_any_work(files_unchanged, flags, status, message):
    result = run_training(*flags.split(), expected_status=status)
    assert message in result.stderr.decode()
    assert result.stdout == b""


def test_a_flag_in_the_last_position_needs_its_value(files_unchanged):
    assert (
        b"-window needs a value" in run_rankvec(*build_train_arguments(), "-window", expected_status=2).stderr
    )


def test_a_corpus_redirected_to_standard_input_is_not_overwritten(files_unchanged):
    with (
        open("corpus.txt") as corpus,
        start_training("-train", "-", "-output", "corpus.txt", stdin=corpus) as process,
    ):
        assert process.wait(60) == 2


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        pytest.param(b"", "", "standard input contains no words", id="empty"),
        pytest.param(b"a b c a\n", "", "lower -min-count", id="all rare"),
        pytest.param(
            b"a\nb\n" * 9, "", "no line of .* two different words.*-min-count", id="one word per line"
        ),
        pytest.param(b"a a\nb b\n" * 9, "", "no line of .* two different words", id="only repeats"),
        pytest.param(b"a " * 9, "-hs 1", "fewer than two words.*-min-count", id="one word"),
        pytest.param(CORPUS, "-size 2000000000", r"need [\d.]+ GB.*lower -size", id="too large"),
        pytest.param(CORPUS, "-alpha 1e9 -sample 0 -debug 1", "diverged.*-alpha", id="divergence"),
    ],
)
def test_unusable_corpora_name_the_cause(files_unchanged, text, flags, message):
    result = run_training(
        "-train", "-", "-save-vocab", "vocab", *flags.split(), stdin=text, expected_status=1
    )
    assert re.search(message, result.stderr.decode())


@pytest.mark.parametrize("flags", ["-threads 64", "-negative 50", "-cbow 0 -hs 1", "-window 0 -pool 0"])
def test_two_tokens_are_enough_to_train(flags):
    tiny_corpus_flags = "-train", "-", "-min-count", 1, "-sample", 0, "-iter", 5
    run_training(
        *tiny_corpus_flags, "-output-context", "context", "-vectors", "blend", *flags.split(), stdin=b"a b"
    )
    matrix = load_vectors("out").matrix
    assert matrix.shape == (3, 8) and np.isfinite(matrix).all()
    assert load_vectors("context").matrix[1:].any(axis=1).all()


@pytest.mark.parametrize(
    ("limit", "message"), [(1000, b"set TMPDIR to another directory"), (20_000, b"cannot write out: ")]
)
def test_a_full_disk_is_reported_for_the_token_cache_and_the_output(
    files_unchanged, monkeypatch, limit, message
):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # the limit would truncate Python's cache files
    result = run_training(
        "-size", 200, "-save-vocab", "vocab", "-debug", 1, preexec_fn=limit_file_size, expected_status=1
    )
    assert message in result.stderr
    remove_recovery_files(result.stderr)


@pytest.mark.skipif(not Path("/dev/full").is_char_device(), reason="needs /dev/full")
@pytest.mark.parametrize("flag", ["-output", "-save-vocab", "-output-context"])
def test_one_failed_output_keeps_the_other_old_files(files_unchanged, flag):
    result = run_training("-save-vocab", "vocab", "-debug", 1, flag, "/dev/full", expected_status=1)
    assert b"cannot write /dev/full: No space left" in result.stderr
    remove_recovery_files(result.stderr)


def remove_recovery_files(message):
    for path in re.findall(rb"is kept in ([^;\n]+)", message):
        os.unlink(path)


def test_a_closed_pipe_ends_the_run_quietly(files_unchanged):
    with start_training("-output", "-", "-debug", 0) as process:
        process.stdout.close()
        assert process.wait(60) == 141
        assert process.stderr.read() == b"Starting training using file corpus.txt\n"


def test_closed_standard_streams_do_not_change_the_vectors(working_directory, reference_vectors):
    run_training(preexec_fn=lambda: os.closerange(0, 3))
    assert (working_directory / "out").read_bytes() == reference_vectors


SIGNALS = [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -signal.SIGKILL)]


@pytest.mark.parametrize(("signal_number", "status"), SIGNALS)
def test_a_signal_while_reading_changes_no_file(files_unchanged, signal_number, status):
    with start_training("-train", "-") as process:
        process.stdin.write(CORPUS * 100)  # more than a pipe holds, so reading has started
        process.stdin.flush()
        process.send_signal(signal_number)
        assert process.wait(60) == status


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing_removes_the_temp_files(files_unchanged, signal_number):
    with start_training(
        "-output", "-", "-save-vocab", "vocab", "-output-context", "out", "-size", 2000
    ) as process:
        process.stdout.read(1)  # the vectors come last, and are more than a pipe holds
        process.send_signal(signal_number)
        process.communicate(timeout=60)
        assert process.returncode == 128 + signal_number


@contextlib.contextmanager
def start_on_terminal(*flags):
    """Yields the process, and the output of its 80-column terminal."""
    master, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with (
        open(master, "rb", buffering=0) as terminal_output,
        start_training(*flags, stderr=terminal) as process,
    ):
        os.close(terminal)
        yield process, terminal_output


def read_progress_bar(terminal_output):
    output = b""
    while not (bar := re.search(rb"\r([^\r]* loss [^\r]*)\r", output)):
        output += terminal_output.read(4096)
    return bar[1].decode()


@pytest.mark.parametrize(("objective", "last"), [("optrank", r", trials [\d.]+"), ("logistic", "")])
def test_a_terminal_shows_a_bar(objective, last):
    with start_on_terminal("-iter", 100_000, "-objective", objective) as (_, terminal_output):
        bar = read_progress_bar(terminal_output)
    assert re.fullmatch(rf" *\d+%\|.+\| \S+ left, [\d.]+M words/s, rate [\d.]+, loss [\d.]+{last}", bar)
    assert len(bar) <= 80


@pytest.mark.parametrize(("signal_number", "status"), SIGNALS)
def test_a_signal_while_training_changes_no_file(files_unchanged, signal_number, status):
    with start_on_terminal("-iter", 10**9, "-save-vocab", "vocab") as (process, terminal_output):
        read_progress_bar(terminal_output)
        process.send_signal(signal_number)
        assert process.wait(60) == status


@pytest.mark.parametrize(
    ("words", "advice"),
    [(["trian"], b"did you mean train?"), (["train", "corpus.txt", "out"], b"-train FILE is missing")],
)
def test_usage_errors_suggest_a_correction(words, advice):
    assert advice in run_rankvec(*words, expected_status=2).stderr
