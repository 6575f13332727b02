"""Searches for the training settings that score best, within a time budget."""

import logging
import math
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

lazy import optuna

from rankvec.corpus.dataset import Corpus
from rankvec.errors import RankvecError, SettingError
from rankvec.evaluation.sets import EvaluationSet, read_sets
from rankvec.extras import require_extra
from rankvec.io.location import Location
from rankvec.model import Model
from rankvec.runner.console import PROGRESS_LEVEL, Console
from rankvec.settings import CONFIG_OPTIONS, TrainOptions, resolve_config
from rankvec.settings.keywords import convert_numpy_scalars
from rankvec.workflows.shared_corpus import SharedCorpus, open_shared_corpus
from rankvec.workflows.tuning.metrics import (
    Metric,
    Scores,
    SetMetric,
    open_holdout_metric,
    open_next_item_metric,
)
from rankvec.workflows.tuning.search import Search, TimeLimiter, TimeLimitError
from rankvec.workflows.tuning.spaces import NEXT_ITEM_SPACE, TEXT_SPACE, are_settings_valid

logger = logging.getLogger(__name__)
NEXT_ITEM, HOLDOUT = "next-item", "holdout"
DEFAULT_HOLDOUT = 0.05
OUTPUT_BUDGET_FRACTION, OUTPUT_SECONDS = 0.02, 0.4  # both are reserved for writing the model and exiting


@dataclass(frozen=True, eq=False)
class TuneResult:
    """`scores` and `baseline_scores` come from data that the search neither trained nor selected on."""

    settings: dict[str, Any]  # keywords of `rankvec.train`
    model: Model  # trained on the whole corpus, unless `is_final` is false; it is then the best trial's
    is_final: bool
    scores: Scores
    baseline_scores: Scores
    baseline_name: str
    scored_data: str  # describes that data
    trial_count: int
    interruption: KeyboardInterrupt | SystemExit | None = None  # that ended the search


def tune_settings(
    corpus: Corpus,
    metric: str | os.PathLike[str] = NEXT_ITEM,
    time_budget: float = 180,
    *,
    include_seen: bool = False,
    progress: bool = False,
    **options: Any,
) -> TuneResult:
    """Searches for settings as `rankvec tune` does, and trains with the best, within `time_budget` seconds.

    `metric` is "next-item", "holdout", or the path of a similarity or analogy set. `options` are keywords of
    `rankvec.train` that keep their values. After Ctrl-C, it returns the best trial so far.
    """
    values = convert_numpy_scalars(options)
    given, debug_level = TrainOptions(values, CONFIG_OPTIONS), PROGRESS_LEVEL if progress else 0
    result = run_tuning(
        corpus, os.fspath(metric), time_budget, given, include_seen, debug_level, time.monotonic()
    )
    if isinstance(result.interruption, SystemExit):
        raise result.interruption
    return result


