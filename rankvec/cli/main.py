"""The `rankvec` command: finds the subcommand, and turns every failure into one line and an exit status."""

import gc
import logging
import os
import signal
import sys
import time
from collections.abc import Sequence
from importlib import import_module
from types import FrameType
from typing import NoReturn

import click

from rankvec.signals import SIGINT_DEBOUNCE_SECONDS, TERMINATION_SIGNALS
from rankvec.version import __version__
lazy from rankvec.cli.failures import describe_failure
lazy from rankvec.display import suggest_name
lazy from rankvec.training.simd import select_simd_build

ERASE_LINE = "\r\x1b[K"
GC_THRESHOLD = 100_000  # allocations; at the default, collections during the imports lengthen start-up

# Each name is a module of this package, which is imported only when its `command` is needed.
COMMANDS_BY_JOB = {
    "Prepare lines of tokens": ("tokenize", "phrases", "sequences", "walks"),
    "Train": ("train", "tune"),
    "Query": ("distance", "analogy", "neighbours", "recommend", "embed", "plot"),
    "Evaluate and compare": ("eval", "accuracy", "compare", "align"),
    "Export and install": ("convert", "launchers"),
}
COMMAND_NAMES = [name for names in COMMANDS_BY_JOB.values() for name in names]


def load_command(name: str) -> click.Command:
    command: click.Command = import_module(f"rankvec.cli.{name}").command
    return command


class _CommandGroup(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if "-train" in args and args[0].startswith("-") and args[0] not in ctx.help_option_names:
            raise click.UsageError("the command comes first, as in: rankvec train -train corpus.txt")
        if args and not args[0].startswith("-") and args[0] not in COMMAND_NAMES:
            hint = suggest_name(args[0], COMMAND_NAMES, "--help lists the commands")
            raise click.UsageError(f"unknown command {args[0]}; {hint}")
        return super().parse_args(ctx, args)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMAND_NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_command(cmd_name) if cmd_name in COMMAND_NAMES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        name_width = max(map(len, COMMAND_NAMES))
        help_width = formatter.width - name_width - 6  # the indentation and the gap between the columns
        for job, names in COMMANDS_BY_JOB.items():
            with formatter.section(job):
                formatter.write_dl(
                    (name.ljust(name_width), load_command(name).get_short_help_str(help_width))
                    for name in names
                )


def _print_version(ctx: click.Context, _option: click.Parameter, is_requested: bool) -> None:
    if is_requested:
        click.echo(f"rankvec {__version__} ({select_simd_build()})")
        ctx.exit()


@click.group(
    cls=_CommandGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "-help", "--help"]},
)
@click.option(
    "--version",
    is_flag=True,
    expose_value=False,
    callback=_print_version,
    help="Show the version and the SIMD build in use.",
)
@click.pass_context
def rankvec(ctx: click.Context) -> None:
    """Train, evaluate and query word and item vectors."""
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())


def _handle_termination_signal(signal_number: int, _frame: FrameType | None) -> NoReturn:
    """Unwinds the stack, so that a checkpoint is saved and unfinished outputs are removed."""
    # Supervisors often signal both the process and its group.
    for ignored_signal in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ignored_signal, lambda *_: None)
    if signal_number != signal.SIGINT:
        sys.exit(128 + signal_number)
    debounce_end = time.monotonic() + SIGINT_DEBOUNCE_SECONDS
    signal.signal(
        signal_number, lambda *state: time.monotonic() > debounce_end and signal.default_int_handler(*state)
    )
    raise KeyboardInterrupt


def _reopen_closed_streams() -> None:
    """Occupies closed descriptors, which the next file opened would reuse. Writes to stdout still fail."""
    for name, flags in (("stdin", os.O_RDONLY), ("stdout", os.O_RDONLY), ("stderr", os.O_WRONLY)):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, flags)
            setattr(sys, name, open(descriptor, "r" if name == "stdin" else "w"))  # noqa: SIM115 - open until exit


def run(command: click.Command, name: str, args: Sequence[str]) -> NoReturn:
    """Runs `command` as the whole program, and prefixes its messages with `name`.

    Launchers that earlier releases wrote import this name.
    """
    gc.set_threshold(GC_THRESHOLD)
    _reopen_closed_streams()
    handler = logging.StreamHandler()
    erase = ERASE_LINE if sys.stderr.isatty() else ""  # the current line may contain a progress bar
    handler.setFormatter(logging.Formatter(f"{erase}{name}: warning: %(message)s"))
    logging.getLogger("rankvec").addHandler(handler)
    for number in TERMINATION_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _handle_termination_signal)
    status = 0
    try:
        try:
            with command.make_context(name, list(args)) as ctx:
                command.invoke(ctx)
        except click.exceptions.Exit as stop:
            status = stop.exit_code
        sys.stdout.flush()
    except BaseException as error:
        failure = describe_failure(error)
        if failure is None:
            raise
        if isinstance(error, OSError):  # Python flushes standard output again at exit, which would fail again
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if failure.message:
            # A single write, so that the lines of several processes do not interleave.
            sys.stderr.write(f"{name}: {failure.message}\n")
        status = failure.exit_status
    gc.freeze()  # the interpreter then exits without collecting the objects of every module
    sys.exit(status)


def main() -> NoReturn:
    run(rankvec, "rankvec", sys.argv[1:])
