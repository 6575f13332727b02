import os
lazy from json import dumps

import click

from rankvec.cli.flags import FlagCommand, Switch, flag
from rankvec.errors import RankvecError
from rankvec.io.location import redact_url
lazy from rankvec.evaluation.report import build_report_data, format_report_table
lazy from rankvec.evaluation.scores import evaluate_sets
lazy from rankvec.evaluation.sets import read_sets
lazy from rankvec.io.inputs import check_one_reads_stdin
lazy from rankvec.io.tables import TableError
lazy from rankvec.model import load_vectors


@click.command("eval", cls=FlagCommand)
@click.argument("path", metavar="VECTORS")
@click.argument("set_paths", metavar="SET...", nargs=-1, required=True)
@flag(
    "columns",
    metavar="A,B,SCORE",
    help="The columns to score, as names or numbers from 1. Four columns, A,B,C,D, are analogies.",
)
@flag(
    "limit", type=click.IntRange(min=0), default=0, metavar="N", help="Use only the first N rows; 0 is all."
)
@flag("json", type=Switch(), default=0, help="Print JSON instead of the table.")
def command(path: str, set_paths: tuple[str, ...], columns: str | None, limit: int, json: bool) -> None:
    """Score vectors on analogy and similarity sets.

    Each SET is a file or a directory of files; its content determines its kind. Case is ignored. Entries
    with an unknown word are excluded from the score, and the coverage is the number that remain. A model with
    subwords also gets scores for the entries that need a composed vector, and for both kinds combined.
    """
    check_one_reads_stdin([("the vectors", path), *(("a set", set_path) for set_path in set_paths)])
    try:
        sets = read_sets(set_paths, columns)
    except TableError:
        if len(set_paths) == 1 and _are_arguments_swapped(path, set_paths[0], columns):
            raise click.UsageError(f"the vectors come first: rankvec eval {set_paths[0]} {path}") from None
        raise
    vectors = load_vectors(path, limit or None)
    evaluation = evaluate_sets(vectors, sets)
    if json:
        metadata = {"vectors": redact_url(path), "words": len(vectors), "size": vectors.size}
        click.echo(dumps(metadata | build_report_data(evaluation), indent=2))
    else:
        click.echo(format_report_table(evaluation))


def _are_arguments_swapped(path: str, set_path: str, columns: str | None) -> bool:
    if not (os.path.exists(path) and os.path.isfile(set_path)):  # a stream cannot be read again
        return False
    try:
        read_sets([path], columns)
        load_vectors(set_path, 1)
    except RankvecError:
        return False
    return True
