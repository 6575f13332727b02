"""The result of a comparison, and its TSV form."""

from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

from rankvec.tasks.neighbours import get_cell_formatter


class WordChange(NamedTuple):
    word: str
    change: float  # the mean cosine distance between samples of the two corpora
    low: float  # the bounds of its 99% interval
    high: float
    noise: float  # the same distance between disjoint samples of one corpus
    changed: bool  # whether `low` exceeds `noise`
    count_a: int
    count_b: int
    nearest_a: tuple[str, ...]
    nearest_b: tuple[str, ...]


def write_changes(stream: BinaryIO, changes: Iterable[WordChange], spreadsheet: bool) -> None:
    format_cell = get_cell_formatter(spreadsheet)
    stream.write("\t".join(WordChange._fields).encode() + b"\n")
    for row in changes:
        cells = [
            format_cell(row.word),
            *(f"{distance:.4f}" for distance in (row.change, row.low, row.high, row.noise)),
            *(f"{number:d}" for number in (row.changed, row.count_a, row.count_b)),
            *(format_cell(" ".join(words)) for words in (row.nearest_a, row.nearest_b)),
        ]
        stream.write("\t".join(cells).encode(errors="surrogateescape") + b"\n")
