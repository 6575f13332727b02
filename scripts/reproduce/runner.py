"""Trains, scores and records the runs that have no record yet."""

import json
import os
import shlex
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bench import BenchError, MissingDataError, process
from bench.flags import format_arguments
from bench.source import compute_source_digest
from bench.workspace import Workspace
from reproduce.corpora import prepare_corpus
from reproduce.records import Record, RecordStore
from reproduce.runs import Run
from reproduce.scoring import Scorer


def run_pending(runs: Mapping[Run, str], workspace: Workspace, records: RecordStore) -> int:
    """Returns the number of failed runs. They get no record, so the next invocation retries them."""
    scorer = Scorer(workspace.find_questions())
    skipped_corpora: set[str] = set()
    failure_count = 0
    for number, (scheduled_run, stage) in enumerate(runs.items(), 1):
        run = records.resolve_rate(scheduled_run)
        if run is None or records.get_record(run) or run.corpus in skipped_corpora:
            continue
        try:
            corpus = _prepare_checked_corpus(run.corpus, workspace, records)
        except MissingDataError as error:
            if run.corpus in ("main", "slice"):
                raise
            print(f"Skipping the {run.corpus} corpus: {error}", flush=True)
            skipped_corpora.add(run.corpus)
            continue
        print(f"[{number}/{len(runs)}] {stage}, {corpus.name}: {run}", flush=True)
        try:
            record = _train_and_score(run, corpus, records.thread_count, scorer)
        except BenchError as error:
            print(f"    failed: {error}", flush=True)
            failure_count += 1
            continue
        records.add_record(run, record)
        print(f"    {_format_result(record)}", flush=True)
    return failure_count


def _prepare_checked_corpus(corpus: str, workspace: Workspace, records: RecordStore) -> Path:
    name = prepare_corpus(workspace, corpus, records.quick)
    if (existing_record := records.find_corpus_record(corpus)) and existing_record.corpus_file != name:
        raise BenchError(
            f"{workspace.work_directory} contains runs on {existing_record.corpus_file}, not {name}; "
            "use another --work"
        )
    return workspace.work_directory / name


def _train_and_score(run: Run, corpus: Path, thread_count: int, scorer: Scorer) -> Record:
    command = ["rankvec", "train", "-train", corpus.name, *format_arguments(run.flags)]
    command += ["-threads", str(thread_count)]
    record = Record(
        command=shlex.join(command),
        corpus_file=corpus.name,
        corpus_bytes=corpus.stat().st_size,
        source=compute_source_digest(),
    )
    with tempfile.TemporaryDirectory(prefix="output-", dir=corpus.parent) as directory:
        words_path, log_path = Path(directory, "words.bin"), Path(directory, "log.jsonl")
        contexts_path = Path(directory, "contexts.bin") if run.is_wordrank else None
        command += ["-binary", "1", "-output", str(words_path)]
        command += ["-output-context", str(contexts_path)] if contexts_path else ["-log", str(log_path)]
        cpu_before = _get_child_cpu_seconds()
        try:
            result = process.run_command(command, corpus.parent)
        except BenchError as error:
            if "training diverged" not in str(error):
                raise
            return replace(record, diverged=True)  # a valid result, which a sweep ranks last
        epochs = [] if contexts_path else [json.loads(line) for line in log_path.read_bytes().splitlines()]
        return replace(
            record,
            seconds=result.seconds,
            cpu_seconds=_get_child_cpu_seconds() - cpu_before,
            trials=[epoch["trials"] for epoch in epochs if epoch["trials"] is not None],
            **scorer.score_vectors(words_path, contexts_path),
        )


def _get_child_cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _format_result(record: Record) -> str:
    if record.diverged:
        return "diverged"
    scores = {"analogy": record.analogy, "similarity": record.similarity}
    fields = [f"{name} {value:.3f}" for name, value in scores.items() if value is not None]
    return ", ".join([f"{record.seconds:.1f} s", *fields])
