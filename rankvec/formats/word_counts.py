"""Reads and writes word2vec's vocabulary file, which has a word and its count on each line."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.io.location import Location
from rankvec.io.tables import Row, detect_delimiter, parse_rows, read_lines

_SAMPLE_LINE_COUNT = 200
_COUNT_NAMES = ("count", "counts", "freq", "frequency")
# As in word2vec, only spaces and tabs delimit a word: it may contain U+00A0, commas and quotation marks.
_FIELD = re.compile(r"[^ \t]+")


def write_word_counts(stream: BinaryIO, words: list[str], counts: NDArray[np.int64]) -> None:
    stream.writelines(
        f"{word} {count}\n".encode(errors="surrogateescape")
        for word, count in zip(words, counts.tolist(), strict=True)
    )


def read_word_counts(path: str) -> dict[str, int]:
    """Reads word2vec's format, or a table of the same two columns with an optional header."""
    name = Location(path).name
    lines = [line for line in read_lines(path) if line.text.strip(" \t")]
    sample = lines[:_SAMPLE_LINE_COUNT]
    rows: Iterator[Row]
    sample_fields = (_FIELD.findall(line.text) for line in sample)
    if any(_is_entry(fields) and not fields[0].endswith((",", ";")) for fields in sample_fields):
        rows = (Row(number, _FIELD.findall(text)) for number, text in lines)
    else:
        rows = parse_rows(lines, detect_delimiter(sample, lambda fields: len(fields) == 2), name)
    counts: dict[str, int] = {}
    for line_number, fields in _skip_header(rows):
        if not _is_entry(fields):
            line_text = " ".join(fields)[:60]
            raise RankvecError(
                f"{name}, line {line_number}: expected a word and its count, not {line_text!r}"
            )
        word, count = fields
        if word in counts:
            raise RankvecError(f"{name}, line {line_number}: {word[:60]!r} is listed twice")
        counts[word] = int(count)
    return counts


def _skip_header(rows: Iterator[Row]) -> Iterator[Row]:
    """Skips a header and any titles above it."""
    leading_rows: list[Row] = []
    for row in rows:
        if row.fields[-1].lower() in _COUNT_NAMES:
            return rows
        leading_rows.append(row)
        if _is_entry(row.fields):
            break
    return chain(leading_rows, rows)


def _is_entry(fields: list[str]) -> bool:
    if len(fields) != 2:
        return False
    word, count = fields
    return bool(_FIELD.fullmatch(word)) and count.isascii() and count.isdigit() and len(count) < 16
