"""Formats Markdown tables."""

from collections.abc import Iterable, Sequence


def format_table_row(cells: Iterable[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def format_table_header(titles: Sequence[str], text_column_count: int = 1) -> str:
    """Columns after the first `text_column_count` are numeric, and so right-aligned."""
    delimiters = ("---" if index < text_column_count else "--:" for index in range(len(titles)))
    return f"{format_table_row(titles)}\n{format_table_row(delimiters)}"
