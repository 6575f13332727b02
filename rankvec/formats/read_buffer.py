"""Buffers a stream for the parsers of vector rows."""

import io
import re
from collections.abc import Iterator
from itertools import islice

from rankvec.errors import RankvecError
from rankvec.formats._row_parse import count_line_breaks
from rankvec.io.tables import Line

MAX_ROW_BYTES = 64 << 20
_INITIAL_BYTES = 1 << 18  # stays in the CPU cache between the read and the parse

_LINE = re.compile(rb"[^\r\n]*")
_NON_EMPTY_LINE = re.compile(rb"[^\r\n]+")
_BLANK_LINES = re.compile(rb"[ \t\r\n]*[\r\n]|")
_NON_WHITESPACE = re.compile(rb"[^ \t\r\n]")


class ReadBuffer:
    """`data` is the input that is read but not consumed. It starts at `offset`, on line `line_number`."""

    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self.name = name
        self.offset = 0
        self.line_number = 1
        self.is_at_eof = False
        self._stream = stream
        self._storage = memoryview(bytearray(_INITIAL_BYTES))
        self._follows_carriage_return = False
        self.data = self._storage[:0]

    def read_more(self) -> bool:
        """Appends to `data`. Returns False at the end of the stream."""
        if self.is_at_eof:
            return False
        length = len(self.data)
        if length == len(self._storage):
            if length >= MAX_ROW_BYTES:
                raise RankvecError(f"{self.name}, byte {self.offset}: a row is longer than 64 MiB")
            self._storage = memoryview(bytearray(2 * length))
        self._storage[:length] = self.data
        byte_count = self._stream.readinto(self._storage[length:])
        self.data = self._storage[: length + byte_count]
        self.is_at_eof = not byte_count
        return not self.is_at_eof

    def consume_bytes(self, byte_count: int, *, binary: bool = False) -> None:
        if byte_count and not binary:
            self.line_number += count_line_breaks(self.data[:byte_count], self._follows_carriage_return)
            self._follows_carriage_return = self.data[byte_count - 1] == ord("\r")
        self.offset += byte_count
        self.data = self.data[byte_count:]

    def skip_blank_lines(self) -> bool:
        """Advances to the start of the next non-blank line. Returns False if there is none."""
        while True:
            self.consume_bytes(self._match_length(_BLANK_LINES))
            if _NON_WHITESPACE.search(self.data):
                return True
            if not self.read_more():
                return False

    def peek_line(self) -> bytes:
        """Returns the rest of the current line, without its line break."""
        while (length := self._match_length(_LINE)) == len(self.data) and self.read_more():
            pass
        return bytes(self.data[:length])

    def peek_lines(self, max_count: int) -> list[bytes]:
        """Returns the non-empty lines at the start of `data`. The last may be truncated."""
        return [match[0] for match in islice(_NON_EMPTY_LINE.finditer(self.data), max_count)]

    def read_lines(self) -> Iterator[Line]:
        """Consumes and decodes the non-blank lines."""
        while self.skip_blank_lines():
            line = self.peek_line()
            self.consume_bytes(len(line))
            yield Line(self.line_number, line.decode(errors="surrogateescape"))

    def terminate_last_line(self) -> None:
        self.data = memoryview(bytes(self.data) + b"\n")

    def _match_length(self, pattern: re.Pattern[bytes]) -> int:
        match = pattern.match(self.data)
        return match.end() if match else 0
