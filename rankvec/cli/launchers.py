import click

from rankvec.cli.flags import FlagCommand
lazy from rankvec.tasks.launchers import write_launchers


@click.command("launchers", cls=FlagCommand)
@click.argument("directory", metavar="DIR")
def command(directory: str) -> None:
    """Write executables with the C tools' names.

    DIR gets word2vec, word2phrase, distance, word-analogy and compute-accuracy, which run this installation
    of rankvec. Any other file with one of those names is kept, as NAME.orig.
    """
    write_launchers(directory)
