"""The query loop of the `distance` and `analogy` commands."""

import sys
from collections.abc import Iterator
from contextlib import suppress
lazy import readline

from rankvec.io.inputs import check_one_reads_stdin
from rankvec.io.location import STANDARD_STREAM
from rankvec.model import load_vectors
from rankvec.tasks.query_formatting import QueryTool, split_query


def run_query_loop(tool: QueryTool, path: str) -> None:
    check_one_reads_stdin([("the queries", STANDARD_STREAM), ("the vectors", path)])
    vectors = load_vectors(path)
    is_terminal = sys.stdin.isatty() and sys.stdout.isatty()
    for line in _read_terminal_lines(tool.prompt) if is_terminal else _read_piped_lines(tool.prompt):
        words = split_query(line)
        if words == ["EXIT"]:
            break
        _write_output(tool.answer_query(vectors, words, is_terminal))


def _write_output(text: str) -> None:
    """Writes words as the bytes that the vector file contains, regardless of the locale."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))
    sys.stdout.buffer.flush()


def _read_piped_lines(prompt: str) -> Iterator[str]:
    with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="surrogateescape", closefd=False) as lines:
        _write_output(prompt)
        for line in lines:
            yield line
            _write_output(prompt)


def _read_terminal_lines(prompt: str) -> Iterator[str]:
    with suppress(ImportError):  # some builds of Python lack it
        readline.set_auto_history(True)  # loading readline gives input() line editing
    sys.stdin.reconfigure(errors="surrogateescape")  # type: ignore[union-attr]
    try:
        while True:
            yield input(prompt)
    except EOFError:
        _write_output("\n")
    except KeyboardInterrupt:
        _write_output("\n")
        raise
