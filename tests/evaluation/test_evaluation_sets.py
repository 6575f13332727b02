import json
import random

import pytest
from support.cli import run_rankvec

import rankvec
from rankvec.errors import RankvecError, SettingError
from rankvec.evaluation.sets import MAX_SET_BYTES, Section, read_set, read_sets

PAIRS = [("Tiger", "cat", 7.35), ("café", "1984", 10.0), ("sun", "moon", -0.5), ("up", "down", 2.0)]
PAIR_TEXT = "".join(f"{a}\t{b}\t{score}\n" for a, b, score in PAIRS)
SECTIONS = [
    Section("family", [["boy", "girl", "King", "Queen"], ["he", "she", "his", "her"]]),
    Section("gram1-years", [["1", "2", "3", "4"]]),
]
QUESTION_TEXT = ": family\nboy girl King Queen\nhe she his her\n: gram1-years\n1 2 3 4\n"


@pytest.fixture
def read_text(tmp_path):
    def write_and_read(text, encoding="utf-8", columns=None):
        (tmp_path / "set").write_bytes(text.encode(encoding))
        return read_set(str(tmp_path / "set"), columns)

    return write_and_read


def format_random_variant(rng, table, header):
    separator = rng.choice(["\t", ",", ";", " ", ", ", "   "])
    quote = rng.choice(["", "", '"'])
    lines = [rng.choice(["", "My set", "Judgements of 2002, second edition (353 pairs)", "# a b 3"])]
    for row in [header, *table] if rng.random() < 0.5 else table:
        lines.append(
            separator.join(quote + field + quote for field in row) + rng.choice(["", " ", separator])
        )
        lines += rng.choice([[], [], [""], [separator * 2], ["# a remark"]])
    end = rng.choice(["\n", "\r\n", "\r"])
    return rng.choice(["", "\ufeff"]) + end.join(lines) + rng.choice(["", end])


def test_pairs_are_the_same_however_they_are_saved(read_text):
    table = [[a, b, str(score)] for a, b, score in PAIRS]
    for seed in range(300):
        rng = random.Random(seed)
        header = rng.choice([["Word 1", "Word 2", "Human (mean)"], ["left", "right", "value"]])
        assert read_text(format_random_variant(rng, table, header)).pairs == PAIRS, seed


def test_questions_are_the_same_however_they_are_saved(read_text):
    table = [[line] if line[0] == ":" else line.split() for line in QUESTION_TEXT.splitlines()]
    for seed in range(300):
        assert (
            read_text(format_random_variant(random.Random(seed), table, list("abcd"))).sections == SECTIONS
        ), seed


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "word1\tword2\tPOS\tSimLex999\tconc(w1)\tconc(w2)\tconcQ\tAssoc(USF)\tSimAssoc333\tSD(SimLex)",
            "{0}\t{1}\tN\t{2}\t2.7\t2.8\t2\t7.25\t1\t0.41",
        ),
        ("word1,word2,deviation,SimLex999", "{0},{1},0.41,{2}"),
        ("Word 1,Word 2,Human (mean),1,2", "{0},{1},{2},9,6"),
        (",word1,word2,similarity", "7,{0},{1},{2}"),
        ("\tword1\tword2\tsimilarity", "7\t{0}\t{1}\t{2}"),
        ("score,word1,word2", "{2},{0},{1}"),
        ("", "{0}\t{1}\tV\t{2}\tSYNONYMS"),
        ("", "{0}\t{1}\t{2}\t8\t9\t7"),
        ("", ",{0},{1},{2}"),
        ("word1,,word2,score", "{0},,{1},{2}"),
        ("", "{0}\t{1}\t\t{2}"),
        ("", "{0}:{1}:{2}"),
        ("", "{0}|{1}|{2}"),
        ("My set of 2002", "7 {0} {1} {2}"),
        ("Word1,Word2,SD,Average Score", "{0},{1},0.41,{2}"),
        ("word1,word2,score,note", '{0},{1},{2},"two\nlines"'),
        ("word1\tword2\tcontext\tscore", '{0}\t{1}\t" an open quotation\t{2}'),
        ("word1\tword2\tscore", "7\t{0}\t{1}\t{2}"),
    ],
)
def test_the_score_is_found_among_other_columns(read_text, header, row):
    assert read_text("\n".join([header, *(row.format(*pair) for pair in PAIRS)])).pairs == PAIRS


