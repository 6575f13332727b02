"""Reads a corpus once: counts its words and caches their ids."""

import io
import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

from numpy import integer

from rankvec.corpus._sentences import encode_sentences, is_iterable
from rankvec.corpus._tokenizer import ScannedBlock, Tokenizer, WordTooLongError, find_split_offset
from rankvec.corpus.read_ahead import Blocks, read_ahead
from rankvec.corpus.token_cache import TokenCache
from rankvec.errors import RankvecError
from rankvec.io.inputs import open_input
from rankvec.io.location import Location
from rankvec.resources import get_usable_threads
from rankvec.threads import map_in_threads

logger = logging.getLogger(__name__)
BLOCK_BYTES = 1 << 18
BINARY_CHECK_BYTES = 1 << 16
SERIAL_BLOCK_COUNT = 8  # most words of the first blocks are new, so scanning ahead would save little
MAX_SCAN_THREADS = 16  # more would take memory, and only wait for the thread that reads and appends

type Sentences = Iterable[Iterable[str | int | integer[Any]]]


class _TextBlock(NamedTuple):
    """Whole words of a file: `prefix + block[:block_size]`. Joining the parts would copy all text."""

    path: str
    offset: int
    prefix: bytes
    block: bytes
    block_size: int
    ends_file: bool


def read_corpus(
    files: Iterable[str],
    token_cache: TokenCache,
    encoding: str | None = None,
    on_read: Callable[[int], object] = lambda byte_count: None,
    keep_blank_lines: bool = False,
    threads: int | None = None,
    read_blocks: Callable[[str], Blocks] | None = None,
) -> Tokenizer:
    """Fills `token_cache`, and returns the tokenizer with the word counts. A line never spans two files.

    The result does not depend on `threads`. `on_read` is called on the caller's thread.
    """
    tokenizer, thread_count = Tokenizer(keep_blank_lines), get_usable_threads(threads)
    read_blocks = read_blocks or partial(read_text, encoding=encoding)
    cpu_semaphore = threading.Semaphore(thread_count)  # shared with the threads that decompress
    with closing(read_ahead(files, read_blocks, thread_count, token_cache.directory, cpu_semaphore)) as texts:
        _tokenize_texts(texts, tokenizer, token_cache, on_read, thread_count, cpu_semaphore)
    if invalid_count := tokenizer.count_invalid_words():
        logger.warning(
            "%d distinct words are not valid UTF-8 and stay raw bytes; -encoding names another encoding",
            invalid_count,
        )
    return tokenizer


def read_sentences(
    sentences: Sentences,
    token_cache: TokenCache,
    on_read: Callable[[int], object] = lambda byte_count: None,
    threads: int | None = None,
) -> Tokenizer:
    """Like read_corpus, for lists of tokens. They are iterated once, on the caller's thread."""
    if not is_iterable(sentences):
        raise RankvecError(
            f"the corpus must be a path or an iterable of token lists, not {type(sentences).__name__}"
        )
    tokenizer, texts = Tokenizer(), [("the corpus", encode_sentences(sentences, BLOCK_BYTES))]
    _tokenize_texts(texts, tokenizer, token_cache, on_read, get_usable_threads(threads), nullcontext())
    return tokenizer


def _tokenize_texts(
    texts: Iterable[tuple[str, Iterable[bytes]]],
    tokenizer: Tokenizer,
    token_cache: TokenCache,
    on_read: Callable[[int], object],
    thread_count: int,
    cpu_semaphore: AbstractContextManager[object],
) -> None:
    def scan_block(text: _TextBlock) -> tuple[_TextBlock, ScannedBlock]:
        try:
            with cpu_semaphore:
                return text, tokenizer.scan_block(text.prefix, text.block, text.block_size)
        except WordTooLongError as error:
            raise RankvecError(
                f"{Location(text.path)} has a word of over 1 MiB at byte {text.offset + error.args[0]}"
            ) from None

    text_blocks = (text for path, blocks in texts for text in _split_at_separators(path, blocks))
    first_results = map(scan_block, islice(text_blocks, SERIAL_BLOCK_COUNT))
    with closing(map_in_threads(scan_block, text_blocks, min(thread_count, MAX_SCAN_THREADS))) as results:
        for text, scanned in chain(first_results, results):
            with cpu_semaphore:
                token_cache.append_pages(tokenizer.append_block(scanned, text.ends_file))
            on_read(len(text.prefix) + text.block_size)
    token_cache.append_pages(tokenizer.finish_corpus())


def _split_at_separators(path: str, blocks: Iterable[bytes]) -> Iterator[_TextBlock]:
    offset, prefix, block = 0, b"", b""
    for next_block in blocks:
        if not (block_size := find_split_offset(block)):
            prefix, block = b"", prefix + block
            block_size = find_split_offset(block)
        if block_size:
            yield _TextBlock(path, offset, prefix, block, block_size, False)
        offset += len(prefix) + block_size
        prefix, block = block[block_size:], next_block
    yield _TextBlock(path, offset, prefix, block, len(block), True)


def read_text(
    path: str, encoding: str | None = None, remedy: str = "name its encoding with -encoding"
) -> Blocks:
    """Yields a text file in blocks, transcoded to UTF-8 if `encoding` is given."""
    name = Location(path).name
    with open_input(path) as stream:
        blocks = (
            _transcode_blocks(stream, encoding, name)
            if encoding
            else iter(partial(stream.read, BLOCK_BYTES), b"")
        )
        for index, block in enumerate(blocks):
            if index == 0 and b"\0" in block[:BINARY_CHECK_BYTES]:
                raise RankvecError(
                    f"{name} has NUL bytes, so it is UTF-16, an archive such as zip, or other binary data; "
                    f"unpack it, or {remedy}"
                )
            yield block


def _transcode_blocks(stream: io.BufferedReader, encoding: str, name: str) -> Iterator[bytes]:
    text = io.TextIOWrapper(stream, encoding, newline="")
    try:
        while block := text.read(BLOCK_BYTES):
            yield block.encode()
    except UnicodeError as error:
        raise RankvecError(f"{name} is not {encoding} text: {getattr(error, 'reason', error)}") from error
