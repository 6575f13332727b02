"""Selects the columns of an evaluation set: as requested, by known names, or by unambiguous content."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rankvec.errors import SettingError
from rankvec.io.tables import Line, Row, TableError, find_columns, format_columns, parse_number, split_line

SAMPLE_ROW_COUNT = 200
PAIR_WIDTH, QUESTION_WIDTH = 3, 4
_MAX_LABEL_COUNT = 10
# In each tuple, the earlier name has priority.
_SCORE_NAMES = (
    *("SimLex999", "Human (mean)", "score", "similarity", "sim", "relatedness", "mean", "rating", "gold"),
    *("average score", "avg score", "mean score", "average"),
)
_WORD_NAMES = (
    ("word1", "word2", "word3", "word4"),
    ("word1", "word2", "word3", "target"),
    ("a", "b", "c", "d"),
    ("word1", "word2"),
    ("w1", "w2"),
    ("term1", "term2"),
    ("item1", "item2"),
)
_SECTION_NAMES = ("section", "category", "type")

type Columns = str | Sequence[str | int]


def parse_columns(columns: Columns) -> list[str | int]:
    """Converts the value of -columns into names and indices from 0."""
    items = split_line(columns, ",") if isinstance(columns, str) else [str(item) for item in columns]
    selectors = [int(item) - 1 if item.isdecimal() and len(item) < 10 else item for item in items]
    is_valid = len(set(selectors)) == len(selectors) and not {"", -1} & set(selectors)
    if not is_valid or len(selectors) not in (PAIR_WIDTH, QUESTION_WIDTH):
        raise SettingError(
            "-columns takes distinct column names or numbers from 1: "
            f"A,B,SCORE for word pairs or A,B,C,D for analogies, not {columns!r}"
        )
    return selectors


@dataclass(frozen=True)
class Selection:
    """`indices` are the columns of two words and a score, or of the four words of an analogy."""

    indices: list[int]
    header: Row | None
    section_index: int | None = None
    is_score_assumed: bool = False  # the first of several numeric columns


class SetTable:
    """The rows of a set, with the type that most of the sampled rows have in each column."""

    def __init__(self, name: str, rows: list[Row], section_lines: Sequence[Line]) -> None:
        self.name = name
        self.rows = rows
        sample = [row for row in rows[:SAMPLE_ROW_COUNT] if len(row.fields) >= PAIR_WIDTH]
        if not sample:
            raise self.create_error()
        self.width = _get_mode(len(row.fields) for row in sample)
        self._sample = [row for row in sample if len(row.fields) == self.width]
        columns = zip(*(row.fields for row in self._sample[1:] or self._sample), strict=True)
        types = [_get_mode(map(_classify_field, column)) for column in columns]
        self._text_indices = [index for index, each in enumerate(types) if each is str]
        self._number_indices = [index for index, each in enumerate(types) if each is float]
        # Titles and headers precede the first row that has the types of the columns. A header such as
        # `word1,word2,1,2` has those types itself, and in a table without numbers so does any row.
        first_row = next((row for row in self._sample if self.has_numbers(row)), self._sample[0])
        last_line_number = first_row.line_number if self._number_indices else self._sample[:2][-1].line_number
        if section_lines:
            last_line_number = min(last_line_number, section_lines[0].number)
        self._header_candidates = [
            row for row in sample if row.line_number <= last_line_number and len(row.fields) >= self.width
        ][::-1]

    def create_error(self, cause: str = "", row: Row | None = None) -> TableError:
        cause = cause or "contains neither analogies (four words) nor word pairs (two words and a score)"
        row = row or next(iter(self.rows), None)
        if row is None or len(row.fields) < PAIR_WIDTH:
            first_line = f"; line {row.line_number} is {' '.join(row.fields)[:80]!r}" if row else ""
            return TableError(f"{self.name} {cause}{first_line}")
        return TableError(
            f"{self.name} {cause}; line {row.line_number} has the columns {format_columns(row.fields)}; "
            "select them with -columns A,B,SCORE, or A,B,C,D for analogies"
        )

    def select_columns(self, selectors: Sequence[str | int] | None) -> Selection:
        """Raises TableError if `selectors` match no header, or are None and the columns are ambiguous."""
        names = [selector for selector in selectors or [] if isinstance(selector, str)]
        header = next((row for row in self._header_candidates if self._is_header(row.fields, names)), None)
        fields = header.fields if header else []
        section_index = next((index for name in _SECTION_NAMES for index in find_columns(fields, name)), None)
        if selectors:
            indices = [self._resolve_selector(selector, header) for selector in selectors]
            if len(set(indices)) < len(indices):
                raise self._create_column_error("has a column that -columns selects twice", header)
            return Selection(indices, header, section_index)
        word_indices = self._find_named_words(fields)
        named_score = self._find_named_score(fields)
        has_score_name = any(find_columns(fields, name) for name in _SCORE_NAMES)
        is_analogy_table = len(self._text_indices) == self.width == QUESTION_WIDTH and not has_score_name
        if len(word_indices) == QUESTION_WIDTH:
            return Selection(word_indices, header, section_index)
        if is_analogy_table and section_index is None:
            return Selection(self._text_indices, header)
        if not self._number_indices:
            raise self._create_column_error("", header)
        word_indices = word_indices or self._infer_words(named_score, header)
        if named_score is not None:
            return Selection([*word_indices, named_score], header)
        # Numbers before the words are row numbers or ids.
        score_indices = [index for index in self._number_indices if index > max(word_indices)]
        if not score_indices:
            raise self._create_column_error("has no numeric column after the two words", header)
        has_column_names = header or not self.has_numbers(self._sample[0])
        has_word_ids = any(min(word_indices) < index < max(word_indices) for index in self._number_indices)
        if len(score_indices) > 1 and (has_column_names or has_word_ids):
            raise self._create_column_error("has several numeric columns and no known score name", header)
        if not header and self._could_be_analogies():
            raise self._create_column_error("could contain analogies of numbers or word pairs", header)
        return Selection([*word_indices, score_indices[0]], header, is_score_assumed=len(score_indices) > 1)

    def has_only_integers(self) -> bool:
        return all(row.fields[index].isdecimal() for row in self._sample for index in self._number_indices)

    def _create_column_error(self, cause: str, header: Row | None) -> TableError:
        return self.create_error(cause, header or self._sample[0])

    def has_numbers(self, row: Row) -> bool:
        """Whether `row` has a number in each of the numeric columns that it reaches."""
        fields = (row.fields[index] for index in self._number_indices if index < len(row.fields))
        return None not in map(parse_number, fields)

    def _is_header(self, fields: list[str], requested_names: list[str]) -> bool:
        if requested_names:
            return all(find_columns(fields, name) for name in requested_names)
        return bool(self._find_named_words(fields)) or self._find_named_score(fields) is not None

    def _resolve_selector(self, selector: str | int, header: Row | None) -> int:
        if isinstance(selector, int):
            if all(len(row.fields) <= selector for row in self.rows):
                raise self._create_column_error(f"has no column {selector + 1}", header)
            return selector
        header = header or self._sample[0]
        indices = find_columns(header.fields, selector)
        if len(indices) != 1:
            raise self._create_column_error(f"has {len(indices) or 'no'} columns named {selector!r}", header)
        return indices[0]

    def _find_named_words(self, fields: list[str]) -> list[int]:
        for names in _WORD_NAMES:
            matches = [find_columns(fields, name) for name in names]
            if all(len(indices) == 1 for indices in matches):
                word_indices = [indices[0] for indices in matches]
                is_numeric = not set(word_indices).isdisjoint(self._number_indices)
                if len(names) == 2 or not (is_numeric or self._find_named_score(fields) is not None):
                    return word_indices
        return []

    def _find_named_score(self, fields: list[str]) -> int | None:
        indices = (index for name in _SCORE_NAMES for index in find_columns(fields, name))
        return next((index for index in indices if index in self._number_indices), None)

    def _infer_words(self, score_index: int | None, header: Row | None) -> list[int]:
        if len(self._text_indices) < 2:  # items with numeric ids
            indices = sorted(self._text_indices + self._number_indices)
            if len(indices) != PAIR_WIDTH:
                raise self._create_column_error("does not have two text columns", header)
            return [index for index in indices if index != score_index][:2]
        # Further text columns are ambiguous unless they contain a few labels, such as parts of speech.
        rows = [row.fields for row in self.rows if len(row.fields) == self.width and self.has_numbers(row)]
        value_counts = [len({fields[index] for fields in rows}) for index in self._text_indices]
        if max(value_counts[2:], default=0) > min(_MAX_LABEL_COUNT, min(value_counts[:2]) / 2):
            raise self._create_column_error("has more than two text columns and no known word names", header)
        return self._text_indices[:2]

    def _could_be_analogies(self) -> bool:
        """Whether the rows have the form of `one 1 two 2` or `one two 1 2`."""
        return self.width == QUESTION_WIDTH and (
            self._number_indices == [1, 3] or (self._number_indices == [2, 3] and self.has_only_integers())
        )


def _classify_field(field: str) -> type | None:
    return float if parse_number(field) is not None else str if field else None


def _get_mode[Value](values: Iterable[Value]) -> Value:
    """Returns the most frequent value. A later value wins a tie, because titles come first."""
    return Counter(reversed(list(values))).most_common(1)[0][0]
