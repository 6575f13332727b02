"""Runs the selected comparison cases, and prints their report."""

import sys
from dataclasses import replace
from pathlib import Path

from bench import BenchError, MissingDataError
from bench.comparison.cases import CASES, GENERALISATION_CASES
from bench.comparison.result_log import read_complete_rounds
from bench.comparison.rounds import run_rounds
from bench.comparison.summary import summarise_rounds
from bench.comparison.table import format_table, list_metrics
from bench.comparison.tools import TOOL_CASES, build_tool_benchmark
from bench.comparison.training import build_training_benchmark
from bench.suites import SuiteOptions
lazy from bench.comparison.plot import write_plot

CASE_NAMES = [*CASES, *TOOL_CASES]
CASE_GROUPS = {"generalisation": [*GENERALISATION_CASES], "tools": [*TOOL_CASES], "all": CASE_NAMES}
RESULT_LOG_NAME = "results.jsonl"
PLOT_NAME = "quality-against-time.png"


def run_cases(case_names: list[str], skipped_rows: list[str], options: SuiteOptions) -> None:
    workspace, work_directory = options.workspace, options.workspace.work_directory
    for name in case_names:
        try:
            if name in TOOL_CASES:
                benchmark = build_tool_benchmark(name, workspace, options.thread_count)
            else:
                benchmark = build_training_benchmark(
                    name, workspace, options.thread_count, options.epoch_count
                )
        except MissingDataError as error:
            print(f"Skipping {name}: {error}", flush=True)
            continue
        benchmark = replace(benchmark, jobs=[job for job in benchmark.jobs if job.row not in skipped_rows])
        run_rounds(benchmark, options.round_count, work_directory, work_directory / RESULT_LOG_NAME)


def print_report(case_names: list[str], work_directory: Path, source_digest: str | None) -> None:
    """Without `source_digest`, each case reports the version that ran last."""
    log_path = work_directory / RESULT_LOG_NAME
    rounds = [runs for runs in read_complete_rounds(log_path) if source_digest in (None, runs[0].source)]
    summaries = summarise_rounds(rounds)
    cases = [case for name in case_names for case in summaries if case.name == name]
    if not cases:
        raise BenchError(f"{log_path} contains no complete round of the selected cases")
    print(f"\n{format_table(cases)}", flush=True)
    if scored_cases := [case for case in cases if list_metrics([case])]:
        write_plot(scored_cases, work_directory / PLOT_NAME)
        print(f"\nPlot: {work_directory / PLOT_NAME}", file=sys.stderr)
