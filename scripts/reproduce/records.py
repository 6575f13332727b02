"""The finished runs, one JSON file each. Deleting a file makes its run pending again."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench import BenchError
from rankvec.io.outputs import open_output
from reproduce.runs import Run


@dataclass(frozen=True, kw_only=True)
class Record:
    command: str
    corpus_file: str
    corpus_bytes: int
    source: str = ""  # the digest of rankvec's source
    diverged: bool = False
    seconds: float | None = None
    cpu_seconds: float | None = None
    trials: list[float] = field(default_factory=list)  # the mean trials per search, for each epoch
    analogy: float | None = None
    similarity: float | None = None
    sections: dict[str, float | None] = field(default_factory=dict)
    neighbours: list[str] = field(default_factory=list)


class RecordStore:
    """The records of one mode and thread count. Other records in the work directory are not loaded."""

    def __init__(self, work_directory: Path, quick: bool, thread_count: int) -> None:
        self.quick = quick
        self.thread_count = thread_count
        self._directory = work_directory / "runs" / f"{'quick' if quick else 'full'}-{thread_count}-threads"
        self._records = {path: _read_record(path) for path in sorted(self._directory.glob("*.json"))}

    def __len__(self) -> int:
        return len(self._records)

    def get_record(self, run: Run) -> Record | None:
        resolved_run = self.resolve_rate(run)
        return None if resolved_run is None else self._records.get(self._get_path(resolved_run))

    def add_record(self, run: Run, record: Record) -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        with open_output(str(self._get_path(run))) as stream:
            stream.write(json.dumps(asdict(record), indent=1).encode() + b"\n")
        self._records[self._get_path(run)] = record

    def resolve_rate(self, run: Run) -> Run | None:
        """Returns `run` at its sweep's best rate, or None while the sweep is incomplete.

        Rates are ranked by analogy accuracy, and then by similarity.
        """
        if not run.sweep:
            return run
        scores = {}
        for trial in run.sweep:
            if (record := self.get_record(trial)) is None:
                return None
            scores[trial.flags["-alpha"]] = not record.diverged, record.analogy or 0, record.similarity or 0
        return run.fix_rate(max(scores, key=scores.__getitem__))

    def find_corpus_record(self, corpus: str) -> Record | None:
        matches = (record for path, record in self._records.items() if path.name.startswith(f"{corpus}-"))
        return next(matches, None)

    def _get_path(self, run: Run) -> Path:
        return self._directory / f"{run.corpus}-{hashlib.sha256(str(run).encode()).hexdigest()[:16]}.json"


def _read_record(path: Path) -> Record:
    try:
        return Record(**json.loads(path.read_bytes()))
    except ValueError, TypeError:
        raise BenchError(f"{path} is not a valid run record; delete it") from None
