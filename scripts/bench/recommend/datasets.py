"""Writes each event table as lines of distinct items, whose last item the suite hides."""

import random
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path

from bench.suites import SuiteOptions
lazy from rankvec import read_sequences

# The columns of each table: the user, the item and the time.
COLUMNS = {"beauty": ("user", "item", "position"), "retail": ("invoice", "item", "time")}


def prepare_lines(name: str, options: SuiteOptions) -> Path:
    """Returns a file whose lines include the hidden items."""
    workspace = options.workspace
    if options.quick:
        file_name = workspace.ensure_file(f"{name}-quick-lines.txt", write_generated_lines, 400, 60, 6)
    else:
        table_path = workspace.find_data_file(f"{name}-events.tsv", f"{name}-events.tsv.xz")
        file_name = workspace.ensure_file(f"{name}-lines.txt", _write_table_lines, table_path, COLUMNS[name])
    return workspace.work_directory / file_name


def write_generated_lines(path: Path, line_count: int, item_count: int, line_length: int) -> None:
    """Each item is followed by one of the next three."""
    rng = random.Random(1)
    lines = (
        accumulate(rng.choices([1, 2, 3], k=line_length - 1), initial=index) for index in range(line_count)
    )
    write_lines(path, ([str(item % item_count) for item in line] for line in lines))


def read_lines(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text("utf-8").splitlines()]


def write_lines(path: Path, lines: Iterable[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(line) + "\n" for line in lines)


def _write_table_lines(path: Path, table_path: Path, columns: tuple[str, str, str]) -> None:
    lines = (list(dict.fromkeys(line)) for line in read_sequences(table_path, *columns))
    write_lines(path, (line for line in lines if len(line) > 1))
