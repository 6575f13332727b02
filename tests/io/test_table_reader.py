import csv
import gzip
import json
import random
import signal
import threading

import duckdb
import pytest

from rankvec import RankvecError
from rankvec.io import record_blocks
from rankvec.io.table_reader import open_table_reader

CLEAN = "user,item\nu1,007\nu2,red shoe\nu3,\n"
EXPECTED = [("u1", "007"), ("u2", "red shoe"), ("u3", None)]


def read_rows(path, columns=("user", "item"), header=True, encoding=None):
    with open_table_reader(columns, header, encoding, 1) as reader:
        return [row for relation in reader.iterate_relations(str(path), int) for row in relation.fetchall()]


@pytest.fixture
def read_text(tmp_path):
    def read_table_text(text, *arguments, **options):
        (tmp_path / "table").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_rows(tmp_path / "table", *arguments, **options)

    return read_table_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t"),
        "\ufeffsep=;\r\n" + CLEAN.replace(",", ";").replace("\n", "\r\n", 2),
        "Events, by user\n\nuser\n" + CLEAN.replace("\n", "\r"),
        "User |ITEM |\nu1| 007 |\n\n  \nu2|red shoe|\nu3",
        '"item", "note", "user"\n"007", "a,\n""b""", "u1"\nred shoe,5" wide,u2\n"",,u3\n',
        '\ufeff{"user": "u1"  , "Item": "007"}\n\n{"Item": "red shoe", "user": "u2"}\r\n{"user": "u3"}',
    ],
)
def test_variants_give_the_rows_of_the_clean_file(read_text, text):
    assert read_text(text) == EXPECTED


def test_tsv_may_have_literal_quotation_marks(read_text):
    text = 'user\titem\nu1\t"Open\nu2\tclosed"\nu3\t"a" and "b"\nu4\t"whole"\n'
    assert [item for _, item in read_text(text)] == ['"Open', 'closed"', '"a" and "b"', "whole"]


def test_a_single_column_keeps_delimiters_and_empty_records(read_text):
    assert read_text('text\na, b; c\n\n"d\ne"\n', ["text"]) == [("a, b; c",), (None,), ("d\ne",)]


@pytest.mark.parametrize("delimiter", ",\t")
def test_random_quoted_fields_survive_block_boundaries(tmp_path, monkeypatch, delimiter):
    monkeypatch.setattr(record_blocks, "BLOCK_LENGTH", 60)
    generator = random.Random(1)
    rows = [tuple("".join(generator.choices('ab,"\n\t', k=6)) for _ in range(2)) for _ in range(60)]
    with open(tmp_path / "table", "w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([("user", "item"), *rows])
    assert read_rows(tmp_path / "table") == rows


def test_a_table_without_a_header_has_numbered_columns(read_text):
    assert read_text("1\t2\t3\n4\t5\t6\n", ["3", "1"], header=False) == [("3", "1"), ("6", "4")]


def test_column_numbers_never_match_the_values_of_a_row(read_text):
    with pytest.raises(RankvecError, match="column numbers need -header 0"):
        read_text("1,2\n3,4\n", ["1", "2"])


def test_a_title_may_be_the_name_of_the_column(read_text):
    assert read_text("Reviews\nid,reviews\n1,good\n", ["reviews"]) == [("good",)]


def test_the_encoding_can_be_named(read_text):
    assert read_text(CLEAN.encode("utf-16"), encoding="utf-16") == EXPECTED


def test_a_directory_may_mix_formats_and_compression(tmp_path):
    query = "FROM (VALUES (1.5::DOUBLE, 7, [0]), ('nan', 8, [])) t(user, item, other)"
    duckdb.connect().sql(query).write_parquet(str(tmp_path / "1.parquet"))
    (tmp_path / "2.parquet.gz").write_bytes(gzip.compress((tmp_path / "1.parquet").read_bytes()))
    (tmp_path / "3.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    (tmp_path / "_SUCCESS").touch()
    assert read_rows(tmp_path) == [("1.5", "7"), (None, "8")] * 2 + EXPECTED


def test_paths_and_names_are_literal(tmp_path):
    name = """it's "*" $.a[0]"""
    directory = tmp_path / "user=other"
    directory.mkdir()
    (directory / "a1.jsonl").write_text(json.dumps({name: "other"}))
    (directory / "a[1]*.jsonl").write_text(json.dumps({name: "expected", "user": 1}))
    (directory / "a[1]*.csv").write_text('"' + name.replace('"', '""') + '",user\nexpected,1\n')
    for suffix in "jsonl", "csv":
        assert read_rows(directory / f"a[1]*.{suffix}", [name, "user"]) == [("expected", "1")]


def test_a_signal_stops_a_query_with_the_exception_of_its_handler():
    with pytest.raises(KeyboardInterrupt), open_table_reader(["user"], True, None, 2) as reader:
        threading.Timer(0.05, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        reader.connection.execute("SELECT sum(hash(range)) FROM range(100_000_000_000)").fetchall()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_extensions_are_never_installed_or_loaded():
    with open_table_reader(["user"], True, None, 1) as reader:
        query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        assert reader.connection.execute(query).fetchall() == [("false",), ("false",)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("Title\nuser,product\n1,2\n", "no columns named 'item'; its columns are 1 'user', 2 'product'"),
        ("1,2\n3,4\n", "no header with 'user'; line 1 has the columns 1 '1', 2 '2'.*-header 0"),
        ("a,b\n1,2\nuser,item\n3,4\n", "no header with 'user'"),
        ("user,item,item\n1,2,3\n", "2 columns named 'item'"),
        ('user,item\n1,"a\nb"\n\n2,c,d\n', "line 5 has more fields than the table's 2 columns: '2,c,d'"),
        ('user,item\n1,a\n2,"b\n3,c\n', "line 3: the quoted field"),
        ('{"user": 1, "item": 2}\n\n{"user": \n', "line 3 is not a valid JSON object"),
        ('{"user": 1}\n', "no columns named 'item'"),
        ('[{"user": 1, "item": 2}]', "is a JSON array"),
        (b"user,item\n1,caf\xe9\n", "not UTF-8 text.*-encoding"),
        (b"PK\x03\x04\x14\0\0\0", "spreadsheet"),
        (b"PAR1 truncated", "^cannot read [^ ]*table: (?!.*/dev/fd)"),
    ],
)
def test_an_invalid_table_is_refused_with_its_cause(read_text, text, message):
    with pytest.raises(RankvecError, match=message):
        read_text(text)


def test_a_record_has_a_maximum_length(read_text, monkeypatch):
    monkeypatch.setattr(record_blocks, "BLOCK_LENGTH", 20)
    monkeypatch.setattr(record_blocks, "MAX_RECORD_LENGTH", 100)
    with pytest.raises(RankvecError, match="a line of over 100 characters"):
        read_text(CLEAN + "x" * 200)
