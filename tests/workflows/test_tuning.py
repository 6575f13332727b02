"""`tune` and `tune_settings`. A search here ends by its number of trials, or by a simulated clock."""

import shlex
from types import SimpleNamespace

import click
import numpy as np
import pytest
from support.corpora import generate_topic_lines, write_lines
from support.sequences import generate_chain_lines

import rankvec
from bench.recommend.suite import run_recommend_suite
from bench.suites import SuiteOptions
from bench.workspace import Workspace
from rankvec.cli import train, tune
from rankvec.training.trainer import _EpochLoop
from rankvec.workflows import tuning
from rankvec.workflows.tuning import search

LINES = generate_chain_lines(line_count=200)
FIXED = {"size": 8, "negative": 3, "threads": 1}


@pytest.fixture(autouse=True)
def limit_trials(monkeypatch):
    monkeypatch.setattr(search, "MAX_TRIAL_COUNT", 2)


@pytest.fixture
def clock(monkeypatch):
    """Each epoch takes `epoch_seconds`, and nothing else takes time."""
    clock = SimpleNamespace(seconds=0.0, epoch_seconds=1.0, on_epoch=lambda: None)
    finish_epoch = _EpochLoop._finish_epoch

    def finish_timed_epoch(loop):
        clock.seconds += clock.epoch_seconds
        clock.on_epoch()
        finish_epoch(loop)

    monkeypatch.setattr(_EpochLoop, "_finish_epoch", finish_timed_epoch)
    for module in (tuning, search):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    return clock


def test_the_printed_command_reproduces_the_model(working_directory, capsys):
    write_lines(working_directory / "my lines", LINES)
    arguments = [
        "-train",
        "my lines",
        "-metric",
        "next-item",
        "-size",
        "8",
        "-threads",
        "1",
        "-output",
        "out",
    ]
    tune.command.main([*arguments, "-save-model", "shop.model"], standalone_mode=False)
    *_, tuned_row, popular_row, command = capsys.readouterr().out.splitlines()
    assert float(tuned_row.split()[1]) > 0.9 > 0.4 > float(popular_row.split()[2])
    vectors = (working_directory / "out").read_bytes()
    assert rankvec.load("shop.model").counts[1:].sum() == 1200
    (working_directory / "out").unlink()
    train.command.main(shlex.split(command)[2:], standalone_mode=False)
    assert (working_directory / "out").read_bytes() == vectors


@pytest.mark.parametrize(
    ("name", "message"), [("x.model", "use -save-model"), ("x.npy", "the format numpy, but tune")]
)
def test_an_output_with_the_suffix_of_another_format_is_refused(working_directory, name, message):
    arguments = f"-train {write_lines(working_directory / 'lines', LINES)} -metric next-item -output {name}"
    with pytest.raises(rankvec.SettingError, match=message):
        tune.command.main(arguments.split(), standalone_mode=False)
    assert not (working_directory / name).exists()


@pytest.mark.parametrize(("module", "has_search"), [(tune, True), (train, False)], ids=["tune", "train"])
def test_the_help_lists_only_the_topics_that_have_flags(module, has_search):
    help_text = module.command.get_help(click.Context(module.command))
    assert ("Search:" in help_text, "Long runs:" in help_text) == (has_search, not has_search)


def test_no_trial_sees_a_last_item():
    result = rankvec.tune_settings([[*line, "last"] for line in LINES], **FIXED, iter=3)
    assert result.scores["hit_rate_at_10"] == result.baseline_scores["hit_rate_at_10"] == 0
    assert result.is_final
    assert "last" in dict(result.model.recommend_items(LINES[:1])[0])


def test_items_that_only_end_lines_do_not_displace_trained_items():
    lines = generate_topic_lines(10, 20, line_count=1000, line_length=5)
    lines += [["t0w0", "t0w1", f"last{index}"] for index in range(30)]
    result = rankvec.tune_settings(lines, size=8, negative=8, activation="sigmoid", iter=3, threads=1)
    assert result.scores["hit_rate_at_10"] > 0.1


def test_repeated_last_items_count_only_with_include_seen(caplog):
    lines = [["a", "b", f"i{index % 30}", "a"] for index in range(60)]
    assert rankvec.tune_settings(lines, **FIXED, iter=1).baseline_scores["ndcg_at_10"] == 0
    assert "100% of the lines" in caplog.text
    assert rankvec.tune_settings(lines, include_seen=True, **FIXED, iter=1).baseline_scores["ndcg_at_10"] == 1


