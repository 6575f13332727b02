"""Formats the case summaries as a Markdown table."""

from typing import NamedTuple

from bench.comparison.summary import CaseSummary, RowSummary
from bench.markdown import format_table_header, format_table_row


class Metric(NamedTuple):
    title: str
    scale: int
    decimals: int


METRICS = {
    "analogy": Metric("Analogy %", 100, 1),
    "similarity": Metric("Similarity", 1, 3),
    "hit_rate": Metric("Hit rate %", 100, 1),
    "most_popular": Metric("Most-popular hit rate %", 100, 1),
}


def list_metrics(cases: list[CaseSummary]) -> list[str]:
    return [name for name in METRICS if any(name in row.scores for case in cases for row in case.rows)]


def format_table(cases: list[CaseSummary]) -> str:
    metrics = list_metrics(cases)
    header = ["Case", "Row", "Epochs", "Rounds", "Seconds", "Speed against gensim", "Peak MB"]
    header += [METRICS[name].title for name in metrics]
    lines = []
    for case in cases:
        for index, row in enumerate(case.rows):
            lines.append(
                ["" if index else f"**{case.name}** ({case.description})", *_format_cells(row, metrics)]
            )
    return "\n".join([format_table_header(header, 2), *map(format_table_row, lines)])


def _format_cells(row: RowSummary, metrics: list[str]) -> list[str]:
    seconds = f"{row.seconds:.{1 if row.seconds >= 10 else 2 if row.seconds >= 1 else 3}f}"
    cells = [row.name, str(row.epoch_count or ""), str(row.round_count), seconds, f"{row.speedup:.1f}×"]
    cells.append(f"{row.peak_mb:.0f}")
    for name in metrics:
        _, scale, decimals = METRICS[name]
        cells.append(f"{row.scores[name] * scale:.{decimals}f}" if name in row.scores else "")
    return cells
