"""Finds the words whose meaning differs between two corpora by more than their own noise."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankvec.blas import use_one_blas_thread
from rankvec.corpus.dataset import Corpus, Dataset
from rankvec.display import format_flag_name
from rankvec.errors import RankvecError, SettingError
from rankvec.io.inputs import check_one_reads_stdin
from rankvec.runner.console import Console
from rankvec.runner.job import get_corpus_path
from rankvec.runner.reading_progress import PROGRESS_LEVEL
from rankvec.settings import CONFIG_OPTIONS, OPTIONS, TrainOptions, resolve_config
from rankvec.settings.keywords import convert_numpy_scalars
from rankvec.tasks.alignment import find_shared_rows
from rankvec.workflows.comparison.common_space import CommonSpace
from rankvec.workflows.comparison.estimates import ResampleStatistics, estimate_changes
from rankvec.workflows.comparison.resampling import Resampler
from rankvec.workflows.comparison.table import WordChange
from rankvec.workflows.shared_corpus import SharedCorpus, open_shared_corpus
lazy from rankvec.runner.progress_bar import ProgressBar

logger = logging.getLogger(__name__)
MIN_RESAMPLES, MAX_RESAMPLES = 3, 1000
MIN_TOKEN_COUNT, LOW_TOKEN_COUNT = 2000, 150_000
MIN_SHARED_WORDS = 10
LOW_SHARED_FRACTION = 0.25  # of a corpus's tokens
# Subwords would mix each word's spelling, which is the same in both corpora, into its vectors.
TRAINING_OPTIONS = {
    name for name, option in CONFIG_OPTIONS.items() if option.topic not in ("Subwords", "Long runs")
} - {"holdout"}


def compare_corpora(
    corpus_a: Corpus,
    corpus_b: Corpus,
    *,
    resamples: int = 8,
    top: int = 5,
    progress: bool = False,
    **options: Any,
) -> list[WordChange]:
    """Returns a row for each word that is frequent enough in both corpora, most changed first.

    A corpus is a path, a URL or an iterable of token lists, and is read once. `top` is the number of nearest
    words in each corpus. `options` are the keywords of `rankvec.train`, except those for files, subwords and
    held-out lines. `progress` shows a progress bar on a terminal.
    """
    given = _check_options(resamples, top, options)
    config = resolve_config(given)
    sources = {"corpus A": corpus_a, "corpus B": corpus_b}
    check_one_reads_stdin((name, source) for name, source in sources.items() if isinstance(source, str))
    with ExitStack() as stack:
        corpora = []
        for name, source in sources.items():
            corpus = stack.enter_context(
                open_shared_corpus(source, given, Console(PROGRESS_LEVEL * progress))
            )
            is_path = get_corpus_path(source) is not None
            corpora.append(corpus if is_path else replace(corpus, dataset=replace(corpus.dataset, name=name)))
        stack.enter_context(use_one_blas_thread())
        bar = ProgressBar(
            desc="Training",
            total=4 * resamples * config.iter,
            unit=" epochs",
            leave=False,
            disable=None if progress else True,
        )
        return _measure_changes(corpora, resamples, top, config.size, stack.enter_context(bar).update)


def _check_options(resamples: int, top: int, options: dict[str, Any]) -> TrainOptions:
    if not (isinstance(resamples, int | np.integer) and MIN_RESAMPLES <= resamples <= MAX_RESAMPLES):
        raise SettingError(
            f"-resamples must be a whole number from {MIN_RESAMPLES} to {MAX_RESAMPLES}, not {resamples}"
        )
    if not (isinstance(top, int | np.integer) and top >= 0):
        raise SettingError(f"-top must be a whole number of at least 0, not {top}")
    values = convert_numpy_scalars({name: value for name, value in options.items() if value is not None})
    if unused_names := values.keys() & (OPTIONS.keys() - TRAINING_OPTIONS):
        raise SettingError(f"{format_flag_name(min(unused_names))} does not apply to a comparison of corpora")
    return TrainOptions(values, TRAINING_OPTIONS)


def _measure_changes(
    corpora: list[SharedCorpus], resample_count: int, top: int, size: int, on_epoch: Callable[[], object]
) -> list[WordChange]:
    a, b = (corpus.dataset for corpus in corpora)
    shared_rows = find_shared_rows(a.vocabulary.words, b.vocabulary.words)
    _check_shared_words(a, b, shared_rows, size)
    _check_token_count(min(a, b, key=lambda dataset: dataset.lines.total))
    resampler = Resampler(corpora, on_epoch)
    space = CommonSpace([a.vocabulary, b.vocabulary], shared_rows, size)
    statistics = [ResampleStatistics(resample_count, shared_rows.shape[1], size) for _ in corpora]
    for resample_index, corpus_index in product(range(resample_count), range(2)):
        models = resampler.train_resample(corpus_index, resample_index)
        first, second = (space.add_model(corpus_index, model) for model in models)
        statistics[corpus_index].add_resample(resample_index, first, second)

    *distances, ranking = estimate_changes(*statistics)
    if not len(ranking):
        raise RankvecError(
            f"no word reaches -min-count in the samples of both {a.name} and {b.name}; lower -min-count"
        )
    change, low, high, noise = (values[ranking] for values in distances)
    rows_a, rows_b = shared_rows[:, ranking]
    numbers = change, low, high, noise, low > noise, a.vocabulary.counts[rows_a], b.vocabulary.counts[rows_b]
    columns = [
        [a.vocabulary.words[row] for row in rows_a.tolist()],
        *(values.tolist() for values in numbers),
        space.find_nearest_words(0, rows_a, top),
        space.find_nearest_words(1, rows_b, top),
    ]
    return list(map(WordChange._make, zip(*columns, strict=True)))


def _check_token_count(dataset: Dataset) -> None:
    summary = f"{dataset.name} has {dataset.lines.total} tokens"
    if dataset.lines.total < MIN_TOKEN_COUNT:
        raise RankvecError(f"{summary}, but a comparison needs at least {MIN_TOKEN_COUNT}")
    if dataset.lines.total < LOW_TOKEN_COUNT:
        logger.warning(
            "%s; below %d, most changes are missed, and one long document can cause a false report",
            summary,
            LOW_TOKEN_COUNT,
        )


def _check_shared_words(a: Dataset, b: Dataset, shared_rows: NDArray[np.int64], size: int) -> None:
    word_count = shared_rows.shape[1]
    summary = f"{a.name} and {b.name} share {word_count} words that reach -min-count"
    advice = "check that both have the same language, tokenization and case"
    if word_count < MIN_SHARED_WORDS:
        raise RankvecError(f"{summary}, but a comparison needs at least {MIN_SHARED_WORDS}; {advice}")
    fraction, name = min(
        (dataset.vocabulary.counts[rows].sum() / dataset.lines.total, dataset.name)
        for dataset, rows in zip((a, b), shared_rows, strict=True)
    )
    if fraction < LOW_SHARED_FRACTION:
        logger.warning(
            "%s, which are only %.1f%% of the tokens of %s, so the alignment is unreliable; %s",
            *(summary, 100 * fraction, name, advice),
        )
    elif word_count < size:
        logger.warning("%s, so a rotation of size %d can hide changes; lower -size", summary, size)
