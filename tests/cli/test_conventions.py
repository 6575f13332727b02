"""What the commands have in common: usage errors, progress bars and start-up."""

import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from rankvec.cli.main import rankvec as root_command
from rankvec.cli.progress import can_show_progress


def run_command(command_line):
    root_command.main(command_line.split(), "rankvec", standalone_mode=False)


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        (
            "tokenize a b",
            "too many arguments; name the output with -output; usage: rankvec tokenize [OPTIONS] FILE",
        ),
        ("walks a b -output c", "too many arguments; usage: rankvec walks [OPTIONS] EDGES"),
        ("compare a", "CORPUS_B is missing; usage: rankvec compare [OPTIONS] CORPUS_A CORPUS_B"),
        ("eval a", "SET is missing; usage: rankvec eval [OPTIONS] VECTORS SET..."),
    ],
)
def test_a_wrong_argument_count_shows_the_usage(command_line, expected_message):
    with pytest.raises(click.UsageError) as caught:
        run_command(command_line)
    assert caught.value.format_message() == expected_message


@pytest.mark.parametrize(
    ("command_line", "label"),
    [
        ("sequences table.csv -user source -item target", "Sorting and writing"),
        ("walks table.csv", "Walking"),
        ("embed vectors.txt corpus.txt", "Embedding"),
        ("tokenize corpus.txt", "Reading"),
    ],
)
@pytest.mark.parametrize("debug", [1, 2])
def test_a_terminal_gets_a_progress_bar(working_directory, capsys, monkeypatch, command_line, label, debug):
    Path("table.csv").write_text("source,target\na,b\n")
    Path("vectors.txt").write_text("2 2\nt0w0 1 0\nt0w1 0 1\n")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run_command(f"{command_line} -output out.txt -debug {debug}")
    assert (f"{label}:" in capsys.readouterr().err) == (debug == 2)


def test_the_writer_of_a_pipe_leaves_the_bar_to_its_reader(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor), open(write_descriptor, "w"), open(tmp_path / "out.txt", "w") as file:
        assert not can_show_progress(2, f"/dev/fd/{write_descriptor}")
        assert can_show_progress(2, f"/dev/fd/{file.fileno()}")


def test_a_progress_bar_starts_no_process():
    program = (
        "import sys; from rankvec.runner.progress_bar import ProgressBar; ProgressBar(total=1).close(); "
        "sys.exit('multiprocessing.resource_tracker' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_loading_vectors_does_not_import_the_trainer(tmp_path):
    (tmp_path / "vectors.txt").write_text("1 2\nword 1 0\n")
    program = "import sys, rankvec; rankvec.load('vectors.txt'); sys.exit('rankvec.training' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)


def test_the_blas_timeout_is_set_before_numpy_is_imported(working_directory):
    program = """
import os, sys
from rankvec.cli.main import main
def print_timeout(event, arguments):
    if event == "import" and arguments[0].startswith("numpy"):
        print(os.environ.get("OPENBLAS_THREAD_TIMEOUT"), flush=True)
        os._exit(0)
sys.addaudithook(print_timeout)
main()
"""
    environment = {name: value for name, value in os.environ.items() if name != "OPENBLAS_THREAD_TIMEOUT"}
    arguments = [sys.executable, "-c", program, "align", "a", "b", "-output", "c"]
    assert subprocess.check_output(arguments, env=environment) == b"20\n"
