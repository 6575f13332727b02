"""Draws a scatter plot of words and their neighbours. Needs matplotlib, which the `plot` extra installs."""

import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from rankvec.display import escape_unprintable
from rankvec.errors import RankvecError, SettingError, describe_error
from rankvec.io.location import redact_url
from rankvec.io.outputs import open_output
from rankvec.tasks.plot_layout import Floats, position_labels, project_to_plane
from rankvec.tasks.spelling import format_spelling_hint
from rankvec.vectors import Vectors

try:
    import matplotlib.style
    from matplotlib import font_manager
    from matplotlib.axes import Axes
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure
    from matplotlib.text import Text
except ImportError as error:
    raise RankvecError('plotting needs matplotlib: pip install "rankvec[plot]"') from error

logger = logging.getLogger(__name__)
MAX_LABELS = 400
MAX_LABEL_LENGTH = 40
_DOTS_PER_INCH = 150
_CLEARANCE = 9  # pixels between a point and its label
_DEFAULT_FONT = "DejaVu Sans"  # bundled with matplotlib
_COLOURS = ("#1f5fa8", "#c2410c", "#15803d", "#9333ea", "#b91c1c", "#0e7490", "#854d0e", "#be185d", "#4b5563")
_STYLE = {
    "font.size": 10,
    "text.parse_math": False,  # $x$ is a word
    "svg.fonttype": "none",  # labels stay text, which can be searched and uses the viewer's fonts
    "svg.hashsalt": "rankvec",  # the same plot gives the same bytes
}


def get_image_format(path: str, flag: str = "-output") -> str:
    image_format = os.path.splitext(path)[1].lower().removeprefix(".")
    if image_format not in ("png", "svg"):
        raise SettingError(f"{flag} must end in .png or .svg, which {redact_url(path)} does not")
    return image_format


def check_plot(path: str, words: Sequence[str], top: int) -> str:
    """Validates the suffix of `path` and the number of labels. Returns the image format."""
    image_format = get_image_format(path)
    if (label_count := len(set(words)) * (top + 1)) > MAX_LABELS:
        raise SettingError(
            f"{label_count} labels exceed the limit of {MAX_LABELS}; give fewer words or lower -top"
        )
    return image_format


def plot_words(
    vectors: Vectors, words: Sequence[str], path: str, top: int = 8, font: str | None = None
) -> None:
    """Writes a PNG or SVG plot of `words`, each with `top` neighbours. `font` is a name or a file."""
    check_plot(path, words, top)
    words = [word if (row := vectors.find_row(word)) is None else vectors.words[row] for word in words]
    groups = _group_words(vectors, list(dict.fromkeys(words)), top)
    write_figure(path, lambda figure: _draw_words(figure, vectors, groups), groups, font)


def write_figure(path: str, draw: Callable[[Figure], None], words: Iterable[str], font: str | None) -> None:
    """Writes the figure that `draw` fills. It must pass each of `words` through `format_label`."""
    image_format, families = get_image_format(path), resolve_font_families(font)
    with _apply_style(families):
        figure = Figure(dpi=_DOTS_PER_INCH)
        FigureCanvasAgg(figure)
        draw(figure)
        with open_output(path) as stream:
            figure.savefig(stream, format=image_format, bbox_inches="tight", metadata={"Date": None})
    if image_format == "png":
        _warn_of_missing_glyphs([format_label(word) for word in words], families)


def resolve_font_families(font: str | None) -> list[str]:
    return [_DEFAULT_FONT] if font is None else [_resolve_font_family(font), _DEFAULT_FONT]


def _group_words(vectors: Vectors, words: list[str], top: int) -> dict[str, int]:
    """Maps `words`, and then their neighbours, to the index of the nearest word in `words`."""
    for word, term in zip(words, vectors.find_terms(words), strict=True):
        if term is None:
            raise RankvecError(
                f"{word!r} is not in the vocabulary. {format_spelling_hint(word, vectors)}".rstrip()
            )
    groups = {word: group for group, word in enumerate(words)}
    candidates = [
        (-cosine, group, neighbour)
        for group, neighbours in enumerate(vectors.most_similar_batch(words, top))
        for neighbour, cosine in neighbours
    ]
    for _, group, neighbour in sorted(candidates):
        groups.setdefault(neighbour, group)
    return groups


