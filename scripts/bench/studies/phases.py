"""Times each phase of a run on one thread and on several, and measures the time that is not parallel.

A phase's serial time is that in which fewer than two threads of the multithreaded run are runnable, according
to samples of their states. A thread that waits for the GIL, a lock or the disk is not runnable.
Its undivided time is that of the one-thread run outside the tasks that other threads could take. That work
overlaps with the tasks on a few cores, but no number of cores shortens it.
"""

import marshal
import os
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from bench import MissingDataError
from bench.corpora import prepare_corpus
from bench.flags import Flags, format_arguments
from bench.markdown import format_table_header, format_table_row
from bench.process import run_command
from bench.studies.phase_job import (
    CALLS_PER_CHUNK,
    PID_FILE_NAME,
    SUBWORD_PHASE,
    TRACE_FILE_NAME,
    WORKER_KEY_PREFIX,
)
from bench.suites import SuiteOptions

SAMPLE_INTERVAL_SECONDS = 0.004
PROJECTED_CORE_COUNT = 64

type Interval = tuple[float, float]


@dataclass(frozen=True)
class RunTimes:
    """The counters have the seconds of each phase. `Tracer` defines the intervals."""

    seconds: Counter[str]
    serial_seconds: Counter[str]
    undivided_seconds: Counter[str]
    worker_intervals: list[list[Interval]]
    segment_intervals: list[Interval]
    epoch_count: int


def run_phases_suite(options: SuiteOptions) -> None:
    if not Path("/proc/self/task").is_dir():
        raise MissingDataError("it needs Linux's /proc for the states of threads")
    with options.workspace.create_temporary_directory() as directory:
        if options.quick:
            corpus_path = _write_random_corpus(directory / "corpus.txt")
        else:
            corpus_path = options.corpus_path or prepare_corpus(options.workspace, "wiki-all")
        flags = (
            options.get_run_flags() | options.train_flags | {"-train": str(corpus_path), "-output": "vectors"}
        )
        single, multiple = (_trace_run(each, directory) for each in (flags | {"-threads": "1"}, flags))
        titles = ["Phase", "Seconds on 1 thread", f"On {flags['-threads']}", "Serial", "Undivided"]
        print(format_table_header(titles))
        for phase in single.seconds:
            _print_row(phase, [phase], single, multiple)
        _print_row("Total", list(single.seconds), single, multiple)
        if SUBWORD_PHASE not in single.seconds:
            flags |= {"-subwords": "1", "-iter": "1"}
            runs = (_trace_run(each, directory) for each in (flags | {"-threads": "1"}, flags))
            _print_row(f"{SUBWORD_PHASE}, in another run", [SUBWORD_PHASE], *runs)
    total_seconds = single.seconds.total()
    print(
        f"\nOf the one-thread time, {multiple.serial_seconds.total() / total_seconds:.2%} is serial "
        f"and {single.undivided_seconds.total() / total_seconds:.2%} is undivided."
    )
    if multiple.worker_intervals:
        _print_chunk_overheads(multiple)


def _print_row(title: str, phases: list[str], single: RunTimes, multiple: RunTimes) -> None:
    columns = single.seconds, multiple.seconds, multiple.serial_seconds, single.undivided_seconds
    cells = (f"{sum(seconds[phase] for phase in phases):.2f}" for seconds in columns)
    print(format_table_row([title, *cells]), flush=True)


