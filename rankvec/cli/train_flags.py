"""The flags of `rankvec train`, generated from the options' declarations, and its help, grouped by topic."""

from collections.abc import Mapping
from typing import Any

import click

from rankvec.cli.flags import Flag, FlagCommand, Switch
from rankvec.display import format_flag_name
from rankvec.settings import CONFIG_OPTIONS, OPTIONS
from rankvec.settings.declaration import Option

CLICK_TYPES = {int: click.INT, float: click.FLOAT, str: click.STRING, bool: Switch()}
METAVARS = {int: "N", float: "X", str: "NAME", bool: "0|1"}
TOPICS = dict.fromkeys(["Search", "Files", *(option.topic for option in CONFIG_OPTIONS.values())])
DEFAULT_DEBUG_LEVEL = 2
EXAMPLES = """\b
Examples:
  rankvec train -train corpus.txt -output vectors.txt
  rankvec train -train corpus.txt.gz -output vectors.bin -binary 1 \\
      -size 300 -window 8 -negative 15 -sample 1e-4
  cat *.txt | rankvec train -train - -output vectors.txt.gz -cbow 0
  rankvec train -train baskets.txt -output items.txt -window 0 -min-count 1
  rankvec train -train corpus.txt -save-model next.model -context left
  rankvec train -train corpus.txt -output vectors.txt -checkpoint run.ckpt
  rankvec train -train news.txt -output vectors-2.txt -update run.ckpt
"""


class TopicFlag(Flag):
    def __init__(self, topic: str, name: str, help: str, metavar: str, **attributes: Any) -> None:
        super().__init__([format_flag_name(name), name], help=help, metavar=metavar, **attributes)
        self.topic = topic


class TrainCommand(FlagCommand):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [parameter for parameter in self.params if isinstance(parameter, TopicFlag)]
        for topic in TOPICS:
            records = (flag.get_help_record(ctx) for flag in flags if flag.topic == topic)
            if rows := list(filter(None, records)):
                with formatter.section(topic):
                    formatter.write_dl(rows, col_max=20)


def create_train_flags(defaults: Mapping[str, str]) -> list[click.Parameter]:
    """`defaults` replace the declared defaults in the help. Python has no keyword for -train or -debug."""
    corpus_help = "The corpus: a file (gz, bz2, xz, zst), directory, URL or pipe, or -."
    debug_help = "0 prints only the first line, 1 also totals, 2 also progress."
    return [
        TopicFlag("Files", "train", corpus_help, "FILE", required=True),
        *(_create_flag(name, option, defaults) for name, option in OPTIONS.items()),
        TopicFlag("Files", "debug", debug_help, "N", default=DEFAULT_DEBUG_LEVEL, show_default=True),
    ]


def _create_flag(name: str, option: Option, defaults: Mapping[str, str]) -> TopicFlag:
    """The flag's value is None unless it is given, so that a given value differs from a default."""
    default = defaults.get(name) or option.default_help or option.default
    help = option.help
    if default is not None:
        help += f"  [default: {int(default) if isinstance(default, bool) else default}]"
    metavar = "FILE" if option.is_path else "|".join(option.choices) or METAVARS[option.value_type]
    return TopicFlag(option.topic, name, help, metavar, type=CLICK_TYPES[option.value_type])
