"""Reads vectors that were exported as a table: detects the delimiter and column names, and parses CSV."""

import logging
import math
import re
from array import array
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.formats.read_buffer import ReadBuffer
from rankvec.io.tables import (
    WHITESPACE,
    Line,
    detect_delimiter,
    normalize_name,
    parse_number,
    parse_rows,
    split_line,
)

logger = logging.getLogger(__name__)

_SAMPLE_LINE_COUNT = 16
_WORD_COLUMN_NAMES = ("word", "words", "token", "term", "key", "id", "item", "node", "name", "label", "index")
_ENDS_WITH_VALUE = re.compile(r"[\s;:|\[]-?\d*\.\d\S{0,40}$")  # `cat 0.1`, the first field of `cat 0.1,0.2`


def skip_table_header(buffer: ReadBuffer) -> str | None:
    """Consumes titles and column names. Returns the delimiter if the rows need `read_csv_rows`."""
    texts = (line.decode(errors="surrogateescape") for line in buffer.peek_lines(_SAMPLE_LINE_COUNT))
    lines = [Line(0, text) for text in texts if text.strip(" \t")]
    delimiter = detect_delimiter(lines, _is_vector_row)
    rows = [split_line(line.text, delimiter) for line in lines]
    # An odd number of quotation marks may open a word that continues on the next line.
    is_data = [
        _has_values(fields) or line.text.count('"') % 2 for line, fields in zip(lines, rows, strict=True)
    ]
    header_count = is_data.index(True) if True in is_data else 0
    if _is_numbered_header(rows[header_count:], delimiter):
        header_count += 1
    vector_rows = list(filter(_is_vector_row, rows[header_count:]))
    if not vector_rows or header_count > len(vector_rows):  # other text, whose first line the parser reports
        return None
    for line, fields in zip(islice(buffer.read_lines(), header_count), rows, strict=False):
        _check_skipped_line(buffer.name, line, fields, len(vector_rows[0]))
    buffer.skip_blank_lines()
    # A word may contain quotation marks, so only a quoted value or column name shows that fields are quoted.
    has_quoted_names = header_count and lines[header_count - 1].text.count('"') >= 2 * len(vector_rows[0]) - 2
    is_quoted = has_quoted_names or buffer.peek_line().rstrip().endswith(b'"')
    return delimiter if is_quoted or not delimiter.isspace() else None


def _is_vector_row(fields: list[str]) -> bool:
    """Accepts an invalid value at either end, so that the parser can report it."""
    if len(fields) < 2 or _ENDS_WITH_VALUE.search(fields[0][-100:]):
        return False
    return any(None not in map(parse_number, values) for values in (fields[1:3], fields[1:][-2:]))


def _has_values(fields: list[str]) -> bool:
    """Whether a row may be a vector, valid or not, rather than a title or column names."""
    return any(
        parse_number(field) is not None or field.lower() in ("nan", "inf") or _ENDS_WITH_VALUE.search(field)
        for field in fields[1:]
    )


def _is_numbered_header(rows: list[list[str]], delimiter: str) -> bool:
    """Whether the first row numbers the value columns from 0 or 1, as pandas does by default."""
    if len(rows) < 2:
        return False
    label, *names = rows[0] or [""]
    if not names or names not in ([str(start + index) for index in range(len(names))] for start in (0, 1)):
        return False
    is_known_label = not label or normalize_name(label) in _WORD_COLUMN_NAMES
    if is_known_label and delimiter != WHITESPACE:
        return True
    # `a 1 2` is a plausible vector, especially above other rows of integers.
    has_integers = any(field.lstrip("-").isdecimal() for field in rows[1][1:])
    return not has_integers and (is_known_label or len(names) >= (4 if delimiter == WHITESPACE else 2))


def _check_skipped_line(name: str, line: Line, fields: list[str], width: int) -> None:
    is_word_column = [not field or normalize_name(field) in _WORD_COLUMN_NAMES for field in fields]
    if len(fields) == width and any(is_word_column[1:]) and all(fields[1:]):
        index = is_word_column.index(True, 1)
        raise RankvecError(
            f"{name}, line {line.number}: column {index + 1} is named {fields[index]!r}; "
            "the word must be in column 1, and all other columns must be values"
        )
    if fields and not (len(fields) == width and is_word_column[0]):  # may be an invalid first vector
        logger.warning("%s, line %d: skipping %r as a header", name, line.number, line.text[:60])


def read_csv_rows(
    buffer: ReadBuffer, delimiter: str, limit: int | None
) -> tuple[list[str], NDArray[np.float32]]:
    """The first row determines the vector size."""
    words: list[str] = []
    values = array("f")
    size = 0
    for line_number, (word, *fields) in parse_rows(buffer.read_lines(), delimiter, buffer.name):
        size = size or len(fields)
        try:
            values += _parse_values(word, fields, size, has_decimal_commas=delimiter == ";")
        except ValueError as error:
            raise RankvecError(f"{buffer.name}, line {line_number}: {error}") from None
        words.append(word)
        if len(words) == limit:
            break
    return words, np.frombuffer(values, np.float32).reshape(len(words), size)


def _parse_values(word: str, fields: list[str], size: int, has_decimal_commas: bool) -> array[float]:
    if not fields or len(fields) != size:
        raise ValueError(f"{word[:40]!r} has {len(fields)} values, not {size}")
    numbers = [parse_number(field) if has_decimal_commas or "," not in field else None for field in fields]
    values = array("f", [math.nan if number is None else number for number in numbers])
    if not math.isfinite(sum(values)):
        field = next(field for field, value in zip(fields, values, strict=True) if not math.isfinite(value))
        raise ValueError(f"the value {field[:40]!r} of {word[:40]!r} is not a finite 32-bit number")
    return values
