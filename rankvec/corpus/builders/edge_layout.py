"""Infers the delimiter, header and columns of an edge list from its first rows, and reports invalid rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rankvec.corpus.builders._edge_parser import split_row
from rankvec.errors import SettingError
from rankvec.io.tables import (
    WHITESPACE,
    Line,
    Row,
    TableError,
    detect_delimiter,
    find_columns,
    format_columns,
    normalize_name,
    parse_number,
    split_line,
)

type Columns = str | Sequence[str | int]

COMMENT_CHOICE = "may be a comment or an id; name the comment characters with -comments, as in '#', '%' or ''"
_WEIGHT_CHOICE = "give -weighted 1 to use weights, -weighted 0 to ignore the other columns, or -columns"
_MAX_TITLE_ROWS = 5
# These three match normalized column names.
_SOURCE_NAME = re.compile(r"(source|src|from|origin|head)(node|vertex)?(id|name)?")
_TARGET_NAME = re.compile(r"(target|tgt|trg|dst|dest|destination|to|tail)(node|vertex)?(id|name)?")
_NODE_NAME = re.compile(r"(node|vertex|id|name|user|item|start|end|parent|child|sender|receiver)+[12ab]?")
_UNCLOSED_BRACKET = re.compile(r"[\[({][^\])}]*")


@dataclass(frozen=True, kw_only=True)
class EdgeListOptions:
    """None means that a value is inferred from the file, and that an ambiguous file is an error."""

    weighted: bool | None = None
    header: bool | None = None
    columns: Columns | None = None
    comments: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.comments and not (self.comments.isascii() and self.comments.split() == [self.comments]):
            raise SettingError(f"-comments takes ASCII characters without whitespace, not {self.comments!r}")

    @property
    def comment_characters(self) -> str:
        return "#%" if self.comments is None else self.comments

    def parse_columns(self) -> list[str | int]:
        """Converts `columns` into names and indices from 0."""
        if (columns := self.columns) is None:
            return []
        items = split_line(columns, ",") if isinstance(columns, str) else [str(item) for item in columns]
        selectors = [int(item) - 1 if item.isdecimal() and len(item) < 10 else item for item in items]
        if len(selectors) not in (2, 3) or {"", -1} & set(selectors):
            raise SettingError(
                f"-columns takes SOURCE,TARGET[,WEIGHT] as names or numbers from 1, not {columns!r}"
            )
        if self.weighted is not None and self.weighted != (len(selectors) == 3):
            raise SettingError(f"-weighted {self.weighted:d} conflicts with {len(selectors)} -columns")
        return selectors


def get_id_pattern(text: str) -> str:
    """Returns a key that is equal for ids that differ only in their numbers, and for all single letters."""
    return "a" if len(text) == 1 and text.isalpha() else re.sub(r"\d+", "0", text)


class EdgeLayout:
    """`columns` has the indices of the source, the target and, in a weighted graph, the weight."""

    def __init__(
        self, name: str, sample: Sequence[Line], options: EdgeListOptions, is_matrix_market: bool
    ) -> None:
        """`sample` has the first lines that are neither comments nor blank."""
        self.name, self.options, self.has_decimal_comma = name, options, False
        # For each comment character, the first line that would be an edge if that character started an id.
        self.edge_like_comments: dict[str, int] = {}
        self.delimiter, rows = _split_sample(sample, options.comment_characters)
        if not rows:
            raise TableError(f"{name} contains no edges")
        if all(_UNCLOSED_BRACKET.fullmatch(row.fields[0]) for row in rows):
            raise TableError(f"{name} contains JSON or tuples; write two ids on each line, without brackets")
        selectors = options.parse_columns()
        names = [selector for selector in selectors if isinstance(selector, str)]
        has_header = True if is_matrix_market else options.header  # its first row has the matrix's sizes
        self.header = _find_header(rows, names) if has_header or has_header is None else None
        if has_header:
            self.header = self.header or rows[0]
        is_named = names or (self.header and _find_named_nodes(self.header.fields))
        self.is_header_inferred = has_header is None and not is_named
        self.first_row = self.header or rows[0]
        self.first_line_number = self.first_row.line_number + (self.header is not None)

        labels = self.header.fields if self.header and not is_matrix_market else []
        data_rows = [row.fields for row in rows if row.line_number >= self.first_line_number]
        self.columns = [self._find_column(selector, labels) for selector in selectors]
        self.columns = self.columns or self._infer_columns(labels, data_rows)
        if len(set(self.columns)) < len(self.columns):
            raise self.create_row_error(self.first_row, "-columns selects a column twice")
        self.max_field_count = len(labels) if names or not selectors else 0  # 0 is no limit
        if options.weighted is None and not selectors:
            self.max_field_count = max(self.columns) + 1

    def _find_column(self, selector: str | int, labels: list[str]) -> int:
        indices = [selector] if isinstance(selector, int) else find_columns(labels, selector)
        if len(indices) != 1:
            raise self.create_row_error(
                self.first_row, f"{len(indices) or 'no'} columns are named {selector!r}"
            )
        return indices[0]

    def _infer_columns(self, labels: list[str], rows: list[list[str]]) -> list[int]:
        """Skips empty columns, and those without a name in the header, such as a data frame's index."""
        rows = [labels] if labels else rows
        used = sorted({index for row in rows for index, field in enumerate(row) if field})
        nodes = _find_named_nodes(labels) or (used[:2] if len(used) > 1 else [0, 1])
        others = [index for index in used if index not in nodes]
        if not self.options.weighted:
            if labels and others and self.options.weighted is None:
                raise self.create_row_error(
                    self.first_row, f"the header has more than two columns; {_WEIGHT_CHOICE}"
                )
            return nodes
        if not labels:
            return [*nodes, others[0] if others else nodes[1] + 1]
        weights = [index for index in others if normalize_name(labels[index]) == "weight"] or others
        if len(weights) != 1:
            raise self.create_row_error(
                self.first_row, "no column is named weight; give -columns SOURCE,TARGET,WEIGHT"
            )
        return [*nodes, *weights]

    def parse_row(self, line_number: int, fields: list[str]) -> float:
        """Returns the weight of a row that the parser rejected, if it has a decimal comma, or else raises."""
        source, target, *weight = (fields[index] if index < len(fields) else "" for index in self.columns)
        if not (source and target):
            cause = "an edge needs two nodes; list an isolated node as an edge to itself"
        elif self.max_field_count and len(fields) > self.max_field_count:
            cause = f"more than two fields; {_WEIGHT_CHOICE}"
            if self.options.weighted is not None or self.options.columns:
                cause = "more fields than the header; give -columns as numbers"
        elif re.fullmatch(r"[1-9]\d{0,2},\d{3}", weight[0]):
            cause = "the weight's comma is ambiguous; use a decimal point and no thousands separator"
        elif (value := parse_number(weight[0])) is None or value < 0:
            cause = f"the weight must be a finite number of at least 0, not {weight[0][:30]!r}"
        else:
            self.has_decimal_comma |= "," in weight[0]
            return value
        raise self.create_row_error(Row(line_number, fields), cause)

    def check_comment(self, line_number: int, fields: list[str]) -> None:
        """Receives the comments with no space after their first character, which may be edges of hashtags."""
        if self.options.comments is not None or len(fields) <= max(self.columns):
            return
        self.edge_like_comments.setdefault(fields[0][0], line_number)
        if (
            line_number >= self.first_line_number
            and self.delimiter != WHITESPACE
            and fields[0][1:2].isalpha()
        ):
            raise self.create_error(line_number, f"{fields[0][:30]!r} {COMMENT_CHOICE}")

    def create_error(self, line_number: int, cause: str) -> TableError:
        return TableError(f"{self.name}, line {line_number}: {cause}")

    def create_row_error(self, row: Row, cause: str) -> TableError:
        return self.create_error(row.line_number, f"{cause} (fields: {format_columns(row.fields)})")


