"""Turns a table of events into one line of items for each user or visit."""

import logging
import math
import mmap
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO

lazy import duckdb

from rankvec.corpus.builders.event_times import find_units_per_second, list_time_parsers, select_time_parser
from rankvec.errors import RankvecError, SettingError
from rankvec.formats.token_escapes import escape_token, escape_tokens, unescape_token
from rankvec.io.location import Location
from rankvec.io.scratch import ScratchDirectory
from rankvec.io.table_reader import open_table_reader

logger = logging.getLogger(__name__)
ROWS_PER_BATCH = 2048
NULL_SPELLINGS = ("NULL", "null", "NA", "N/A", "NaN", "nan", "None", "\\N")


@dataclass(frozen=True)
class SequenceOptions:
    """The flags of `rankvec sequences`."""

    user: str
    item: str
    time: str | None = None
    gap: float | None = None
    time_format: str | None = None
    header: bool = True
    encoding: str | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.time is None and (self.gap is not None or self.time_format is not None):
            raise SettingError(f"{'-time-format' if self.gap is None else '-gap'} needs -time")
        if self.gap is not None and not 0 <= self.gap < math.inf:
            raise SettingError(f"-gap must be a finite number of minutes, at least 0, not {self.gap}")
        if self.threads is not None and self.threads < 1:
            raise SettingError(f"-threads must be at least 1, not {self.threads}")

    @property
    def columns(self) -> dict[str, str]:
        """The table's name for each column of the SQL table `events`."""
        columns = {"user": self.user, "item": self.item, "time": self.time}
        return {role: str(name) for role, name in columns.items() if name is not None}


@dataclass(frozen=True)
class SequenceCounts:
    line_count: int
    event_count: int


def write_sequences(
    path: str,
    options: SequenceOptions,
    write_lines: Callable[[bytes], object],
    write_users: Callable[[bytes], object] | None = None,
    on_read: Callable[[int], object] = lambda byte_count: None,
    on_progress: Callable[[int, int], object] = lambda written_count, event_count: None,
) -> SequenceCounts:
    """Writes the lines in the order of the users' ids, and to `write_users` the user of each line.

    `on_progress` receives the number of written events and their total, first when the table has been read.
    """
    name, columns = Location(path).name, options.columns
    with open_table_reader(
        list(columns.values()), options.header, options.encoding, options.threads
    ) as reader:
        connection = reader.connection
        time_parsers = list_time_parsers(connection, options.time_format)
        connection.execute(f"CREATE TABLE events ({', '.join(f'{role} VARCHAR' for role in columns)})")
        for relation in reader.iterate_relations(path, on_read):
            relation.insert_into("events")
        event_count = _count_events(connection, columns, name)
        on_progress(0, event_count)

        time_expression, starts_line = "0", "user IS DISTINCT FROM lag(user) OVER ()"
        if options.time is not None:
            parser = select_time_parser(connection, time_parsers, name)
            time_expression = parser.expression
            if options.gap is not None:
                max_difference = options.gap * 60 * find_units_per_second(connection, parser, name)
                starts_line += f" OR time - lag(time) OVER () > round({float(max_difference)}::DOUBLE, 6)"
        # The empty window streams over the sorted rows, whereas a partitioned one would store them again.
        connection.execute(f"""
            SELECT CASE WHEN {starts_line} THEN user END, item FROM (
                SELECT user, item, {time_expression} AS time FROM events
                WHERE {" AND ".join(f"events.{role} IS NOT NULL" for role in columns)}
                ORDER BY 1, 3, rowid
            )
        """)
        line_count = _write_rows(
            connection, write_lines, write_users, lambda row_count: on_progress(row_count, event_count)
        )
        return SequenceCounts(line_count, event_count)


