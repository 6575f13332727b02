"""`rankvec tune`. It takes every setting of `train`, and the search keeps the given ones."""

import os
import time
from typing import Any
lazy import shlex

import click

from rankvec.cli.blas import limit_blas_threads
from rankvec.cli.flags import Switch
from rankvec.cli.train_flags import TopicFlag, TrainCommand, create_train_flags
from rankvec.errors import SettingError
from rankvec.io.location import redact_url
from rankvec.resources import get_usable_threads
from rankvec.settings import CONFIG_OPTIONS, OutputFiles, RunFiles, TrainOptions
lazy from rankvec.formats.vector_writer import write_vectors
lazy from rankvec.io.inputs import check_one_reads_stdin
lazy from rankvec.io.output_checks import can_print_to_stdout, check_overwrites
lazy from rankvec.io.outputs import OutputGroup
lazy from rankvec.runner.paths import ModelFileLocks, check_paths
lazy from rankvec.runner.results import warn_about_outputs
lazy from rankvec.tasks.conversion import check_suffix_format, select_format
lazy from rankvec.workflows.tuning import TuneResult, run_tuning
lazy from rankvec.workflows.tuning.search import format_flags

OUTPUT_NAMES = ("output", "binary", "save_model")
SCORE_TITLES = {"hit_rate_at_10": "Hit rate at 10", "ndcg_at_10": "NDCG at 10", "mean_reciprocal_rank": "MRR"}
HELP = """Search for the best training settings.

Prints the winner's scores and a `train` command that reproduces it, and trains it for -save-model or -output.
Any setting that you give keeps its value. Ctrl-C ends the search, and keeps the best trial so far.
"""


def _create_flags() -> list[click.Parameter]:
    names = {"train", "debug", *OUTPUT_NAMES, *CONFIG_OPTIONS} - {"freeze"}
    metric_help = (
        "next-item ranks each line's last item, holdout the words of held-out lines; or a set's path."
    )
    budget_help = "The limit on the whole run, including the final training."
    seen_help = "With next-item, 1 also ranks the items that are in the history."
    return [
        TopicFlag("Search", "metric", metric_help, "NAME|SET", required=True),
        TopicFlag("Search", "time_budget", budget_help, "SECONDS", default=180.0, show_default=True),
        TopicFlag("Search", "include_seen", seen_help, "0|1", type=Switch(), default=0, show_default=True),
        *(flag for flag in create_train_flags({}) if flag.name in names),
    ]


def _run_command(
    train: str, metric: str, time_budget: float, include_seen: bool, debug: int, **flags: Any
) -> None:
    start_time = time.monotonic()
    limit_blas_threads()
    output_options = TrainOptions({name: flags.pop(name) for name in OUTPUT_NAMES})
    options, outputs = TrainOptions(flags), output_options.select_files(OutputFiles)
    files = options.select_files(RunFiles)
    check_one_reads_stdin([("-train", train), ("-metric", metric)])
    if outputs.output is not None:
        if select_format(outputs.output) == "model":
            raise SettingError("-output writes a vector file, not a .model file; use -save-model")
        check_suffix_format(outputs.output, "tune", ["word2vec"])
    check_paths(files, outputs, train)
    if metric not in ("next-item", "holdout"):
        check_overwrites(outputs.paths, [metric])
    if outputs.output is not None:
        warn_about_outputs(outputs, files, needs_training=True, needs_binary=False)
    with ModelFileLocks() as locks:
        locks.lock_file(outputs.save_model)
        needs_model = any(outputs.paths)
        result = run_tuning(train, metric, time_budget, options, include_seen, debug, start_time, needs_model)
        settings = {"train": train, **result.settings, **output_options}
        arguments = [redact_url(argument) for argument in format_flags(settings)]
        report = f"{_format_scores(result)}\n{shlex.join(['rankvec', 'train', *arguments])}"
        model = result.model
        try:
            with OutputGroup() as group:
                if outputs.save_model is not None:
                    group.write_output(outputs.save_model, model.write_model)
                if outputs.output is not None:
                    thread_count = get_usable_threads(options.get("threads"))
                    group.write_output(
                        outputs.output, write_vectors, model.words, model.matrix, outputs.binary, thread_count
                    )
        finally:  # a failed write does not lose the result of the search
            click.echo(os.fsencode(report), err=not can_print_to_stdout(outputs.paths))
    if result.interruption:
        raise result.interruption


def _format_scores(result: TuneResult) -> str:
    titles = [SCORE_TITLES.get(name, name.capitalize()) for name in result.scores]
    lines = [
        f"The best trial of {result.trial_count}, on {result.scored_data} not used to select it:",
        " " * 12 + "".join(f"  {title:>14}" for title in titles),
    ]
    for name, scores in (("tuned", result.scores), (result.baseline_name, result.baseline_scores)):
        lines.append(f"{name:12}" + "".join(f"  {score:14.4f}" for score in scores.values()))
    return "\n".join(lines)


command = TrainCommand("tune", callback=_run_command, params=_create_flags(), help=HELP)
