from typing import Any

import click

from rankvec.cli.flags import FlagCommand, Switch, flag
lazy from rankvec.tasks.conversion import Conversion, convert_vectors

# The keys of conversion.FORMATS, which is too slow to import for --help.
FORMAT_NAMES = ("word2vec", "glove", "numpy", "model", "fasttext", "floret")
PRECISIONS = ("float32", "float16", "int8")


@click.command("convert", cls=FlagCommand)
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@flag(
    "format",
    type=click.Choice(FORMAT_NAMES),
    metavar="|".join(FORMAT_NAMES),
    help="The format of OUT.  [default: by the suffix .glove, .npy, .model or .floret, otherwise word2vec]",
)
@flag(
    "precision",
    type=click.Choice(PRECISIONS),
    metavar="|".join(PRECISIONS),
    help="The type of a model file's values. A reduced model cannot be trained further.  [default: IN's]",
)
@flag(
    "keep-outputs",
    type=Switch(),
    help="1 keeps the counts and the input and output vectors in a model file, for recommend.  "
    "[default: 1, but 0 if -precision changes a model trained without -context left]",
)
@flag("binary", type=Switch(), default=0, help="Write word2vec's binary format instead of its text.")
@flag(
    "limit", type=click.IntRange(min=0), default=0, metavar="N", help="Keep only the first N rows; 0 is all."
)
@flag(
    "metadata",
    metavar="FILE",
    help="Write the embedding projector's TSV pair: values to OUT, words to FILE. "
    "For numpy, FILE receives the words, in place of OUT with .words.txt for .npy.",
)
@flag("subwords", type=Switch(), help="1 fits character n-grams, which give unknown words a vector.")
@flag("minn", type=int, metavar="N", help="Characters in the shortest n-gram.  [default: automatic]")
@flag("maxn", type=int, metavar="N", help="Characters in the longest n-gram.  [default: automatic]")
@flag(
    "bucket",
    type=int,
    metavar="N",
    help="Hash buckets for the n-grams, or the rows of floret's table.  [default: automatic]",
)
def command(format: str | None, limit: int, binary: bool, **flags: Any) -> None:
    """Write a vector file in another format.

    IN may be a model file, fastText's .bin, binary, CSV, or text with or without a header. Either file may be
    compressed, or - for a pipe. Each of -minn, -maxn and -bucket implies -subwords 1, except -bucket for
    floret.
    """
    convert_vectors(Conversion(limit=limit or None, binary=binary or None, **flags), format)
