"""The settings that a search varies, their ranges, and the trials that it starts with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

lazy import optuna

from rankvec.errors import SettingError
from rankvec.settings import resolve_config

type Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """Integer bounds give integers. A range that excludes zero is sampled on a logarithmic scale."""

    low: float
    high: float

    def suggest_value(self, trial: optuna.Trial, name: str) -> float:
        if isinstance(self.low, int):
            return trial.suggest_int(name, self.low, int(self.high), log=True)
        return float(f"{trial.suggest_float(name, self.low, self.high, log=self.low > 0):.2g}")


@dataclass(frozen=True)
class SearchSpace:
    dimensions: Mapping[str, Range | tuple[int | str, ...]]  # a tuple lists the choices
    first_trials: tuple[Settings, ...]  # a setting that one omits keeps its default

    def suggest_settings(self, trial: optuna.Trial, fixed: Settings) -> dict[str, Any]:
        """Omits the `fixed` settings, and those that the method selected by them does not use."""
        is_predefined = trial.number < len(self.first_trials)
        settings: dict[str, Any] = {}
        for name, dimension in self.dimensions.items():
            if name in fixed or (is_predefined and name not in self.first_trials[trial.number]):
                continue
            if isinstance(dimension, Range):
                value: Any = dimension.suggest_value(trial, name)
            else:
                value = trial.suggest_categorical(name, dimension)
            if are_settings_valid({**fixed, **settings, name: value}):
                settings[name] = value
        return settings


def are_settings_valid(settings: Settings) -> bool:
    try:
        resolve_config(settings)
    except SettingError:
        return False
    return True


_RECIPE = frozendict(size=100, window=20, negative=30, iter=20, alpha=0.05, recency=1.0, reverse=0.0)
NEXT_ITEM_SPACE = SearchSpace(
    {
        "size": (100, 200, 300),
        "window": Range(5, 30),
        "negative": Range(20, 80),
        "iter": Range(10, 50),
        "alpha": Range(0.025, 0.08),
        "recency": Range(0.4, 2.0),
        "reverse": Range(0.0, 0.4),
        "activation": ("zolu", "sigmoid"),
        "weight_decay": Range(0.015, 0.18),
    },
    (  # the untuned recipe, and then larger models for sparse and for dense logs
        _RECIPE,
        _RECIPE | {"size": 200, "negative": 60, "iter": 25, "recency": 0.7, "reverse": 0.1},
        _RECIPE
        | {"size": 200, "activation": "sigmoid", "recency": 1.3, "reverse": 0.3, "weight_decay": 0.03},
        _RECIPE
        | {
            "size": 300,
            "negative": 60,
            "iter": 30,
            "alpha": 0.04,
            "recency": 0.8,
            "reverse": 0.1,
            "activation": "zolu",
            "weight_decay": 0.11,
        },
    ),
)
TEXT_SPACE = SearchSpace(
    {
        "size": (50, 100, 200, 300),
        "window": Range(2, 20),
        "negative": Range(3, 25),
        "sample": Range(1e-5, 1e-2),
        "iter": Range(3, 40),
        "alpha": Range(0.015, 0.12),
    },
    ({}, {"size": 200, "window": 8, "negative": 10, "sample": 1e-4, "iter": 15, "alpha": 0.05}),
)
