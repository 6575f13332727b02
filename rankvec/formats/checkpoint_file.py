"""Reads and writes checkpoints, as records, words and arrays. A finished checkpoint is a model file."""

import io
import json
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any, BinaryIO
lazy import shutil

import numpy as np
from numpy.typing import NDArray

from rankvec.errors import RankvecError, SettingError
from rankvec.formats.array_archive import (
    ArchiveReader,
    ArchiveWriter,
    ArrayBlocks,
    MappedArray,
    report_corruption,
)
from rankvec.formats.checkpoint_schema import (
    FileState,
    get_array_shapes,
    get_array_type,
    get_format_version,
    get_reduction,
    get_vector_array_name,
    is_finished,
    parse_state,
)
from rankvec.io.inputs import open_input
from rankvec.io.location import Location
from rankvec.io.locks import check_unlocked
from rankvec.io.output_checks import check_outputs, has_checkpoint_signature, is_compressed_archive
from rankvec.version import __version__
lazy from rankvec.io.scratch import ScratchDirectory

MAX_FORMAT_VERSION = 3
CHECKPOINT_SUFFIXES = (".zip", ".npz")  # formats that a checkpoint conforms to
_STATE_MEMBER, _WORDS_MEMBER = "state.json", "words.txt"
_FIRST_NAME_OFFSET = 30  # of the name of the first member in a zip archive


def write_checkpoint_file(
    stream: BinaryIO, state: FileState, words: list[str], arrays: Mapping[str, ArrayBlocks]
) -> None:
    """Writes the `arrays` that `state` requires. The stream need not be seekable."""
    document = {"format": get_format_version(state), "rankvec": __version__, **state}
    lookup_array_name = get_vector_array_name(state) if is_finished(state) else None
    is_reduced = get_reduction(state) is not None
    word_lines = "\n".join(words).encode(errors="surrogateescape")
    if word_lines.count(b"\n") >= len(words) > 0:
        word = next(word for word in words if "\n" in word)
        raise RankvecError(f"a model file cannot store the word {word[:40]!r}, which contains a line break")
    with closing(ArchiveWriter(stream)) as archive:
        archive.write_bytes(_STATE_MEMBER, json.dumps(document, indent=1).encode())
        archive.write_bytes(_WORDS_MEMBER, word_lines)
        for name, shape in get_array_shapes(state, len(words)).items():
            if arrays[name].shape != shape:
                raise SettingError(f"the array {name} has the shape {arrays[name].shape}, not {shape}")
            has_block_checksums = name == lookup_array_name or (is_reduced and len(shape) == 2)
            archive.write_array(name, get_array_type(state, name), arrays[name], has_block_checksums)


class CheckpointFile:
    """An open checkpoint, which takes ownership of `file`. Arrays are verified when they are read."""

    def __init__(self, file: BinaryIO, name: str) -> None:
        self.name = name
        self._file = file
        with ExitStack() as stack, report_corruption(name):
            stack.enter_context(file)
            self._archive = ArchiveReader(file, name)
            self.state = self._read_state()
            self.words = self._archive.read_bytes(_WORDS_MEMBER).decode(errors="surrogateescape").split("\n")
            self.array_shapes = get_array_shapes(self.state, len(self.words))
            stack.pop_all()

    def close(self) -> None:
        self._file.close()

    def read_array(self, name: str) -> NDArray[Any]:
        return self._archive.read_array(name, get_array_type(self.state, name), self.array_shapes[name])

    def read_into(self, name: str, target: NDArray[Any], rows: NDArray[np.int64] | None = None) -> None:
        """Copies an array into `target`, or into these `rows` of it."""
        self._archive.read_into(name, get_array_type(self.state, name), target, rows)

    def map_arrays(self) -> dict[str, MappedArray]:
        return {
            name: self._archive.map_array(name, get_array_type(self.state, name), shape)
            for name, shape in self.array_shapes.items()
        }

    def check_trainable(self) -> None:
        """Closes the file and raises a RankvecError if it holds a reduced model."""
        if reduction := get_reduction(self.state):
            self.close()
            raise RankvecError(
                f"{self.name} was reduced for serving ({reduction['precision']}, {len(self.words)} words) "
                "and cannot be trained further; -update and -resume need the file that it was converted from"
            )

    def _read_state(self) -> FileState:
        if not self._archive.has_member(_STATE_MEMBER):
            raise _create_foreign_archive_error(self.name)
        document = json.loads(self._archive.read_bytes(_STATE_MEMBER))
        if document["format"] not in range(1, MAX_FORMAT_VERSION + 1):
            raise RankvecError(
                f"{self.name} has checkpoint format {document['format']}, and this rankvec reads up to "
                f"{MAX_FORMAT_VERSION}; upgrade rankvec"
            )
        return parse_state(document)


def open_local_checkpoint(path: str) -> CheckpointFile:
    """Opens a file for -resume."""
    file = open_local_archive(path)
    file.check_trainable()
    return file


def open_local_archive(path: str) -> CheckpointFile:
    """Opens a checkpoint or any model file."""
    location = Location(path)
    if location.path is None:
        raise RankvecError(f"a checkpoint must be a local file, not {location}")
    if is_compressed_archive(path):
        raise RankvecError(f"{location} is compressed; decompress it to resume its run")
    if location.get_status() and not has_checkpoint_signature(location):
        raise RankvecError(f"{location} is not a checkpoint; -checkpoint or -save-model writes one")
    with location.wrap_errors():
        return CheckpointFile(open(location.path, "rb"), location.name)


def open_streamed_checkpoint(stream: io.BufferedReader, name: str) -> CheckpointFile:
    """Copies a download, pipe or decompressed `stream` to a temporary file, because zip requires seeking."""
    header = stream.read(_FIRST_NAME_OFFSET + len(_STATE_MEMBER))
    if not header.endswith(_STATE_MEMBER.encode()):
        raise _create_foreign_archive_error(name)
    directory = ScratchDirectory(name)
    with directory.wrap_errors(), ExitStack() as stack:
        file = stack.enter_context(directory.create_file())
        file.write(header)
        shutil.copyfileobj(stream, file)
        file.flush()
        stack.pop_all()
    return CheckpointFile(file, name)


def _create_foreign_archive_error(name: str) -> RankvecError:
    return RankvecError(f"{name} is a zip archive, but not a checkpoint or model file; extract it first")


def check_model_output(path: str, resumed_path: str | None = None, flag: str = "-save-model") -> None:
    """Refuses a `path` for a model file that is unwritable, locked, or holds anything but a model file.

    It may also hold the unfinished run that is resumed from `resumed_path`.
    """
    check_outputs([path], supported_suffixes=CHECKPOINT_SUFFIXES, may_replace_checkpoint=True)
    location = Location(path, is_output=True)
    if location.path is not None and not location.is_output_stream():
        check_unlocked(location)
        if resumed_path is None or Location(resumed_path).get_identity() != location.get_identity():
            check_replaceable(path, flag)


def check_replaceable(path: str, flag: str) -> None:
    """Refuses to let `flag` replace the local file `path`, unless it is empty or a finished checkpoint."""
    location = Location(path)
    if not ((status := location.get_status()) and status.st_size):
        return
    try:
        if is_compressed_archive(path):
            with open_input(path) as stream:
                file = open_streamed_checkpoint(stream, location.name)
        else:
            file = open_local_archive(path)
        file.close()
    except RankvecError as error:
        raise SettingError(f"{flag} will not replace a file that it cannot read: {error}") from error
    if not is_finished(file.state):
        raise SettingError(f"{path} holds an unfinished run; add -resume {path} to continue it, or delete it")
