"""Plots quality against time, with one row of panels and one legend per case."""

from itertools import cycle
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from bench.comparison.summary import CaseSummary
from bench.comparison.table import METRICS, list_metrics

MARKERS = "Xos^DvP*"


def write_plot(cases: list[CaseSummary], path: Path) -> None:
    figure = Figure(figsize=(11, 3.4 * len(cases)), layout="constrained")
    for case, subfigure in zip(cases, figure.subfigures(len(cases), squeeze=False).flat, strict=True):
        subfigure.suptitle(f"{case.name} ({case.description}, gensim's epochs: {case.rows[0].epoch_count})")
        metrics = [name for name in list_metrics([case]) if name != "most_popular"]
        for metric, axes in zip(
            metrics, subfigure.subplots(1, len(metrics), squeeze=False).flat, strict=True
        ):
            _draw_panel(axes, case, metric)
        subfigure.axes[-1].legend(loc="center left", bbox_to_anchor=(1.02, 0.5), frameon=False)
    figure.savefig(path, dpi=120)


def _draw_panel(axes: Axes, case: CaseSummary, metric: str) -> None:
    title, scale, _ = METRICS[metric]
    for index, (row, marker) in enumerate(zip(case.rows, cycle(MARKERS))):
        if metric in row.scores:
            style = {"color": f"C{index - 1}" if index else "black", "markersize": 9, "alpha": 0.8}
            label = f"{row.name} ({row.speedup:.1f}×)" if index else row.name
            axes.plot(row.seconds, row.scores[metric] * scale, marker, label=label, **style)
    if (baseline := case.rows[0].scores.get("most_popular")) is not None:
        axes.axhline(baseline * scale, color="grey", linestyle="--", label="most popular")
    seconds = [row.seconds for row in case.rows]
    axes.set(xscale="log", xlim=(min(seconds) / 2, max(seconds) * 2), xlabel="Seconds (log scale)")
    axes.set_ylabel(title)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.margins(y=0.15)
    axes.grid(alpha=0.3)
