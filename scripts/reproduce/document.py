"""The parts of the report, and their Markdown."""

import re
from dataclasses import dataclass, field

from bench.markdown import format_table_header, format_table_row
from rankvec.display import escape_unprintable

_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!#@:]")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)
    text_column_count: int = 1

    def format_markdown(self) -> str:
        grid = "\n".join(
            [format_table_header(self.header, self.text_column_count), *map(format_table_row, self.rows)]
        )
        notes = "\n".join(f"- {note}" for note in self.notes)
        return "\n\n".join(filter(None, [f"## {self.title}", grid, notes]))


@dataclass(frozen=True)
class Curve:
    label: str
    points: list[tuple[float, float | None]]  # None where the run has no value
    is_published: bool = False


@dataclass(frozen=True)
class Panel:
    x_label: str
    y_label: str
    curves: list[Curve]
    log_x: bool = False


@dataclass(frozen=True)
class Plot:
    file_name: str
    title: str
    rows: list[list[Panel]]  # all have the same curves, and share a legend

    @property
    def is_empty(self) -> bool:
        curves = (curve for row in self.rows for panel in row for curve in panel.curves)
        return all(y is None for curve in curves if not curve.is_published for _, y in curve.points)

    def format_markdown(self) -> str:
        if self.is_empty:
            return f'The plot "{self.title}" is missing: none of its runs has a value.'
        return f"![{self.title}]({self.file_name})"


def escape_markdown(word: str) -> str:
    """Escapes a word from the user's data, so that Markdown renders it literally."""
    return _MARKUP.sub(lambda match: "\\" + match[0], escape_unprintable(word))