def test_less_usual_sets(read_text):
    assert read_text(PAIR_TEXT.replace("\t", ";").replace(".", ",")).pairs == PAIRS
    assert read_text("12 40 0.5\n7 9 1\n").pairs == [("12", "40", 0.5), ("7", "9", 1)]
    assert read_text(":)\t:(\t1\nnew york\tcity\t2\n").pairs == [(":)", ":(", 1), ("new york", "city", 2)]
    assert read_text("a,b,c,d\nhe,she,his,her\n").sections == [Section("set", [["he", "she", "his", "her"]])]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "contains neither"),
        ("Some prose about the sets.\nIt goes on for a line or two.\n", "contains neither"),
        (PAIR_TEXT + "a\tb\n", "line 5: expected two words and a score"),
        (PAIR_TEXT + "a\tb\tnan\n", "line 5: the score 'nan' is not a number"),
        ("word1\tword2\tscore\na\tb\tn/a\n" + PAIR_TEXT, "line 2: the score 'n/a'"),
        (PAIR_TEXT.replace("\t", ",") + "a,b,7,5\n", "line 5: expected one score"),
        ("word1,word2,x,y\na,b,1,2\nc,d,3,4\n", "several numeric columns.*3 'x', 4 'y'.*-columns"),
        ('a,b,1,x\nc,d,2,"y\ne,f,3,z\n', "line 2: a quoted field is not terminated"),
        ("cat 17 dog 18 9.5\nsun 19 moon 20 7.5\n", "several numeric columns.*-columns"),
        ("one 1 two 2\nthree 3 four 4\n", "could contain analogies.*-columns"),
        ("one two 1 2\nthree four 3 4\n", "could contain analogies.*-columns"),
        ("1 one 2 two\n3 three 4 four\n", "no numeric column after the two words.*-columns"),
        ("word1,word2,POS,score\na,b,N,high\nc,d,V,low\n", "contains neither"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:4d\nsize 1\n", "line 1 is 'version https"),
        (QUESTION_TEXT.replace("his her", "his"), "line 3: expected four words"),
    ],
)
def test_an_error_names_its_cause(read_text, text, message):
    with pytest.raises(RankvecError, match=message):
        read_text(text)


def test_other_encodings_and_huge_files_are_named(read_text, caplog):
    with pytest.raises(RankvecError, match="UTF-16"):
        read_text(PAIR_TEXT, "utf-16")
    with pytest.raises(RankvecError, match="larger than 32 MiB"):
        read_text("\n" * (MAX_SET_BYTES + 1))
    read_text(PAIR_TEXT, "latin-1")
    assert "not valid UTF-8" in caplog.text


def test_corrupt_sets_never_crash_the_reader(read_text):
    error_count = 0
    for seed in range(500):
        rng = random.Random(seed)
        text = list(rng.choice([PAIR_TEXT, "word1\tword2\tscore\n" + PAIR_TEXT, QUESTION_TEXT]))
        for _ in range(rng.randint(1, 6)):
            start = rng.randint(0, len(text))
            text[start : start + rng.choice([0, 1, 4, 30])] = rng.choices('\t\t\n ,;":#1a', k=2)
        try:
            read_text("".join(text))
        except RankvecError as error:
            assert "\n" not in str(error), seed
            error_count += 1
    assert 0 < error_count < 500


def test_a_directory_may_contain_other_files(tmp_path, caplog):
    (tmp_path / "README").write_text("These sets come from several papers.\n")
    with pytest.raises(RankvecError, match="found no"):
        read_sets([str(tmp_path)])
    (tmp_path / "pairs").write_text(PAIR_TEXT, "utf-8")
    assert [each.pairs for each in read_sets([str(tmp_path)])] == [PAIRS]
    assert "README" in caplog.text
    with pytest.raises(RankvecError, match="README contains neither"):
        read_sets([str(tmp_path / "pairs"), str(tmp_path / "README")])


def test_numbered_rows_of_numeric_ids_need_named_columns(read_text):
    rows = "0,12,40,0.5\n1,7,9,1\n"
    assert read_text(",item1,item2,score\n" + rows).pairs == [("12", "40", 0.5), ("7", "9", 1)]
    with pytest.raises(RankvecError, match="-columns"):
        read_text(",left,right,score\n" + rows)


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        (
            "termA\tidA\tmatchA\ttermB\tidB\tmatchB\trelatedness",
            "{0}\tC{3}\texact\t{1}\tD{3}\texact\t{2}",
            ["termA,termB,relatedness", "TERM A, term_b, 7", [1, 4, 7]],
        ),
        ("", "{3}\t{0}\tn\t{1}\tn\ta {0} sat\ta {1} ran\t{2}", ["2,4,8"]),
        ("", "{0}\tn\t{1}\tn\t{2}", ["1,3,5"]),
        (
            'left,right,"mean, all",sd',
            "{0},{1},{2},0.5",
            ['left,right,"mean, all"', ("left", 2, "mean, all")],
        ),
    ],
)
def test_ambiguous_columns_are_listed_and_can_be_selected(read_text, header, row, columns):
    text = "\n".join([header, *(row.format(*pair, index) for index, pair in enumerate(PAIRS))])
    with pytest.raises(RankvecError, match=r"the columns 1 '\w+', 2 .*-columns A,B,SCORE"):
        read_text(text)
    for selectors in columns:
        assert read_text(text, columns=selectors).pairs == PAIRS


