from typing import Any

import click

from rankvec.cli.flags import FlagCommand, Switch, debug_flag, flag, threads_flag
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.cli.progress import print_totals, show_progress
lazy from rankvec.io.outputs import open_output
lazy from rankvec.runner.input_warnings import warn_about_raw_input
lazy from rankvec.tasks.embedding import EmbedOptions, check_embed_options, write_document_vectors


@click.command("embed", cls=FlagCommand)
@click.argument("vectors", metavar="VECTORS")
@click.argument("documents", metavar="[FILE]", default=STANDARD_STREAM)
@flag(
    "output",
    metavar="FILE",
    required=True,
    help="A .npy matrix, or else a vector file; - is standard output.",
)
@flag("ids", metavar="FILE", help="The vector file's key for each line.  [default: line numbers from 1]")
@flag("binary", type=Switch(), default=0, help="Write word2vec's binary format instead of its text.")
@flag("encoding", metavar="NAME", help="The encoding of FILE and -ids, if not UTF-8.")
@threads_flag
@debug_flag
def command(debug: int, **flags: Any) -> None:
    """Write a vector for each document.

    Each line of FILE, or of standard input, is a document of tokens as `train` reads them; `tokenize` makes
    such lines from raw text. VECTORS is a model file or a vector file. Each result has length 1, except that
    a line with no known word gives zeros.
    """
    options = EmbedOptions(**flags)
    check_embed_options(options)
    with (
        open_output(options.output) as stream,
        show_progress(debug, options.output, "Embedding", "documents") as on_progress,
    ):
        counts = write_document_vectors(stream, options, on_progress, warn_about_raw_input)
    counts.warn_about_zero_rows()
    print_totals(
        debug,
        f"Embedded {counts.document_count} documents; {counts.unknown_token_count} of "
        f"{counts.token_count} tokens have no vector",
    )