def run_tuning(
    corpus: Corpus,
    metric_name: str,
    time_budget: float,
    options: TrainOptions,
    include_seen: bool,
    debug_level: int,
    start_time: float,
    needs_model: bool = True,
) -> TuneResult:
    """`time_budget` counts from `start_time`, a value of `time.monotonic`."""
    _check_arguments(metric_name, time_budget, options, include_seen)
    require_extra("tune", "optuna", "tuning")
    deadline = start_time + (1 - OUTPUT_BUDGET_FRACTION) * time_budget - OUTPUT_SECONDS
    sets = [] if metric_name in (NEXT_ITEM, HOLDOUT) else read_sets([metric_name])
    holdout = options.get("holdout") or DEFAULT_HOLDOUT
    defaults = _choose_next_item_defaults(options) if metric_name == NEXT_ITEM else {}
    options = TrainOptions({**defaults, **options, "holdout": None})

    def print_line(line: str) -> None:
        if debug_level >= PROGRESS_LEVEL:
            print(f"{time.monotonic() - start_time:4.0f} s  {line}", file=sys.stderr)

    with (
        open_shared_corpus(corpus, options, Console(debug_level)) as whole,
        _open_metric(metric_name, whole, sets, time_budget, holdout, include_seen) as metric,
        _silence_optuna(),
    ):
        token_ratio = int(whole.dataset.occurrences[1:].sum()) / max(
            1, int(metric.corpus.dataset.occurrences[1:].sum())
        )
        needs_training = needs_model and metric.corpus is not whole
        space = NEXT_ITEM_SPACE if metric_name == NEXT_ITEM else TEXT_SPACE
        search = Search(metric, space, deadline, token_ratio if needs_training else 0, print_line)
        final_model, interruption, failure = None, None, ""
        try:
            search.run_trials()
            if needs_training and search.best_trial:
                print_line("Training the best settings on the whole corpus")
                limiter = TimeLimiter(deadline - time.monotonic(), is_projected=False)
                final_model = whole.train_model(search.best_trial.settings, console=limiter)
        except TimeLimitError:
            failure = "the final training would exceed -time-budget"
        except (RankvecError, KeyboardInterrupt, SystemExit) as error:
            if search.best_trial is None:
                raise
            if isinstance(error, RankvecError):
                failure = f"training failed ({error})"
            else:
                interruption, failure = error, "the search was interrupted"
    best_trial = search.best_trial
    assert best_trial is not None
    if needs_training and final_model is None:
        logger.warning(
            "%s, so the model is that of the best trial, which did not train on the held-out data",
            failure,
        )
    return TuneResult(
        settings={**options, **best_trial.settings},
        model=best_trial.model if final_model is None else final_model,
        is_final=final_model is not None or metric.corpus is whole,
        scores=best_trial.scores,
        baseline_scores=search.baseline_scores,
        baseline_name=metric.baseline_name,
        scored_data=metric.description,
        trial_count=search.trial_count,
        interruption=interruption,
    )


def _check_arguments(metric_name: str, time_budget: float, options: TrainOptions, include_seen: bool) -> None:
    if not 0 < time_budget < math.inf:
        raise SettingError(f"-time-budget must be a finite number of seconds above 0, not {time_budget}")
    if metric_name in (NEXT_ITEM, HOLDOUT):
        if options.get("negative") == 0:
            raise SettingError(
                f"-metric {metric_name} scores by output vectors, so it needs -negative above 0"
            )
    elif (path := Location(metric_name).path) is not None and not os.path.exists(path):
        raise SettingError(f"-metric must be {NEXT_ITEM}, {HOLDOUT} or the path of a set, not {metric_name}")
    if include_seen and metric_name != NEXT_ITEM:
        raise SettingError(f"-include-seen 1 needs -metric {NEXT_ITEM}")
    if options.get("holdout") and metric_name != HOLDOUT:
        raise SettingError(f"-holdout needs -metric {HOLDOUT}")


def _choose_next_item_defaults(options: TrainOptions) -> dict[str, Any]:
    """Returns the settings that every trial has, unless `options` replace or rule out one."""
    has_left_context = options.get("context") != "both" and are_settings_valid({"context": "left", **options})
    preferred = {"context": "left"} if has_left_context else {"sample": 0.0, "power": 0.0}
    return {
        name: value
        for name, value in {**preferred, "min_count": 1}.items()
        if are_settings_valid({name: value, **options})
    }


def _open_metric(
    name: str,
    corpus: SharedCorpus,
    sets: Sequence[EvaluationSet],
    time_budget: float,
    holdout: float,
    include_seen: bool,
) -> AbstractContextManager[Metric]:
    if name == NEXT_ITEM:
        return open_next_item_metric(corpus, time_budget, include_seen)
    if name == HOLDOUT:
        return open_holdout_metric(corpus, replace(resolve_config(corpus.options), holdout=holdout))
    return nullcontext(SetMetric(corpus, sets))


@contextmanager
def _silence_optuna() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
