"""Hints for unknown flags, commands and keywords, and for values without a flag."""

import click
import pytest

import rankvec
from rankvec.cli.main import rankvec as root_command


def get_usage_error(command_line):
    with pytest.raises(click.UsageError) as caught:
        root_command.main(command_line.split(), standalone_mode=False)
    return caught.value.format_message()


@pytest.mark.parametrize(
    ("command_line", "expected_name"),
    [
        ("train -windw 5", "-window"),
        ("train -szie 5", "-size"),
        ("train --min_count 5", "-min-count"),
        ("train -Threads 5", "-threads"),
        ("train -neg 5", "-negative"),
        ("train -epochs 5", "-iter"),
        ("trian", "train"),
        ("neighbors", "neighbours"),
    ],
)
def test_a_misspelled_name_gets_a_hint(command_line, expected_name):
    assert get_usage_error(command_line).endswith(f"did you mean {expected_name}?")


@pytest.mark.parametrize(
    "command_line",
    [
        *(f"train -{name} 1" for name in ("lowercase", "input", "verbose", "loss", "max-count", "x")),
        "main",
        "test",
    ],
)
def test_an_unrelated_name_gets_no_hint(command_line):
    assert "--help lists the" in get_usage_error(command_line)


@pytest.mark.parametrize("keyword", ["lowercase", "lower", "min_alpha", "max_count", "shuffle"])
def test_an_unrelated_keyword_gets_no_hint(keyword):
    with pytest.raises(rankvec.SettingError, match=f"^unknown setting {keyword}$"):
        rankvec.train([["a", "b"]], **{keyword: 1})


@pytest.mark.parametrize(
    ("command_line", "message"),
    [
        ("train -train a.txt b.txt", "to read several files, give their directory"),
        ("train -size 5 -train a.txt b.txt c.txt -output out", "to read several files, give their directory"),
        ("phrases -train a.txt b.txt -output out", "to read several files, give their directory"),
        ("train -train a.txt -output my vectors.txt", "-output takes one value"),
    ],
)
def test_an_extra_value_names_the_flag_before_it(command_line, message):
    assert message in get_usage_error(command_line)
