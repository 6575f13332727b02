"""Draws a plot as PNG."""

from io import BytesIO
from itertools import cycle

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reproduce.document import Panel, Plot

MARKERS = "os^DvP*X"


def render_png(plot: Plot) -> bytes:
    column_count = len(plot.rows[0])
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(2.5 + 4 * column_count, 1 + 3.3 * len(plot.rows)), layout="constrained")
        figure.suptitle(plot.title)
        for row, row_axes in zip(
            plot.rows, figure.subplots(len(plot.rows), column_count, squeeze=False), strict=True
        ):
            for panel, axes in zip(row, row_axes, strict=True):
                _draw_panel(axes, panel)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
        image = BytesIO()
        figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def _draw_panel(axes: Axes, panel: Panel) -> None:
    colours: dict[str, str] = {}  # a method keeps its colour at every rate, and in the paper
    for curve, marker in zip(panel.curves, cycle(MARKERS)):
        colour = colours.setdefault(curve.label.partition(",")[0], f"C{len(colours)}")
        style = {"linestyle": "--" if "best rate" in curve.label else "-", "marker": marker}
        if curve.is_published:
            style = {"linestyle": ":", "marker": "."}
        y_values = [float("nan") if y is None else y for _, y in curve.points]
        axes.plot(
            [x for x, _ in curve.points], y_values, label=curve.label, color=colour, alpha=0.85, **style
        )
    if panel.log_x:
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.tick_params(axis="x", rotation=90)
    ticks = sorted({x for curve in panel.curves for x, _ in curve.points})
    axes.set_xticks(ticks, [f"{x:.0f}" if x >= 10 else f"{x:.2g}" for x in ticks], fontsize="small")
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    axes.grid(alpha=0.3)
    if missing_count := sum(y is None for curve in panel.curves for _, y in curve.points):
        axes.set_title(f"Points missing or not run: {missing_count}", fontsize="small", color="firebrick")
