"""Chooses one interpretation for all values of an event table's time column."""

import re
from dataclasses import dataclass

lazy import duckdb

from rankvec.errors import RankvecError, SettingError

UNITS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
EPOCH_SECONDS = range(10**8, 10**10)  # from 1973 to 2286
CLOCK_FORMATS = (" %H:%M", " %H:%M:%S", "", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p")
# Dates with dots or with the name of the month are not ambiguous.
COMMON_DATE_FORMATS = ("%d.%m.%Y", "%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%d %B %Y")


@dataclass(frozen=True)
class TimeParser:
    """`expression` converts the SQL column `time` to a number, or to NULL if the value is not valid."""

    expression: str
    units_per_second: int | None = UNITS_PER_SECOND["us"]  # None for numbers of an unknown unit


def _convert_timestamp(timestamp: str) -> str:
    """DuckDB reads 01/02/24 as a date in the year 1, so earlier years than 1000 are invalid."""
    return (
        f"nullif(greatest(epoch_us({timestamp}), epoch_us(DATE '1000-01-01')), epoch_us(DATE '1000-01-01'))"
    )


def _create_date_parser(*date_formats: str) -> TimeParser:
    formats = [date + clock for date in (*date_formats, *COMMON_DATE_FORMATS) for clock in CLOCK_FORMATS]
    return TimeParser(_convert_timestamp(f"try_strptime(time, {formats})"))


# Nanoseconds exceed the precision of a DOUBLE, and a cast to BIGINT would round a fraction.
_NUMBER_PARSERS = (
    TimeParser("CASE WHEN NOT contains(time, '.') THEN try_cast(time AS BIGINT) END", None),
    TimeParser("CASE WHEN isfinite(try_cast(time AS DOUBLE)) THEN try_cast(time AS DOUBLE) END", None),
)
# DuckDB accepts no space before an offset.
_ISO_PARSER = TimeParser(
    _convert_timestamp(
        "coalesce(try_cast(time AS TIMESTAMPTZ), "
        "try_cast(replace(replace(time, ' +', '+'), ' -', '-') AS TIMESTAMPTZ))"
    )
)
_DAY_FIRST_PARSER = _create_date_parser("%d/%m/%Y", "%d-%m-%Y")
_MONTH_FIRST_PARSER = _create_date_parser("%m/%d/%Y", "%m-%d-%Y")


def list_time_parsers(connection: duckdb.DuckDBPyConnection, time_format: str | None) -> list[TimeParser]:
    """Returns the interpretations that `time_format`, a unit or a strptime pattern, allows."""
    if time_format is None:
        return [*_NUMBER_PARSERS, _ISO_PARSER, _DAY_FIRST_PARSER, _MONTH_FIRST_PARSER]
    if time_format in UNITS_PER_SECOND:
        return [TimeParser(parser.expression, UNITS_PER_SECOND[time_format]) for parser in _NUMBER_PARSERS]
    message = f"-time-format must be s, ms, us, ns or a pattern such as '%d/%m/%Y %H:%M', not {time_format!r}"
    if "%" not in time_format:
        raise SettingError(message)
    parser = TimeParser(_convert_timestamp("try_strptime(time, getvariable('time_format'))"))
    try:
        connection.execute("SET VARIABLE time_format = ?", [time_format])
        connection.execute(f"SELECT {parser.expression} FROM (SELECT '' AS time)")
    except duckdb.Error:
        raise SettingError(message) from None
    return [parser]


def select_time_parser(
    connection: duckdb.DuckDBPyConnection, parsers: list[TimeParser], name: str
) -> TimeParser:
    """Returns the first of `parsers` that accepts every time in the SQL table `events`."""

    def find_row(condition: str) -> tuple[int, str] | None:
        query = f"SELECT rowid + 1, time FROM events WHERE time IS NOT NULL AND {condition} LIMIT 1"
        return next(iter(connection.execute(query).fetchall()), None)

    invalid_rows = []
    for parser in parsers:
        if invalid_row := find_row(f"({parser.expression}) IS NULL"):
            invalid_rows.append(invalid_row)
            continue
        alternative = _MONTH_FIRST_PARSER.expression
        if (
            parser is _DAY_FIRST_PARSER
            and not find_row(f"{alternative} IS NULL")
            and (row := find_row(f"{alternative} != {parser.expression}"))
        ):
            raise RankvecError(
                f"{name}, row {row[0]}: the time {row[1]!r} could start with the day or with the month; "
                f"give its pattern, as in -time-format {_suggest_pattern(row[1])!r}"
            )
        return parser
    row_number, value = max(invalid_rows)
    raise RankvecError(
        f"{name}, row {row_number}: the time {value[:60]!r} "
        + ("does not have the format of the earlier rows" if row_number > 1 else "does not match the format")
        + "; use numbers or ISO 8601 times, or give a pattern, as in -time-format '%d/%m/%y %H:%M'"
    )


def _suggest_pattern(value: str) -> str:
    """Returns the pattern of `value`, with the day first."""
    is_12_hour_clock = value.upper().endswith("M")
    directives = iter(["%d", "%m", "%Y", "%I" if is_12_hour_clock else "%H", "%M", "%S", "%n"])
    return re.sub(r"(?i)[ap]m", "%p", re.sub(r"\d+", lambda _: next(directives), value))


def find_units_per_second(connection: duckdb.DuckDBPyConnection, parser: TimeParser, name: str) -> int:
    """Infers the unit of numbers from their magnitude, if all positive ones are plausible epoch times."""
    if parser.units_per_second:
        return parser.units_per_second
    query = (
        f"SELECT min(time), max(time) FROM (SELECT {parser.expression} AS time FROM events) WHERE time > 0"
    )
    [(minimum, maximum)] = connection.execute(query).fetchall()
    for unit_count in UNITS_PER_SECOND.values():
        if all(int((time or 0) // unit_count) in EPOCH_SECONDS for time in (minimum, maximum)):
            return unit_count
    raise RankvecError(
        f"-gap needs the unit of the times in {name}, which range from {minimum or 0} to {maximum or 0} and "
        "so are not epoch times of one unit; give -time-format s, ms, us, ns or a pattern such as %Y%m%d"
    )