def _count_events(connection: duckdb.DuckDBPyConnection, columns: dict[str, str], name: str) -> int:
    """Returns the number of complete rows, and reports the others."""
    [(row_count, event_count, null_spelling, *value_counts)] = connection.execute(
        f"""
        SELECT count(*), count(*) FILTER ({" AND ".join(f"{role} IS NOT NULL" for role in columns)}),
            min(CASE WHEN list_contains($1, user) THEN user WHEN list_contains($1, item) THEN item END),
            {", ".join(f"count({role})" for role in columns)}
        FROM events
        """,
        [list(NULL_SPELLINGS)],
    ).fetchall()
    causes = ", ".join(
        f"{row_count - value_count} with no {role} in {column!r}"
        for (role, column), value_count in zip(columns.items(), value_counts, strict=True)
        if value_count < row_count
    )
    if not event_count:
        raise RankvecError(f"{name} has no complete rows: {causes}" if causes else f"{name} has no rows")
    if causes:
        logger.warning(
            "skipped %d of the %d rows in %s: %s", row_count - event_count, row_count, name, causes
        )
    if null_spelling:
        logger.warning("%r in %s is read as an id; only an empty field is missing", null_spelling, name)
    return int(event_count)


def _write_rows(
    connection: duckdb.DuckDBPyConnection,
    write_lines: Callable[[bytes], object],
    write_users: Callable[[bytes], object] | None,
    on_write: Callable[[int], object],
) -> int:
    """Writes the pending result, whose rows have a user only if they start a line. Returns the line count."""
    line_count = row_count = 0
    while rows := connection.fetchmany(ROWS_PER_BATCH):
        pieces = [" "] * (2 * len(rows))  # a separator before each item
        pieces[1::2] = escape_tokens([item for _, item in rows])
        start_indices = [index for index, (user, _) in enumerate(rows) if user is not None]
        for index in start_indices:
            pieces[2 * index] = "\n"
        write_lines("".join(pieces if line_count else pieces[1:]).encode())
        line_count += len(start_indices)
        row_count += len(rows)
        on_write(row_count)
        if write_users:  # a space needs no escape on a line of its own
            users = escape_tokens([rows[index][0] for index in start_indices])
            write_users("\n".join([*users, ""]).replace(escape_token(" "), " ").encode())
    write_lines(b"\n")
    return line_count


class Sequences:
    """The token lists of `read_sequences`. They are stored on disk, and can be iterated repeatedly."""

    def __init__(self, lines_file: BinaryIO, users_file: BinaryIO, line_count: int) -> None:
        self._lines, self._users = (
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) for file in (lines_file, users_file)
        )
        self._line_count = line_count

    def __repr__(self) -> str:
        return f"<Sequences: {len(self)} lines>"

    def __len__(self) -> int:
        return self._line_count

    def __iter__(self) -> Iterator[list[str]]:
        start = 0
        while (end := self._lines.find(b"\n", start)) >= 0:
            yield self._lines[start:end].decode().split(" ")
            start = end + 1

    @cached_property
    def users(self) -> list[str]:
        """The user of each list."""
        return [unescape_token(user) for user in self._users[:-1].decode().split("\n")]


def read_sequences(
    table: str | os.PathLike[str],
    user: str,
    item: str,
    time: str | None = None,
    *,
    gap: float | None = None,
    time_format: str | None = None,
    header: bool = True,
    encoding: str | None = None,
    threads: int | None = None,
) -> Sequences:
    """Returns one list of items for each user, in time order. The parameters are `rankvec sequences`' flags.

    With `gap`, a pause of more than that many minutes starts a new list. The items are tokens for `train`
    and `Model.recommend_items`, so ␣ replaces a space in an id.
    """
    if not isinstance(table, str | os.PathLike):
        raise RankvecError(
            f"the table must be a path or URL, not {type(table).__name__}; save a data frame as Parquet"
        )
    options = SequenceOptions(user, item, time, gap, time_format, header, encoding, threads)
    scratch = ScratchDirectory("the sequences")
    with scratch.wrap_errors(), scratch.create_file() as lines_file, scratch.create_file() as users_file:
        counts = write_sequences(os.fspath(table), options, lines_file.write, users_file.write)
        lines_file.flush()
        users_file.flush()
        return Sequences(lines_file, users_file, counts.line_count)
