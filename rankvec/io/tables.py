"""Reads delimited tables: CSV, TSV and whitespace-separated text."""

import csv
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rankvec.errors import RankvecError
from rankvec.io.inputs import open_input
from rankvec.io.location import Location

TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet")
JSON_OBJECT_START = re.compile(r'\s*+(?P<array>\[?)\s*+\{\s*["}]')
WHITESPACE = " "
# The weight of each row that a delimiter splits into a record. The last three also occur in titles and
# inside fields, so they need twice as many rows. The earlier delimiter wins a tie.
_DELIMITER_WEIGHTS = {"\t": 2, ";": 2, ",": 2, WHITESPACE: 1, "|": 1, ":": 1}
_MAX_LISTED_COLUMNS = 12


class TableError(RankvecError):
    """A file is not a table, or lacks the requested columns."""


class Line(NamedTuple):
    number: int
    text: str


class Row(NamedTuple):
    """Fields have no surrounding whitespace, and trailing empty fields are removed."""

    line_number: int
    fields: list[str]


def read_lines(path: str, max_bytes: int | None = None) -> list[Line]:
    """Returns the lines of a UTF-8 file. Invalid bytes become surrogate escapes."""
    name = Location(path).name
    with open_input(path) as stream:
        data = stream.read(-1 if max_bytes is None else max_bytes + 1)
    if max_bytes is not None and len(data) > max_bytes:
        raise TableError(f"{name} is larger than {max_bytes >> 20} MiB, the limit for this kind of file")
    if b"\0" in data:
        raise TableError(f"{name} contains NUL bytes: it is UTF-16 or a binary file; save it as UTF-8 text")
    texts = re.split("\r\n|\r|\n", data.decode("utf-8-sig", "surrogateescape"))
    return [Line(number, text) for number, text in enumerate(texts, 1) if text]


def detect_delimiter(
    sample: Sequence[Line],
    is_record: Callable[[list[str]], bool],
    candidates: Iterable[str] = _DELIMITER_WEIGHTS,
) -> str:
    """Returns the delimiter that splits the most lines of `sample` into fields that satisfy `is_record`."""

    def score_delimiter(delimiter: str) -> int:
        texts = (text for _, text in sample if delimiter in text or delimiter == WHITESPACE)
        record_count = sum(is_record(split_line(text, delimiter)) for text in texts)
        return _DELIMITER_WEIGHTS[delimiter] * record_count

    return max(candidates, key=score_delimiter)


def split_line(text: str, delimiter: str) -> list[str]:
    """Returns the fields of a single line, or no fields if the csv module rejects it."""
    try:
        return next((row.fields for row in parse_rows([Line(1, text)], delimiter, "")), [])
    except TableError:
        return []


def parse_rows(lines: Iterable[Line], delimiter: str, name: str) -> Iterator[Row]:
    """Yields the rows that have a non-empty field. `name` identifies the file in errors."""
    rows: Iterable[tuple[int, list[str]]]
    if delimiter.isspace():
        rows = ((number, _split_at_whitespace(text, delimiter)) for number, text in lines)
    else:
        rows = _parse_csv_rows(lines, delimiter, name)
    for line_number, raw_fields in rows:
        fields = list(map(str.strip, raw_fields))
        while fields and not fields[-1]:
            fields.pop()
        if fields:
            yield Row(line_number, fields)


def _split_at_whitespace(text: str, delimiter: str) -> list[str]:
    """TSV writers rarely escape quotation marks, so only a pair around a whole field is removed."""
    fields = text.split(None if delimiter == WHITESPACE else delimiter)
    return [_unquote_field(field.strip()) for field in fields] if '"' in text else fields


def _unquote_field(field: str) -> str:
    return field[1:-1].replace('""', '"') if len(field) > 1 and field[0] == field[-1] == '"' else field


def _parse_csv_rows(lines: Iterable[Line], delimiter: str, name: str) -> Iterator[Row]:
    row_lines: list[Line] = []

    def record_lines() -> Iterator[str]:
        for line in lines:
            row_lines.append(line)
            yield line.text + "\n"

    try:
        for fields in csv.reader(record_lines(), delimiter=delimiter, skipinitialspace=True):
            if len(row_lines) > 1:  # without strict, an unmatched quotation mark would absorb later rows
                texts = (line.text for line in row_lines)
                next(csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True))
            yield Row(row_lines[0].number, fields)
            row_lines.clear()
    except csv.Error as error:
        cause = "a quoted field is not terminated" if len(row_lines) > 1 else error
        raise TableError(f"{name}, line {row_lines[0].number}: {cause}") from error


def parse_number(field: str) -> float | None:
    """Returns the finite value of `field`, or None. A comma is a decimal mark."""
    try:
        value = float(field.replace(",", ".").replace("_", "?"))  # float() reads 1_0 as 10
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def normalize_name(name: str) -> str:
    """Returns the letters and digits of a column name, in lower case."""
    return re.sub(r"[\W_]", "", name.casefold())


def find_columns(header: Sequence[str], name: str) -> list[int]:
    """Returns the indices of the fields equal to `name`, or else of those equal to it once normalized."""
    normalized = normalize_name(name)
    return [index for index, field in enumerate(header) if field == name] or [
        index for index, field in enumerate(header) if normalized and normalize_name(field) == normalized
    ]


def format_columns(fields: Sequence[str]) -> str:
    """Lists the fields of a row with their column numbers, for an error message."""
    items = [f"{number} {field[:30]!r}" for number, field in enumerate(fields[:_MAX_LISTED_COLUMNS], 1)]
    return ", ".join(items) + (f", ... ({len(fields)} columns)" if len(fields) > len(items) else "")
