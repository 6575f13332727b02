"""Decodes a stream of bytes as text."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from rankvec.errors import RankvecError, SettingError


@contextmanager
def open_text(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[io.TextIOWrapper]:
    """Yields the text with LF for every line ending. `name` identifies the stream in errors."""
    try:
        text = io.TextIOWrapper(stream, encoding or "utf-8-sig")
    except LookupError:
        raise SettingError(f"-encoding {encoding} is not a known text encoding") from None
    with text:
        if not encoding and b"\0" in stream.peek()[:16]:
            raise RankvecError(
                f"{name} starts with NUL bytes, so it is UTF-16, a spreadsheet or other binary data; "
                "save it as UTF-8 text, or name its encoding with -encoding"
            )
        try:
            yield text
        except UnicodeError as error:
            raise RankvecError(
                f"{name} is not {encoding or 'UTF-8'} text ({getattr(error, 'reason', error)}); "
                "name its encoding with -encoding"
            ) from error
