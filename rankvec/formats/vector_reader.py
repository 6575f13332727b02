"""Reads vector files: word2vec's binary and text formats, text without a header, and CSV."""

import codecs
import io
import logging
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError
from rankvec.formats._row_parse import MAX_WORD_BYTES, RowError, parse_binary_rows, parse_text_rows
from rankvec.formats.read_buffer import MAX_ROW_BYTES, ReadBuffer
from rankvec.formats.signatures import NUMPY_MAGIC
from rankvec.io.location import Location
from rankvec.io.tables import parse_number
from rankvec.rows import iterate_row_blocks
lazy from rankvec.formats.vector_table import read_csv_rows, skip_table_header

logger = logging.getLogger(__name__)

_SAMPLE_LINE_COUNT = 32
_HEADER = re.compile(rb"[ \t]*(\d{1,30})[ \t]+(\d{1,30})[ \t]*")
_FIELD = re.compile(rb"[^ \t]+")
_VALUE_SAMPLE = re.compile(rb"[ \t].{1024}", re.DOTALL)
# Permissive, so that a text file with an invalid value is still parsed as text and the value is reported.
_TEXT_ROW = re.compile(rb"[ \t]*[^ \t]+[ \t]([-+.,\w \t]*)")
_MULTIWORD_TEXT_ROW = re.compile(rb"[^\0-\x08\x0b-\x1f]{1,256}?((?:[ \t]++-?\d[-+.\deE]*+)++)[ \t]*")
_FRACTION_MARK = re.compile(r"[.,]|[eE]-")
_FLORET_HEADER = re.compile(rb"(\d+ ){6}< >")
_GLOVE_UNKNOWN_ROW = re.compile(rb"<unk>[ \t]")


@dataclass(frozen=True)
class _Layout:
    row_count: int | None  # None without a header
    size: int
    binary: bool

    @property
    def min_row_bytes(self) -> int:
        return 1 + (4 if self.binary else 2) * self.size


def read_vectors(
    stream: io.BufferedReader, location: Location, limit: int | None
) -> tuple[list[str], NDArray[np.float32]]:
    """Returns the words and matrix in `stream`, which was opened from `location`, up to `limit` rows."""
    status = location.get_status() if location.is_uncompressed_file() else None
    buffer = ReadBuffer(stream, location.name)
    buffer.read_more()
    if bytes(buffer.data[: len(NUMPY_MAGIC)]) == NUMPY_MAGIC:
        raise RankvecError(f"{buffer.name} is a NumPy array, which has no words; use a vector or model file")
    if bytes(buffer.data[:3]) == codecs.BOM_UTF8:
        buffer.consume_bytes(3)
    if not buffer.skip_blank_lines():
        raise RankvecError(f"{buffer.name} is empty")
    if _FLORET_HEADER.fullmatch(buffer.peek_line()):
        raise RankvecError(f"{buffer.name} is a floret table, which has no words; use the file it came from")
    if header := _HEADER.fullmatch(buffer.peek_line()):
        buffer.consume_bytes(header.end())
        layout = _Layout(int(header[1]), int(header[2]), _is_binary(buffer))
        words, matrix = _read_with_header(buffer, layout, limit, status.st_size if status else None)
    else:
        words, matrix = _read_without_header(buffer, limit)
    return _drop_unusable_rows(words, matrix, buffer.name)


def _is_binary(buffer: ReadBuffer) -> bool:
    """Samples several lines, because the bytes of one short binary row can be a number by chance."""
    while not _VALUE_SAMPLE.search(buffer.data) and len(buffer.data) <= MAX_WORD_BYTES and buffer.read_more():
        pass
    text_bytes = binary_bytes = 0
    for line in buffer.peek_lines(_SAMPLE_LINE_COUNT):
        if row := _TEXT_ROW.fullmatch(line) or _MULTIWORD_TEXT_ROW.fullmatch(line):
            text_bytes += len(row[1].strip())
        elif line.strip() and not (text_bytes and buffer.data[-len(line) :] == line):  # may end in a word
            binary_bytes += len(line) + 1
    return binary_bytes >= text_bytes


def _read_with_header(
    buffer: ReadBuffer, layout: _Layout, limit: int | None, file_size: int | None
) -> tuple[list[str], NDArray[np.float32]]:
    row_count = layout.row_count
    prefix = f"{buffer.name}: the header specifies {row_count} rows of {layout.size} values"
    if not row_count or not layout.size:
        raise RankvecError(f"{prefix}, so there are no vectors")
    if file_size and buffer.offset + row_count * layout.min_row_bytes > file_size:
        raise RankvecError(
            f"{prefix}, but the file ends at byte {file_size}: it is truncated or the header is wrong"
            + _describe_row_size(layout)
        )
    if layout.min_row_bytes > MAX_ROW_BYTES:
        raise RankvecError(f"{prefix}, but a row may not be longer than 64 MiB")
    expected_count = min(row_count, limit or row_count)
    words: list[str] = []
    # Only the file size validates a header. Without it, memory is allocated as rows arrive.
    matrix = np.empty((expected_count if file_size else 0, layout.size), np.float32)
    _parse_rows(buffer, layout, words, matrix, expected_count)
    if len(words) < expected_count:
        cause = f"the file ends after {len(words)} complete rows, but its header specifies {row_count}"
        raise _create_row_error(buffer, layout, len(words), cause)
    if expected_count < row_count:
        return words, matrix
    # GloVe's -write-header 1 does not count its last row.
    if not layout.binary and buffer.skip_blank_lines() and _GLOVE_UNKNOWN_ROW.match(buffer.peek_line()):
        if limit == row_count:
            return words, matrix
        _parse_rows(buffer, layout, words, matrix, row_count + 1)
    if buffer.skip_blank_lines():
        cause = f"the file continues after the {row_count} rows that its header specifies"
        raise _create_row_error(buffer, layout, len(words), cause)
    return words, matrix


