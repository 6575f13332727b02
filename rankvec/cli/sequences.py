from contextlib import ExitStack
from typing import Any

import click

from rankvec.cli.flags import FlagCommand, Switch, debug_flag, flag, threads_flag
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.cli.progress import print_totals, show_progress
lazy from rankvec.corpus.builders.sequences import SequenceOptions, write_sequences
lazy from rankvec.io.output_checks import check_filter_outputs
lazy from rankvec.io.outputs import OutputGroup, open_output
lazy from rankvec.runner.reading_progress import show_reading_progress


@click.command("sequences", cls=FlagCommand)
@click.argument("path", metavar="TABLE")
@flag("user", metavar="COLUMN", required=True, help="The column of users, sessions or baskets.")
@flag("item", metavar="COLUMN", required=True, help="The column of items.")
@flag("time", metavar="COLUMN", help="The column that orders the events; without it, the rows' order does.")
@flag("gap", type=float, metavar="MINUTES", help="A longer pause between two events starts a new line.")
@flag("time-format", metavar="FORMAT", help="The times' strptime pattern, or their unit: s, ms, us or ns.")
@flag("output", metavar="FILE", default=STANDARD_STREAM, help="The lines of items; - is standard output.")
@flag("ids", metavar="FILE", help="Also write the user of each line.")
@flag("header", type=Switch(), default=1, help="0 for a table without one; columns are then numbers from 1.")
@flag("encoding", metavar="NAME", help="The table's encoding, if not UTF-8.")
@threads_flag
@debug_flag
def command(path: str, output: str, ids: str | None, debug: int, **flags: Any) -> None:
    """Turn an event table into lines of items.

    Writes one line for each user, or with -gap for each visit, in time order. TABLE is CSV, TSV, JSON Lines
    or Parquet: a file, directory or URL; - is standard input.
    """
    options = SequenceOptions(**flags)
    check_filter_outputs([output, ids], path)
    with OutputGroup() as group, ExitStack() as stack, ExitStack() as reading_stack:
        write_users = None if ids is None else stack.enter_context(open_output(ids, group)).write
        stream = stack.enter_context(open_output(output, group))
        update_bar = stack.enter_context(show_progress(debug, output, "Sorting and writing", "events"))
        on_read = reading_stack.enter_context(show_reading_progress(debug))

        def report_progress(written_count: int, event_count: int) -> None:
            reading_stack.close()  # the two bars use the same line
            update_bar(written_count, event_count)

        counts = write_sequences(path, options, stream.write, write_users, on_read, report_progress)
    print_totals(debug, f"Wrote {counts.event_count} events in {counts.line_count} lines")
