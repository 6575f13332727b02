"""The files that a finished run writes: vectors or classes, output vectors, the vocabulary and the model."""

import logging
from dataclasses import replace
from functools import partial

from rankvec.errors import RankvecError
from rankvec.formats.vector_writer import write_vectors
from rankvec.formats.word_counts import write_word_counts
from rankvec.io.location import Location
from rankvec.io.output_checks import warn_if_text_is_named_binary
from rankvec.io.outputs import OutputGroup, open_output
from rankvec.resources import get_usable_threads
from rankvec.settings import OutputFiles, RunFiles
from rankvec.training.run import TrainResult
from rankvec.vectors import Vectors
lazy from rankvec.tasks.classes import write_classes

logger = logging.getLogger(__name__)


def warn_about_outputs(
    outputs: OutputFiles, files: RunFiles, needs_training: bool, needs_binary: bool
) -> None:
    """`needs_binary` means that text would round vectors that the run must keep unchanged."""
    if outputs.output is None:
        if files.resume is not None and outputs.save_model is None:
            logger.warning("without -output, no vectors are written; -resume with it writes them later")
        elif outputs.save_vocab is None and not needs_training:
            logger.warning("without -output, words are only counted")
        return
    if not outputs.classes:
        warn_if_text_is_named_binary(outputs.output, outputs.binary)
    elif outputs.binary:
        logger.warning("-classes writes text, so -binary does not apply to %s", Location(outputs.output))
    if needs_binary and not outputs.binary:
        logger.warning("text has six decimals, which rounds the frozen vectors; -binary 1 keeps every bit")


def warn_about_lost_subwords(outputs: OutputFiles, files: RunFiles) -> None:
    stored_paths = outputs.save_model, files.checkpoint, files.resume
    if outputs.output is not None and all(path is None for path in stored_paths):
        logger.warning(
            "-output stores only the known words, which the subwords improve; "
            "add -save-model FILE to keep the n-grams, which unknown words need"
        )


def save_final_checkpoint(path: str, result: TrainResult) -> TrainResult:
    """Writes `result.subword_model`. A failure becomes the `write_error`, so outputs are still written."""
    assert result.subword_model is not None
    try:
        with open_output(path) as stream:
            result.subword_model.write_model(stream)
    except RankvecError as error:
        return replace(result, write_error=error)
    return result


def write_outputs(outputs: OutputFiles, result: TrainResult) -> None:
    """No existing file is replaced until all are written, so that the files are from one run."""
    vocabulary, model, subword_model = result.vocabulary, result.model, result.subword_model
    with OutputGroup() as group:
        if outputs.save_vocab is not None:
            group.write_output(outputs.save_vocab, write_word_counts, vocabulary.words, vocabulary.counts)
        if outputs.save_model is not None:
            # This precedes `model.finalize_vectors`, which overwrites the input vectors.
            if subword_model is not None:
                group.write_output(outputs.save_model, subword_model.write_model)
            elif result.snapshot is not None:
                group.write_output(outputs.save_model, result.snapshot.write_checkpoint)
        if outputs.output is None:
            return
        vectors: Vectors
        if subword_model is not None:
            vectors, contexts = subword_model, subword_model.output_matrix
        else:
            assert model is not None
            vectors = Vectors(vocabulary.words, model.finalize_vectors(result.settings, vocabulary.counts))
            contexts = None if model.outputs is None else model.outputs[:, : model.size]
        thread_count = get_usable_threads(result.settings.threads)
        write_matrix = partial(write_vectors, binary=outputs.binary, thread_count=thread_count)
        if outputs.output_context is not None and contexts is not None:
            group.write_output(outputs.output_context, write_matrix, vocabulary.words, contexts)
        if outputs.classes:
            group.write_output(outputs.output, write_classes, vectors, outputs.classes)
        else:
            group.write_output(outputs.output, write_matrix, vectors.words, vectors.matrix)