@pytest.mark.parametrize(
    ("columns", "error_type", "message"),
    [
        ("1,2", SettingError, "A,B,SCORE"),
        ("0,1,2", SettingError, "numbers from 1"),
        ("1,1,3", SettingError, "distinct"),
        ("1,2,9", RankvecError, "has no column 9"),
        ("x,y,value", RankvecError, "no columns named 'value'.*3 'z'"),
        ("x,1,z", RankvecError, "selects twice"),
        ("3,2,1", RankvecError, "contains neither"),
    ],
)
def test_invalid_columns_are_rejected(read_text, columns, error_type, message):
    with pytest.raises(error_type, match=message):
        read_text("x\ty\tz\n" + PAIR_TEXT, columns=columns)


def test_a_row_with_only_its_number_is_skipped(read_text):
    assert read_text(",word1,word2,score\n0,a,b,1\n1,c,d,2\n2,,,\n").pairs == [("a", "b", 1), ("c", "d", 2)]


def test_a_quotation_mark_may_open_a_tab_separated_word(read_text):
    assert read_text('"\tquote\t1\n"a\tb"\t2\n').pairs == [('"', "quote", 1), ('"a', 'b"', 2)]


def test_analogies_among_other_columns(read_text):
    rows = [f"7,{section.name},{','.join(words)}" for section in SECTIONS for words in section.questions]
    rows[1:1] = rows[:1] * 2  # so that most rows contain words
    expected = [Section("family", SECTIONS[0].questions[:1] * 2 + SECTIONS[0].questions), SECTIONS[1]]
    assert read_text("\n".join([",type,word1,word2,word3,target", *rows])).sections == expected
    assert read_text("\n".join([",type,p,q,r,s", *rows]), columns="p,q,r,s").sections == expected
    numerals = [Section("set", [["one", "1", "two", "2"]])]
    assert read_text("one 1 two 2\n", columns="1,2,3,4").sections == numerals
    assert read_text(": set\none 1 two 2\n", columns="1,2,3").sections == numerals


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("README.txt", "Word similarity test sets\n"),
        ("about.txt", "These sets were\ncollected from two papers\nand revised\nin March 2015\n"),
        ("raters.csv", "word1,word2,r1,r2\na,b,1.5,2\nc,d,3,4\n"),
        ("raters.tsv", "a\tb\t1\t2\t3\nc\td\t3\t4\t5\n"),
        ("scores.csv", "1,2,3,4,5\n2,3,4,5,6\n"),
    ],
)
def test_a_directory_skips_files_that_are_not_sets(tmp_path, caplog, name, text):
    (tmp_path / "pairs").write_text(PAIR_TEXT, "utf-8")
    (tmp_path / name).write_text(text)
    assert [each.pairs for each in read_sets([str(tmp_path)])] == [PAIRS]
    assert f"skipping a file: {tmp_path / name}" in caplog.text
    (tmp_path / "pairs").write_text(PAIR_TEXT + "a\tb\n", "utf-8")
    with pytest.raises(RankvecError, match="pairs, line 5"):
        read_sets([str(tmp_path)])


def test_analogy_files_are_sections_with_a_total(working_directory):
    (working_directory / "vectors").write_text("man 1 0 0\nking 1 0 1\nwoman 0 1 0\nqueen 0 1 2\n")
    (working_directory / "sets").mkdir()
    (working_directory / "sets/family.txt").write_text("man king woman queen\n")
    (working_directory / "sets/gram8-plural.txt").write_text("man king woman man\nwoman queen man king\n")
    total = json.loads(run_rankvec("eval", "vectors", "sets", "-json", 1).stdout)["analogy_total"]
    assert [section["name"] for section in total["sections"]] == ["family", "gram8-plural"]
    counts = [(part["correct"], part["total"]) for part in (total, total["semantic"], total["syntactic"])]
    assert counts == [(2, 3), (1, 1), (1, 2)]
    table = run_rankvec("eval", "vectors", "sets").stdout.decode().splitlines()
    assert table[3].split() == ["total", "66.67%", "3/3", "100.0%"]


def test_the_command_and_the_function_take_columns(working_directory):
    (working_directory / "vectors").write_text("a 1 0\nb 1 1\nc 0 1\n")
    (working_directory / "pairs").write_text("x,y,up,down\na,b,9,1\na,c,1,9\n")
    result = json.loads(run_rankvec("eval", "vectors", "pairs", "-columns", "x,y,down", "-json", 1).stdout)
    assert result["mean_similarity"] == -1
    assert rankvec.evaluate(rankvec.load("vectors"), "pairs", columns=["x", "y", 3]).mean_similarity == 1
