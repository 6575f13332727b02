"""Repeats the OptRank and Zolu papers' experiments. An interrupted reproduction resumes when run again."""

import argparse
import importlib.util
from collections.abc import Sequence
from pathlib import Path

from bench import BenchError
from bench.command_line import ArgumentParser, exit_on_failure, parse_positive_integer
from bench.workspace import Workspace
from reproduce.records import RecordStore
from reproduce.runner import run_pending
from reproduce.schedule import DEFAULT_STAGES, EXTRAS_STAGE, STAGES, schedule_runs
lazy from reproduce.report import write_report


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse_options(arguments)
    with exit_on_failure("reproduce"):
        _run_reproduction(options)


def _parse_options(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = ArgumentParser("reproduce", description=__doc__)
    add = parser.add_argument
    add("data", metavar="DATA", type=Path, nargs="?", help="has wiki-1.txt(.xz) to wiki-4, or text8; eval/")
    add("--quick", action="store_true", help="every table and plot from tiny slices, in a few minutes")
    stages_help = f"{', '.join(STAGES)} (default: all but {EXTRAS_STAGE})"
    add("--only", metavar="STAGE", nargs="+", choices=STAGES, default=DEFAULT_STAGES, help=stages_help)
    add(
        "--threads",
        metavar="N",
        type=parse_positive_integer,
        default=2,
        help="training threads (default: %(default)s)",
    )
    add("--work", metavar="DIR", type=Path, help="for outputs (default: build/reproduce[-quick])")
    add_exclusive = parser.add_mutually_exclusive_group().add_argument
    add_exclusive("--plan", action="store_true", help="run nothing; list the finished and pending runs")
    add_exclusive(
        "--report", action="store_true", help="run nothing; write tables and plots of the finished runs"
    )
    options = parser.parse_args(arguments)
    options.work = options.work or Path("build/reproduce-quick" if options.quick else "build/reproduce")
    if not (options.plan or options.report):
        parser.check_directories(options.data, options.work)
    return options


def _run_reproduction(options: argparse.Namespace) -> None:
    records = RecordStore(options.work, options.quick, options.threads)
    runs = schedule_runs(options.only)
    if options.plan:
        for run, stage in runs.items():
            print(
                f"{'done' if records.get_record(run) else 'pending':<7} {stage:<13} {run.corpus:<10} {run}",
                flush=True,
            )
        return
    if importlib.util.find_spec("matplotlib") is None:  # fail before the runs, not hours later
        raise BenchError("the plots need matplotlib: pip install '.[plot]'")

    failure_count = 0
    if not options.report:
        options.work.mkdir(parents=True, exist_ok=True)
        failure_count = run_pending(runs, Workspace(options.data.resolve(), options.work.resolve()), records)
    elif not records:
        mode = "quick" if options.quick else "full"
        raise BenchError(f"{options.work} contains no {mode} run with --threads {options.threads}")
    print(f"Tables and plots: {write_report(records, options.work)}")
    if failure_count:
        raise BenchError(f"{failure_count} of the runs failed; run the command again to retry them")
