"""Reads the edges of a graph from a text file or from Python rows."""

import io
import re
import sys
from array import array
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rankvec.corpus.builders._edge_parser import EdgeParser
from rankvec.corpus.builders.edge_layout import COMMENT_CHOICE, EdgeLayout, EdgeListOptions, get_id_pattern
from rankvec.errors import RankvecError
from rankvec.io.decoding import open_text
from rankvec.io.inputs import open_input
from rankvec.io.location import Location
from rankvec.io.tables import Line, TableError, parse_number

_BLOCK_LENGTH = 1 << 18  # characters
_MAX_LINE_LENGTH = 1 << 22
_SAMPLE_LINE_COUNT = 100
_MIN_STATED_EDGE_COUNT = 20  # in a smaller graph, the first edge may equal the graph's sizes by chance


class EdgeList(NamedTuple):
    nodes: list[str]  # ids, in order of first occurrence
    endpoints: NDArray[np.int32]  # a row with the indices of the source and the target for each edge
    weights: NDArray[np.float64] | None

    @classmethod
    def wrap_arrays(cls, nodes: list[str], endpoints: array[int], weights: array[float]) -> Self:
        rows = np.frombuffer(endpoints, np.int32).reshape(-1, 2)
        return cls(nodes, rows, np.frombuffer(weights) if weights else None)


def read_edge_list(path: str, options: EdgeListOptions, on_read: Callable[[int], object]) -> EdgeList:
    """`on_read` receives the number of characters in each block."""
    name = Location(path).name
    with open_input(path) as stream, open_text(stream, name, options.encoding) as text:
        lines: list[str] = []
        sample: list[Line] = []
        while len(sample) < _SAMPLE_LINE_COUNT and (line := _read_lines(text, 0, name)):
            lines.append(line)
            if line.strip() and line.lstrip()[0] not in options.comment_characters:
                sample.append(Line(len(lines), line.rstrip("\n")))
        is_matrix_market = bool(lines) and lines[0].startswith("%%MatrixMarket")
        layout = EdgeLayout(name, sample, options, is_matrix_market)
        header_text = ""
        if layout.header and all(parse_number(field) is None for field in layout.header.fields):
            header_text = lines[layout.header.line_number - 1].rstrip("\n")
        parser = EdgeParser(layout)
        for block in chain(["".join(lines)], iter(partial(_read_lines, text, _BLOCK_LENGTH, name), "")):
            on_read(len(block))
            if header_text and header_text in block:  # concatenated files repeat it
                block = re.sub(f"(?m)^\ufeff?{re.escape(header_text)}$", " ", block)
            parser.parse_lines(block)
    edges = EdgeList.wrap_arrays(parser.get_nodes(), parser.endpoints, parser.weights)
    _check_layout(layout, edges, parser.decimal_point_line)
    return edges


def _check_layout(layout: EdgeLayout, edges: EdgeList, decimal_point_line: int) -> None:
    """Checks the decisions that were made on a sample against the whole graph."""
    if not edges.nodes:
        raise TableError(f"{layout.name} contains only a header; give -header 0 if that row is an edge")
    if layout.has_decimal_comma and decimal_point_line:
        raise layout.create_error(decimal_point_line, "the weight has a point, but others a decimal comma")
    for character, line_number in layout.edge_like_comments.items():
        if any(node[0] == character for node in edges.nodes):
            raise layout.create_error(line_number, f"the first field {COMMENT_CHOICE}")
    if layout.is_header_inferred and _is_first_row_ambiguous(layout, edges):
        raise layout.create_row_error(
            layout.first_row, "give -header 1 if this row is a header, or -header 0 if it is an edge"
        )


def _read_lines(text: io.TextIOWrapper, min_length: int, name: str) -> str:
    lines = text.read(min_length) + (last_part := text.readline(_MAX_LINE_LENGTH))
    if "\0" in lines:
        raise TableError(f"{name} contains NUL characters, so it is not an edge list")
    if len(last_part) == _MAX_LINE_LENGTH:
        raise TableError(f"{name} has a line of over {_MAX_LINE_LENGTH >> 20} MiB, so it is not an edge list")
    return lines


