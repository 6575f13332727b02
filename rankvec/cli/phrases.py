import os
from contextlib import ExitStack

import click

from rankvec.cli.flags import FlagCommand, debug_flag, flag
from rankvec.io.location import redact_url
lazy from rankvec.cli.progress import show_progress
lazy from rankvec.io.output_checks import can_print_to_stdout
lazy from rankvec.runner.reading_progress import show_reading_progress
lazy from rankvec.tasks.phrases import join_phrases


@click.command("phrases", cls=FlagCommand)
@flag(
    "train", metavar="FILE", required=True, help="The corpus: a file, directory or URL; - is standard input."
)
@flag("output", metavar="FILE", required=True, help="The corpus with phrases joined; - is standard output.")
@flag("min-count", default=5, metavar="N", help="Rarer words and pairs are never joined.")
@flag("threshold", default=100.0, metavar="SCORE", help="A pair joins above this score; higher gives fewer.")
@flag("encoding", metavar="NAME", help="The corpus's encoding, if not UTF-8. The output is then UTF-8.")
@debug_flag
def command(
    train: str, output: str, min_count: int, threshold: float, encoding: str | None, debug: int
) -> None:
    """Join frequent pairs of words into phrases.

    `new york` becomes `new_york`. Run it again on the output for longer phrases.
    """
    prints_to_stderr = not can_print_to_stdout([output])
    click.echo(b"Starting training using file " + os.fsencode(redact_url(train)), err=prints_to_stderr)
    with show_progress(debug, output, "Joining", "batches") as update_bar, ExitStack() as reading_stack:
        on_read = reading_stack.enter_context(show_reading_progress(debug))

        def report_progress(completed_count: int, total_count: int) -> None:
            reading_stack.close()  # the two bars use the same line
            update_bar(completed_count, total_count)

        counts = join_phrases(train, output, min_count, threshold, encoding, on_read, report_progress)
    if debug >= 1:
        click.echo(f"\nVocab size (unigrams + bigrams): {counts.vocabulary_size}", err=prints_to_stderr)
        click.echo(f"Words in train file: {counts.token_count}", err=prints_to_stderr)
