"""The sequence of a training run: check, resolve, read, train and write."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from rankvec.communicator import SINGLE_PROCESS, Communicator, check_same_value
from rankvec.corpus._tokenizer import Tokenizer
from rankvec.corpus.dataset import Corpus, Dataset, VocabularySelection, open_dataset
from rankvec.errors import SettingError
from rankvec.formats.epoch_log import Epoch
from rankvec.io.inputs import check_one_reads_stdin
from rankvec.io.location import STANDARD_STREAM
from rankvec.runner.console import Console
from rankvec.runner.input_warnings import warn_about_raw_input
from rankvec.runner.paths import (
    ModelFileLocks,
    check_checkpoint_replaceable,
    check_paths,
    select_checkpoint_path,
)
from rankvec.runner.results import (
    save_final_checkpoint,
    warn_about_lost_subwords,
    warn_about_outputs,
    write_outputs,
)
from rankvec.settings import OutputFiles, RunFiles, TrainConfig, TrainOptions
from rankvec.training.initializers import ModelInitializer
from rankvec.training.run import TrainResult, open_initializer, train_model
from rankvec.training.simd import select_simd_build
lazy from rankvec.distributed.cores import choose_thread_count
lazy from rankvec.evaluation.holdout import HoldoutEvaluator
lazy from rankvec.training.checkpoint import take_snapshot
lazy from rankvec.training.subword_fit import prepare_subword_fit


def run_training(
    corpus: Corpus,
    options: TrainOptions,
    console: Console,
    *,
    defaults: Mapping[str, Any] = frozendict(),
    communicator: Communicator = SINGLE_PROCESS,
    needs_model: bool = False,
    on_epoch: Callable[[Epoch], object] | None = None,
) -> TrainResult:
    """Every process of `communicator` calls this, and rank 0 writes the files that `options` name.

    `defaults` replace the declared defaults. Unless `needs_model` is set, a run whose training would affect
    no output only counts the words. The caller must report the result's `write_error`.
    """
    options.check_combinations()
    files, outputs = options.select_files(RunFiles), options.select_files(OutputFiles)
    is_first, is_distributed = communicator.rank == 0, communicator.process_count > 1
    corpus_path = get_corpus_path(corpus)
    _check_standard_input(corpus_path, files, is_distributed)
    if is_first:
        check_paths(files, outputs, corpus_path)
    select_simd_build()  # rejects an invalid RANKVEC_SIMD before any file is read

    given = {**options, "distributed": is_distributed}  # a job of one process has no restrictions
    writes_raw_vectors = outputs.output_context is not None and "vectors" not in options
    if writes_raw_vectors and not (files.resume or options.get("freeze")):
        given["vectors"] = "input"  # as an option, so that the checkpoint records what was written

    with ModelFileLocks() as locks, ExitStack() as stack:
        if is_first:  # before the initial model is read, because it may be one of these files
            locks.lock_file(files.checkpoint)
            locks.lock_file(outputs.save_model)
        initializer = stack.enter_context(closing(open_initializer(given, defaults, files)))
        if files.resume is not None and not initializer.is_finished:
            files = replace(files, checkpoint=select_checkpoint_path(files.checkpoint, files.resume))
        if is_first:
            locks.lock_file(files.checkpoint)  # -resume may have selected it
            check_checkpoint_replaceable(files)
        if is_distributed:
            _configure_process(initializer, files, outputs, communicator)
        config = initializer.settings
        steps = _select_steps(config, files, outputs, needs_model, is_first)
        if not needs_model:
            warn_about_outputs(outputs, files, steps.needs_training, initializer.needs_binary)
            if config.subwords and is_first:
                warn_about_lost_subwords(outputs, files)

        console.print_start(corpus_path)
        dataset = stack.enter_context(read_dataset(corpus, initializer, console, communicator))
        console.print_counts(dataset, has_vocabulary_file=files.read_vocab is not None)
        result = TrainResult(config, dataset.vocabulary)
        if steps.needs_training:
            result = train_dataset(initializer, dataset, files, console, on_epoch, steps.needs_snapshot)
        if steps.needs_subwords:
            # The checkpoint now has all epochs but no table, so an interrupted fit can be resumed.
            model, fit = initializer.subword_model, None
            if model is None:
                console.print_subword_fit(len(dataset.vocabulary.words))
                fit = prepare_subword_fit(result, needs_model, outputs.output_context is not None)
            result = replace(result, model=None, snapshot=None)  # frees the trained matrices for the table
            result = replace(result, subword_model=fit.create_model() if fit else model)
            if is_first and files.checkpoint is not None:
                result = save_final_checkpoint(files.checkpoint, result)

        stack.close()  # frees the token cache, but keeps the locks
        if is_first:
            write_outputs(
                outputs, result.remove_blend() if writes_raw_vectors and not config.freeze else result
            )
    return result


class _Steps(NamedTuple):
    """The steps that affect an output of this process, or that all processes must take together."""

    needs_training: bool
    needs_snapshot: bool
    needs_subwords: bool


def _select_steps(
    config: TrainConfig, files: RunFiles, outputs: OutputFiles, needs_model: bool, is_first: bool
) -> _Steps:
    stores_model = outputs.save_model is not None or files.checkpoint is not None
    needs_snapshot = needs_model or (stores_model if config.subwords else outputs.save_model is not None)
    needs_training = (
        needs_snapshot
        or config.holdout > 0
        or any(path is not None for path in (outputs.output, files.checkpoint, files.resume, files.log))
    )
    needs_vectors = needs_model or (is_first and (stores_model or outputs.output is not None))
    return _Steps(needs_training, needs_snapshot, config.subwords and needs_vectors)


def get_corpus_path(corpus: Corpus) -> str | None:
    """Returns the path or URL of `corpus`, or None if it is an iterable of token lists."""
    return os.fsdecode(corpus) if isinstance(corpus, str | bytes | os.PathLike) else None


@contextmanager
def read_dataset(
    corpus: Corpus,
    initializer: ModelInitializer,
    console: Console,
    communicator: Communicator = SINGLE_PROCESS,
) -> Iterator[Dataset]:
    """Yields `corpus` with the vocabulary that `initializer` selects. Its token cache is freed on exit."""

    def select_vocabulary(tokenizer: Tokenizer, corpus_name: str) -> VocabularySelection:
        if (path := get_corpus_path(corpus)) is not None and communicator.rank == 0:
            warn_about_raw_input(tokenizer, path)  # before the selection, which fails on many tables
        return initializer.select_vocabulary(tokenizer, corpus_name)

    with ExitStack() as stack:
        with console.show_reading_progress() as on_read:
            dataset = stack.enter_context(
                open_dataset(corpus, initializer.settings, select_vocabulary, on_read, communicator)
            )
        yield dataset


def train_dataset(
    initializer: ModelInitializer,
    dataset: Dataset,
    files: RunFiles,
    console: Console,
    on_epoch: Callable[[Epoch], object] | None,
    needs_snapshot: bool,
) -> TrainResult:
    """Trains the remaining epochs. The trainer's tables are freed on return."""
    config, trainer = initializer.settings, initializer.create_trainer(dataset)
    is_scored = config.holdout > 0 and dataset.communicator.rank == 0
    score_holdout = HoldoutEvaluator(dataset, config).score_model if is_scored else None
    has_unlogged_scores = config.holdout > 0 and files.log is None
    with console.show_training_progress(config.iter, has_unlogged_scores) as (on_progress, show_epoch):
        result = train_model(
            trainer,
            initializer.epochs,
            files if initializer.subword_model is None else replace(files, checkpoint=None),
            on_progress=on_progress,
            on_epoch=lambda epoch: (show_epoch(epoch), on_epoch and on_epoch(epoch)),
            score_holdout=score_holdout,
        )
    return replace(result, snapshot=take_snapshot(trainer, result.epochs)) if needs_snapshot else result


def _check_standard_input(corpus_path: str | None, files: RunFiles, is_distributed: bool) -> None:
    check_one_reads_stdin(
        [("-train", corpus_path), ("-read-vocab", files.read_vocab), ("-update", files.update)]
    )
    if is_distributed and STANDARD_STREAM in (files.read_vocab, files.update):
        raise SettingError("-distributed 1 needs files that every process can open, not standard input")


def _configure_process(
    initializer: ModelInitializer, files: RunFiles, outputs: OutputFiles, communicator: Communicator
) -> None:
    """Checks that all processes run the same training, and limits the threads to this process's cores."""
    config = initializer.settings
    absent_files = files.checkpoint is None, outputs.save_model is None
    check_same_value(communicator, "flags", (replace(config, threads=None), absent_files))
    check_same_value(communicator, "checkpoint", initializer.position)
    initializer.settings = replace(config, threads=choose_thread_count(config.threads, communicator))
