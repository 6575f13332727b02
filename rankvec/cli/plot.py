import click

from rankvec.cli.flags import FlagCommand, flag
lazy from rankvec.io.output_checks import check_outputs
lazy from rankvec.model import load_vectors
lazy from rankvec.tasks.plot import check_plot, plot_words


@click.command("plot", cls=FlagCommand)
@click.argument("path", metavar="VECTORS")
@click.argument("words", metavar="WORD...", nargs=-1, required=True)
@flag("output", metavar="FILE", required=True, help="The image; its name ends in .png or .svg.")
@flag("top", type=click.IntRange(min=0), default=8, metavar="K", help="Neighbours to show for each word.")
@flag("font", metavar="NAME|FILE", help="A font for scripts that DejaVu Sans lacks, such as Chinese.")
def command(path: str, words: tuple[str, ...], output: str, top: int, font: str | None) -> None:
    """Draw a map of words and their neighbours.

    Words that start with a dash go after `--`. Needs matplotlib: pip install "rankvec[plot]".
    """
    image_format = check_plot(output, words, top)
    check_outputs([output], [path], supported_suffixes=[f".{image_format}"])
    plot_words(load_vectors(path), words, output, top, font)
