import json
from contextlib import suppress

import pytest

import rankvec
from rankvec import RankvecError, tokenize_documents

PROSE = 'The user, at that time, said: "Order it." Dr. Lee did not; it was, e.g., too late! Why wait?\n' * 9


def format_rows(pattern, header=""):
    return header + "".join(pattern.format(row % 7, row % 11, row) + "\n" for row in range(50))


def collect_warnings(path, text, caplog):
    path.write_text(text)
    with suppress(RankvecError):  # many tables have no word that occurs five times
        rankvec.train(path, size=4, iter=1, threads=1)
    return [message for message in caplog.messages if "looks like" in message]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("corpus", PROSE, "raw text, whose punctuation stays in words such as 'user,'"),
        ("corpus", format_rows("我们喜欢{2}，你们呢。"), "raw text"),
        ("corpus", f"{json.dumps({'id': 1, 'text': PROSE})}\n" * 9, "JSON Lines"),
        ("corpus", format_rows("u{}\ti{}\t{}", "user_id\titem_id\tposition\n"), "a table"),
        ("corpus", format_rows("u{};i{};{}"), "a table"),
        ("corpus", format_rows("u{},i{},2024-01-01 08:00:{}"), "a table"),
        ("corpus", format_rows("{2},a good film", "id,text\n"), "a table"),
        ("corpus.tsv", PROSE, "a table"),
    ],
)
def test_raw_input_causes_one_warning_that_names_the_command(tmp_path, caplog, name, text, expected):
    (warning,) = collect_warnings(tmp_path / name, text, caplog)
    assert f"looks like {expected}" in warning and "`rankvec tokenize" in warning


@pytest.mark.parametrize(
    "text",
    [
        "".join(" ".join(tokens) + "\n" for tokens in tokenize_documents(PROSE.splitlines())),
        format_rows("{}\t{}\t{}"),
        format_rows("40.{0},-74.{1} 41.{1},-73.{2}"),
        format_rows("Acme␣{0}␣Inc. Mamma_Mia_{1}! sku:{2} {{{2}}}"),
        format_rows("user item time {} {}"),
        format_rows("it was a good film", "movie rating\n"),
        format_rows("mr. lee , w{0} said . w{2} !"),
        format_rows("고전주의 음악 {}년 {}월"),
    ],
)
def test_tokens_cause_no_warning(tmp_path, caplog, text):
    assert collect_warnings(tmp_path / "corpus.tsv", text, caplog) == []
