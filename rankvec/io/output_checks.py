"""Checks, before any work, that outputs can be written and that writing them destroys nothing."""

import errno
import fcntl
import logging
import os
import re
from collections.abc import Collection, Container, Iterable
from contextlib import suppress

from rankvec.errors import RankvecError, SettingError
from rankvec.io.compression import COMPRESSION_SUFFIXES
from rankvec.io.inputs import list_files, open_input, would_be_listed
from rankvec.io.location import STDOUT, Location
from rankvec.io.locks import check_unlocked, create_temp_file
from rankvec.io.outputs import get_temp_directory
lazy from rankvec.io.remote import S3Upload

logger = logging.getLogger(__name__)

# Suffixes that identify a file format. An output may have one only if its writer lists it as supported.
FORMAT_SUFFIXES = frozenset({
    *(".npy", ".npz", ".pt", ".pth", ".safetensors", ".h5", ".hdf5", ".onnx", ".gguf", ".mat", ".pb"),
    *(".pkl", ".pickle", ".joblib", ".kv", ".ftz", ".fifu", ".magnitude", ".faiss", ".rds"),
    *(".csv", ".json", ".jsonl", ".ndjson", ".xml", ".parquet", ".arrow", ".feather", ".avro", ".orc"),
    *(".xls", ".xlsx", ".sqlite", ".png", ".svg", ".jpg", ".jpeg", ".pdf"),
    *(".zip", ".7z", ".rar", ".tar", ".tgz", ".tbz2", ".txz"),
    *(".lz4", ".lz", ".lzma", ".lzo", ".br", ".snappy", ".gzip", ".bzip2", ".zstd", *COMPRESSION_SUFFIXES),
})  # fmt: skip
ZIP_MAGIC = b"PK\x03\x04"
SIGNATURE_SEARCH_BYTES = 4096
# The first member of a checkpoint, in its local header or in the archive's central directory.
_CHECKPOINT_SIGNATURE = rb"(?s)(?:^.{30}|PK\x01\x02.{42})state\.json"


def check_outputs(
    outputs: Collection[str | None],
    inputs: Iterable[str | None] = (),
    supported_suffixes: Container[str] = (),
    may_replace_checkpoint: bool = False,
) -> None:
    """Refuses outputs that cannot be written, or that would replace an input, a checkpoint or each other.

    `supported_suffixes` are the FORMAT_SUFFIXES that the caller writes. None stands for an absent file.
    """
    check_overwrites(outputs, inputs)
    for location in (Location(path, is_output=True) for path in outputs if path is not None):
        suffix = location.format_suffix
        if suffix in FORMAT_SUFFIXES and suffix not in supported_suffixes:
            raise SettingError(
                f"cannot write {location}: this output is not in the {suffix} format; use another suffix"
            )
        with location.wrap_errors():
            _check_writable(location)
        if location.path is not None and not (may_replace_checkpoint or location.is_output_stream()):
            check_unlocked(location)
            if is_checkpoint(location.path):
                raise SettingError(
                    f"the output {location} would overwrite a checkpoint or zip archive; "
                    "use another path, or delete the file"
                )


def check_filter_outputs(outputs: Collection[str | None], input_path: str) -> None:
    """Like check_outputs, for an input that may be a directory, which the outputs must not join."""
    check_outputs(outputs, list_files(input_path))
    check_outside_corpus(outputs, input_path)


def check_outside_corpus(outputs: Iterable[str | None], corpus_path: str) -> None:
    for path in filter(None, outputs):
        if would_be_listed(path, corpus_path):
            raise SettingError(
                f"{Location(path)} would become part of the corpus {Location(corpus_path)}; use another path"
            )


def check_overwrites(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuses an output that is the same file as an input or another output."""
    sources = {source.get_identity(): source for source in map(Location, filter(None, inputs))}
    output_identities = set()
    for location in (Location(path, is_output=True) for path in outputs if path is not None):
        identity = location.get_identity()
        if identity in output_identities and not location.is_null_device():
            raise SettingError(f"two outputs would both be written to {location}")
        if identity in sources and (location.url is not None or location.is_regular_file()):
            raise SettingError(f"the output {location} would overwrite the input {sources[identity]}")
        output_identities.add(identity)


def is_checkpoint(path: str) -> bool:
    """Whether `path` is a local file with the signature of a checkpoint, compressed or not."""
    return has_checkpoint_signature(Location(path)) or is_compressed_archive(path)


def is_compressed_archive(path: str) -> bool:
    return Location(path).compression is not None and has_magic(path, ZIP_MAGIC)


def has_magic(path: str, magic: bytes) -> bool:
    """Whether `path` is a local file whose decompressed content starts with `magic`."""
    if Location(path).path is not None and Location(path).is_regular_file():
        with suppress(RankvecError), open_input(path) as stream:
            return stream.read(len(magic)) == magic
    return False


def has_checkpoint_signature(location: Location) -> bool:
    """Also recognises a checkpoint that is truncated, or corrupt at either end."""
    if location.path is None or not location.is_regular_file():
        return False
    with location.wrap_errors(), open(location.path, "rb") as file:
        head = file.read(SIGNATURE_SEARCH_BYTES)
        file.seek(max(0, file.seek(0, os.SEEK_END) - SIGNATURE_SEARCH_BYTES))
        return head.startswith(ZIP_MAGIC) or re.search(_CHECKPOINT_SIGNATURE, head + file.read()) is not None


def can_print_to_stdout(outputs: Iterable[str | None]) -> bool:
    """Whether standard output is open and carries none of the `outputs`."""
    stdout_identity = Location("-", is_output=True).get_identity()
    locations = [Location(path, is_output=True) for path in outputs if path is not None]
    return _is_open_for_writing(STDOUT) and not any(
        location.find_output_descriptor() is not None and location.get_identity() == stdout_identity
        for location in locations
    )


def warn_if_text_is_named_binary(path: str, binary: bool) -> None:
    location = Location(path, is_output=True)
    if not binary and location.format_suffix == ".bin":
        logger.warning("%s will be text; add -binary 1 for the binary format", location)


def _is_open_for_writing(descriptor: int) -> bool:
    with suppress(OSError):
        return fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
    return False


def _check_writable(location: Location) -> None:
    path = location.path
    if (descriptor := location.find_output_descriptor()) is not None:
        if not _is_open_for_writing(descriptor):
            raise OSError(errno.EBADF, f"file descriptor {descriptor} is not open for writing")
    elif path is None:
        S3Upload(location).close()
    elif not path or path.endswith(os.sep) or os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, "it names a directory, not a file")
    else:
        with suppress(FileNotFoundError):
            os.stat(path)  # fails on a name that is too long, or on a cycle of links
            if not os.access(path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    if not location.is_output_stream():
        with create_temp_file(get_temp_directory(location), 0o600) as file:
            os.unlink(file.name)
