"""A table of recommended items for each line of a file of histories."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import tee, zip_longest
from typing import BinaryIO

from rankvec.errors import RankvecError
from rankvec.formats.token_escapes import unescape_token
from rankvec.io.decoding import open_text
from rankvec.io.inputs import list_files, open_input
from rankvec.io.location import Location
from rankvec.model import Model, load_vectors
from rankvec.search.recommender import Recommender

type LabelledHistory = tuple[str, list[str]]


def load_recommender(path: str) -> Recommender:
    try:
        model = load_vectors(path)
    except RankvecError as error:
        raise RankvecError(f"cannot load the model (the first argument): {error}") from error
    if not isinstance(model, Model):
        raise RankvecError(
            f"{Location(path)} is a vector file, which has no output vectors to score items with; "
            "give the file that -save-model writes"
        )
    return model.recommender


def read_candidates(path: str, encoding: str | None, recommender: Recommender) -> list[str]:
    """A line is one id if the model knows it, even with spaces, and otherwise a list of tokens."""
    items = []
    for line in map(str.strip, _read_lines(path, encoding)):
        items += line.split() if recommender.find_row(line) is None else [line]
    return items


def read_histories(
    path: str, ids_path: str | None, encoding: str | None, on_read: Callable[[int], object]
) -> Iterator[LabelledHistory]:
    """Yields each line's items, with its line of `ids_path` or else its number. `on_read` gets its length."""
    ids = () if ids_path is None else _read_lines(ids_path, encoding)
    for number, (line, line_id) in enumerate(zip_longest(_read_lines(path, encoding), ids), 1):
        on_read(len(line or ""))
        if ids_path is None:
            line_id = str(number)
        if line is not None and line_id is not None:
            yield unescape_token(line_id.removesuffix("\n")), line.replace("\ufeff", " ").split()
        elif (line or line_id or "").strip():
            shorter, longer = (path, ids_path) if line is None else (ids_path, path)
            raise RankvecError(
                f"{Location(shorter or '')} has {number - 1} lines and {Location(longer or '')} has more; "
                "-ids needs one id for each history"
            )


def write_recommendations(
    stream: BinaryIO,
    histories: Iterable[LabelledHistory],
    recommend: Callable[[Iterable[list[str]]], Generator[list[tuple[str, float]]]],
    format_cell: Callable[[str], str],
) -> None:
    """Writes `label, rank, item, score` lines as TSV."""
    labelled, pending = tee(histories)
    with closing(recommend(items for _, items in pending)) as results:
        for pairs, (label, _) in zip(results, labelled, strict=True):
            cell = format_cell(label)
            lines = [
                f"{cell}\t{rank}\t{format_cell(item)}\t{score:f}\n"
                for rank, (item, score) in enumerate(pairs, 1)
            ]
            stream.write("".join(lines).encode(errors="surrogateescape"))


def _read_lines(path: str, encoding: str | None) -> Iterator[str]:
    """Without an `encoding`, bytes that are not UTF-8 are kept, as in training."""
    for file_path in list_files(path):
        with open_input(file_path) as stream, open_text(stream, Location(file_path).name, encoding) as text:
            if encoding is None:
                text.reconfigure(errors="surrogateescape")
            yield from text