def _print_chunk_overheads(run: RunTimes) -> None:
    """A worker holds the GIL between its recorded calls. That time includes the recording itself."""
    gaps, idle_times = [], []
    for start, end in run.segment_intervals:
        for intervals in run.worker_intervals:
            if calls := [call for call in intervals if start <= call[0] < end]:
                gaps += [following[0] - previous[1] for previous, following in pairwise(calls)]
                idle_times.append(calls[0][0] - start + end - calls[-1][1])
    calls = [call for intervals in run.worker_intervals for call in intervals]
    chunk_count = len(calls) / CALLS_PER_CHUNK
    chunk_seconds = sum(end - start for start, end in calls) / chunk_count
    idle_seconds = fmean(idle_times) * len(run.segment_intervals) / run.epoch_count
    gap_seconds, chunks_per_epoch = sum(gaps) / chunk_count, chunk_count / run.epoch_count
    print(
        f"An epoch has {chunks_per_epoch:.0f} chunks. Each takes {1e3 * chunk_seconds:.1f} ms without the "
        f"GIL and {1e6 * gap_seconds:.0f} µs with it. A thread is idle for {1e3 * idle_seconds:.1f} ms "
        "of an epoch."
    )
    projected_idle_seconds = chunk_seconds / 2  # the mean wait for the slowest of many threads' last chunks
    projected_epoch_seconds = chunk_seconds * chunks_per_epoch / PROJECTED_CORE_COUNT + projected_idle_seconds
    print(
        f"Projection to {PROJECTED_CORE_COUNT} cores: the GIL is held for at most "
        f"{min(1, PROJECTED_CORE_COUNT * gap_seconds / chunk_seconds):.0%} of an epoch, "
        f"and a thread is idle for {projected_idle_seconds / projected_epoch_seconds:.1%} at its end."
    )


def _trace_run(flags: Flags, directory: Path) -> RunTimes:
    for name in (PID_FILE_NAME, flags["-output"]):  # replacing an output would also time its removal
        (directory / name).unlink(missing_ok=True)
    command = [sys.executable, "-m", "bench.studies.phase_job", *format_arguments(flags)]
    samples = [(start_time := time.monotonic(), 0)]
    with ThreadPoolExecutor(1) as executor:
        job = executor.submit(run_command, command, directory)
        pid = ""
        while not job.done():
            time.sleep(SAMPLE_INTERVAL_SECONDS)
            if pid:
                samples.append((time.monotonic(), _count_runnable_threads(pid)))
            elif (directory / PID_FILE_NAME).exists():
                pid = (directory / PID_FILE_NAME).read_text().strip()
    end_time = start_time + job.result().seconds
    traced_starts, intervals = marshal.loads((directory / TRACE_FILE_NAME).read_bytes())
    phase_starts = [(start_time, "Start-up"), *traced_starts, (end_time, "")]
    parallel_intervals = [(start, end) for (start, _), (end, count) in pairwise(samples) if count >= 2]
    return RunTimes(
        sum_phase_seconds(phase_starts, []),
        sum_phase_seconds(phase_starts, parallel_intervals),
        sum_phase_seconds(phase_starts, intervals["tasks"]),
        [calls for key, calls in intervals.items() if key.startswith(WORKER_KEY_PREFIX)],
        intervals["segments"],
        len(intervals["epoch ends"]),
    )


def sum_phase_seconds(phase_starts: list[tuple[float, str]], excluded: list[Interval]) -> Counter[str]:
    """Returns each phase's time outside the disjoint `excluded` intervals. The last start is the end."""
    seconds: Counter[str] = Counter()
    for (start, phase), (end, _) in pairwise(phase_starts):
        overlaps = (max(0, min(end, last) - max(start, first)) for first, last in excluded)
        seconds[phase] += end - start - sum(overlaps)
    return seconds


def _count_runnable_threads(pid: str) -> int:
    runnable_count = 0
    with suppress(OSError):  # the process has ended
        for thread_id in os.listdir(f"/proc/{pid}/task"):
            with suppress(OSError), open(f"/proc/{pid}/task/{thread_id}/stat", "rb", buffering=0) as stat:
                runnable_count += stat.read(256).rpartition(b") ")[2].startswith(b"R")
    return runnable_count


def _write_random_corpus(path: Path) -> Path:
    generator, words = random.Random(0), [f"word{index}" for index in range(300)]
    path.write_text("".join(" ".join(generator.choices(words, k=10)) + "\n" for _ in range(2000)))
    return path
