import logging
import sys
lazy import fcntl
lazy import termios

import click

from rankvec.cli.flags import FlagCommand, Switch, debug_flag, flag
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.cli.progress import show_progress
lazy from rankvec.io.inputs import check_one_reads_stdin
lazy from rankvec.io.output_checks import check_outputs
lazy from rankvec.io.outputs import open_output
lazy from rankvec.model import load_vectors
lazy from rankvec.tasks.neighbours import read_words, write_neighbours

logger = logging.getLogger(__name__)


@click.command("neighbours", cls=FlagCommand)
@click.argument("path", metavar="VECTORS")
@click.argument("word_arguments", metavar="[WORD]...", nargs=-1)
@flag("top", type=click.IntRange(min=1), default=10, metavar="K", help="Neighbours for each word.")
@flag("words", metavar="FILE", help="A file of words to look up; - is standard input.")
@flag("min-count", type=click.IntRange(min=0), metavar="N", help="Omit rarer words; needs a model file.")
@flag("output", metavar="FILE", default=STANDARD_STREAM, help="The table; - is standard output.")
@flag("spreadsheet", type=Switch(), default=0, help="Put ' before words that a spreadsheet would interpret.")
@debug_flag
def command(
    path: str,
    word_arguments: tuple[str, ...],
    top: int,
    words: str | None,
    min_count: int | None,
    output: str,
    spreadsheet: bool,
    debug: int,
) -> None:
    """Write words' nearest neighbours as TSV.

    Each line holds a word, a neighbour and their cosine, best first. Without WORD or -words, every word is
    listed. Standard input is read only with `-words -`.
    """
    check_one_reads_stdin([("the vectors", path), ("-words", words)])
    check_outputs([output], [path, words])
    query_words = (word_arguments or None) if words is None else (*word_arguments, *read_words(words))
    vectors = load_vectors(path)
    if query_words == ():
        logger.warning("-words contains no words, so the table is empty")
    if query_words is None and _has_pending_input():
        logger.warning("listing every word; to look up those on standard input, add -words -")
    with open_output(output) as stream, show_progress(debug, output, "Searching", "words") as on_progress:
        write_neighbours(stream, vectors, query_words, top, spreadsheet, min_count, on_progress)


def _has_pending_input() -> bool:
    """Does not read standard input, which could block or consume the input of the calling script."""
    try:
        return not sys.stdin.isatty() and any(fcntl.ioctl(sys.stdin, termios.FIONREAD, bytes(4)))
    except OSError, AttributeError:  # /dev/null, or closed
        return False
