"""`compare_corpora`, `rankvec compare`, and their benchmark suite."""

import re
from itertools import chain
from xml.etree import ElementTree

import numpy as np
import pytest
from support.cli import run_rankvec
from support.corpora import generate_topic_lines, write_lines

from bench.studies.changes import run_changes_suite
from bench.suites import SuiteOptions
from bench.workspace import Workspace
from rankvec import RankvecError, SettingError, compare_corpora
from rankvec.cli.compare import command
from rankvec.workflows.comparison.estimates import ResampleStatistics, estimate_changes

OPTIONS = {"size": 12, "iter": 2, "resamples": 3, "threads": 1, "sample": 0}
LINES_A, UNCHANGED_LINES = (generate_topic_lines(6, 10, 1500, seed=seed) for seed in (1, 2))


def exchange_words(lines, first, second):
    partners = {first: second, second: first}
    return [[partners.get(word, word) for word in line] for line in lines]


LINES_B = exchange_words(UNCHANGED_LINES, "t0w1", "t1w1")


@pytest.mark.parametrize(
    "lines_b",
    [
        LINES_B,
        [list(chain.from_iterable(LINES_B))],
        exchange_words(generate_topic_lines(6, 10, 15_000, seed=3), "t0w1", "t1w1"),
    ],
    ids=["equal sizes", "one line", "ten times the size"],
)
def test_only_the_exchanged_words_change(lines_b):
    changes = compare_corpora(iter(LINES_A), iter(lines_b), top=3, **OPTIONS)
    assert len(changes) == 60
    assert (
        {row.word for row in changes if row.changed} == {row.word for row in changes[:2]} == {"t0w1", "t1w1"}
    )
    row = next(row for row in changes if row.word == "t0w1")
    assert row.noise < row.low < row.change < row.high
    assert (row.count_a, row.count_b) == tuple(
        sum(line.count("t0w1") for line in lines) for lines in (LINES_A, lines_b)
    )
    assert [word[:2] for word in row.nearest_a + row.nearest_b] == ["t0"] * 3 + ["t1"] * 3
    assert "t0w1" not in row.nearest_a + row.nearest_b


def test_word_of_one_document_in_each_corpus_is_not_reported():
    def add_document(lines, topic):
        document = [[f"t{topic}w{word}" for word in range(5)] + ["name"] * 2] * 30
        return lines[:700] + document + lines[700:]

    changes = compare_corpora(add_document(LINES_A, 0), add_document(UNCHANGED_LINES, 1), **OPTIONS)
    assert "name" not in {row.word for row in changes if row.changed}


def simulate_statistics(random, meanings, noise_scale):
    """A sample's error is the corpus's error plus or minus a deviation with the same distribution."""
    statistics = ResampleStatistics(8, *meanings.shape)
    centres = meanings + noise_scale * random.normal(size=meanings.shape)
    for index in range(8):
        deviations = noise_scale * random.normal(size=meanings.shape)
        samples = centres + deviations, centres - deviations
        statistics.add_resample(
            index, *(rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in samples)
        )
    return statistics


@pytest.mark.parametrize("noise_scale_b", [0.3, 0.1])
def test_error_rates_on_simulated_vectors(noise_scale_b):
    random = np.random.default_rng(0)
    meanings_a = random.normal(size=(2000, 20))
    meanings_b = np.concatenate([random.normal(size=(100, 20)), meanings_a[100:]])
    estimates = estimate_changes(
        simulate_statistics(random, meanings_a, 0.3), simulate_statistics(random, meanings_b, noise_scale_b)
    )
    is_reported = estimates.low > estimates.noise
    assert is_reported[:100].mean() > 0.9
    assert is_reported[100:].mean() < 0.01
    assert abs((estimates.change - estimates.noise)[100:].mean()) < 0.003


def test_seed_determines_the_table_on_any_thread_count():
    first, second, other_seed = (
        compare_corpora(LINES_A, LINES_B, **OPTIONS | {"repeatable": True, "threads": threads, "seed": seed})
        for threads, seed in [(1, 5), (2, 5), (1, 6)]
    )
    assert first == second != other_seed


def test_command_writes_a_table_and_a_plot_whose_words_stay_text(tmp_path):
    word = "=$x^2$<b>"
    write_lines(tmp_path / "a.txt", exchange_words(LINES_A, "t0w1", word))
    text_b = "\n".join(map(" ".join, exchange_words(LINES_B, "t0w1", word)))
    flags = [part for name, value in OPTIONS.items() for part in (f"-{name}", value)]
    result = run_rankvec(
        *("compare", "a.txt", "-", *flags, "-plot", "plot.svg", "-spreadsheet", 1),
        stdin=text_b.encode(),
        cwd=tmp_path,
    )
    header, *rows = (line.split("\t") for line in result.stdout.decode().splitlines())
    assert " ".join(header) == "word change low high noise changed count_a count_b nearest_a nearest_b"
    assert {row[0] for row in rows if row[5] == "1"} == {f"'{word}", "t1w1"}
    assert {len(row) for row in rows} == {len(header)}
    warning, totals = result.stderr.decode().splitlines()
    assert "a.txt has 18000 tokens; below 150000" in warning
    assert totals == "Changed: 2 of 60 words"
    assert word in ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-holdout 0.1", "-holdout does not apply"),
        ("-minn 3", "-minn does not apply"),
        ("-save-model m", "-save-model does not apply"),
        ("-resamples 2", "-resamples must be a whole number from 3"),
        ("-top -1", "-top must be"),
        ("-plot plot.pdf", "-plot must end in .png or .svg"),
        ("-font Serif", "-font needs -plot"),
        ("-output corpus.txt", "would overwrite the input"),
    ],
)
def test_invalid_flag_is_refused(working_directory, monkeypatch, flags, message):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    with pytest.raises(SettingError, match=message):
        command.main(["corpus.txt", "corpus.txt", *flags.split()], standalone_mode=False)


def test_unsuitable_corpora_get_a_message(caplog):
    upper_case_lines = [[word.upper() for word in line] for line in LINES_B]
    with pytest.raises(RankvecError, match="corpus A and corpus B share 0 words"):
        compare_corpora(LINES_A, upper_case_lines, **OPTIONS)
    with pytest.raises(RankvecError, match="corpus B has 1200 tokens"):
        compare_corpora(LINES_A, LINES_B[:100], **OPTIONS)
    compare_corpora(LINES_A, upper_case_lines + LINES_B[:200], **OPTIONS)
    assert "% of the tokens of corpus B, so the alignment is unreliable" in caplog.text


def test_quick_suite_finds_the_planted_changes(tmp_path, capsys):
    run_changes_suite(SuiteOptions(Workspace(None, tmp_path), 1, 1, row_patterns=["planted"], quick=True))
    summary = re.search(r"A new meaning: of 12 planted words.* (\d+) are reported", capsys.readouterr().out)
    assert int(summary[1]) >= 8  # two words of one topic exchange no meaning
