"""Draws the most changed words with their intervals and noise floors."""

from collections.abc import Sequence
from functools import partial

lazy from matplotlib.figure import Figure

from rankvec.io.output_checks import check_outputs
from rankvec.tasks.plot import format_label, get_image_format, resolve_font_families, write_figure
from rankvec.workflows.comparison.estimates import CONFIDENCE
from rankvec.workflows.comparison.table import WordChange

PLOTTED_WORD_COUNT = 30
INCHES_PER_WORD = 0.24
SERIES = {True: ("Changed", "#c2410c"), False: ("Within noise", "#1f5fa8")}


def check_change_plot(path: str, font: str | None) -> None:
    """Raises the errors that would otherwise occur after training."""
    check_outputs([path], supported_suffixes=[f".{get_image_format(path, '-plot')}"])
    resolve_font_families(font)


def plot_changes(changes: Sequence[WordChange], path: str, font: str | None = None) -> None:
    rows = changes[:PLOTTED_WORD_COUNT]
    write_figure(path, partial(_draw_changes, rows), [row.word for row in rows], font)


def _draw_changes(rows: Sequence[WordChange], figure: Figure) -> None:
    figure.set_size_inches(6, INCHES_PER_WORD * (len(rows) + 1))
    axes = figure.add_axes((0, 0, 1, 1), ylim=(len(rows), -1))
    axes.barh(range(len(rows)), [row.noise for row in rows], color="#d1d5db", label="Noise floor")
    for is_changed, (label, colour) in SERIES.items():
        if series := {index: row for index, row in enumerate(rows) if row.changed == is_changed}:
            changes, lows, highs = zip(
                *((row.change, row.low, row.high) for row in series.values()), strict=True
            )
            axes.hlines(list(series), lows, highs, colour)
            axes.plot(changes, list(series), "o", color=colour, markersize=4, label=label)
    axes.set_yticks(range(len(rows)), [format_label(row.word) for row in rows])
    axes.set_xlabel(f"Cosine distance between the corpora, with its {CONFIDENCE:.0%} interval")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
