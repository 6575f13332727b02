import click

from rankvec.cli.flags import FlagCommand, Switch, flag
from rankvec.errors import SettingError
lazy from rankvec.io.inputs import check_one_reads_stdin
lazy from rankvec.io.output_checks import check_overwrites
lazy from rankvec.io.outputs import OutputGroup, open_output
lazy from rankvec.tasks.alignment import align_vectors
lazy from rankvec.tasks.conversion import FORMATS, Conversion, select_format


@click.command("align", cls=FlagCommand)
@click.argument("source", metavar="SOURCE")
@click.argument("target", metavar="TARGET")
@flag("output", metavar="FILE", required=True, help="The rotated vectors; - is standard output.")
@flag("binary", type=Switch(), default=0, help="Write word2vec's binary format instead of its text.")
@flag(
    "anchors",
    type=click.IntRange(min=1),
    metavar="N",
    help="Fit the rotation on the N most frequent shared words.  [default: 50 for each dimension]",
)
def command(source: str, target: str, output: str, binary: bool, anchors: int | None) -> None:
    """Rotate vectors into the space of other vectors.

    The vectors of SOURCE then have meaningful cosines with those of TARGET, and keep those with each other.
    Both are vector files or model files. The suffix of -output selects its format, as in `rankvec convert`.
    """
    check_one_reads_stdin([("SOURCE", source), ("TARGET", target)])
    format_name = select_format(output)
    output_format, conversion = FORMATS[format_name], Conversion(source=source, target=output, binary=binary)
    if binary and "binary" not in output_format.flags:
        raise SettingError(
            f"the format {format_name}, which the suffix of -output selects, does not use -binary"
        )
    check_overwrites([output], [source, target])
    output_format.check(conversion)
    aligned = align_vectors(source, target, anchors)
    with OutputGroup() as group, open_output(output, group=group) as stream:
        output_format.write(stream, aligned, conversion, group)
