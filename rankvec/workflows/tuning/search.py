"""Runs Optuna's trials so that the last one and the final training end before a deadline."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

lazy import optuna

from rankvec.display import format_flag_name
from rankvec.errors import RankvecError
from rankvec.formats.epoch_log import Epoch
from rankvec.model import Model
from rankvec.runner.console import Console
from rankvec.settings import resolve_config
from rankvec.training.checks import DivergenceError
from rankvec.training.state import Progress
from rankvec.workflows.tuning.metrics import REPORT, SELECTION, Metric, Scores
from rankvec.workflows.tuning.spaces import SearchSpace, Settings

MAX_TRIAL_COUNT = 100  # later trials would mostly fit the noise of the selection half
TRIAL_BUDGET_FRACTION = 1 / 8  # a trial that would take more of the time is restarted with fewer epochs
MIN_TRIAL_LIMIT_SECONDS = 2  # so that a short budget has a few complete trials, not many shortened ones
PROJECTION_FRACTION = 0.05  # of a trial's time limit, after which its duration is projected
FINAL_TIME_MARGIN = 1.2
PRUNING_FRACTION = 0.4  # of a trial's epochs, after which it is compared with the earlier trials
PRUNING_PERCENTILE = 60  # a trial continues if it is among this percentage of the best


class TimeLimitError(Exception):
    def __init__(self, projected_seconds: float) -> None:
        super().__init__(projected_seconds)
        self.projected_seconds = projected_seconds


class TimeLimiter(Console):
    """A silent console that raises TimeLimitError when a run exceeds `max_seconds`.

    If `is_projected`, it raises as soon as the run's speed shows that it will.
    """

    def __init__(self, max_seconds: float, is_projected: bool) -> None:
        super().__init__()
        self._max_seconds, self._is_projected = max_seconds, is_projected
        self._start_time = time.monotonic()
        self._first_report: tuple[float, float] | None = None  # so that the speed excludes the setup

    @contextmanager
    def show_training_progress(
        self, epoch_count: int, has_unlogged_scores: bool
    ) -> Iterator[tuple[Callable[[Progress], object], Callable[[Epoch], object]]]:
        yield self._check_time, lambda epoch: None

    def get_seconds(self) -> float:
        return time.monotonic() - self._start_time

    @contextmanager
    def pause_clock(self) -> Iterator[None]:
        pause_time = time.monotonic()
        yield
        self._start_time += time.monotonic() - pause_time

    def _check_time(self, progress: Progress) -> None:
        seconds, fraction = self.get_seconds(), progress.fraction_done
        first_seconds, first_fraction = self._first_report = self._first_report or (seconds, fraction)
        projected_seconds = seconds / max(fraction, 1e-3)
        is_measured = (
            fraction > first_fraction and seconds - first_seconds > PROJECTION_FRACTION * self._max_seconds
        )
        if is_measured:
            projected_seconds = seconds + (1 - fraction) * (seconds - first_seconds) / (
                fraction - first_fraction
            )
        if (
            fraction < 1
            and (projected_seconds if is_measured and self._is_projected else seconds) > self._max_seconds
        ):
            raise TimeLimitError(projected_seconds)


@dataclass(frozen=True, eq=False)
class BestTrial:
    settings: Settings
    objective: float  # on the selection half
    scores: Scores  # on the reported half
    model: Model
    training_seconds: float


class Search:
    """`token_ratio` is the size of the final training's corpus divided by the trials', or 0 without one."""

    def __init__(
        self,
        metric: Metric,
        space: SearchSpace,
        deadline: float,
        token_ratio: float,
        print_line: Callable[[str], object],
    ) -> None:
        self._metric, self._space, self._deadline, self._print_line = metric, space, deadline, print_line
        self._final_time_ratio = FINAL_TIME_MARGIN * token_ratio
        budget = deadline - time.monotonic()
        self._max_trial_seconds = max(
            TRIAL_BUDGET_FRACTION * budget, min(MIN_TRIAL_LIMIT_SECONDS, budget / 3)
        )
        self._scoring_seconds = 0.0  # the longest so far, for one half
        self._last_failure: RankvecError | None = None
        self.best_trial: BestTrial | None = None
        self.baseline_scores: Scores = {}
        self.trial_count = 0

    def run_trials(self) -> None:
        """Sets `best_trial`, which remains valid if this is interrupted."""
        fixed = self._metric.corpus.options
        sampler = optuna.samplers.TPESampler(
            seed=fixed.get("seed", 1) % 2**32,
            n_startup_trials=len(self._space.first_trials),
            multivariate=True,
        )
        pruner = optuna.pruners.PercentilePruner(
            PRUNING_PERCENTILE, n_startup_trials=len(self._space.first_trials)
        )
        study = optuna.create_study(sampler=sampler, pruner=pruner, direction="maximize")
        for settings in self._space.first_trials:
            study.enqueue_trial(dict(settings))
        tried_settings: list[Settings] = []
        for _ in range(MAX_TRIAL_COUNT):
            if self.best_trial and self._get_available_seconds() < self.best_trial.training_seconds / 2:
                break
            trial = study.ask()
            settings = self._space.suggest_settings(trial, fixed)
            objective = None if settings in tried_settings else self._run_trial(trial, settings)
            tried_settings.append(settings)
            state = optuna.trial.TrialState.PRUNED if objective is None else None
            study.tell(trial, objective, state)
        if self.best_trial is None:
            assert self._last_failure is not None
            raise self._last_failure

    def _get_available_seconds(self) -> float:
        """Returns how long a trial may train, leaving time for the final training of it or the best one."""
        remaining_seconds = self._deadline - time.monotonic() - 3 * self._scoring_seconds
        reserved_seconds = self._final_time_ratio * self.best_trial.training_seconds if self.best_trial else 0
        return min(remaining_seconds - reserved_seconds, remaining_seconds / (1 + self._final_time_ratio))

    def _run_trial(self, trial: optuna.Trial, settings: Settings) -> float | None:
        """Returns the objective, or None if the trial was stopped."""
        self.trial_count += 1
        try:
            settings, model, seconds = self._train_in_time(trial, settings)
        except optuna.TrialPruned:
            objective, outcome = None, "stopped, as it scores poorly"
        except RankvecError as error:  # such as divergence, or a -size that exceeds the memory
            if self.best_trial is None and not isinstance(error, DivergenceError):
                raise
            objective, outcome, self._last_failure = None, str(error).partition(";")[0], error
        except TimeLimitError as error:
            if self.best_trial is None:
                raise RankvecError(
                    "-time-budget is too short for one trial and the final training, which each need about "
                    f"{error.projected_seconds:.1f} s after the corpus is read"
                ) from None
            objective, outcome = None, "stopped, as it would exceed the time budget"
        else:
            objective = self._measure_objective(model)
            outcome = f"{self._metric.objective_name} {objective:.4f} in {seconds:.1f} s"
            if self.best_trial is None:
                self.baseline_scores = self._metric.score_baseline(model)
            if self.best_trial is None or objective > self.best_trial.objective:
                self.best_trial = BestTrial(
                    settings, objective, self._metric.score_model(model, REPORT), model, seconds
                )
                outcome += ", the best so far"
        self._print_line(
            f"Trial {self.trial_count}: {' '.join(format_flags(settings)) or 'defaults'}: {outcome}"
        )
        return objective

    def _train_in_time(self, trial: optuna.Trial, settings: Settings) -> tuple[Settings, Model, float]:
        """Returns `settings` with as many epochs as fit a trial's time, their model, and its seconds."""
        corpus = self._metric.corpus
        while True:
            epoch_count = resolve_config({**corpus.options, **settings}).iter
            can_shorten = epoch_count > 1 and "iter" not in corpus.options
            max_seconds = self._get_available_seconds()
            if can_shorten:
                max_seconds = min(max_seconds, self._max_trial_seconds)
            try:
                return settings, *self._train_model(trial, settings, epoch_count, max_seconds)
            except TimeLimitError as error:
                if not can_shorten:
                    raise
                fitting_count = int(0.85 * epoch_count * max_seconds / error.projected_seconds)
                settings = {**settings, "iter": max(1, min(fitting_count, epoch_count - 1))}

    def _train_model(
        self, trial: optuna.Trial, settings: Settings, epoch_count: int, max_seconds: float
    ) -> tuple[Model, float]:
        limiter = TimeLimiter(max_seconds, is_projected=True)

        def prune_trial(epoch: Epoch, create_model: Callable[[], Model]) -> None:
            if epoch.epoch == round(PRUNING_FRACTION * epoch_count):
                # A restarted trial reports again. Optuna then keeps the first value, and warns.
                with limiter.pause_clock(), warnings.catch_warnings(action="ignore", category=UserWarning):
                    trial.report(self._measure_objective(create_model()), step=0)
                if trial.should_prune():
                    raise optuna.TrialPruned

        return self._metric.corpus.train_model(settings, prune_trial, limiter), limiter.get_seconds()

    def _measure_objective(self, model: Model) -> float:
        start_time = time.monotonic()
        objective = self._metric.score_model(model, SELECTION)[self._metric.objective_name]
        self._scoring_seconds = max(self._scoring_seconds, time.monotonic() - start_time)
        return objective


def format_flags(settings: Settings) -> list[str]:
    """Returns the command-line arguments for `settings`."""
    return [
        argument
        for name, value in settings.items()
        for argument in (format_flag_name(name), str(int(value) if isinstance(value, bool) else value))
    ]
