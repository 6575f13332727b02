"""Reads analogy and similarity sets."""

import logging
import os
import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from rankvec.errors import RankvecError
from rankvec.evaluation.columns import (
    PAIR_WIDTH,
    QUESTION_WIDTH,
    SAMPLE_ROW_COUNT,
    Columns,
    Selection,
    SetTable,
    parse_columns,
)
from rankvec.io.inputs import list_files
from rankvec.io.location import Location
from rankvec.io.tables import (
    WHITESPACE,
    Line,
    Row,
    TableError,
    detect_delimiter,
    parse_number,
    parse_rows,
    read_lines,
)

logger = logging.getLogger(__name__)

MAX_SET_BYTES = 32 << 20
_COMMENT_OR_BLANK = re.compile(r'\s*"?#.*|[\s;,"]*')
_SECTION_LINE = re.compile(r'\s*"?:(?![^\w\s])(.*)')  # excludes a pair whose first word is an emoticon
_DOCUMENTATION_NAME = re.compile(r"(?i)(readme|licen[cs]e|copying|notice|citation)([._-].*)?|.*\.(md|rst)")
_FILE_SUFFIXES = re.compile(r"(\.[A-Za-z]\w{1,2}){1,2}$")


@dataclass(frozen=True)
class Section:
    """Each question is the words a, b, c and d: a is to b as c is to d."""

    name: str
    questions: list[list[str]]


@dataclass(frozen=True)
class AnalogySet:
    path: str
    sections: list[Section]


@dataclass(frozen=True)
class SimilaritySet:
    path: str
    pairs: list[tuple[str, str, float]]


EvaluationSet = AnalogySet | SimilaritySet


def read_sets(paths: Iterable[str], columns: Columns | None = None) -> list[EvaluationSet]:
    """Reads files and directories. In a directory, a file that is not an unambiguous set is skipped."""
    sets = []
    for path in paths:
        for file_path in list_files(path):
            try:
                sets.append(read_set(file_path, columns, is_in_directory=file_path != path))
            except TableError as error:
                if file_path == path:
                    raise
                logger.warning("skipping a file: %s", error)
    if not sets:
        raise RankvecError("found no analogy or similarity set")
    return sets


def read_set(path: str, columns: Columns | None = None, is_in_directory: bool = False) -> EvaluationSet:
    """Raises TableError if the file is not a set, and RankvecError if it is a set with an invalid row."""
    name = Location(path).name
    selectors = None if columns is None else parse_columns(columns)
    if is_in_directory and _DOCUMENTATION_NAME.fullmatch(os.path.basename(name)):
        raise TableError(f"{name} is documentation")
    lines = read_set_lines(path)
    section_lines = [line for line in lines if _SECTION_LINE.fullmatch(line.text)]
    section_line_numbers = {line.number for line in section_lines}
    entry_lines = [line for line in lines if line.number not in section_line_numbers]
    delimiter = detect_delimiter(entry_lines[:SAMPLE_ROW_COUNT], lambda fields: len(fields) >= PAIR_WIDTH)
    table = SetTable(name, list(parse_rows(entry_lines, delimiter, name)), section_lines)
    if section_lines and table.width == QUESTION_WIDTH and len(selectors or ()) != QUESTION_WIDTH:
        selectors = list(range(QUESTION_WIDTH))  # only analogies have sections
    selection = table.select_columns(selectors)
    if len(selection.indices) == QUESTION_WIDTH:
        rows = _select_entry_rows(table, selection, delimiter, section_lines)
        return AnalogySet(name, _group_questions(name, rows, selection, section_lines))
    if section_lines:  # pairs whose first word starts with a colon
        table.rows = list(parse_rows(lines, delimiter, name))
    rows = _select_entry_rows(table, selection, delimiter, [])
    first, second, score = selection.indices
    if selection.is_score_assumed:
        if is_in_directory and table.has_only_integers():
            raise table.create_error("has several integer columns, as the scores of individual raters do")
        logger.warning(
            "%s has several numeric columns and no header; using column %d (-columns selects another)",
            name,
            score + 1,
        )
    return SimilaritySet(
        name, [(fields[first], fields[second], float(fields[score].replace(",", "."))) for _, fields in rows]
    )


