import json
import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.cli import needs_mpi
from support.corpora import generate_topic_lines, write_lines
from support.peers import needs_fasttext, needs_gensim
from support.spellings import create_subword_vectors

from bench.baskets import Question, Split, compute_hit_rate, compute_popularity_hit_rate, split_baskets
from bench.subwords.metrics import compute_correction_rate
from rankvec import Vectors

BENCH = Path(__file__).parents[2] / "scripts/bench"


def run_bench(*arguments, expected_status=0):
    command = [sys.executable, BENCH, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == expected_status, result.stderr
    return result


def write_data_directory(directory):
    (directory / "eval").mkdir(parents=True)
    text = "".join(" ".join(line) + "\n" for line in generate_topic_lines())
    (directory / "wiki-1.txt.xz").write_bytes(lzma.compress(text.encode(), preset=0))
    questions = "".join(f"t0w0 t0w1 t{topic}w0 t{topic}w1\n" for topic in range(1, 10))
    (directory / "eval/questions-words.txt").write_text(f": topics\n{questions}")
    pairs = [f"t{topic}w0\tt{topic}w1\t9\nt{topic}w0\tt{topic + 1}w1\t1\n" for topic in range(9)]
    (directory / "eval/pairs.txt").write_text("".join(pairs))


@needs_gensim
def test_a_case_runs_end_to_end_and_an_interrupted_round_is_repeated(tmp_path):
    data_directory, work_directory = tmp_path / "the data", tmp_path / "the work"
    write_data_directory(data_directory)
    data_files = sorted(data_directory.rglob("*"))
    arguments = (
        data_directory,
        "--only",
        "size-50",
        "wiki-2",
        "--rounds",
        1,
        "--epochs",
        8,
        "--work",
        work_directory,
    )
    assert "Skipping wiki-2" in run_bench(*arguments).stdout
    log_path = work_directory / "results.jsonl"
    log_path.write_text(log_path.read_text().splitlines(keepends=True)[0])
    assert "no complete round" in run_bench("--report", "--work", work_directory, expected_status=1).stderr

    run_bench(*arguments)
    table = run_bench(*arguments).stdout  # no round is pending
    interrupted, gensim_run, rankvec_run = map(json.loads, log_path.read_text().splitlines())
    assert [run["row"] for run in (interrupted, gensim_run, rankvec_run)] == ["gensim", "gensim", "defaults"]
    for run in gensim_run, rankvec_run:
        assert "-iter 8" in run["command"] and "-size 50" in run["command"]
        assert run["scores"]["similarity"] > 0.7 and run["scores"]["analogy"] is not None
    assert 10 < rankvec_run["peak_mb"] < gensim_run["peak_mb"]
    (row,) = (line for line in table.splitlines() if "| defaults | 8 | 1 |" in line)
    assert f"| {gensim_run['seconds'] / rankvec_run['seconds']:.1f}× |" in row
    assert (work_directory / "quality-against-time.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(data_directory.rglob("*")) == data_files


@pytest.fixture
def run_suite(tmp_path):
    """Runs a standalone suite on tiny data, and returns its table as one dictionary per row."""
    write_data_directory(tmp_path / "data")

    def run_and_parse_table(name, *arguments):
        stdout = run_bench(tmp_path / "data", "--work", tmp_path / "work", "--only", name, *arguments).stdout
        titles, _, *rows = (line[2:-2].split(" | ") for line in stdout.splitlines() if line.startswith("|"))
        assert not list((tmp_path / "work").glob("temporary-*"))
        return [dict(zip(titles, row, strict=True)) for row in rows]

    return run_and_parse_table


@needs_gensim
def test_basket_grid_scores_both_trainers_above_chance(run_suite, tmp_path):
    corpus_path = write_lines(tmp_path / "baskets.txt", generate_topic_lines())
    rows = run_suite("basket-grid", "--corpus", corpus_path, "--match", "-cbow 0")
    assert [row["Trainer"] for row in rows] == ["gensim", "rankvec"]
    hit_rates = [row[title] for row in rows for title in ("By cosine", "By dot product")]
    for hit_rate in *hit_rates, rows[1]["Blended, by cosine"]:
        assert float(hit_rate.removesuffix("%")) > 15  # ten random predictions among 200 items score 5


def test_many_cores_trains_on_simulated_and_real_cores(run_suite):
    rows = run_suite("many-cores", "--cores", 3, "--match", "defaults", "--train-flags=-size 16 -sample 0")
    assert [row["Cores"] for row in rows] == ["3 simulated", "2 real"]
    assert all(float(row["Similarity"]) > 0.7 for row in rows)


@needs_mpi
def test_processes_reports_the_bytes_exchanged(run_suite, tmp_path):
    corpus_path = write_lines(tmp_path / "corpus.txt", generate_topic_lines())
    (row,) = run_suite("processes", "--corpus", corpus_path, "--match", 2, "--train-flags=-size 16 -sample 0")
    assert float(row["Bytes for a word"]) > 0 and float(row["Similarity"]) > 0.7


def test_growth_measures_commands_and_python_calls(run_suite):
    rows = run_suite("growth", "--quick", "--match", "`analogy`", "a path")
    assert [row["Job"] for row in rows] == ["`analogy`", "`rankvec.train`, a path"]
    assert all(float(row["Quick, MB"]) > 10 and float(row["Quick, CPU s"]) > 0 for row in rows)


@needs_fasttext
def test_subwords_trains_fasttext_once_on_a_corpus_without_the_withheld_words(run_suite, tmp_path):
    data_directory, work_directory = tmp_path / "data", tmp_path / "work"
    (data_directory / "wiki-1.txt.xz").rename(data_directory / "wiki-2.txt.xz")
    (data_directory / "misspellings-codespell.tsv").write_text("t1w1x\tt1w1\n")
    pairs = [f"t{topic}w{word}\tt{topic + step}w0\t{9 - step}\n" for topic, word, step in np.ndindex(9, 5, 2)]
    (data_directory / "eval/pairs.txt").write_text("".join(pairs))
    arguments = ("subwords", "--quick", "--epochs", 3, "--match")
    fasttext, plain, subwords, fit = run_suite(*arguments, "english", "fit", "--rounds", 2)
    assert [row["Runs"] for row in (fasttext, plain, subwords, fit)] == ["1", "2", "2", "2"]
    assert (plain["Withheld pairs"], plain["Misspellings"]) == ("", "0.0%")
    assert float(subwords["Withheld pairs"]) > 0.3 and fasttext["Withheld pairs"] and subwords["Time / plain"]
    (corpus_path,) = work_directory.glob("wiki-2-*-withheld-*.txt")
    withheld = set((work_directory / "wiki-2-quick.txt").read_text().split()) - set(
        corpus_path.read_text().split()
    )
    assert len(withheld) == 9 and not any(word.endswith(("w0", "w1")) for word in withheld)
    (model_path,) = work_directory.glob("fasttext-*.bin")
    modification_time = model_path.stat().st_mtime_ns
    assert run_suite(*arguments, "english fasttext") == [fasttext]
    assert model_path.stat().st_mtime_ns == modification_time


def test_the_correction_rate_counts_a_misspelling_without_a_vector_as_a_miss():
    ignored = {"walks": "walk", "talkk": "unknown"}
    corrections = {"walkk": "walk", "jumpp": "jump", "zzzzz": "talk"}
    assert compute_correction_rate(create_subword_vectors(), ignored | corrections) == 2 / 3


def test_beyond_32_bits_passes_at_a_reduced_limit(run_suite):
    rows = run_suite("beyond-32-bits", "--quick")
    assert [(row["Trial"], row["Result"]) for row in rows] == [("tokens", "passed")] * 3 + [
        ("matrix", "passed")
    ] * 3


@pytest.mark.parametrize(
    ("arguments", "expected_status", "expected_message"),
    [
        (["--only", "large", "--quick"], 2, "--quick does not apply to the suite large"),
        (["--only", "growth", "--report"], 2, "--report does not apply to the suite growth"),
        (["--only", "growth", "--match", "absent"], 1, "'absent' matches none of the rows"),
        (["--only", "processes", "--train-flags=-hs"], 1, "needs a value after each flag"),
        (["--only", "many-cores"], 1, "no suite ran"),
    ],
)
def test_invalid_options_are_one_line_errors(tmp_path, arguments, expected_status, expected_message):
    (line,) = run_bench("--work", tmp_path, *arguments, expected_status=expected_status).stderr.splitlines()
    assert expected_message in line


def test_the_hit_rate_ranks_by_cosine_among_the_items_that_are_not_visible():
    rows = {"</s>": (1, 0), "tea": (1, 0), "milk": (0.1, 0.01), "sugar": (9, 5), "nails": (-1, 0.1)}
    vectors = Vectors(list(rows), np.array(list(rows.values()), np.float32))

    def compute_hits(visible, hidden, top=1, output_vectors=None):
        return compute_hit_rate(vectors, [Question(visible, hidden)], top, output_vectors)

    assert (
        compute_hits(["tea"], "milk")
        == compute_hits(["tea", "new"], "milk")
        == compute_hits(["tea", "milk"], "sugar")
        == 1
    )
    assert (compute_hits(["tea"], "sugar"), compute_hits(["tea"], "sugar", top=2)) == (0, 1)
    assert compute_hits(["tea"], "new", top=10) == compute_hits(["new"], "tea", top=10) == 0
    assert compute_hits(["tea"], "sugar", output_vectors=vectors) == 1
    assert compute_hit_rate(vectors, [Question(["tea"], "milk"), Question(["tea"], "new")]) == 0.5


def test_the_most_popular_baseline_excludes_visible_items():
    questions = [Question(["a"], "b"), Question(["c"], "a"), Question(["c"], "b"), Question(["a"], "new")]
    assert compute_popularity_hit_rate(Split([["a", "b", "c"], ["a", "b"], ["a"]], questions), top=1) == 0.5


def test_the_split_holds_out_a_tenth_of_the_baskets_with_two_items():
    baskets = [[f"{basket}-{item}" for item in range(4 if basket < 100 else 1)] for basket in range(150)]
    split = split_baskets(baskets)
    assert split == split_baskets(baskets) != split_baskets(baskets, seed=2)
    assert [len(question.visible_items) for question in split.questions] == [3] * 10
    held_out = [[*visible, hidden] for visible, hidden in split.questions]
    assert sorted(map(sorted, split.training_baskets + held_out)) == sorted(baskets)
    assert any(basket != sorted(basket) for basket in split.training_baskets)