def _read_without_header(buffer: ReadBuffer, limit: int | None) -> tuple[list[str], NDArray[np.float32]]:
    if b"\0" in bytes(buffer.data):
        raise RankvecError(
            f"{buffer.name} has no header and is not plain text; it may be UTF-16 (save it as UTF-8), "
            "an archive, compressed under a name with no such suffix, or another program's model"
        )
    if delimiter := skip_table_header(buffer):
        words, matrix = read_csv_rows(buffer, delimiter, limit)
    else:
        layout = _Layout(None, _infer_size(buffer), binary=False)
        words, matrix = [], np.empty((0, layout.size), np.float32)
        _parse_rows(buffer, layout, words, matrix, limit)
    are_numbers = all(
        (delimiter == ";" or "," not in word) and parse_number(word) is not None for word in words
    )
    if are_numbers and (decimal := next(filter(_FRACTION_MARK.search, words), None)):
        raise RankvecError(
            f"{buffer.name} has values but no words: its first column contains only numbers, such as "
            f"{decimal[:40]!r}; add a column of words, or a 'ROWS SIZE' header if these are the words"
        )
    return words, matrix


def _infer_size(buffer: ReadBuffer) -> int:
    """Counts the values of the first row, or of the second if the first may have an empty word."""
    first_line = buffer.peek_line()
    line = next((line for line in buffer.peek_lines(2) if line[0] not in b" \t"), first_line).strip(b" \t")
    word, tab, values = line.partition(b"\t")
    # A tab ends a word that contains spaces, except in `cat 0.1<TAB>0.2<TAB>0.3`.
    if tab and (b"\t" not in values or parse_number(word.split(b" ")[-1].decode("latin-1")) is None):
        line = b"word " + values
    fields = _FIELD.findall(line)
    if len(fields) < 2 or not any(re.match(rb"[-+]?(\.?\d|nan|inf)", field) for field in fields[1:]):
        raise RankvecError(
            f"{buffer.name}, line {buffer.line_number}: expected a header ('ROWS SIZE') or a word and its "
            f"values, not {first_line[:80].decode(errors='replace')!r}"
        )
    return len(fields) - 1


def _parse_rows(
    buffer: ReadBuffer, layout: _Layout, words: list[str], matrix: NDArray[np.float32], max_count: int | None
) -> None:
    """Appends rows until there are `max_count` or the stream ends. `matrix` is resized in place."""
    while True:
        required_count = len(words) + len(buffer.data) // layout.min_row_bytes + 1
        if len(matrix) < required_count and len(matrix) != max_count:
            # Resizing remaps pages without copying, so small increments are cheap and keep the peak low.
            capacity = required_count + required_count // 16
            matrix.resize((min(capacity, max_count or capacity), layout.size), refcheck=False)
        try:
            if layout.binary:
                byte_count = parse_binary_rows(buffer.data, words, matrix, buffer.is_at_eof)
            else:
                if buffer.is_at_eof and buffer.data:
                    buffer.terminate_last_line()
                byte_count = parse_text_rows(buffer.data, words, matrix)
        except RowError as error:
            buffer.consume_bytes(error.offset, binary=layout.binary)
            raise _create_row_error(buffer, layout, len(words), str(error)) from None
        buffer.consume_bytes(byte_count, binary=layout.binary)
        if len(words) == max_count or buffer.is_at_eof:
            matrix.resize((len(words), layout.size), refcheck=False)
            return
        buffer.read_more()


def _create_row_error(buffer: ReadBuffer, layout: _Layout, row_index: int, cause: str) -> RankvecError:
    if not layout.binary:
        return RankvecError(f"{buffer.name}, line {buffer.line_number}: {cause}")
    offset = buffer.offset + (bytes(buffer.data[:1]) == b"\n")
    return RankvecError(
        f"{buffer.name}, row {row_index + 1} (byte {offset}): {cause}{_describe_row_size(layout)}"
    )


def _describe_row_size(layout: _Layout) -> str:
    if not layout.binary:
        return ""
    return (
        f"; a binary row must have {4 * layout.size} bytes of values ({layout.size} float32), "
        f"not {8 * layout.size} (float64) or {2 * layout.size} (float16)"
    )


def _drop_unusable_rows(
    words: list[str], matrix: NDArray[np.float32], name: str
) -> tuple[list[str], NDArray[np.float32]]:
    """Removes the rows of empty words, and all rows of a duplicate word except the first."""
    distinct_words = set(words)
    if len(distinct_words) == len(words) and "" not in distinct_words:
        return words, matrix
    word_to_row: dict[str, int] = {}
    duplicates = [row for row, word in enumerate(words) if word and word_to_row.setdefault(word, row) != row]
    if not word_to_row:
        raise RankvecError(f"{name} has values but no words")
    if "" in distinct_words:
        message = "%s has an empty word in %d of its rows, first in row %d; skipping those rows"
        logger.warning(message, name, words.count(""), words.index("") + 1)
    if duplicates:
        message = "%s repeats a word in %d of its rows, first %r in row %d; each word keeps its first row"
        logger.warning(message, name, len(duplicates), words[duplicates[0]][:40], duplicates[0] + 1)
    kept_rows = np.fromiter(word_to_row.values(), np.intp)
    for block in iterate_row_blocks(matrix[: len(kept_rows)]):
        matrix[block] = matrix[kept_rows[block]]
    return list(word_to_row), matrix[: len(kept_rows)]
