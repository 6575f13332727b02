"""Finds the header of a delimited or JSON Lines file, and divides the rest into blocks of whole records."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TextIO
lazy import statistics

from rankvec.io.tables import (
    JSON_OBJECT_START,
    Line,
    TableError,
    detect_delimiter,
    find_columns,
    format_columns,
    split_line,
)

BLOCK_LENGTH = 1 << 22  # characters
MAX_RECORD_LENGTH = 1 << 26
HEADER_SEARCH_LINES = 100
DELIMITERS = "\t;,|"
NO_DELIMITER = "\x1f"  # for a table of one column, whose fields may contain any of DELIMITERS
_OPEN_FIELD = re.compile(r'"(?:[^"]++|"")*+\Z')


@dataclass(frozen=True)
class Layout:
    """The columns of a file, of which `indices` are selected. JSON Lines has no `delimiter`."""

    column_names: list[str]
    indices: list[int]
    delimiter: str | None = None
    header_line_count: int = 0  # with any titles


@dataclass(frozen=True)
class Block:
    text: str
    first_line_number: int
    is_quoted: bool = False  # whether a quoted field may contain delimiters and line breaks

    def get_line_number(self, offset: int) -> int:
        return self.first_line_number + self.text.count("\n", 0, offset)


def select_columns(column_names: Sequence[str], requested_names: Iterable[str], name: str) -> list[int]:
    """Returns the index of each requested column. `name` identifies the file in errors."""
    indices = []
    for requested_name in requested_names:
        matches = find_columns(column_names, requested_name)
        if len(matches) != 1:
            raise TableError(
                f"{name} has {len(matches) or 'no'} columns named {requested_name!r}; "
                f"its columns are {format_columns(column_names)}"
            )
        if matches[0] in indices:
            raise TableError(f"the column {column_names[matches[0]]!r} of {name} is selected twice")
        indices += matches
    return indices


def find_json_error(block: Block) -> str | None:
    """Describes the first line of `block` that is not a JSON object of valid Unicode text."""
    for number, line in enumerate(block.text.split("\n"), block.first_line_number):
        if line.strip() and not _is_json_object(line):
            return f"line {number} is not a valid JSON object: {line[:60]!r}"
    return None


def _is_json_object(line: str) -> bool:
    try:
        return json.dumps(json.loads(line), ensure_ascii=False).encode().startswith(b"{")
    except ValueError, RecursionError:
        return False


class RecordReader:
    def __init__(self, stream: TextIO, name: str, requested_names: Sequence[str], has_header: bool) -> None:
        """Without a header, the columns are named by their numbers from 1."""
        self._stream = stream
        self._name = name
        self._requested_names = requested_names
        self._first_text = self._read_lines()
        if match := JSON_OBJECT_START.match(self._first_text):
            if match["array"]:
                raise TableError(f"{name} is a JSON array; save it as JSON Lines, with one object on a line")
            self.layout = self._find_json_layout()
            return
        texts = self._first_text.split("\n", HEADER_SEARCH_LINES)[:HEADER_SEARCH_LINES]
        lines = [Line(number, text) for number, text in enumerate(texts, 1) if text.strip()]
        if not lines:
            raise TableError(f"{name} is empty")
        self.layout = self._find_header(lines) if has_header else self._number_columns(lines)

    def iterate_blocks(self) -> Iterator[Block]:
        line_number = self.layout.header_line_count + 1
        first_text = self._first_text.split("\n", self.layout.header_line_count)[-1]
        for text in chain([first_text], iter(self._read_lines, "")):
            block = Block(text, line_number)
            if self.layout.delimiter and '"' in text:
                block = self._resolve_quotes(block, self.layout.delimiter)
            yield block
            line_number = block.get_line_number(len(block.text))

    def _read_lines(self) -> str:
        """Returns about BLOCK_LENGTH characters that end with a line break, or none at end of file."""
        text = self._stream.read(BLOCK_LENGTH) + self._read_line()
        return text + "\n" if text and not text.endswith("\n") else text

    def _read_line(self) -> str:
        if len(line := self._stream.readline(MAX_RECORD_LENGTH)) == MAX_RECORD_LENGTH:
            raise TableError(f"{self._name} has a line of over {MAX_RECORD_LENGTH:,} characters")
        return line

    def _find_json_layout(self) -> Layout:
        """A record may omit keys, so the column names are those of the first block."""
        keys: dict[str, object] = {}
        missing_names = list(self._requested_names)
        for number, line in enumerate(self._first_text.split("\n"), 1):
            if error := find_json_error(Block(line, number)):
                raise TableError(f"{self._name}, {error}")
            keys |= (record := json.loads(line.strip() or "{}"))
            missing_names = [name for name in missing_names if not find_columns(list(record), name)]
            if not missing_names:
                break
        return Layout(list(keys), select_columns(list(keys), self._requested_names, self._name))

    def _find_header(self, lines: list[Line]) -> Layout:
        """The header is the first line with the most requested names. The lines above it are titles."""
        if all(name.isdecimal() for name in self._requested_names):
            raise TableError(f"column numbers need -header 0; if {self._name} has a header, use its names")
        headers = [self._split_header(line) for line in lines]
        widths = {
            line.number: sum(map(bool, fields)) for line, (fields, _) in zip(lines, headers, strict=True)
        }
        # A line below one that is as wide is a row, even if one of its values is a requested name.
        match_counts = [
            self._count_matches(fields) if widths.get(line.number - 1, 0) < widths[line.number] else 0
            for line, (fields, _) in zip(lines, headers, strict=True)
        ]
        if any(match_counts):
            index = match_counts.index(max(match_counts))
            if widths[lines[index].number] == 1 and match_counts[index + 1 : index + 2] == [1]:
                index += len(headers[index + 1][0]) > 1  # the title is the name of the requested column
        else:  # the error lists the columns of the first line that is as wide as most lines
            index = list(widths.values()).index(statistics.mode(widths.values()))
        fields, delimiter = headers[index]
        if not any(match_counts):
            raise TableError(
                f"{self._name} has no header with {self._requested_names[0]!r}; line {lines[index].number} "
                f"has the columns {format_columns(fields)}; with no header, use -header 0 and column numbers"
            )
        selected_indices = select_columns(fields, self._requested_names, self._name)
        return Layout(fields, selected_indices, delimiter, lines[index].number)

    def _split_header(self, line: Line) -> tuple[list[str], str]:
        """Returns the fields of `line` and the delimiter that yields the most requested names."""
        splits = [(split_line(line.text, each), each) for each in DELIMITERS if each in line.text]
        fields, delimiter = max(
            splits or [(split_line(line.text, "\t"), NO_DELIMITER)],
            key=lambda split: (self._count_matches(split[0]), len(split[0])),
        )
        unnamed_count = len(line.text) - len(line.text.rstrip(delimiter))  # split_line removes these
        return fields + [""] * unnamed_count, delimiter

    def _count_matches(self, fields: list[str]) -> int:
        return sum(bool(find_columns(fields, name)) for name in self._requested_names)

    def _number_columns(self, lines: list[Line]) -> Layout:
        delimiter = detect_delimiter(lines, lambda fields: len(fields) > 1, DELIMITERS)
        column_count = max(len(split_line(line.text, delimiter)) for line in lines)
        names = [str(number) for number in range(1, column_count + 1)]
        return Layout(names, select_columns(names, self._requested_names, self._name), delimiter)

    def _resolve_quotes(self, block: Block, delimiter: str) -> Block:
        """Extends `block` to the end of a quoted field, and decides whether its quotation marks are syntax.

        In CSV they always are. TSV is often written without quoting, so there they are text if each line is
        a whole row already, or if they do not form valid quoted fields.
        """
        text = block.text
        if delimiter == "\t" and self._has_one_row_per_line(text):
            return block
        ends = re.escape(delimiter) + r"\n"
        valid_text = re.compile(
            rf'(?:[^"]++|(?<=[^{ends}])(?<![{ends}] )(?<!\A )"|"(?:[^"]++|"")*+"(?= *(?:[{ends}]|\Z)))*+'
        )
        offset = 0
        while (match := valid_text.match(text, offset)) and (offset := match.end()) < len(text):
            can_continue = _OPEN_FIELD.match(text, offset) and len(text) - offset < MAX_RECORD_LENGTH
            if can_continue and (continuation := self._read_quoted_lines()):
                text += continuation
            elif delimiter not in ("\t", NO_DELIMITER):
                raise TableError(
                    f"{self._name}, line {block.get_line_number(offset)}: the quoted field that starts with "
                    f"{text[offset : offset + 40]!r} does not end with a quotation mark and {delimiter!r}"
                )
            else:
                return Block(text, block.first_line_number)
        return Block(text, block.first_line_number, is_quoted=True)

    def _has_one_row_per_line(self, text: str) -> bool:
        """The last field of `text` must not be one that may continue in the next block."""
        tab_counts = {line.count("\t") for line in text.split("\n") if line}
        last_field_offset = text.rfind("\t") + 1
        return tab_counts == {len(self.layout.column_names) - 1} and not _OPEN_FIELD.match(
            text, last_field_offset
        )

    def _read_quoted_lines(self) -> str:
        """Reads up to the first line that can end a quoted field, but at most about BLOCK_LENGTH."""
        lines, length = [], 0
        while length < BLOCK_LENGTH and (line := self._read_line()):
            lines.append(line)
            length += len(line)
            if '"' in line.replace('""', ""):
                break
        return "".join(lines)