def read_set_lines(path: str) -> list[Line]:
    """Returns the lines that are neither comments nor blank."""
    lines = [line for line in read_lines(path, MAX_SET_BYTES) if not _COMMENT_OR_BLANK.fullmatch(line.text)]
    if re.search("[\udc80-\udcff]", "".join(line.text for line in lines)):
        logger.warning(
            "%s is not valid UTF-8, so some of its words may not be found; save it as UTF-8",
            Location(path).name,
        )
    return lines


def _select_entry_rows(
    table: SetTable, selection: Selection, delimiter: str, section_lines: Sequence[Line]
) -> list[Row]:
    """Returns the rows that are entries. Only rows above the first entry, header or section may be titles."""
    header = selection.header
    rows = [row for row in table.rows if not _is_filler(row, selection)]
    errors = [_find_row_error(row.fields, selection.indices, table.width) for row in rows]
    last_title_line = header.line_number if header else section_lines[0].number if section_lines else None
    # Split at whitespace, a line of prose can resemble an entry.
    may_be_prose = delimiter == WHITESPACE and last_title_line is None

    def is_title(row: Row, error: str | None) -> bool:
        if last_title_line is not None and row.line_number > last_title_line:
            return False
        is_prose = may_be_prose and (len(row.fields) > table.width or not table.has_numbers(row))
        return bool(header or error or is_prose)

    start_index = [*map(is_title, rows, errors, strict=True), False].index(False)
    entry_count = errors[start_index:].count(None)
    if not entry_count or 2 * entry_count < len(rows) - (0 if may_be_prose else start_index):
        raise table.create_error(row=header)
    for row, error in zip(rows[start_index:], errors[start_index:], strict=True):
        if error:
            raise RankvecError(f"{table.name}, line {row.line_number}: {error}")
    if not header and start_index and len((title := rows[start_index - 1]).fields) > 1:
        title_text = " ".join(title.fields)[:80]  # may be an invalid first entry
        logger.warning("%s, line %d: skipping %r as a header", table.name, title.line_number, title_text)
    return rows[start_index:]


def _is_filler(row: Row, selection: Selection) -> bool:
    """Whether `row` is the header, which concatenated files repeat, or contains only a row number."""
    if selection.header and row.fields == selection.header.fields:
        return True
    return len(row.fields) == 1 and row.fields[0].isdecimal() and 0 not in selection.indices


def _find_row_error(fields: list[str], indices: list[int], width: int) -> str | None:
    values = [fields[index] if index < len(fields) else "" for index in indices]
    extra_fields = fields[width:] if max(indices) == width - 1 else []
    if len(indices) == QUESTION_WIDTH:
        is_valid = all(values) and not extra_fields
        return None if is_valid else f"expected four words, not {' '.join(fields)[:80]!r}"
    if not all(values):
        return f"expected two words and a score, not {' '.join(fields)[:80]!r}"
    if parse_number(values[2]) is None:
        return f"the score {values[2][:40]!r} is not a number"
    if extra_fields and parse_number(extra_fields[0]) is not None:  # an unquoted decimal comma
        return "expected one score, but a second number follows it"
    return None


def _group_questions(
    name: str, rows: list[Row], selection: Selection, section_lines: Sequence[Line]
) -> list[Section]:
    """Questions without a section line or section column form a section named after the file."""
    sections = [Section(_FILE_SUFFIXES.sub("", os.path.basename(name)), [])]

    def get_question(row: Row) -> list[str]:
        return [row.fields[index] for index in selection.indices]

    if (index := selection.section_index) is not None and not section_lines:
        groups = groupby(rows, lambda row: "".join(row.fields[index : index + 1]) or sections[0].name)
        return [Section(section_name, list(map(get_question, group))) for section_name, group in groups]
    sections += [Section(line.text.partition(":")[2].strip().strip('\t;," '), []) for line in section_lines]
    section_line_numbers = [line.number for line in section_lines]
    for row in rows:
        sections[bisect(section_line_numbers, row.line_number)].questions.append(get_question(row))
    if section_lines and len(sections[0].questions) == 1:
        logger.warning("%s: skipping %r as a title", name, " ".join(sections[0].questions.pop()))
    return sections if sections[0].questions else sections[1:]
