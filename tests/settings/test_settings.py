"""The declarations of `train`'s options, and their resolution into a configuration."""

import dataclasses
import itertools
from pathlib import Path

import pytest

from rankvec import SettingError
from rankvec.cli.train import command
from rankvec.settings import (
    CLASSIC_DEFAULTS,
    OPTIONS,
    RunFiles,
    TrainOptions,
    create_config,
    resolve_config,
    resolve_resume_config,
    resolve_update_config,
)

METHODS = [
    {},
    CLASSIC_DEFAULTS,
    {"optimizer": "sgd"},
    {"hs": True, "negative": 0},
    {"objective": "adaptive"},
    {"objective": "wordrank"},
    {"rank_rho": 9.0, "cbow": False},
]


def test_every_declared_option_is_a_flag_with_help():
    help_text = command.get_help(command.context_class(command))
    assert {parameter.name for parameter in command.params} == {*OPTIONS, "train", "debug"}
    assert [name for name in OPTIONS if f"\n  -{name.replace('_', '-')} " not in help_text] == []


def test_options_contain_only_the_given_values():
    options = TrainOptions({"size": 8, "window": None, "log": Path("log")})
    assert options == {"size": 8, "log": "log"}
    files = options.select_files(RunFiles)
    assert (files.log, files.checkpoint, files.distributed) == ("log", None, False)


def test_the_configuration_is_immutable():
    with pytest.raises(dataclasses.FrozenInstanceError):
        create_config().size = 8


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_only_optional_attributes_are_none(options):
    config = create_config(**options)
    for field in dataclasses.fields(config):
        assert getattr(config, field.name) is not None or isinstance(None, field.type), field.name


@pytest.mark.parametrize("options", METHODS, ids=str)
def test_the_stored_values_resolve_to_the_same_configuration(options):
    config = create_config(**options)
    assert create_config(**config.get_option_values()) == config


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (
            {},
            {
                "objective": "optrank",
                "activation": "zolu",
                "vectors": "blend",
                "alpha": 0.05,
                "rank_phi": None,
            },
        ),
        ({"cbow": False}, {"alpha": 0.025}),
        ({"hs": True, "negative": 0}, {"objective": "logistic", "activation": "sigmoid", "power": None}),
        ({"objective": "logistic"}, {"max_trials": None, "epsilon": None, "search": None}),
        ({"objective": "adaptive"}, {"power": 0.005}),
        ({"optimizer": "sgd"}, {"rank_phi": 100, "rank_rho": 99, "vectors": "input"}),
        ({"rank_rho": 9}, {"rank_phi": 10}),
        ({"rank_phi": 10}, {"rank_rho": 9}),
    ],
    ids=str,
)
def test_defaults_follow_from_other_options(options, expected):
    assert create_config(**options).get_option_values().items() >= expected.items()


def test_an_implied_value_replaces_a_default_but_not_a_given_value():
    assert resolve_config({}, CLASSIC_DEFAULTS).objective == "logistic"
    assert resolve_config({"epsilon": 1}, CLASSIC_DEFAULTS).objective == "optrank"
    with pytest.raises(SettingError, match=r"-epsilon 0\.5 needs -objective optrank"):
        resolve_config({"epsilon": 0.5, "objective": "logistic"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"freeze": True}, "-freeze 1 needs -update"),
        ({"output_context": "a"}, "-output-context needs -output"),
        *(
            ({first: "a", second: "b"}, "cannot be combined")
            for first, second in itertools.combinations(["resume", "update", "read_vocab"], 2)
        ),
    ],
    ids=str,
)
def test_invalid_combinations_are_rejected(options, message):
    with pytest.raises(SettingError, match=message):
        TrainOptions(options).check_combinations()


def test_an_update_inherits_resets_or_fixes_each_option():
    stored = create_config(size=8, window=3, iter=9, rank_phi=10)
    config = resolve_update_config({"sample": 0, "rank_rho": 49}, stored, "run")
    assert (config.size, config.window, config.sample, config.iter, config.rank_phi) == (8, 3, 0, 5, 50)
    with pytest.raises(SettingError, match="-size 9 conflicts with run, which was trained with -size 8"):
        resolve_update_config({"size": 9}, stored, "run")


def test_an_update_keeps_the_window_of_learned_context_weights():
    assert resolve_update_config({"window": 2}, create_config(), "run").window == 2
    with pytest.raises(SettingError, match="-window 2 conflicts"):
        resolve_update_config({"window": 2}, create_config(context_weights="learned"), "run")


def test_a_resumed_run_may_change_only_the_threads():
    stored = create_config(objective="logistic", threads=4)
    assert resolve_resume_config({"threads": 1}, stored, "run") == dataclasses.replace(stored, threads=1)
    with pytest.raises(SettingError, match="was trained with no -max-trials"):
        resolve_resume_config({"max_trials": 1}, stored, "run")
