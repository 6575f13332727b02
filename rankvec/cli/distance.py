import click

from rankvec.cli.flags import FlagCommand
lazy from rankvec.cli.repl import run_query_loop
lazy from rankvec.tasks.query_formatting import DISTANCE


@click.command("distance", cls=FlagCommand)
@click.argument("vectors")
def command(vectors: str) -> None:
    """List the words nearest to a word or sentence.

    Reads one query a line from standard input, until EXIT or the end of input, and prints the 40 words with
    the greatest cosine to the sum of its words. VECTORS is a vector file or a model file.
    """
    run_query_loop(DISTANCE, vectors)
