"""Usage: JOB ARGUMENT... Runs one of rankvec's jobs that are timed inside the process."""

import io
import runpy
import sys
import tempfile
from contextlib import redirect_stdout

from bench.timing import print_elapsed_seconds
from rankvec import load, train


def train_from_lists(corpus_path: str, output_path: str, thread_count: str) -> None:
    with open(corpus_path, encoding="utf-8") as lines:
        sentences = [line.split() for line in lines]
    with print_elapsed_seconds():
        vectors = train(sentences, threads=int(thread_count))
    vectors.save(output_path, binary=True)


def count_words(corpus_path: str) -> None:
    """`rankvec train` without -output only counts. An untimed run on a tiny corpus does the imports."""
    with tempfile.NamedTemporaryFile("w") as warm_up_corpus:
        print("a b " * 5, file=warm_up_corpus, flush=True)
        _run_command_line("train", "-train", warm_up_corpus.name)
    with print_elapsed_seconds():
        _run_command_line("train", "-train", corpus_path)


def write_vectors(input_path: str, file_format: str, output_path: str) -> None:
    vectors = load(input_path)
    with print_elapsed_seconds():
        vectors.save(output_path, binary=file_format == "binary")


def load_vectors(input_path: str, _file_format: str) -> None:
    load(input_path, limit=1)  # untimed, so that lazy imports are excluded
    with print_elapsed_seconds():
        load(input_path)


def _run_command_line(*arguments: str) -> None:
    """Runs the `rankvec` command in this process, and discards its standard output."""
    sys.argv[1:] = arguments
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        try:
            runpy.run_module("rankvec", run_name="__main__")
        except SystemExit as exit_request:
            if exit_request.code:
                raise


JOBS = {"from_lists": train_from_lists, "count": count_words, "write": write_vectors, "load": load_vectors}

if __name__ == "__main__":
    JOBS[sys.argv[1]](*sys.argv[2:])
