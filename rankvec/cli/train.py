"""`rankvec train`, and the `word2vec` launcher, which is the same command with word2vec's defaults."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import click

from rankvec.cli.blas import limit_blas_threads
from rankvec.cli.train_flags import EXAMPLES, TrainCommand, create_train_flags
from rankvec.settings import CLASSIC_DEFAULTS, TrainOptions
lazy from rankvec.cli.processes import join_processes
lazy from rankvec.communicator import SINGLE_PROCESS
lazy from rankvec.io.output_checks import can_print_to_stdout
lazy from rankvec.runner.console import Console
lazy from rankvec.runner.job import run_training
lazy from rankvec.settings import OutputFiles


def _create_command(defaults: Mapping[str, str], help: str) -> click.Command:
    flags = create_train_flags(defaults)
    callback = partial(_run_command, defaults)
    return TrainCommand("train", callback=callback, params=flags, help=help, epilog=EXAMPLES)


def _run_command(defaults: Mapping[str, str], train: str, debug: int, **flags: Any) -> None:
    limit_blas_threads()
    with join_processes(flags["distributed"], flags["threads"]) as mpi_communicator:
        communicator = mpi_communicator or SINGLE_PROCESS
        options = TrainOptions(flags)
        console = _create_console(options, debug) if communicator.rank == 0 else Console()
        result = run_training(train, options, console, defaults=defaults, communicator=communicator)
        if mpi_communicator and result.trained_token_count:
            byte_count = mpi_communicator.summed_bytes
            bytes_per_word = byte_count / result.trained_token_count
            console.print_total(
                f"Bytes that each process exchanged: {byte_count} ({bytes_per_word:.1f} for each word)"
            )
        if result.write_error:
            raise result.write_error


def _create_console(options: TrainOptions, debug_level: int) -> Console:
    """Status lines go to standard error if an output is written to standard output."""
    output_paths = [*options.select_files(OutputFiles).paths, options.get("log")]
    return Console(debug_level, partial(click.echo, err=not can_print_to_stdout(output_paths)))


# Launchers that earlier releases wrote import these names.
command = _create_command({}, "Train word or item vectors on a corpus.")
word2vec_command = _create_command(
    CLASSIC_DEFAULTS, "Train vectors by word2vec's method: `rankvec train` with its defaults."
)
