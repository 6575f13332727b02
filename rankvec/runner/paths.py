"""The checks that prevent a run from destroying a file, and the locks on its checkpoint and model file."""

import logging
import os
from contextlib import ExitStack
from dataclasses import replace

from rankvec.errors import RankvecError, SettingError
from rankvec.formats.epoch_log import LOG_SUFFIXES
from rankvec.formats.signatures import FASTTEXT_MAGIC
from rankvec.io.inputs import list_files
from rankvec.io.location import Location
from rankvec.io.locks import lock_output
from rankvec.io.output_checks import (
    check_outputs,
    check_outside_corpus,
    check_overwrites,
    has_magic,
    is_checkpoint,
)
from rankvec.settings import OutputFiles, RunFiles
lazy from rankvec.formats.checkpoint_file import CHECKPOINT_SUFFIXES, check_model_output, check_replaceable

logger = logging.getLogger(__name__)


def check_paths(files: RunFiles, outputs: OutputFiles, corpus_path: str | None) -> None:
    """Raises if a file cannot be written, or would replace an input or another output."""
    written_paths = [*outputs.paths, files.checkpoint, files.log]
    corpus_files = [] if corpus_path is None else list_files(corpus_path)
    check_overwrites(written_paths, [*corpus_files, files.read_vocab])
    if corpus_path:
        check_outside_corpus(written_paths, corpus_path)
    # A new checkpoint or model file may replace the initial checkpoint, and new vectors the initial vectors.
    initial_paths = [files.resume, files.update]
    updates_vectors = files.update is not None and not is_checkpoint(files.update)
    output_path, *other_paths = replace(outputs, save_model=None).paths
    has_ngrams = files.update is not None and has_magic(files.update, FASTTEXT_MAGIC)  # which -output omits
    may_replace_vectors = updates_vectors and not (outputs.classes or has_ngrams)
    check_overwrites([None if may_replace_vectors else output_path, *other_paths, files.log], initial_paths)
    check_overwrites([files.checkpoint], initial_paths if updates_vectors else [])
    if files.checkpoint is not None:
        _check_checkpoint_path(files.checkpoint)
    if outputs.save_model is not None:
        check_model_output(outputs.save_model, files.resume)
    check_outputs([output_path, *other_paths])
    check_outputs([files.log], supported_suffixes=LOG_SUFFIXES)


def select_checkpoint_path(checkpoint_path: str | None, resume_path: str) -> str | None:
    """Without `checkpoint_path`, a resumed run saves to `resume_path`, if that is writable."""
    if checkpoint_path is not None:
        return checkpoint_path
    try:
        _check_checkpoint_path(resume_path, is_resumed=True)
    except RankvecError as error:
        logger.warning("%s, so this run saves nothing; -checkpoint names another file", error)
        return None
    return resume_path


class ModelFileLocks(ExitStack):
    """Reserves a run's checkpoint and model file until it exits, so that no other run writes them."""

    def __init__(self) -> None:
        super().__init__()
        self._locked_paths: set[str] = set()

    def lock_file(self, path: str | None) -> None:
        """Ignores a URL, a stream, and a file that this run has locked already."""
        if path is None:
            return
        location = Location(path, is_output=True)
        if location.path is None or location.is_output_stream():
            return
        if (real_path := os.path.realpath(location.path)) not in self._locked_paths:
            self.enter_context(lock_output(location))
            self._locked_paths.add(real_path)


def check_checkpoint_replaceable(files: RunFiles) -> None:
    """Raises unless this run resumes `files.checkpoint`, or may replace its current content."""
    if files.checkpoint is None:
        return
    identity = Location(files.checkpoint, is_output=True).get_identity()
    if files.resume is None or Location(files.resume).get_identity() != identity:
        check_replaceable(files.checkpoint, "-checkpoint")


def _check_checkpoint_path(path: str, is_resumed: bool = False) -> None:
    """The suffix of a resumed checkpoint is not checked, because the file already has it."""
    location = Location(path, is_output=True)
    if location.path is None or location.compression or location.is_output_stream():
        raise SettingError(f"-checkpoint must be a local file without a compression suffix, not {location}")
    suffixes = [location.format_suffix] if is_resumed else CHECKPOINT_SUFFIXES
    check_outputs([path], supported_suffixes=suffixes, may_replace_checkpoint=True)
