from typing import Any

import click

from rankvec.cli.flags import FlagCommand, Switch, debug_flag, flag, threads_flag
from rankvec.io.location import STANDARD_STREAM
lazy from rankvec.cli.progress import print_totals, show_progress
lazy from rankvec.corpus.builders.walks import WalkOptions, Walks
lazy from rankvec.io.output_checks import check_outputs
lazy from rankvec.io.outputs import open_output
lazy from rankvec.runner.reading_progress import show_reading_progress


@click.command("walks", cls=FlagCommand)
@click.argument("path", metavar="EDGES")
@flag("output", metavar="FILE", default=STANDARD_STREAM, help="The walks; - is standard output.")
@flag("length", default=80, metavar="N", help="Nodes in a walk, unless it reaches a sink.")
@flag("count", default=10, metavar="N", help="Walks from each node.")
@flag("p", default=1.0, metavar="X", help="node2vec's return parameter; lower returns more often.")
@flag("q", default=1.0, metavar="X", help="node2vec's in-out parameter; lower moves away more often.")
@flag("directed", type=Switch(), default=0, help="1 follows edges only from source to target.")
@flag("weighted", type=Switch(), help="1 uses weights, and 0 ignores them. A third column needs this flag.")
@flag("header", type=Switch(), help="Whether the first row is a header. It is detected by default.")
@flag("columns", metavar="SOURCE,TARGET[,WEIGHT]", help="The columns to read, as names or numbers from 1.")
@flag("comments", metavar="CHARACTERS", help="Those that start a comment line, if not # and %.")
@flag("encoding", metavar="NAME", help="The edge list's encoding, if not UTF-8.")
@flag("seed", default=1, metavar="N", help="A seed gives the same walks on any number of threads.")
@threads_flag
@debug_flag
def command(path: str, output: str, debug: int, **flags: Any) -> None:
    """Write random walks over a graph.

    EDGES is a file, URL or - with a source and a target on each line. The walks are DeepWalk's, or
    node2vec's with -p or -q. To get a vector for every node:

    \b
    rankvec walks edges.csv |
        rankvec train -train - -output nodes.txt -min-count 1 \\
            -cbow 0 -objective logistic -iter 1
    """
    options = WalkOptions(**flags)
    check_outputs([output], [path])
    with show_reading_progress(debug) as on_read:
        walks = Walks(path, options, on_read)
    print_totals(debug, f"Read {walks.node_count} nodes and {walks.edge_count} distinct edges")
    with open_output(output) as stream, show_progress(debug, output, "Walking", "walks") as on_progress:
        walks.write_lines(stream, on_progress)
