from contextlib import closing
from typing import Any

import click

from rankvec.cli.flags import FlagCommand, Switch, debug_flag, flag, threads_flag
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.cli.progress import can_show_progress, print_totals
lazy from rankvec.corpus.builders.documents import TokenizeOptions, generate_token_lines
lazy from rankvec.io.output_checks import check_filter_outputs
lazy from rankvec.io.outputs import open_output
lazy from rankvec.runner.reading_progress import show_reading_progress


@click.command("tokenize", cls=FlagCommand)
@click.argument("path", metavar="FILE")
@flag("column", metavar="NAME", help="The text's column, if FILE is CSV, TSV, JSON Lines or Parquet.")
@flag("lowercase", type=Switch(), default=1, help="Fold the case of letters.")
@flag("output", metavar="FILE", default=STANDARD_STREAM, help="The lines of tokens; - is standard output.")
@flag("header", type=Switch(), default=1, help="0 for a table without one; -column is then a number from 1.")
@flag("encoding", metavar="NAME", help="The file's encoding, if not UTF-8.")
@threads_flag
@debug_flag
def command(path: str, output: str, debug: int, **flags: Any) -> None:
    """Split raw text into lines of words.

    Writes exactly one line for each line of text, or with -column for each record of a table, without
    punctuation. FILE is a file, directory or URL; - is standard input.
    """
    options = TokenizeOptions(**flags)
    check_filter_outputs([output], path)
    line_count = 0
    with (
        open_output(output) as stream,
        show_reading_progress(debug if can_show_progress(debug, output) else 0) as on_read,
        closing(generate_token_lines(path, options, on_read)) as blocks,
    ):
        for block in blocks:
            stream.write(block)
            line_count += block.count(b"\n")
    print_totals(debug, f"Wrote {line_count} lines")
