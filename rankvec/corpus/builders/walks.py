"""DeepWalk's and node2vec's random walks over a graph, as lines of tokens."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.builders._walks import Graph, WalkFormatter, WalkSampler
from rankvec.corpus.builders.edge_layout import Columns, EdgeListOptions
from rankvec.corpus.builders.edge_list import collect_edges, read_edge_list
from rankvec.errors import SettingError
from rankvec.formats.token_escapes import escape_token
from rankvec.resources import get_usable_threads
from rankvec.settings import CONFIG_OPTIONS
from rankvec.settings.declaration import Option
from rankvec.settings.keywords import convert_numpy_scalars
from rankvec.threads import map_in_threads

type Edges = str | os.PathLike[str] | Iterable[Iterable[Any]]

_BIAS_LIMITS = Option("", "", value_type=float, minimum=1e-9, maximum=1e9)
_LIMITS = {
    "length": Option("", "", value_type=int, minimum=1, maximum=10**6),
    "count": Option("", "", value_type=int, minimum=1, maximum=10**9),
    "p": _BIAS_LIMITS,
    "q": _BIAS_LIMITS,
    "seed": CONFIG_OPTIONS["seed"],
    "threads": CONFIG_OPTIONS["threads"],
}
_MAX_BATCH_TOKENS = 1 << 17
_MAX_BATCH_BYTES = 1 << 24


@dataclass(frozen=True, kw_only=True)
class WalkOptions(EdgeListOptions):
    """The flags of `rankvec walks`."""

    length: int
    count: int
    p: float
    q: float
    directed: bool
    seed: int
    threads: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, limits in _LIMITS.items():
            value = getattr(self, name)
            if (name, value) != ("threads", None) and (expected := limits.find_violation(value)):
                raise SettingError(f"-{name} must be {expected}, not {value}")


class Walks:
    """A sized iterable of token lists. Each iteration samples the same walks again, so none is stored."""

    def __init__(
        self, edges: Edges, options: WalkOptions, on_read: Callable[[int], object] = lambda byte_count: None
    ) -> None:
        if isinstance(edges, str | bytes | os.PathLike):
            nodes, endpoints, weights = read_edge_list(os.fsdecode(edges), options, on_read)
        elif (options.header, options.columns, options.comments, options.encoding) != (None,) * 4:
            raise SettingError("header, columns, comments and encoding apply to a file, not to rows of edges")
        elif not isinstance(edges, Iterable):
            raise SettingError(f"edges must be a path or an iterable of rows, not {type(edges).__name__}")
        else:
            nodes, endpoints, weights = collect_edges(edges, options.weighted)
        if weights is not None:
            weights /= weights.max() or 1  # so that no sum overflows
            if not weights.all():
                endpoints, weights = endpoints[weights > 0], weights[weights > 0]
        graph = Graph(len(nodes), endpoints, weights, options.directed)
        self.node_count, self.edge_count = graph.node_count, graph.edge_count
        self._options = options
        self._sampler = WalkSampler(graph, options.p, options.q, options.seed % 2**64)
        self._formatter = WalkFormatter(list(map(escape_token, nodes)))

    def __repr__(self) -> str:
        return f"<Walks: {len(self)} walks over {self.node_count} nodes and {self.edge_count} edges>"

    def __len__(self) -> int:
        return self.node_count * self._options.count

    def __iter__(self) -> Iterator[list[str]]:
        for batch in self._map_batches(lambda batch: batch):
            yield from self._formatter.list_tokens(batch)

    def write_lines(self, stream: BinaryIO, on_progress: Callable[[int, int], object]) -> None:
        """Writes one line for each walk. `on_progress` receives the written and the total walk count."""
        format_lines, written_count = self._formatter.format_lines, 0
        for walk_count, lines in self._map_batches(lambda batch: (len(batch), format_lines(batch))):
            stream.write(lines)
            written_count += walk_count
            on_progress(written_count, len(self))

    def _map_batches[Result](self, function: Callable[[NDArray[np.int32]], Result]) -> Iterator[Result]:
        """Yields `function` of each batch of walks in order. Sampling and `function` run on all threads."""
        length, thread_count = self._options.length, get_usable_threads(self._options.threads)
        token_count = min(_MAX_BATCH_TOKENS, _MAX_BATCH_BYTES // self._formatter.max_token_bytes)
        batch_size = max(1, token_count // length)

        def process_batch(start: int) -> Result:
            return function(self._sampler.sample_walks(start, min(batch_size, len(self) - start), length))

        return map_in_threads(process_batch, range(0, len(self), batch_size), thread_count)


def generate_walks(
    edges: Edges,
    *,
    length: int = 80,
    count: int = 10,
    p: float = 1,
    q: float = 1,
    directed: bool = False,
    weighted: bool | None = None,
    header: bool | None = None,
    columns: Columns | None = None,
    comments: str | None = None,
    encoding: str | None = None,
    seed: int = 1,
    threads: int | None = None,
) -> Walks:
    """Reads a graph, and returns `count` walks of up to `length` nodes from each of its nodes.

    `edges` is the path or URL of an edge list, or rows of a source, a target and optionally a weight. The
    keywords are the flags of `rankvec walks`.
    """
    keywords = {name: value for name, value in locals().items() if name != "edges"}
    values = convert_numpy_scalars(keywords)
    return Walks(edges, WalkOptions(**values))