def _is_first_row_ambiguous(layout: EdgeLayout, edges: EdgeList) -> bool:
    """Whether a supposed header names a node, or a supposed edge is isolated and unlike all others."""
    nodes, endpoints, _ = edges
    if layout.header:
        labels = [label for index, label in enumerate(layout.header.fields) if index in layout.columns[:2]]
        return any(label in nodes for label in labels)
    if len(nodes) < 3 or endpoints[0, 1] == 0:
        return False
    # The first row has the nodes 0 and 1.
    stated_sizes = [[str(len(nodes) - extra_count), str(len(endpoints) - 1)] for extra_count in (1, 2)]
    if len(endpoints) > _MIN_STATED_EDGE_COUNT and nodes[:2] in stated_sizes:
        return not (endpoints[1:] == 1).any()  # the row may state the numbers of nodes and edges
    if ((endpoints[:, 0] < 2) != (endpoints[:, 1] < 2)).any():  # they have an edge to another node
        return False
    if not nodes[0].isdecimal() and set(map(parse_number, layout.first_row.fields)) != {None}:
        return False  # only a header that numbers its columns has a number
    patterns = set(map(get_id_pattern, nodes[:2]))
    return not any(get_id_pattern(node) in patterns for node in nodes[2:])


def collect_edges(rows: Iterable[Iterable[Any]], weighted: bool | None) -> EdgeList:
    """Each row has a source, a target and, if `weighted`, a weight. The ids 1, 1.0 and "1" are one node."""
    if (
        type(rows) is np.ndarray
        and rows.dtype.kind in "iu"
        and rows.shape[1:] == (2,)
        and rows.size
        and not weighted
    ):
        return _index_integer_edges(rows)
    node_indices: dict[str, int] = {}
    endpoints, weights = array("i"), array("d")
    for row_number, row in enumerate(rows, 1):
        try:
            for node in _parse_row(row, weighted, weights):
                endpoints.append(node_indices.setdefault(node, len(node_indices)))
        except ValueError as error:
            raise RankvecError(f"edge {row_number}, {row!r:.60}: {error}") from None
    if not endpoints:
        raise RankvecError("the graph contains no edges")
    return EdgeList.wrap_arrays(list(node_indices), endpoints, weights)


def _index_integer_edges(rows: NDArray[np.integer]) -> EdgeList:
    """Gives the result of the loop in `collect_edges`, several times faster."""
    ids, first_offsets, sorted_indices = np.unique(rows, return_index=True, return_inverse=True)
    order = np.argsort(first_offsets)
    endpoints = np.argsort(order).astype(np.int32)[sorted_indices.reshape(-1, 2)]
    return EdgeList(list(map(str, ids[order].tolist())), endpoints, None)


def _parse_row(row: Any, weighted: bool | None, weights: array[float]) -> tuple[str, str]:
    """Returns the two ids, and appends to `weights` if `weighted`."""
    if isinstance(row, np.ndarray):
        row = row.tolist()
    if not isinstance(row, (tuple, list)) or len(row) < 2 + bool(weighted):
        raise ValueError(f"expected a tuple or list of source, target{' and weight' if weighted else ''}")
    if weighted:
        weight: Any = row[2]  # the stubs of Real lack the comparison with an int
        if not (isinstance(row[2], (int, float, Real)) and 0 <= weight <= sys.float_info.max):
            raise ValueError("the weight must be a finite number of at least 0")
        weights.append(weight)
    elif weighted is None and len(row) > 2:
        raise ValueError("pass weighted=True to use the third value as a weight, or False to ignore it")
    return _format_id(row[0]), _format_id(row[1])


def _format_id(node: Any) -> str:
    if isinstance(node, str) and node:
        return node
    if isinstance(node, (int, Integral)) or (
        isinstance(node, float) and node.is_integer() and abs(node) < 2**53
    ):
        return str(int(node))
    raise ValueError(f"a node must be a non-empty string or an integer, not {node!r:.40}")
