"""Scores next-item recommendations beside peers, and times `recommend` beside implicit's batched call.

Each line's last item is hidden from all training and tuning, and all items outside the line are ranked. A
peer's scores stay in the work directory, and later runs reuse them.
"""

import json
import math
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import BenchError, MissingDataError
from bench.flags import format_arguments, parse_flags
from bench.markdown import format_table_header, format_table_row
from bench.peers import find_peer_python
from bench.process import ProcessResult, run_command
from bench.recommend.datasets import COLUMNS, prepare_lines, read_lines, write_generated_lines, write_lines
from bench.suites import SuiteOptions
from rankvec.formats.token_escapes import unescape_token

RECIPE_FLAGS = "-context left -min-count 1 -window 20 -negative 30 -iter 20"  # as in docs/items.md
PEERS = ("popular", "item-knn", "ease", "als", "gensim")
RECIPE, UPDATE, TUNED, SPEED = "recipe", "update", "tuned", "speed"
TUNING_SECONDS, QUICK_TUNING_SECONDS = 180, 3
NEW_LINE_FRACTION = 0.1  # the last lines, which the update adds
SPEED_COUNT, QUICK_SPEED_COUNT = 100_000, 1000  # of users, and of items
SPEED_SIZE, SPEED_HISTORY_LENGTH = 100, 20
TITLES = ["Row", "Target", "Note", "Hit rate at 10", "NDCG at 10", "Hit rate on new lines"]
# For a row: the row that it is compared with, or None, and the minimum ratio or hit rate.
TARGETS = {
    "beauty tuned": (None, 0.092),
    "retail tuned": ("ease", 1.1),
    **{f"{name} {RECIPE}": ("item-knn", 1.0) for name in COLUMNS},
    **{f"{name} {UPDATE}": (RECIPE, 0.95) for name in COLUMNS},
}


class Result(NamedTuple):
    hit_rate: float
    ndcg: float
    note: str
    new_hit_rate: float | None = None  # on the lines that the update adds


def run_recommend_suite(options: SuiteOptions) -> None:
    methods = (*PEERS, RECIPE, UPDATE, TUNED)
    rows = options.select_rows(
        dict.fromkeys([*(f"{name} {method}" for name in COLUMNS for method in methods), SPEED])
    )
    if rows.keys() - {SPEED}:
        print(format_table_header(TITLES, 3), flush=True)
    for name in COLUMNS:
        results: dict[str, Result] = {}
        try:
            for method in methods if any(row.startswith(name) for row in rows) else ():
                row, lines_path = f"{name} {method}", prepare_lines(name, options)
                if method in PEERS:
                    result = _score_peer(method, lines_path, row in rows, options)
                else:
                    result = _score_rankvec(method, lines_path, options) if row in rows else None
                if result:
                    results[method] = result
                if result and row in rows:
                    target = "" if options.quick else _describe_target(row, result, results)
                    scores = result.hit_rate, result.ndcg, result.new_hit_rate
                    cells = ["" if score is None else f"{score:.2%}" for score in scores]
                    print(format_table_row([row, target, result.note, *cells]), flush=True)
        except MissingDataError as error:
            print(f"Skipping the {name} rows: {error}", file=sys.stderr)
    if SPEED in rows:
        _compare_speed(options)


def _describe_target(row: str, result: Result, results: dict[str, Result]) -> str:
    if row not in TARGETS:
        return ""
    reference, minimum = TARGETS[row]
    if reference is None:
        return f"{minimum:.1%}: {'met' if result.hit_rate >= minimum else 'missed'}"
    if reference not in results:
        return f"{minimum}× {reference}: not run"
    ratio = result.hit_rate / results[reference].hit_rate
    return f"{minimum}× {reference}: {'met' if ratio >= minimum else 'missed'}, {ratio:.3f}×"


def _run_peer(job: str, lines_path: Path, options: SuiteOptions, *arguments: str) -> ProcessResult | None:
    """Returns None if the peer environment or one of its libraries is missing."""
    directory = options.workspace.work_directory
    try:
        run_command([find_peer_python(), "-I", "-c", "import gensim, implicit"], directory)
    except BenchError as error:
        print(f"Skipping the peer's {job} job: {error}", file=sys.stderr)
        return None
    return run_command(
        ["recommend-peer", job, str(lines_path), str(options.thread_count), *arguments], directory
    )


