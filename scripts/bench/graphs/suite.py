"""Times the path from an edge list to a vector file and scores the vectors, then times walks at scale.

Rows alternate for --rounds rounds. Each reports its median time and mean score, and its highest peak memory,
which for rankvec's pipeline is that of its larger process.
"""

import os
import shlex
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from bench import MissingDataError
from bench.flags import format_arguments, parse_flags
from bench.graphs.data import compute_micro_f1, decompress_file, write_edges, write_labels
from bench.markdown import format_table_header, format_table_row
from bench.process import ProcessResult, call_in_subprocess, run_command
from bench.suites import SuiteOptions

# PecanPy needs NumPy 1, so it cannot share gensim's environment.
PECANPY_PYTHON_VARIABLE = "RANKVEC_PECANPY_PYTHON"
PECANPY = "PecanPy"
# The flags of `walks` and of `train`. The first are PecanPy's defaults, whose walk length of 80 counts edges.
RANKVEC_FLAGS = {
    "same settings": (
        "-length 81 -count 10",
        "-min-count 1 -window 10 -iter 1 -size 128 -negative 5 -cbow 0 -objective logistic",
    ),
    "recipe": ("", "-min-count 1 -cbow 0 -objective logistic -iter 1"),
}
# Each case has a graph, p and q.
CASES = {
    "cora": ("cora", "1", "1"),
    "cora node2vec": ("cora", "0.5", "2"),
    "facebook-pages": ("facebook-pages", "1", "1"),
}
LARGE_GRAPH_FLAGS = {"large uniform": "", "large weighted node2vec": "-weighted 1 -p 0.5 -q 2"}
LARGE_GRAPH_SIZE, QUICK_GRAPH_SIZE = (1_000_000, 20_000_000), (200, 1000)  # nodes and edges


def run_graphs_suite(options: SuiteOptions) -> None:
    tools = [PECANPY, *RANKVEC_FLAGS]
    names = [f"{case}, {tool}" for case in CASES for tool in tools]
    selected_names = options.select_rows(dict.fromkeys([*names, *LARGE_GRAPH_FLAGS]))
    if not os.environ.get(PECANPY_PYTHON_VARIABLE):
        print(f"Skipping PecanPy: set {PECANPY_PYTHON_VARIABLE} to a Python that has it", file=sys.stderr)
        tools.remove(PECANPY)
    print(format_table_header(["Row", "Seconds", "Peak MB", "Speed / PecanPy", "Micro-F1"]), flush=True)
    for case in CASES:
        if selected_tools := [tool for tool in tools if f"{case}, {tool}" in selected_names]:
            try:
                _run_case(case, selected_tools, options)
            except MissingDataError as error:
                print(f"Skipping {case}: {error}", file=sys.stderr)
    for name in LARGE_GRAPH_FLAGS:
        if name in selected_names:
            _run_large_graph(name, options)


def _run_case(case: str, tools: list[str], options: SuiteOptions) -> None:
    graph, p, q = CASES[case]
    edges_path, labels_path = _prepare_graph(graph, options)
    results, scores = defaultdict(list), defaultdict(list)
    with options.workspace.create_temporary_directory() as directory:
        for seed in range(1, options.round_count + 1):
            for tool in tools:
                command = _build_command(tool, str(edges_path), p, q, str(seed), options)
                results[tool].append(
                    run_command(command, directory, {"PYTHONPATH": ""} if tool == PECANPY else {})
                )
                scores[tool].append(call_in_subprocess(compute_micro_f1, directory / "nodes", labels_path))
    seconds = {tool: median(result.seconds for result in results[tool]) for tool in tools}
    for tool in tools:
        speed = f"{seconds[PECANPY] / seconds[tool]:.1f}×" if PECANPY in tools else ""
        _print_row(f"{case}, {tool}", results[tool], speed, f"{fmean(scores[tool]):.3f}")


def _prepare_graph(graph: str, options: SuiteOptions) -> list[Path]:
    """Returns the paths of the uncompressed edges and labels."""
    workspace = options.workspace
    if options.quick:
        names = [
            workspace.ensure_file("quick-edges.tsv", write_edges, *QUICK_GRAPH_SIZE),
            workspace.ensure_file("quick-labels.tsv", write_labels, QUICK_GRAPH_SIZE[0]),
        ]
    else:
        names = [f"{graph}-edges.tsv", f"{graph}-labels.tsv"]
        for name in names:
            workspace.ensure_file(name, decompress_file, workspace.find_data_file(name, f"{name}.xz"))
    return [workspace.work_directory / name for name in names]


def _build_command(tool: str, edges_path: str, p: str, q: str, seed: str, options: SuiteOptions) -> list[str]:
    threads = str(options.thread_count)
    if tool == PECANPY:
        mode = (
            "FirstOrderUnweighted" if p == q == "1" else "PreComp"
        )  # as PecanPy recommends for these graphs
        flags = {"--input": edges_path, "--output": "nodes", "--mode": mode, "--p": p, "--q": q}
        flags |= {"--workers": threads, "--random_state": seed, "--epochs": str(options.epoch_count or 1)}
        python = os.path.abspath(os.environ[PECANPY_PYTHON_VARIABLE])
        return [python, "-c", "from pecanpy.cli import main; main()", *format_arguments(flags)]
    walk_flags, train_flags = map(parse_flags, RANKVEC_FLAGS[tool])
    walk_flags |= {"-p": p, "-q": q, "-seed": seed, "-threads": threads}
    train_flags |= {"-train": "-", "-output": "nodes", "-seed": seed}
    train_flags |= options.get_run_flags() | options.train_flags
    stages = [["walks", edges_path, *format_arguments(walk_flags)], ["train", *format_arguments(train_flags)]]
    pipeline = " | ".join(shlex.join([sys.executable, "-m", "rankvec", *stage]) for stage in stages)
    return ["bash", "-o", "pipefail", "-c", pipeline]


def _run_large_graph(name: str, options: SuiteOptions) -> None:
    """Writes one walk from each node to the null device."""
    flags = parse_flags(LARGE_GRAPH_FLAGS[name])
    weighted, size = "-weighted" in flags, QUICK_GRAPH_SIZE if options.quick else LARGE_GRAPH_SIZE
    file_name = f"edges-{size[1]}{'-weighted' * weighted}.tsv"
    options.workspace.ensure_file(file_name, write_edges, *size, weighted)
    flags |= {"-count": "1", "-output": os.devnull, "-threads": str(options.thread_count)}
    command = ["rankvec", "walks", file_name, *format_arguments(flags)]
    results = [run_command(command, options.workspace.work_directory) for _ in range(options.round_count)]
    _print_row(name, results, "", "")


def _print_row(name: str, results: list[ProcessResult], speed: str, score: str) -> None:
    seconds, peak_mb = median(result.seconds for result in results), max(result.peak_mb for result in results)
    print(format_table_row([name, f"{seconds:.2f}", f"{peak_mb:.0f}", speed, score]), flush=True)
