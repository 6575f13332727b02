import random

import duckdb
import pytest
from support.cli import run_rankvec

import rankvec
from rankvec import RankvecError, read_sequences
from rankvec.corpus.builders import sequences
from rankvec.io import record_blocks


@pytest.fixture
def read_times(tmp_path):
    """Reads one user's events, whose items are a, b, c and so on. Returns each line as a string."""

    def read_lines(times, **options):
        rows = "".join(f"u;{item};{time}\n" for item, time in zip("abcdef", times, strict=False))
        (tmp_path / "events.csv").write_text(f"user;item;time\n{rows}")
        return list(map("".join, read_sequences(tmp_path / "events.csv", "user", "item", "time", **options)))

    return read_lines


def test_random_events_match_a_stable_sort(tmp_path, monkeypatch):
    monkeypatch.setattr(record_blocks, "BLOCK_LENGTH", 5000)
    monkeypatch.setattr(sequences, "ROWS_PER_BATCH", 7)
    generator = random.Random(1)
    rows = [(f"u{generator.randrange(40)}", f"i{index}", generator.randrange(30)) for index in range(1000)]
    path = tmp_path / "events.csv"
    path.write_text("user,item,time\n" + "".join(f"{u},{i},{1_700_000_000 + 60 * t}\n" for u, i, t in rows))
    users, lines, previous_time = [], [], 0
    for user, item, time in sorted(rows, key=lambda row: (row[0], row[2])):
        if users[-1:] != [user] or time - previous_time > 2:
            users.append(user)
            lines.append([])
        lines[-1].append(item)
        previous_time = time
    result = read_sequences(path, "user", "item", "time", gap=2)
    assert list(result) == list(result) == lines
    assert (result.users, len(result)) == (users, len(lines))
    in_file_order = [[item for each, item, _ in rows if each == user] for user in sorted(set(users))]
    assert list(read_sequences(path, "user", "item")) == in_file_order


@pytest.mark.parametrize(
    ("times", "time_format"),
    [
        (["1700003601", "1700001800", "1700000000.0"], None),
        (["1700003601000", "1700001800000", "1700000000000"], None),
        (["1700003600000000001", "1700001800000000000", "1700000000000000000"], None),
        (["2024-01-02", "2024-01-01T10:30:00+02:00", "2024-01-01 03:00:00 -0500"], None),
        (["1/13/2024 1:00 PM", "1/2/2024 12:00 PM", "1/2/2024 11:30 AM"], None),
        (["13/01/2024 09:00", "02/01/2024 08:30", "02/01/2024 08:00"], None),
        (["01.02.2024", "02.01.2024 08:30", "02.01.2024 08:00"], None),
        (["01/02/24 08:00", "02/01/24 08:30", "02/01/24 08:00"], "%d/%m/%y %H:%M"),
        (["10000", "1800", "0"], "s"),
    ],
)
def test_times_order_the_events_and_a_longer_gap_splits_them(read_times, times, time_format):
    assert read_times(times, gap=30, time_format=time_format) == ["cb", "a"]


def test_numbers_are_compared_by_value(read_times):
    assert read_times(["10", "9.5", "9.25", "-1"]) == ["dcba"]


def test_parquet_timestamps_are_read(tmp_path):
    query = "SELECT 1 AS user, range AS item, to_timestamp(1e9 - 100 * range ** 2) AS time FROM range(3)"
    duckdb.connect().sql(query).write_parquet(str(tmp_path / "events.parquet"))
    assert list(read_sequences(tmp_path / "events.parquet", "user", "item", "time", gap=2)) == [
        ["2"],
        ["1", "0"],
    ]


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (
            ["01/01/2024 8:00", "01/02/2024 8:00"],
            {},
            "row 2: the time '01/02/2024 8:00' could.*'%d/%m/%Y %H:%M'",
        ),
        (["01/02/24"], {}, "row 1: the time '01/02/24'.*-time-format"),
        (["2024-01-01", "soon"], {}, "row 2: the time 'soon'"),
        (["1", "2"], {"gap": 1}, "-gap needs the unit"),
        (["1"], {"gap": -1}, "-gap must be"),
        (["1"], {"time_format": "%Q"}, "-time-format must be"),
        ([""], {}, "no complete rows: 1 with no time"),
        ([], {}, "has no rows"),
    ],
)
def test_invalid_times_are_refused(read_times, times, options, message):
    with pytest.raises(RankvecError, match=message):
        read_times(times, **options)


def test_ids_stay_text_through_training(tmp_path, caplog):
    path = tmp_path / "events.csv"
    path.write_text('user,item\n007,red shoe\n7,007\n007,7\n"a\nb",</s>\n,x\n7,\n7,NA\n')
    result = read_sequences(path, "user", "item")
    assert result.users == ["007", "7", "a\nb"]
    assert "skipped 2 of the 7 rows" in caplog.text and "'NA'" in caplog.text
    assert "1 with no user in 'user', 1 with no item in 'item'" in caplog.text
    words = rankvec.train(result, min_count=1, size=4, iter=1).words
    assert words == ["</s>", "red␣shoe", "7", "007", "NA", "␛003C/s>"]


def test_the_command_writes_both_outputs_or_neither(working_directory):
    arguments = ("sequences", "-", "-user", "u", "-item", "i", "-output", "lines.txt", "-ids", "users.txt")
    assert (
        run_rankvec(*arguments, stdin=b"u,i\nAnn Lee,x\nBo,y\nAnn Lee,z\n").stderr
        == b"Wrote 3 events in 2 lines\n"
    )
    run_rankvec(*arguments, stdin=b"u,i\n1,2,3\n", expected_status=1)
    files = {path.name: path.read_text() for path in working_directory.iterdir() if path.name != "corpus.txt"}
    assert files == {"lines.txt": "x z\ny\n", "users.txt": "Ann Lee\nBo\n"}


@pytest.mark.parametrize(("user", "item", "header"), [("user", "User", True), ("1", "1", False)])
def test_one_column_cannot_be_both_user_and_item(tmp_path, user, item, header):
    (tmp_path / "events.csv").write_text("user,item\nann,hat\n")
    with pytest.raises(RankvecError, match="is selected twice"):
        read_sequences(tmp_path / "events.csv", user, item, header=header)
