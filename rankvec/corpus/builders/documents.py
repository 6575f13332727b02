"""Turns raw text, or a column of a table, into one line of tokens for each record."""

import logging
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import TextIO

from rankvec.corpus.builders.splitter_pool import split_blocks
from rankvec.errors import RankvecError, SettingError
from rankvec.io.decoding import open_text
from rankvec.io.inputs import list_files, open_input
from rankvec.io.location import Location
from rankvec.io.tables import JSON_OBJECT_START, TABLE_SUFFIXES
lazy from rankvec.io.table_reader import open_table_reader

logger = logging.getLogger(__name__)
BLOCK_LENGTH = 1 << 18  # characters
ROWS_PER_BATCH = 256

type Documents = str | os.PathLike[str] | Iterable[str | None]


@dataclass(frozen=True)
class TokenizeOptions:
    """The flags of `rankvec tokenize`."""

    column: str | None = None
    lowercase: bool = True
    header: bool = True
    encoding: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.column is None and not self.header:
            raise SettingError("-header 0 needs -column")
        if self.threads is not None and self.threads < 1:
            raise SettingError(f"-threads must be at least 1, not {self.threads}")


def generate_token_lines(
    documents: Documents, options: TokenizeOptions, on_read: Callable[[int], object] = lambda byte_count: None
) -> Generator[bytes]:
    """Yields the lines of tokens in blocks. A long line of a text file may span blocks, but no token does."""
    if not isinstance(documents, str | os.PathLike):
        blocks = _join_documents(documents)
    elif options.column is None:
        blocks = _read_text_files(os.fspath(documents), options.encoding, on_read)
    else:
        blocks = _join_documents(_read_column(os.fspath(documents), options, on_read))
    has_pending_space = False
    for lines in split_blocks(blocks, options.lowercase, options.threads):
        if lines:
            if has_pending_space and not lines.startswith(b"\n"):
                yield b" "
            has_pending_space = lines.endswith(b" ")
            yield lines.removesuffix(b" ")


def _read_text_files(path: str, encoding: str | None, on_read: Callable[[int], object]) -> Iterator[bytes]:
    for file_index, file_path in enumerate(list_files(path)):
        location = Location(file_path)
        if location.format_suffix in TABLE_SUFFIXES:
            raise SettingError(f"{location} is a table; name the column that has the text with -column")
        with open_input(file_path) as stream, open_text(stream, location.name, encoding) as text:
            for block_index, block in enumerate(_divide_text(text)):
                if file_index == block_index == 0 and JSON_OBJECT_START.match(block):
                    logger.warning(
                        "%s looks like JSON Lines; -column selects the field with the text", location
                    )
                yield (data := block.encode())
                on_read(len(data))


def _divide_text(text: TextIO) -> Iterator[str]:
    """Yields blocks that end with whitespace. The last one ends with a line break."""
    pending: list[str] = []
    is_line_open = False
    while block := text.read(BLOCK_LENGTH):
        is_line_open = not block.endswith("\n")
        if end := max(block.rfind("\n"), block.rfind(" ")) + 1:
            yield "".join([*pending, block[:end]])
            pending.clear()
        pending.append(block[end:])
    if is_line_open:
        yield "".join([*pending, "\n"])


def _read_column(
    path: str, options: TokenizeOptions, on_read: Callable[[int], object]
) -> Iterator[str | None]:
    # Further threads would read a Parquet file far ahead of the tokenizer, up to the memory limit.
    with open_table_reader([str(options.column)], options.header, options.encoding, threads=1) as reader:
        for relation in reader.iterate_relations(path, on_read):
            result = reader.connection.execute(relation.sql_query())  # unlike the relation, this streams
            while rows := result.fetchmany(ROWS_PER_BATCH):
                yield from (text for (text,) in rows)


def _join_documents(documents: Iterable[str | None]) -> Iterator[bytes]:
    """Yields blocks with one line for each document. None and NaN, as in pandas, are empty documents."""
    lines: list[str] = []
    length = 0
    for number, document in enumerate(documents, 1):
        if isinstance(document, str):
            lines.append(document.replace("\n", " "))
        elif document is None or (isinstance(document, float) and document != document):
            lines.append("")
        else:
            raise RankvecError(f"document {number} is of type {type(document).__name__}, not str")
        length += len(lines[-1]) + 1
        if length >= BLOCK_LENGTH:
            yield _encode_lines(lines)
            lines, length = [], 0
    if lines:
        yield _encode_lines(lines)


def _encode_lines(lines: list[str]) -> bytes:
    """A lone surrogate becomes a question mark, which is no part of a token."""
    return "\n".join([*lines, ""]).encode(errors="replace")


@dataclass(frozen=True, repr=False, eq=False)
class TokenizedDocuments:
    """The token lists of `tokenize_documents`. Each iteration reads the documents again."""

    documents: Documents
    options: TokenizeOptions

    def __iter__(self) -> Iterator[list[str]]:
        tokens: list[str] = []
        for block in generate_token_lines(self.documents, self.options):
            first_line, *lines = block.decode().split("\n")
            tokens += first_line.split()
            for line in lines:
                yield tokens
                tokens = line.split()


def tokenize_documents(
    documents: Documents,
    column: str | None = None,
    *,
    lowercase: bool = True,
    header: bool = True,
    encoding: str | None = None,
    threads: int | None = None,
) -> TokenizedDocuments:
    """Returns one list of tokens for each document, in order. The keywords are `rankvec tokenize`'s flags.

    `documents` is an iterable of strings, or the path or URL of a text file or, with `column`, of a table.
    """
    if isinstance(documents, str | os.PathLike):
        path = os.fspath(documents)
        if re.search(r"\s", path) and Location(path).path and not Location(path).get_status():
            raise RankvecError(f"{path[:60]!r} is not a file; to tokenize one string, put it in a list")
    elif column is not None or encoding is not None:
        raise SettingError("column and encoding apply to a file, not to an iterable of strings")
    elif not isinstance(documents, Iterable) or hasattr(documents, "columns"):
        raise RankvecError(
            f"documents must be a path or an iterable of strings, not {type(documents).__name__}"
        )
    return TokenizedDocuments(documents, TokenizeOptions(column, lowercase, header, encoding, threads))
