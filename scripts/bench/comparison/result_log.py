"""The JSON Lines file of finished runs."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path

from bench import BenchError
from bench.scores import Scores


@dataclass(frozen=True)
class RunRecord:
    """The field names are the keys of the file."""

    case: str
    corpus: str
    threads: int | None
    epochs: int | None
    row: str
    command: str
    round_id: str
    runs_in_round: int
    seconds: float
    peak_mb: float
    scores: Scores
    source: str = ""  # the digest of rankvec's source


def append_record(path: Path, record: RunRecord) -> None:
    with path.open("a", encoding="utf-8") as stream:
        stream.write(json.dumps(asdict(record)) + "\n")


def read_complete_rounds(path: Path) -> list[list[RunRecord]]:
    """Returns the rounds that were not interrupted, oldest first. Each starts with gensim's run."""
    rounds = defaultdict(list)
    lines = path.read_bytes().splitlines() if path.exists() else []
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            try:
                record = RunRecord(**json.loads(line))
            except ValueError, TypeError:
                raise BenchError(f"{path}, line {line_number}: invalid run record; delete the line") from None
            rounds[record.round_id].append(record)
    return [records for records in rounds.values() if len(records) == records[0].runs_in_round]
