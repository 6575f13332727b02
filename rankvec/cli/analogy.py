import click

from rankvec.cli.flags import FlagCommand
lazy from rankvec.cli.repl import run_query_loop
lazy from rankvec.tasks.query_formatting import ANALOGY


@click.command("analogy", cls=FlagCommand)
@click.argument("vectors")
def command(vectors: str) -> None:
    """Complete analogies: A is to B as C is to what?

    Reads three words a line from standard input, until EXIT or the end of input, and prints the 40 words with
    the greatest cosine to B - A + C. VECTORS is a vector file or a model file.
    """
    run_query_loop(ANALOGY, vectors)
