from typing import Any

import click

from rankvec.cli.blas import limit_blas_threads
from rankvec.cli.flags import FlagCommand, Switch, debug_flag, flag
from rankvec.cli.train_flags import create_train_flags
from rankvec.errors import SettingError
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.cli.progress import print_totals
lazy from rankvec.io.inputs import list_files
lazy from rankvec.io.output_checks import check_outputs, check_outside_corpus, check_overwrites
lazy from rankvec.io.outputs import open_output
lazy from rankvec.runner.reading_progress import PROGRESS_LEVEL
lazy from rankvec.workflows.comparison import compare_corpora
lazy from rankvec.workflows.comparison.plot import check_change_plot, plot_changes
lazy from rankvec.workflows.comparison.table import write_changes

LISTED_TRAIN_FLAGS = ("encoding", "min_count", "size", "window", "iter", "threads", "seed", "repeatable")


def _create_training_flags() -> list[click.Parameter]:
    """Includes the flags that do not apply, so that `compare_corpora` can refuse them by name."""
    flags = [flag for flag in create_train_flags({}) if flag.name not in ("train", "output", "debug")]
    for parameter in flags:
        assert isinstance(parameter, click.Option)
        parameter.hidden = parameter.name not in LISTED_TRAIN_FLAGS
    return flags


@click.command("compare", cls=FlagCommand)
@click.argument("corpus_a")
@click.argument("corpus_b")
@flag("output", metavar="FILE", default=STANDARD_STREAM, help="The table; - is standard output.")
@flag("plot", metavar="FILE", help="Also draw the first 30 words; the name ends in .png or .svg.")
@flag("font", metavar="NAME|FILE", help="The plot's font, for scripts that DejaVu Sans lacks.")
@flag("resamples", default=8, metavar="N", help="Pairs of samples to train on, for each corpus.")
@flag("top", default=5, metavar="K", help="Nearest words to list in each corpus.")
@flag("spreadsheet", type=Switch(), default=0, help="Put ' before words that a spreadsheet would interpret.")
@debug_flag
def command(
    corpus_a: str,
    corpus_b: str,
    output: str,
    plot: str | None,
    font: str | None,
    spreadsheet: bool,
    debug: int,
    **flags: Any,
) -> None:
    """Rank words by change of meaning between two corpora.

    The TSV has each word's change with its 99% interval, and its noise floor: the change between two samples
    of one corpus. A word is reported as changed if the whole interval is above the noise floor.

    The other flags of `rankvec train` also apply, except those for files, subwords and long runs.
    """
    limit_blas_threads()
    if plot is not None:
        check_change_plot(plot, font)
    elif font is not None:
        raise SettingError("-font needs -plot")
    for corpus in corpus_a, corpus_b:
        check_overwrites([output, plot], list_files(corpus))
        check_outside_corpus([output, plot], corpus)
    check_outputs([output])
    changes = compare_corpora(corpus_a, corpus_b, progress=debug >= PROGRESS_LEVEL, **flags)
    with open_output(output) as stream:
        write_changes(stream, changes, spreadsheet)
    if plot is not None:
        plot_changes(changes, plot, font)
    print_totals(debug, f"Changed: {sum(row.changed for row in changes)} of {len(changes)} words")


command.params += _create_training_flags()
