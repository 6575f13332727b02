"""word2vec's flag syntax, on top of click: one dash and a value. A repeated flag keeps its first value."""

import logging
import os
from collections.abc import Callable, Collection
from typing import Any

import click

from rankvec.display import format_flag_name, suggest_name
lazy from rankvec.cli.processes import raise_usage_error
lazy from rankvec.io.location import redact_url
lazy from rankvec.settings.options import GENSIM_NAMES

logger = logging.getLogger(__name__)
# An idle OpenBLAS thread spins for 2^N cycles. The default, 28, doubles the CPU time of a short command.
BLAS_THREAD_TIMEOUT = "20"


class Switch(click.ParamType[bool]):
    """An integer that is on unless it is zero."""

    name = "0|1"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> bool:
        return bool(click.INT.convert(value, param, ctx))


class Flag(click.Option):
    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        extra = super().get_help_extra(ctx)
        extra.pop("range", None)  # omits noise such as "x>=0"
        return extra


def flag[Function: Callable[..., Any]](name: str, **attributes: Any) -> Callable[[Function], Function]:
    """Declares `-name VALUE`. Its parameter has underscores for the dashes."""
    attributes.setdefault("show_default", True)
    return click.option(f"-{name}", name.replace("-", "_"), cls=Flag, **attributes)


threads_flag = flag(
    "threads", type=click.IntRange(min=1), metavar="N", help="Threads to use; all cores by default."
)
debug_flag = flag("debug", default=2, metavar="N", help="1 prints totals, 2 also progress.")


class FlagCommand(click.Command):
    """Takes `-name value`, `--name value` and `--name=value`, and prints usage if given nothing."""

    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        return ["-h", "-help", "--help"]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args:
            click.echo(ctx.get_help())
            ctx.exit(0)
        try:
            return super().parse_args(ctx, self._normalize_arguments(ctx, args))
        except click.MissingParameter as error:
            assert error.param is not None
            name = error.param.human_readable_name.removesuffix("...")
            raise_usage_error(click.UsageError(f"{name} is missing; {self._describe_usage(ctx)}"), args)
        except click.UsageError as error:
            raise_usage_error(error, args)

    def invoke(self, ctx: click.Context) -> Any:
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", BLAS_THREAD_TIMEOUT)  # before NumPy is imported
        return super().invoke(ctx)

    def _describe_usage(self, ctx: click.Context) -> str:
        return " ".join(["usage:", ctx.command_path, *self.collect_usage_pieces(ctx)])

    def _normalize_arguments(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Returns each flag once, as `-name value`, followed by `--` and the positional arguments."""
        options = {
            name: option for option in self.params if isinstance(option, click.Option) for name in option.opts
        }
        values: dict[str, str] = {}
        positional: list[str] = []
        flag_before_positional = None
        remaining = iter(args)
        for argument in remaining:
            if argument == "--":
                positional.extend(remaining)
            elif argument in self.get_help_option_names(ctx):
                return ["--help"]
            elif argument == "-" or not argument.startswith("-"):
                if not positional:
                    flag_before_positional = next(reversed(values), None)
                positional.append(argument)
            else:
                spelling, equals, attached_value = argument.partition("=")
                name = "-" + spelling.removeprefix("-").removeprefix("-")
                if name not in options:
                    raise click.UsageError(f"unknown flag {spelling}; {_suggest_flag(name, options)}")
                value = attached_value if equals else next(remaining, None)
                if value is None or value in options:
                    raise click.UsageError(f"{name} needs a value")
                if name in values:
                    logger.warning(
                        "%s is given more than once; the first value, %s, is used",
                        name,
                        redact_url(values[name]),
                    )
                values.setdefault(name, value)
        for option in options.values():
            if option.required and option.opts[0] not in values:
                raise click.UsageError(f"{option.opts[0]} {option.metavar} is missing. {option.help}")
        value_counts = [parameter.nargs for parameter in self.params if isinstance(parameter, click.Argument)]
        if flag_before_positional and not value_counts:
            raise click.UsageError(_describe_extra_value(flag_before_positional))
        if -1 not in value_counts and len(positional) > sum(value_counts):
            hint = "; name the output with -output" if "-output" in options.keys() - values.keys() else ""
            raise click.UsageError(f"too many arguments{hint}; {self._describe_usage(ctx)}")
        return [*(part for pair in values.items() for part in pair), "--", *positional]


def _suggest_flag(name: str, known_flags: Collection[str]) -> str:
    gensim_equivalent = format_flag_name(GENSIM_NAMES.get(name[1:].replace("-", "_"), ""))
    if gensim_equivalent.partition(",")[0] in known_flags:
        return f"did you mean {gensim_equivalent}?"
    return suggest_name(name, known_flags, "--help lists the flags")


def _describe_extra_value(name: str) -> str:
    """The values are left out of the message, because a URL among them may contain a password."""
    if name == "-train":
        return "-train takes one path, but more follow it; to read several files, give their directory"
    return f"{name} takes one value, but more follow it; quote a value that contains spaces"