def format_label(word: str) -> str:
    text = escape_unprintable(word)
    return text if len(text) <= MAX_LABEL_LENGTH else text[: MAX_LABEL_LENGTH - 1] + "…"


@contextmanager
def _apply_style(families: list[str]) -> Iterator[None]:
    """Overrides the user's matplotlibrc, which might render the words with TeX."""
    with (
        matplotlib.style.context(["default", {**_STYLE, "font.family": families}]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _draw_words(figure: Figure, vectors: Vectors, groups: dict[str, int]) -> None:
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
    colours = [_COLOURS[group % len(_COLOURS)] for group in groups.values()]
    is_query_word = [index == group for index, group in enumerate(groups.values())]
    labels = [
        axes.text(
            0, 0, format_label(word), color=colour, weight="bold" if bold else None, ha="center", va="center"
        )
        for word, colour, bold in zip(groups, colours, is_query_word, strict=True)
    ]
    # The margin keeps labels apart in an SVG viewer whose font is a little wider.
    sizes = np.array([label.get_window_extent().size for label in labels]) * 1.06 + 2

    # One unit of the axes is one pixel, and the labels cover about a tenth of the plot.
    side_length = max(5 * _DOTS_PER_INCH, np.sqrt(10 * sizes.prod(axis=1).sum()))
    points = project_to_plane(vectors.search.get_unit_vectors(vectors.get_terms(groups)))
    points -= points.min(axis=0)
    points *= side_length / max(points.max(), 1e-3)
    margin = sizes.max(axis=0) + 2 * _CLEARANCE
    bounds = np.array([-margin, points.max(axis=0) + margin])
    figure.set_size_inches(*(bounds[1] - bounds[0]) / _DOTS_PER_INCH)
    axes.set(xlim=bounds[:, 0], ylim=bounds[:, 1])

    axes.scatter(
        points[:, 0], points[:, 1], c=colours, s=np.where(is_query_word, 36, 12), linewidths=0, zorder=4
    )
    centres = position_labels(points, sizes, bounds, _CLEARANCE)
    for label, point, centre, size in zip(labels, points, centres, sizes, strict=True):
        label.set_position(centre)
        _draw_leader_line(axes, label, point, np.clip(point, centre - size / 2, centre + size / 2))


def _draw_leader_line(axes: Axes, label: Text, point: Floats, label_edge: Floats) -> None:
    """Draws a line from `point` to its label if they are not adjacent."""
    if np.linalg.norm(label_edge - point) > 1.5 * _CLEARANCE:
        axes.plot(*np.transpose([point, label_edge]), color=label.get_color(), linewidth=0.6, alpha=0.5)


def _resolve_font_family(font: str) -> str:
    try:
        if os.path.isfile(font):
            font_manager.fontManager.addfont(font)
            return font_manager.get_font(font).family_name
        _find_font_file(font)
    except ValueError:
        raise SettingError(f"-font {font} is neither a file nor the name of an installed font") from None
    except (OSError, RuntimeError) as error:
        raise RankvecError(f"cannot read the font {redact_url(font)}: {describe_error(error)}") from error
    return font


def _find_font_file(family: str) -> str:
    return font_manager.findfont(font_manager.FontProperties(family=[family]), fallback_to_default=False)


def _warn_of_missing_glyphs(labels: list[str], families: list[str]) -> None:
    supported_characters = {
        chr(code) for name in families for code in font_manager.get_font(_find_font_file(name)).get_charmap()
    }
    if incomplete_labels := [label for label in labels if not supported_characters.issuperset(label)]:
        logger.warning(
            "the font lacks characters of %d of the labels, such as %s; try -font, or write SVG",
            len(incomplete_labels),
            incomplete_labels[0],
        )
