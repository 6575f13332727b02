"""The comparison cases for counting, file I/O, phrases, evaluation, queries and the Python API."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

lazy import numpy as np

from bench.comparison.peer_benchmark import OUTPUT_STEM, PEER_NAME, Job, PeerBenchmark
from bench.corpora import prepare_item_corpus, prepare_main_corpus
from bench.process import run_command
from bench.scores import compute_word_scores
from bench.workspace import Workspace
lazy from rankvec import Vectors

VECTOR_SIZE = 300
GENERATED_ROW_COUNT = 1_000_000
JobPair = tuple[str, Job, Job]  # the input's name, gensim's job and rankvec's


def build_tool_benchmark(name: str, workspace: Workspace, thread_count: int) -> PeerBenchmark:
    input_name, peer_job, job = TOOL_CASES[name](workspace)
    if name == "from-lists":  # the only case that trains
        peer_job, job = (
            replace(original, command=[*original.command, str(thread_count)]) for original in (peer_job, job)
        )
    return PeerBenchmark(name, input_name, peer_job, [job])


def _build_self_timed_jobs(job_name: str, input_name: str, *arguments: str) -> JobPair:
    command = [job_name, input_name, *arguments]
    peer_job = Job(PEER_NAME, [PEER_NAME, *command], is_self_timed=True)
    return input_name, peer_job, Job("rankvec", ["rankvec-job", *command], is_self_timed=True)


def _build_write_jobs(file_format: str, workspace: Workspace) -> JobPair:
    return _build_self_timed_jobs("write", _prepare_vectors(workspace, "binary"), file_format, OUTPUT_STEM)


def _build_load_jobs(file_format: str, workspace: Workspace) -> JobPair:
    return _build_self_timed_jobs("load", _prepare_vectors(workspace, file_format), file_format)


def _build_large_count_jobs(workspace: Workspace) -> JobPair:
    """Timed as whole processes, so that time and peak memory cover the same work."""
    corpus = prepare_item_corpus(workspace)
    peer_job = Job(PEER_NAME, [PEER_NAME, "count", corpus])
    return corpus, peer_job, Job("rankvec", ["rankvec", "train", "-train", corpus])


def _build_from_lists_jobs(workspace: Workspace) -> JobPair:
    """The Python API with no settings, from a list of lists that is already in memory."""
    corpus, *jobs = _build_self_timed_jobs("from_lists", prepare_main_corpus(workspace), OUTPUT_STEM)
    compute_scores = partial(
        compute_word_scores, workspace.find_questions(), workspace.work_directory / OUTPUT_STEM
    )
    peer_job, job = (replace(original, compute_scores=compute_scores) for original in jobs)
    return corpus, peer_job, job


def _build_phrases_jobs(workspace: Workspace) -> JobPair:
    corpus = prepare_main_corpus(workspace)
    peer_job = Job(PEER_NAME, [PEER_NAME, "phrases", corpus, OUTPUT_STEM])
    return corpus, peer_job, Job("rankvec", ["rankvec", "phrases", "-train", corpus, "-output", OUTPUT_STEM])


def _build_analogy_jobs(tool: str, workspace: Workspace) -> JobPair:
    questions_path = str(workspace.find_questions())
    vectors = _prepare_vectors(workspace, "binary")
    peer_job = Job(PEER_NAME, [PEER_NAME, "analogies", vectors, questions_path])
    if tool == "accuracy":
        return vectors, peer_job, Job("rankvec", ["rankvec", tool, vectors], stdin_path=questions_path)
    return vectors, peer_job, Job("rankvec", ["rankvec", tool, vectors, questions_path])


def _build_distance_jobs(workspace: Workspace) -> JobPair:
    vectors = workspace.ensure_file(
        f"random-{GENERATED_ROW_COUNT}x{VECTOR_SIZE}.bin", _write_random_vectors, GENERATED_ROW_COUNT
    )
    word = f"w{GENERATED_ROW_COUNT // 2}"
    query_name = workspace.ensure_file(f"{word}.txt", Path.write_text, f"{word}\n")
    peer_job = Job(PEER_NAME, [PEER_NAME, "nearest", vectors, word])
    return vectors, peer_job, Job("rankvec", ["rankvec", "distance", vectors], stdin_path=query_name)


def _prepare_vectors(workspace: Workspace, file_format: str) -> str:
    corpus = prepare_main_corpus(workspace)
    binary_name = workspace.ensure_file(f"{Path(corpus).stem}-{VECTOR_SIZE}.bin", _train_one_epoch, corpus)
    if file_format == "binary":
        return binary_name
    return workspace.ensure_file(f"{Path(binary_name).stem}.txt", _convert_to_text, binary_name)


def _train_one_epoch(output_path: Path, corpus: str) -> None:
    flags = ["-size", str(VECTOR_SIZE), "-iter", "1", "-binary", "1"]
    run_command(
        ["rankvec", "train", "-train", corpus, "-output", output_path.name, *flags], output_path.parent
    )


def _convert_to_text(output_path: Path, binary_name: str) -> None:
    run_command(["rankvec", "convert", binary_name, output_path.name, "-binary", "0"], output_path.parent)


def _write_random_vectors(output_path: Path, row_count: int) -> None:
    matrix = np.random.default_rng(1).standard_normal((row_count, VECTOR_SIZE), np.float32)
    Vectors([f"w{row}" for row in range(row_count)], matrix).save(output_path, binary=True)


TOOL_CASES: dict[str, Callable[[Workspace], JobPair]] = {
    "count": lambda workspace: _build_self_timed_jobs("count", prepare_main_corpus(workspace)),
    "count-20m": _build_large_count_jobs,
    "from-lists": _build_from_lists_jobs,
    "write-binary": partial(_build_write_jobs, "binary"),
    "write-text": partial(_build_write_jobs, "text"),
    "load-binary": partial(_build_load_jobs, "binary"),
    "load-text": partial(_build_load_jobs, "text"),
    "phrases": _build_phrases_jobs,
    "eval": partial(_build_analogy_jobs, "eval"),
    "accuracy": partial(_build_analogy_jobs, "accuracy"),
    "distance": _build_distance_jobs,
}
