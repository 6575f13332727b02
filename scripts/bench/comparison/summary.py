"""Computes medians over the complete rounds."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from bench.comparison.result_log import RunRecord


@dataclass(frozen=True)
class RowSummary:
    name: str
    epoch_count: int | None
    round_count: int
    seconds: float
    speedup: float  # the median over rounds of gensim's time divided by this row's
    peak_mb: float
    scores: dict[str, float]


@dataclass(frozen=True)
class CaseSummary:
    name: str
    description: str
    rows: list[RowSummary]


def summarise_rounds(rounds: list[list[RunRecord]]) -> list[CaseSummary]:
    """Returns one summary per case and gensim command, which varies with the epoch and thread counts.

    Only the rounds with the most recent source digest are included.
    """
    cases: dict[tuple[str, str], list[list[RunRecord]]] = defaultdict(list)
    for runs in rounds:
        key = runs[0].case, runs[0].command
        cases[key] = [*(previous for previous in cases[key] if previous[0].source == runs[0].source), runs]
    return [_summarise_case(case_rounds) for case_rounds in cases.values()]


def _summarise_case(rounds: list[list[RunRecord]]) -> CaseSummary:
    rows = defaultdict(list)
    for runs in rounds:
        for run in runs:
            rows[run.row].append((run, runs[0].seconds / run.seconds))
    peer = rounds[0][0]
    description = peer.corpus + (f", threads: {peer.threads}" if peer.threads else "")
    return CaseSummary(peer.case, description, [_summarise_row(history) for history in rows.values()])


def _summarise_row(history: list[tuple[RunRecord, float]]) -> RowSummary:
    """If the row's flags have changed, only the runs with its most recent flags are included."""
    latest = history[-1][0]
    runs, speedups = zip(*(pair for pair in history if pair[0].command == latest.command), strict=True)
    scores = {name: [run.scores[name] for run in runs] for name in latest.scores}
    return RowSummary(
        latest.row,
        latest.epochs,
        len(runs),
        median(run.seconds for run in runs),
        median(speedups),
        median(run.peak_mb for run in runs),
        {name: median(values) for name, values in scores.items() if None not in values},
    )