def _split_sample(sample: Sequence[Line], comments: str) -> tuple[str, list[Row]]:
    def is_edge(fields: list[str]) -> bool:
        """The commas in `a b 0,5` and `a b {'x': 1, 'y': 2}` belong to the third field."""
        return len(fields) > 1 and not re.fullmatch(r"\S+\s+\S+\s+(\d+,\d+|\{.*)", ",".join(fields))

    def split_rows(delimiter: str) -> list[Row]:
        rows = (Row(number, split_row(text, delimiter, comments)) for number, text in sample)
        return [row for row in rows if row.fields]

    delimiter = detect_delimiter(sample, is_edge)
    if delimiter == "\t":  # it may be mixed with spaces, or repeated for alignment
        tab_widths, widths = ({len(row.fields) for row in split_rows(each)} for each in ("\t", WHITESPACE))
        if len(widths) == 1 < len(tab_widths):
            delimiter = WHITESPACE
    return delimiter, split_rows(delimiter)


def _find_named_nodes(fields: list[str]) -> list[int]:
    """Returns the indices of the source and target columns, or none unless each is named exactly once."""
    sources, targets = (
        [index for index, field in enumerate(fields) if pattern.fullmatch(normalize_name(field))]
        for pattern in (_SOURCE_NAME, _TARGET_NAME)
    )
    return sources + targets if len(sources) == len(targets) == 1 else []


def _find_header(rows: list[Row], names: list[str]) -> Row | None:
    """Any rows above the header are titles, which must differ from it in their number of fields."""
    for index, row in enumerate(rows[: _MAX_TITLE_ROWS + 1]):
        later_rows = [other.fields for other in rows[index + 1 :] if other.fields != row.fields]
        is_header = (
            all(find_columns(row.fields, name) for name in names)
            if names
            else _is_header(row.fields, later_rows)
        )
        if is_header and all(len(title.fields) != len(row.fields) for title in rows[:index]):
            return row
    return None


def _is_header(fields: list[str], rows: list[list[str]]) -> bool:
    """A header has no number, and either names a source and a target, or is unlike the `rows` below it."""
    if len(fields) < 2 or any(parse_number(field) is not None for field in fields):
        return False
    if _find_named_nodes(fields):
        return True
    labels = list(filter(None, fields))
    patterns = {get_id_pattern(field) for row in rows for field in row}
    if len(labels) < 2 or any(get_id_pattern(label) in patterns for label in labels[:2]):
        return False
    first, second = map(normalize_name, labels[:2])
    return (
        bool(_NODE_NAME.fullmatch(first) and _NODE_NAME.fullmatch(second))
        or (first[-1:], second) == ("1", first[:-1] + "2")
        or any(None not in map(parse_number, column) for column in zip(*rows, strict=False))
    )
