"""Trains the defaults and the classic method on each corpus in each mode, and compares their mean scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import rankvec
from bench import BenchError, MissingDataError
from bench.markdown import format_table_header, format_table_row
from bench.robustness.datasets import REAL_CORPORA, ScoredCorpus, load_planted
from bench.robustness.planted import FIXED_CORPORA, draw_corpora
from bench.suites import SuiteOptions

CLASSIC = frozendict(objective="logistic", activation="sigmoid", optimizer="sgd")
MODES: frozendict[str, dict[str, Any]] = frozendict(
    {"CBOW": {}, "skip-gram": {"cbow": False}, "-window 0": {"window": 0}}
)
PURITY_TOLERANCE = 0.02
DRAWN_CORPUS_COUNT = 40
DRAW_SEED = 2  # the defaults were tuned on the corpora of the seeds 0 and 1


@dataclass(frozen=True)
class Comparison:
    """The scores of one corpus in one mode, with one score for each seed. None is a diverged run."""

    metric: str
    classic_scores: list[float | None]
    default_scores: list[float | None]

    @property
    def is_passed(self) -> bool:
        classic, default = _drop_diverged(self.classic_scores), _drop_diverged(self.default_scores)
        if None in self.default_scores or not classic:
            return None not in self.default_scores
        tolerance = PURITY_TOLERANCE if self.metric == "purity" else max(classic) - min(classic)
        return fmean(default) >= fmean(classic) - tolerance


def run_robustness_suite(options: SuiteOptions) -> None:
    """Each of --rounds is one seed. Raises BenchError if the defaults lose in any cell."""
    planted = (
        FIXED_CORPORA[:2] if options.quick else FIXED_CORPORA + draw_corpora(DRAWN_CORPUS_COUNT, DRAW_SEED)
    )
    loaders: dict[str, Callable[[], ScoredCorpus]] = {
        each.name: partial(load_planted, each) for each in planted
    }
    if not options.quick:
        loaders |= {name: partial(load, options.workspace) for name, load in REAL_CORPORA.items()}
    print(format_table_header(["Corpus", "Mode", "Metric", "Result", "Classic", "Defaults"], 4))
    results = []
    for name, load_corpus in options.select_rows(loaders).items():
        try:
            corpus = load_corpus()
        except MissingDataError as error:
            print(format_table_row([name, "", "", f"skipped: {error}", "", ""]))
            continue
        with options.workspace.create_temporary_directory() as directory:
            path = directory / "corpus.txt"
            path.write_text("".join(" ".join(line) + "\n" for line in corpus.lines), encoding="utf-8")
            for mode, flags in MODES.items():
                measure = partial(_measure_scores, path, corpus, options)
                comparison = Comparison(corpus.metric, measure(flags | dict(CLASSIC)), measure(flags))
                results.append(comparison.is_passed)
                means = map(_format_mean, (comparison.classic_scores, comparison.default_scores))
                result = "ok" if comparison.is_passed else "LOWER"
                print(format_table_row([name, mode, corpus.metric, result, *means]), flush=True)
    if not results:
        raise MissingDataError("none of the selected corpora is in DATA")
    if not all(results):
        raise BenchError(f"the defaults score lower in {results.count(False)} of {len(results)} cells")


def _measure_scores(
    path: Path, corpus: ScoredCorpus, options: SuiteOptions, flags: dict[str, Any]
) -> list[float | None]:
    if options.epoch_count:
        flags = flags | {"iter": options.epoch_count}
    scores: list[float | None] = []
    for seed in range(1, options.round_count + 1):
        try:
            scores.append(corpus.score(rankvec.train(path, seed=seed, threads=options.thread_count, **flags)))
        except rankvec.RankvecError as error:
            if "diverged" not in str(error):
                raise
            scores.append(None)
    return scores


def _drop_diverged(scores: list[float | None]) -> list[float]:
    return [score for score in scores if score is not None]


def _format_mean(scores: list[float | None]) -> str:
    return "diverged" if None in scores else f"{fmean(_drop_diverged(scores)):.3f}"
