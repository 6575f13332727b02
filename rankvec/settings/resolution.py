"""Resolves the given options into a TrainConfig, once, before the corpus is read."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from rankvec.errors import SettingError
from rankvec.settings.config import CONFIG_OPTIONS, TrainConfig
from rankvec.settings.options import OPTIONS, TrainOptions
lazy from rankvec.display import format_flag, format_flag_name


def create_config(**options: Any) -> TrainConfig:
    """Validates and resolves `options`, which may be the result of `TrainConfig.get_option_values`."""
    return resolve_config(TrainOptions(options, CONFIG_OPTIONS))


def resolve_config(options: Mapping[str, Any], defaults: Mapping[str, Any] = frozendict()) -> TrainConfig:
    """`options` must be validated. `defaults` replace the declared defaults, as for the word2vec launcher.

    A given value takes precedence over an implied one, which takes precedence over `defaults`.
    """
    given = {name: value for name, value in options.items() if name in CONFIG_OPTIONS}
    if given.get("objective") == "wordrank":
        defaults = {name: value for name, value in defaults.items() if CONFIG_OPTIONS[name].used_by_wordrank}
        for name in given:
            if not CONFIG_OPTIONS[name].used_by_wordrank:
                raise SettingError(f"-objective wordrank does not use {format_flag_name(name)}")
    implied = {other: value for name in given for other, value in CONFIG_OPTIONS[name].implies.items()}
    config = _apply_defaults({**defaults, **implied, **given})
    config.check_consistency()
    _check_requirements(options, config)  # first, so that an error names an option that the user gave
    _check_requirements(config.get_option_values(), config)
    return config


def resolve_resume_config(options: Mapping[str, Any], stored: TrainConfig, path: str) -> TrainConfig:
    """A run that resumes the checkpoint `path` keeps every `stored` value except the number of threads."""
    _check_unchanged(options, stored, CONFIG_OPTIONS.keys() - {"threads"}, path)
    config = replace(stored, threads=options.get("threads"))
    _check_requirements({name: options[name] for name in options if name not in CONFIG_OPTIONS}, config)
    return config


def resolve_update_config(options: Mapping[str, Any], stored: TrainConfig, path: str) -> TrainConfig:
    """Combines `options` with the `stored` values of the checkpoint `path`, as each `on_update` states."""
    policies = {
        name: option.on_update(stored, options) if callable(option.on_update) else option.on_update
        for name, option in CONFIG_OPTIONS.items()
    }
    _check_unchanged(options, stored, [name for name, policy in policies.items() if policy == "fixed"], path)
    inherited = {
        name: value
        for name, value in stored.get_option_values().items()
        if value is not None and policies[name] != "reset" and name not in options
    }
    return resolve_config({**options, **inherited})


def _check_requirements(values: Mapping[str, Any], config: TrainConfig) -> None:
    """Raises if `config` does not meet a requirement of an option in `values`, by name."""
    for name, value in values.items():
        option = OPTIONS[name]
        # A default that every method accepts, such as -repeatable 0, requests nothing.
        if value is None or (value == option.default and option.unused_value is None):
            continue
        if requirement := option.find_unmet_requirement(value, config):
            raise SettingError(f"{format_flag(name, value)} needs {requirement.flags}")


def _apply_defaults(values: Mapping[str, Any]) -> TrainConfig:
    missing = {name: option for name, option in CONFIG_OPTIONS.items() if name not in values}
    constants: dict[str, Any] = {
        name: None if callable(option.default) else option.default for name, option in missing.items()
    }
    config = TrainConfig(**values, **constants)
    for name, option in missing.items():
        if callable(option.default):
            config = replace(config, **{name: option.default(config)})
    unused = {name: option.unused_value for name, option in missing.items() if config.is_unused(name)}
    return replace(config, **unused)


def _check_unchanged(
    options: Mapping[str, Any], stored: TrainConfig, names: Collection[str], path: str
) -> None:
    stored_values = stored.get_option_values()
    for name, value in options.items():
        if name in names and value != (stored_value := stored_values[name]):
            stored_flag = (
                f"no {format_flag_name(name)}" if stored_value is None else format_flag(name, stored_value)
            )
            advice = "; -update trains a model further" if name == "iter" else ""
            raise SettingError(
                f"{format_flag(name, value)} conflicts with {path}, "
                f"which was trained with {stored_flag}{advice}"
            )
