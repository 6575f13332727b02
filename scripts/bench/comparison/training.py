"""Builds the jobs of a training case."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench.comparison.cases import CASES, Row
from bench.comparison.peer_benchmark import OUTPUT_STEM, PEER_NAME, Job, PeerBenchmark
from bench.corpora import CORPORA, prepare_corpus
from bench.flags import Flags, add_word2vec_defaults, format_arguments, format_fasttext_arguments, parse_flags
from bench.scores import Scores, compute_basket_scores, compute_word_scores
from bench.workspace import Workspace


def build_training_benchmark(
    name: str, workspace: Workspace, thread_count: int, epoch_count: int | None
) -> PeerBenchmark:
    case = CASES[name]
    if case.corpus == "baskets":
        compute_scores = partial(compute_basket_scores, prepare_corpus(workspace, "all-baskets"))
    else:
        compute_scores = partial(compute_word_scores, workspace.find_questions())
    corpus = CORPORA[case.corpus](workspace)
    jobs = []
    for row in [Row(PEER_NAME, program=PEER_NAME), *case.rows]:
        if row.program == "fasttext" and not shutil.which(row.program):
            print(f"Skipping {name} / {row.name}: {row.program} is not installed")
            continue
        flags = parse_flags(f"-train {corpus} -threads {thread_count} {case.flags} {row.flags}")
        if epoch_count:
            flags["-iter"] = str(epoch_count)
        jobs.append(_build_job(row, flags, compute_scores, workspace.work_directory))
    return PeerBenchmark(name, corpus, jobs[0], jobs[1:], thread_count)


def _build_job(row: Row, flags: Flags, compute_scores: Callable[[Path], Scores], work_directory: Path) -> Job:
    vectors_name = f"{OUTPUT_STEM}.bin"
    if row.program == "fasttext":
        vectors_name = f"{OUTPUT_STEM}.vec"
        arguments = [*format_fasttext_arguments(flags), "-output", OUTPUT_STEM]
    elif row.program == PEER_NAME:
        arguments = ["train", vectors_name, *format_arguments(add_word2vec_defaults(flags))]
    else:
        arguments = ["train", *format_arguments(flags), "-output", vectors_name, "-binary", "1"]
    return Job(
        row.name,
        [row.program, *arguments],
        row.environment,
        compute_scores=partial(compute_scores, work_directory / vectors_name),
        max_round_count=row.max_round_count,
        epoch_count=int(add_word2vec_defaults(flags)["-iter"]),
    )