@pytest.mark.parametrize("time_budget", [4, 60, 250])
def test_the_search_and_the_final_training_fit_the_budget(monkeypatch, clock, time_budget):
    monkeypatch.setattr(search, "MAX_TRIAL_COUNT", 100)
    result = rankvec.tune_settings(LINES, time_budget=time_budget, **FIXED)
    assert 0.7 * time_budget <= clock.seconds <= time_budget
    assert result.is_final
    assert result.model.settings["iter"] == result.settings["iter"]


def test_a_budget_below_the_given_epochs_is_refused(clock):
    with pytest.raises(rankvec.RankvecError, match="-time-budget is too short"):
        rankvec.tune_settings(LINES, time_budget=8, **FIXED, iter=5)


def test_poor_trials_stop_early(monkeypatch, capsys):
    monkeypatch.setattr(search, "MAX_TRIAL_COUNT", 12)
    rankvec.tune_settings(generate_topic_lines(line_count=200), **FIXED, iter=3, progress=True)
    assert "stopped, as it scores poorly" in capsys.readouterr().err


def test_failures_after_the_first_trial_keep_its_model(clock, caplog):
    def fail_after_first_trial():
        if clock.seconds > 3:
            raise rankvec.RankvecError("too little memory")

    clock.on_epoch = fail_after_first_trial
    result = rankvec.tune_settings(LINES, **FIXED, iter=3)
    assert (result.trial_count, result.is_final, result.model.settings["recency"]) == (2, False, 1)
    assert "training failed (too little memory)" in caplog.text


def test_an_interrupt_keeps_the_best_trial(clock, working_directory, capsys):
    def interrupt_second_trial():
        if clock.seconds == 4:
            raise KeyboardInterrupt

    clock.on_epoch = interrupt_second_trial
    arguments = (
        f"-train {write_lines(working_directory / 'lines', LINES)} -metric next-item -iter 3 -save-model m"
    )
    with pytest.raises(KeyboardInterrupt), tune.command.make_context("tune", arguments.split()) as context:
        tune.command.invoke(context)
    assert "rankvec train" in capsys.readouterr().out
    assert rankvec.load("m").settings["negative"] == 30


@pytest.mark.parametrize("flags", [{"cbow": False}, {"window": 0}, {"context": "both"}], ids=str)
def test_the_search_omits_settings_that_the_method_does_not_use(flags):
    result = rankvec.tune_settings(LINES, **FIXED | flags, iter=2)
    assert "recency" not in result.settings
    assert result.model.settings["power"] == result.model.settings["sample"] == 0


def test_the_metrics_for_text(tmp_path):
    lines = generate_topic_lines(4, 10, line_count=400)
    pairs = np.random.default_rng(0).integers(4, size=(40, 2))
    rows = [f"t{a}w{index % 5} t{b}w{5 + index // 8} {int(a == b)}\n" for index, (a, b) in enumerate(pairs)]
    (tmp_path / "pairs.txt").write_text("".join(rows))
    assert rankvec.tune_settings(lines, tmp_path / "pairs.txt", **FIXED, sample=0).scores["similarity"] > 0.5
    result = rankvec.tune_settings(lines, "holdout", **FIXED, holdout=0.3, sample=0)
    assert result.scores["hit_rate_at_10"] > 0.5
    assert "holdout" not in result.settings


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"metric": "next_item"}, "-metric must be"),
        ({"time_budget": float("nan")}, "-time-budget must be"),
        ({"metric": "holdout", "include_seen": True}, "-include-seen 1 needs"),
        ({"holdout": 0.1}, "-holdout needs"),
        ({"negative": 0, "hs": True}, "-negative above 0"),
        ({"corpus": [["a", "b"], ["b", "a"]]}, "three or more"),
    ],
    ids=str,
)
def test_invalid_arguments_are_named(arguments, message):
    with pytest.raises(rankvec.RankvecError, match=message):
        rankvec.tune_settings(**{"corpus": LINES} | arguments)


def test_the_quick_suite_scores_the_recipe_and_skips_a_missing_peer(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("RANKVEC_PEER_PYTHON", str(tmp_path / "missing"))
    rows = ["beauty recipe", "beauty ease"]
    run_recommend_suite(SuiteOptions(Workspace(None, tmp_path), 1, 1, row_patterns=rows, quick=True))
    output = capsys.readouterr()
    (row,) = output.out.splitlines()[2:]
    assert float(row.split(" | ")[3].removesuffix("%")) > 90
    assert "Skipping the peer's ease job" in output.err
