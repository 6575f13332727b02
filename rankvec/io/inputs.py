"""Reads bytes from files, directories, URLs, pipes and standard input."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from rankvec.errors import RankvecError, SettingError
from rankvec.io.compression import MAGIC_BY_SUFFIX, open_decompressor
from rankvec.io.location import STANDARD_STREAM, STDIN, Location
lazy from rankvec.io.remote import open_download


def check_one_reads_stdin(inputs: Iterable[tuple[str, str | None]]) -> None:
    """`inputs` pairs each input's name in messages with its path."""
    names = [name for name, path in inputs if path == STANDARD_STREAM]
    if len(names) > 1:
        raise SettingError(f"standard input cannot carry both {names[0]} and {names[1]}")


def list_files(path: str) -> list[str]:
    """Returns the path itself, or a directory's files at any depth in name order, except hidden ones."""
    location = Location(path)
    if location.path is None:
        return [path]
    with location.wrap_errors():
        os.stat(location.path)
        files = list(_walk_tree(location.path, set())) if os.path.isdir(location.path) else [path]
    if not files:
        raise RankvecError(f"the directory {location} contains no files")
    return files


def would_be_listed(path: str, directory: str) -> bool:
    """Whether list_files(directory) would include the output `path` once it is written."""
    output, root = Location(path, is_output=True), Location(directory)
    if output.path is None or root.path is None or output.is_output_stream():
        return False
    directories: set[str] = set()
    with root.wrap_errors():
        list(_walk_tree(root.path, directories))
    return any(
        os.path.realpath(parent) in directories and not name.startswith(".")
        for parent, name in map(os.path.split, [output.path, os.path.realpath(output.path)])
    )


def _walk_tree(path: str, visited_directories: set[str]) -> Iterator[str]:
    """A directory that several links refer to is visited once."""
    if not os.path.isdir(path):
        yield path
    elif (directory := os.path.realpath(path)) not in visited_directories:
        visited_directories.add(directory)
        for name in sorted(os.listdir(path)):
            if not name.startswith("."):
                yield from _walk_tree(os.path.join(path, name), visited_directories)


@contextmanager
def open_input(path: str) -> Iterator[io.BufferedReader]:
    """Opens the decompressed bytes of a file, URL or pipe (`-` is standard input). The stream cannot seek."""
    location = Location(path)
    stream: io.RawIOBase | io.BufferedIOBase
    with ExitStack() as stack:

        def buffer_stream() -> io.BufferedReader:
            stack.enter_context(stream)
            return stack.enter_context(io.BufferedReader(_ErrorWrappingReader(stream, location)))

        with location.wrap_errors():
            content_compression = None
            if location.url is not None:
                stream, content_compression = open_download(location)
            else:  # unbuffered, because filling a buffer from a blocked pipe would delay SIGINT
                source = STDIN if location.path is None else location.path
                stream = io.FileIO(source, closefd=location.path is not None)
            if content_compression:
                stream = open_decompressor(buffer_stream(), content_compression)
            reader = buffer_stream()
            # Many servers label a .gz file with Content-Encoding: gzip without compressing it again.
            if (suffix := location.compression) and (
                suffix != content_compression or reader.peek().startswith(MAGIC_BY_SUFFIX[suffix])
            ):
                stream = open_decompressor(reader, suffix)
                reader = buffer_stream()
        yield reader


class _ErrorWrappingReader(io.RawIOBase):
    """Names the location in the errors of `stream`, without intercepting those of the caller."""

    def __init__(self, stream: io.RawIOBase | io.BufferedIOBase, location: Location) -> None:
        self._stream = stream
        self._location = location

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int | None:  # type: ignore[override]
        with self._location.wrap_errors():
            return self._stream.readinto(buffer)
