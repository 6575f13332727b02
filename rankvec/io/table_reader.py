"""Reads columns of CSV, TSV, JSON Lines and Parquet files as text, through DuckDB.

DuckDB sees only file descriptors and column numbers, so no path is a glob pattern and no name is SQL. Text
formats pass through a temporary file one block at a time, which lets any location and encoding stream.
"""

import io
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import BinaryIO

lazy import duckdb

from rankvec.errors import RankvecError
from rankvec.io.decoding import open_text
from rankvec.io.inputs import list_files, open_input
from rankvec.io.location import Location
from rankvec.io.record_blocks import Block, Layout, RecordReader, find_json_error, select_columns
from rankvec.io.scratch import ScratchDirectory
from rankvec.io.table_engine import open_connection
from rankvec.io.tables import TableError

PARQUET_MAGIC = b"PAR1"


@contextmanager
def open_table_reader(
    column_names: Sequence[str], has_header: bool, encoding: str | None, threads: int | None
) -> Iterator[TableReader]:
    """Errors of DuckDB inside the `with` block become RankvecErrors."""
    scratch = ScratchDirectory("the table")
    with open_connection(scratch, threads) as connection:
        reader = TableReader(connection, scratch, column_names, has_header, encoding)
        try:
            yield reader
        except duckdb.Error as error:
            raise reader.convert_error(error) from error


class TableReader:
    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        scratch: ScratchDirectory,
        column_names: Sequence[str],
        has_header: bool,
        encoding: str | None,
    ) -> None:
        self.connection = connection
        self._scratch = scratch
        self._column_names = column_names
        self._has_header = has_header
        self._encoding = encoding
        # The current file and block, for errors.
        self._name: str | None = None
        self._block: Block | None = None
        self._is_json = False

    def iterate_relations(
        self, path: str, on_read: Callable[[int], object]
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """Yields the rows of a file or directory in order. Each relation is valid until the next one.

        Its columns are text without surrounding spaces, or NULL if that is empty.
        """
        for file_path in list_files(path):
            if file_path != path and os.path.basename(file_path).startswith("_"):
                continue  # Spark and Hadoop write markers such as _SUCCESS beside the parts of a table
            location = Location(file_path)
            self._name, self._block = location.name, None
            with open_input(file_path) as stream, self._scratch.create_file() as temp_file:
                if stream.peek().startswith(PARQUET_MAGIC):
                    relations = self._read_parquet(location, stream, temp_file)
                else:
                    relations = self._read_text(location.name, stream, temp_file, on_read)
                for relation in relations:
                    yield relation.project(", ".join(map(_trim_column, range(len(self._column_names)))))
        self._name = None

    def convert_error(self, error: duckdb.Error) -> RankvecError:
        message = str(error)
        cause = re.sub(
            r"^[\w ]+ Error: |(?: in)?(?: file)? ['\"]/dev/fd/\d+['\"]", "", message.split("\n")[0]
        )
        if self._name is None or isinstance(error, duckdb.OutOfMemoryException):
            return RankvecError(f"cannot process the table in memory and in {self._scratch.path}: {cause}")
        if self._block and self._is_json and (json_error := find_json_error(self._block)):
            return TableError(f"{self._name}, {json_error}")
        match = re.search(r"(?s)Original Line: \n*(.*?)\nExpected Number of Columns: (\d+)", message)
        if self._block and match:
            line_number = self._block.get_line_number(max(0, f"\n{self._block.text}".find(f"\n{match[1]}")))
            return TableError(
                f"{self._name}, line {line_number} has more fields than the table's {match[2]} columns: "
                f"{match[1][:60]!r}; quote a field that contains the delimiter"
            )
        return TableError(f"cannot read {self._name}: {cause}")

    def _read_parquet(
        self, location: Location, stream: io.BufferedReader, temp_file: BinaryIO
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        """Parquet needs random access, so any source but a local, uncompressed file is copied first."""
        with ExitStack() as stack:
            if location.path is not None and location.is_uncompressed_file():
                file: BinaryIO = stack.enter_context(open(location.path, "rb"))
            else:
                with self._scratch.wrap_errors():
                    shutil.copyfileobj(stream, file := temp_file)
                    file.flush()
            relation = self.connection.read_parquet(_get_descriptor_path(file), binary_as_string=True)
            indices = select_columns(relation.columns, self._column_names, location.name)
            yield relation.project(
                ", ".join(_cast_to_text(f"#{index + 1}", str(relation.types[index])) for index in indices)
            )

    def _read_text(
        self, name: str, stream: io.BufferedReader, temp_file: BinaryIO, on_read: Callable[[int], object]
    ) -> Iterator[duckdb.DuckDBPyRelation]:
        with open_text(stream, name, self._encoding) as text:
            records = RecordReader(text, name, self._column_names, self._has_header)
            self._is_json = records.layout.delimiter is None
            for block in records.iterate_blocks():
                self._block = block
                # DuckDB skips an empty line, but would read a line of spaces as a row.
                data = (re.sub(r"(?m)^ +$", "", block.text) if " \n" in block.text else block.text).encode()
                with self._scratch.wrap_errors():
                    temp_file.seek(0)
                    temp_file.write(data)
                    temp_file.truncate()
                    temp_file.seek(0)
                yield self._parse_block(_get_descriptor_path(temp_file), len(data), records.layout, block)
                on_read(len(data))

    def _parse_block(self, path: str, size: int, layout: Layout, block: Block) -> duckdb.DuckDBPyRelation:
        if layout.delimiter is None:
            keys = list(dict.fromkeys(layout.column_names[index] for index in layout.indices))
            relation = self.connection.read_json(
                path,
                columns=dict.fromkeys(keys, "VARCHAR"),
                format="newline_delimited",
                records="true",
                maximum_object_size=size + 1,
            )
            numbers = (keys.index(layout.column_names[index]) + 1 for index in layout.indices)
            return relation.project(", ".join(f"#{number}" for number in numbers))
        quote = '"' if block.is_quoted else ""
        relation = self.connection.read_csv(
            path,
            auto_detect=False,
            header=False,
            columns={f"column{index}": "VARCHAR" for index in range(len(layout.column_names))},
            sep=layout.delimiter,
            quotechar=quote,
            escapechar=quote,
            null_padding=True,
            parallel=False,  # the parallel parser cannot combine null_padding with quoted line breaks
            max_line_size=size + 1024,
            buffer_size=size + 1024,
        )
        columns = [f"#{index + 1}" for index in layout.indices]
        return relation.project(", ".join(columns if block.is_quoted else map(_unquote_column, columns)))


def _get_descriptor_path(file: BinaryIO) -> str:
    return f"/dev/fd/{file.fileno()}"


def _cast_to_text(column: str, type_name: str) -> str:
    if type_name in ("FLOAT", "DOUBLE"):  # pandas marks a missing number as NaN
        return f"CASE WHEN NOT isnan({column}) THEN {column}::VARCHAR END"
    return f"{column}::VARCHAR"


def _unquote_column(column: str) -> str:
    """As in `rankvec.io.tables`, a pair of quotation marks around a whole TSV field is not text."""
    return f"""
        CASE WHEN {column} LIKE '"%"' AND NOT contains(replace({column}[2:-2], '""', ''), '"')
        THEN replace({column}[2:-2], '""', '"') ELSE {column} END
    """


def _trim_column(index: int) -> str:
    """The condition is several times faster than trim."""
    column = f"#{index + 1}"
    has_spaces = f"prefix({column}, ' ') OR suffix({column}, ' ')"
    return f"nullif(CASE WHEN {has_spaces} THEN trim({column}) ELSE {column} END, '')"
