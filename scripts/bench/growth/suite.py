"""Runs each job at each input size, and prints its seconds, CPU seconds and peak memory.

A short job runs --rounds times, and reports its low median run. A command is timed as a whole process, and a
Python call inside its process; peak memory is always the process's.
"""

import os
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from bench import BenchError
from bench.corpora import prepare_corpus
from bench.growth.inputs import INPUT_SIZES, QUICK_INPUT_SIZES, Inputs
from bench.growth.jobs import COMMANDS, PYTHON_CALLS
from bench.markdown import format_table_header, format_table_row
from bench.process import ProcessResult, run_command
from bench.suites import SuiteOptions

TIME_BUDGET_SECONDS, QUICK_TIME_BUDGET_SECONDS = 20, 3  # of `tune`
MAX_REPEATED_SECONDS = 1  # a job is not repeated after its runs have taken this long
UNITS = ("s", "CPU s", "MB")
PYTHON_PROGRAM = """
import time, rankvec
{setup}
start_time, start_cpu_time = time.perf_counter(), time.process_time()
{statement}
print(time.perf_counter() - start_time, time.process_time() - start_cpu_time)
"""


def run_growth_suite(options: SuiteOptions) -> None:
    job_names = options.select_rows(COMMANDS | PYTHON_CALLS)
    corpus_path = options.corpus_path or prepare_corpus(
        options.workspace, "megabyte" if options.quick else "wiki-all"
    )
    inputs_by_title = {}
    for title, size in (QUICK_INPUT_SIZES if options.quick else INPUT_SIZES).items():
        directory = options.workspace.work_directory / f"growth-{corpus_path.stem}-{size.row_count}"
        directory.mkdir(exist_ok=True)
        run_command(["rankvec", "launchers", "."], directory)
        workspace = replace(options.workspace, work_directory=directory)
        inputs_by_title[title] = Inputs(workspace, corpus_path, size)
    print(format_table_header(["Job", *(f"{title}, {unit}" for title in inputs_by_title for unit in UNITS)]))
    notes, failure_count = [], 0
    for job_name in job_names:
        cells = [job_name]
        for title, inputs in inputs_by_title.items():
            program = _format_program(job_name, options)
            inputs.prepare_files(program)
            try:
                result = _measure_median_run(job_name, program, inputs.directory, options)
            except BenchError as error:  # such as a time budget that is too short at this size
                cells += ["failed"] * len(UNITS)
                failure_count += 1
                notes.append(f"{job_name}, {title}: {error}")
                continue
            cells += f"{result.seconds:.2f}", f"{result.cpu_seconds:.2f}", f"{result.peak_mb:.0f}"
            if match := re.search(r"The best trial of (\d+)", result.stdout):
                overrun = result.seconds - _get_time_budget(options)
                notes.append(f"{job_name}, {title}: {match[1]} trials, {overrun:+.1f} s against the budget")
        print(format_table_row(cells), flush=True)
    print("".join(f"\n- {note}" for note in notes))
    if failure_count:
        raise BenchError(f"{failure_count} of {len(job_names) * len(inputs_by_title)} runs failed")


def _get_time_budget(options: SuiteOptions) -> int:
    return QUICK_TIME_BUDGET_SECONDS if options.quick else TIME_BUDGET_SECONDS


def _format_program(job_name: str, options: SuiteOptions) -> str:
    """Returns the job's command line or Python source."""
    template = COMMANDS.get(job_name) or PYTHON_PROGRAM.format_map(PYTHON_CALLS[job_name]._asdict())
    return template.format(
        epoch_count=options.epoch_count or 1,
        thread_count=options.thread_count,
        time_budget=_get_time_budget(options),
    )


def _measure_median_run(job_name: str, program: str, directory: Path, options: SuiteOptions) -> ProcessResult:
    run_job = _run_command_line if job_name in COMMANDS else _run_python_program
    results: list[ProcessResult] = []
    for _ in range(1 if options.quick else options.round_count):
        try:
            results.append(run_job(program, directory))
        finally:
            for path in directory.glob("out*"):  # replacing an output must not be timed
                path.unlink()
        if sum(result.seconds for result in results) > MAX_REPEATED_SECONDS:
            break
    return sorted(results, key=lambda result: result.seconds)[(len(results) - 1) // 2]


def _run_command_line(command_line: str, directory: Path) -> ProcessResult:
    command, _, stdin_path = command_line.partition(" < ")
    return run_command(shlex.split(command), directory, stdin_path=stdin_path or os.devnull)


def _run_python_program(source: str, directory: Path) -> ProcessResult:
    result = run_command([sys.executable, "-c", source], directory)
    seconds, cpu_seconds = map(float, result.stdout.split()[-2:])
    return replace(result, seconds=seconds, cpu_seconds=cpu_seconds)
