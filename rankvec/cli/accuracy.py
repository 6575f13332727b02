import click

from rankvec.cli.flags import FlagCommand
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.evaluation.accuracy import compute_accuracy, format_report_lines, parse_questions
lazy from rankvec.evaluation.sets import read_set_lines
lazy from rankvec.io.inputs import check_one_reads_stdin
lazy from rankvec.model import load_vectors


@click.command("accuracy", cls=FlagCommand)
@click.argument("path", metavar="FILE")
@click.argument("threshold", type=click.IntRange(min=0), default=0, metavar="[THRESHOLD]")
def command(path: str, threshold: int) -> None:
    """Score analogy questions as word2vec's compute-accuracy does.

    The questions come on standard input: `: name` opens a section, and `a b c d` is a question. A THRESHOLD
    above 0 keeps only that many leading rows of the vector FILE.
    """
    check_one_reads_stdin([("the questions", STANDARD_STREAM), ("the vectors", path)])
    vectors = load_vectors(path, threshold or None)
    sections = parse_questions(read_set_lines(STANDARD_STREAM))
    report = "\n".join(format_report_lines(compute_accuracy(vectors, sections)))
    click.echo(report.encode(errors="surrogateescape"))
