from functools import partial

import click

from rankvec.cli.blas import limit_blas_threads
from rankvec.cli.flags import FlagCommand, Switch, debug_flag, flag, threads_flag
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.cli.progress import can_show_progress
lazy from rankvec.io.inputs import check_one_reads_stdin
lazy from rankvec.io.output_checks import check_filter_outputs, check_overwrites
lazy from rankvec.io.outputs import open_output
lazy from rankvec.runner.reading_progress import show_reading_progress
lazy from rankvec.tasks.neighbours import get_cell_formatter
lazy from rankvec.tasks.recommendations import (
    load_recommender,
    read_candidates,
    read_histories,
    write_recommendations,
)


@click.command("recommend", cls=FlagCommand)
@click.argument("model_path", metavar="MODEL")
@click.argument("path", metavar="[FILE]", default=STANDARD_STREAM)
@flag("top", type=click.IntRange(min=1), default=10, metavar="K", help="Items for each history.")
@flag("ids", metavar="FILE", help="The id of each history, one on a line, as `sequences -ids` writes them.")
@flag("include-seen", type=Switch(), default=0, help="1 also ranks the items that are in the history.")
@flag("candidates", metavar="FILE", help="Rank only these items, one on a line.")
@flag("output", metavar="FILE", default=STANDARD_STREAM, help="The table; - is standard output.")
@flag("spreadsheet", type=Switch(), default=0, help="Put ' before ids that a spreadsheet would interpret.")
@flag("encoding", metavar="NAME", help="The encoding of the text files, if not UTF-8.")
@threads_flag
@debug_flag
def command(
    model_path: str,
    path: str,
    top: int,
    ids: str | None,
    include_seen: bool,
    candidates: str | None,
    output: str,
    spreadsheet: bool,
    encoding: str | None,
    threads: int | None,
    debug: int,
) -> None:
    """Recommend items for histories, as TSV.

    Each line of FILE, or of standard input, is a history: items from oldest to newest. Each output line holds
    the history's line number or id, a rank, an item and its score. A history without a known item gets the
    most popular items.
    """
    limit_blas_threads()
    inputs = {"the model": model_path, "the histories": path, "-ids": ids, "-candidates": candidates}
    check_one_reads_stdin(inputs.items())
    check_overwrites([output], inputs.values())
    check_filter_outputs([output], path)
    recommender = load_recommender(model_path)
    recommend = partial(
        recommender.iterate_recommendations,
        top=top,
        include_seen=include_seen,
        candidates=None if candidates is None else read_candidates(candidates, encoding, recommender),
        threads=threads,
    )
    with (
        open_output(output) as stream,
        show_reading_progress(debug if can_show_progress(debug, output) else 0) as on_read,
    ):
        histories = read_histories(path, ids, encoding, on_read)
        write_recommendations(stream, histories, recommend, get_cell_formatter(spreadsheet))