def _score_peer(peer: str, lines_path: Path, is_selected: bool, options: SuiteOptions) -> Result | None:
    """Returns the stored result, if any. Only a selected row is trained."""
    record_path = lines_path.with_name(f"{lines_path.stem}-{peer}.json")
    if is_selected and not record_path.exists() and (process := _run_peer(peer, lines_path, options)):
        record_path.write_text(process.stdout)
    return Result(*json.loads(record_path.read_text())) if record_path.exists() else None


def _score_rankvec(method: str, lines_path: Path, options: SuiteOptions) -> Result:
    lines = read_lines(lines_path)
    histories = [line[:-1] for line in lines]
    old_count = round((1 - NEW_LINE_FRACTION) * len(lines))
    common_flags = {"-save-model": "model"} | options.get_run_flags()
    recipe_flags = parse_flags(RECIPE_FLAGS) | common_flags | options.train_flags
    with options.workspace.create_temporary_directory() as directory:
        write_lines(directory / "histories", histories)
        if method == TUNED:
            budget = QUICK_TUNING_SECONDS if options.quick else TUNING_SECONDS
            flags = {"-train": "histories", "-metric": "next-item", "-time-budget": str(budget)}
            process = _run_rankvec("tune", flags | common_flags | options.train_flags, directory)
            note = process.stdout.splitlines()[-1].partition(" histories ")[2].partition(" -save-model")[0]
        elif method == UPDATE:
            write_lines(directory / "old", histories[:old_count])
            write_lines(directory / "new", histories[old_count:])
            _run_rankvec("train", recipe_flags | {"-train": "old"}, directory)
            stale = _score_model(directory, lines, old_count, options)
            process = _run_rankvec("train", {"-train": "new", "-update": "model"} | common_flags, directory)
            note = f"before it {stale.hit_rate:.2%}, and {stale.new_hit_rate:.2%} on new lines"
        else:
            process, note = (
                _run_rankvec("train", recipe_flags | {"-train": "histories"}, directory),
                RECIPE_FLAGS,
            )
        return _score_model(directory, lines, old_count, options)._replace(
            note=f"{process.seconds:.1f} s; {note}"
        )


def _run_rankvec(command: str, flags: dict[str, str], directory: Path, *arguments: str) -> ProcessResult:
    return run_command(["rankvec", command, *arguments, *format_arguments(flags)], directory)


def _score_model(directory: Path, lines: list[list[str]], old_count: int, options: SuiteOptions) -> Result:
    """Scores the table that `recommend` writes. The lines after the first `old_count` are new."""
    flags = {"-threads": str(options.thread_count)}
    table = _run_rankvec("recommend", flags, directory, "model", "histories").stdout
    hit_ranks = {
        int(number): int(rank)
        for number, rank, item, _ in (row.split("\t") for row in table.splitlines())
        if item == unescape_token(lines[int(number) - 1][-1])
    }
    ndcg = sum(1 / math.log2(rank + 1) for rank in hit_ranks.values()) / len(lines)
    new_hit_rate = sum(number > old_count for number in hit_ranks) / (len(lines) - old_count)
    return Result(len(hit_ranks) / len(lines), ndcg, "", new_hit_rate)


def _compare_speed(options: SuiteOptions) -> None:
    """rankvec's time is the whole process, from text to text. The peer's is its call alone."""
    count = QUICK_SPEED_COUNT if options.quick else SPEED_COUNT
    runs: dict[str, list[tuple[float, float]]] = {"rankvec recommend": [], "implicit": []}
    with options.workspace.create_temporary_directory() as directory:
        lines_path, thread_flags = directory / "lines", {"-threads": str(options.thread_count)}
        write_generated_lines(lines_path, count, count, SPEED_HISTORY_LENGTH)
        flags = parse_flags(
            f"-train lines -save-model model -context left -window 20 -min-count 1 -size {SPEED_SIZE}"
        )
        _run_rankvec("train", flags | thread_flags | {"-iter": "1"}, directory)
        for _ in range(options.round_count):
            process = _run_rankvec(
                "recommend", thread_flags | {"-output": "table"}, directory, "model", "lines"
            )
            runs["rankvec recommend"].append((process.seconds, process.peak_mb))
            if peer_process := _run_peer(SPEED, lines_path, options, str(SPEED_SIZE)):
                runs["implicit"].append((float(peer_process.stdout), peer_process.peak_mb))
    print(f"\n{format_table_header([f'{count:,} users × {count:,} items', 'Seconds', 'Peak MB'])}")
    for name, measurements in runs.items():
        if measurements:
            seconds, peaks = zip(*measurements, strict=True)
            print(format_table_row([name, f"{median(seconds):.1f}", f"{max(peaks):.0f}"]), flush=True)
