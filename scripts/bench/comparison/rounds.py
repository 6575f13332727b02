"""Runs the rounds of a benchmark that the result log does not contain yet."""

import uuid
from collections import Counter
from pathlib import Path

from bench.comparison import result_log
from bench.comparison.peer_benchmark import OUTPUT_STEM, Job, PeerBenchmark
from bench.process import run_command
from bench.source import compute_source_digest


def run_rounds(benchmark: PeerBenchmark, round_count: int, work_directory: Path, log_path: Path) -> None:
    """gensim runs in every round, so that each ratio compares adjacent runs."""
    while pending_jobs := _list_pending_jobs(benchmark, round_count, log_path):
        round_id = uuid.uuid4().hex[:12]
        for job in [benchmark.peer_job, *pending_jobs]:
            _remove_outputs(work_directory)
            result = run_command(job.command, work_directory, job.environment, job.stdin_path)
            record = result_log.RunRecord(
                case=benchmark.case,
                corpus=benchmark.corpus,
                threads=benchmark.thread_count,
                epochs=job.epoch_count,
                row=job.row,
                command=job.description,
                round_id=round_id,
                runs_in_round=1 + len(pending_jobs),
                seconds=float(result.stdout) if job.is_self_timed else result.seconds,
                peak_mb=result.peak_mb,
                scores=job.compute_scores(),
                source=compute_source_digest(),
            )
            result_log.append_record(log_path, record)
            scores = [f"{name} {value:.3f}" for name, value in record.scores.items() if value is not None]
            fields = [f"{record.seconds:.2f} s", f"{record.peak_mb:.0f} MB", *scores]
            print(f"{benchmark.case} / {job.row}: {', '.join(fields)}", flush=True)


def _remove_outputs(work_directory: Path) -> None:
    """Replacing the previous run's outputs must not be timed."""
    for path in [work_directory / OUTPUT_STEM, *work_directory.glob(f"{OUTPUT_STEM}.*")]:
        path.unlink(missing_ok=True)


def _list_pending_jobs(benchmark: PeerBenchmark, round_count: int, log_path: Path) -> list[Job]:
    run_counts = Counter(
        (record.row, record.command)
        for peer_record, *records in result_log.read_complete_rounds(log_path)
        if (peer_record.case, peer_record.command, peer_record.source)
        == (benchmark.case, benchmark.peer_job.description, compute_source_digest())
        for record in records
    )
    return [
        job
        for job in benchmark.jobs
        if run_counts[job.row, job.description] < min(round_count, job.max_round_count or round_count)
    ]
