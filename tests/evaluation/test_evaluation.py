import numpy as np
import pytest
from support.cli import run_rankvec

from rankvec.evaluation.scores import compute_spearman, evaluate_sets
from rankvec.evaluation.sets import SimilaritySet
from rankvec.vectors import Vectors


def test_spearman_shares_ranks_among_ties():
    assert compute_spearman([1, 2, 2, 3], [1, 3, 2, 4]) == pytest.approx(4.5 / (4.5 * 5) ** 0.5)
    assert compute_spearman([1, 2, 3], [9, 4, -100]) == pytest.approx(-1)
    assert compute_spearman([1, 1], [1, 2]) is None
    assert compute_spearman([], []) is None


@pytest.fixture
def royals(tmp_path):
    """For `man king woman`, the other case of `king` is nearer than `queen`."""
    path = tmp_path / "royals.txt"
    path.write_text("man 1 0 0\nking 1 0 1\nwoman 0 1 0\nqueen 0 1 2\nzero 0 0 0\nKing -0.3 1 0.7\n")
    return path


def test_the_table_shows_scores_and_coverage(royals, tmp_path):
    (tmp_path / "q.txt").write_text(": family\nMan king woman queen\nman king boy prince\n: gram1\na b c d\n")
    (tmp_path / "near.csv").write_text("man,king,9\nman,zero,2\nwoman,queen,5\nman,boy,8\n")
    (tmp_path / "unknown.csv").write_text("cat,dog,9\n")
    result = run_rankvec("eval", royals, *(tmp_path / name for name in ("q.txt", "near.csv", "unknown.csv")))
    assert result.stdout.decode().splitlines() == [
        "Analogy      Accuracy  Covered",
        "q             100.00%      1/3  33.3%",
        "  semantic    100.00%      1/2  50.0%",
        "  syntactic         -      0/1   0.0%",
        "    family    100.00%      1/2  50.0%",
        "    gram1           -      0/1   0.0%",
        "",
        "Similarity   Spearman  Covered",
        "near            1.000      3/4  75.0%",
        "unknown             -      0/1   0.0%",
        "mean            1.000",
    ]
    assert result.stderr.count(b"\n") == 1
    assert b"unknown.csv has no score" in result.stderr and b"such as 'cat'" in result.stderr


def test_an_accent_is_found_in_either_spelling():
    vectors = Vectors(["caf\u00e9", "tea"], np.eye(2, dtype=np.float32))
    (result,) = evaluate_sets(vectors, [SimilaritySet("pairs", [("CAFE\u0301", "tea", 1)])]).similarity
    assert result.covered == 1


def test_accuracy_prints_what_the_c_tool_does(royals):
    questions = (
        b": none\na b c d\n: two : three : four\n: five\nMAN king\nwoman queen\n: six\nman king woman king\n"
    )
    lines = run_rankvec("accuracy", royals, stdin=questions).stdout.decode().split("\n")
    assert lines[:3] == [
        "none:",
        "ACCURACY TOP1: 0.00 %  (0 / 1)",
        "Total accuracy: -nan %   Semantic accuracy: -nan %   Syntactic accuracy: -nan % ",
    ]
    assert lines[15:] == [
        "six:",
        "ACCURACY TOP1: 100.00 %  (1 / 1)",
        "Total accuracy: 50.00 %   Semantic accuracy: 0.00 %   Syntactic accuracy: 100.00 % ",
        "Questions seen / total: 2 3   66.67 % ",
        "",
    ]
    limited = run_rankvec("accuracy", royals, 5, stdin=questions).stdout
    assert b"Semantic accuracy: 100.00 %   Syntactic accuracy: 0.00 % \n" in limited


def test_only_accuracy_needs_a_positive_cosine(tmp_path):
    (tmp_path / "vectors").write_text("a 1 0\nb 1 0.1\nc 0 1\nd 0 -1\n")
    question = b": s\na b c d\n"
    assert b"(0 / 1)" in run_rankvec("accuracy", tmp_path / "vectors", stdin=question).stdout
    assert b"100.00%" in run_rankvec("eval", tmp_path / "vectors", "-", stdin=question).stdout


@pytest.mark.parametrize(
    ("questions", "message"),
    [(b"", b"no questions"), (b"a b c d\n", b"line 1"), (b": s\na b c\na b c d\n: t\n", b"line 2")],
)
def test_accuracy_refuses_broken_questions(royals, questions, message):
    assert message in run_rankvec("accuracy", royals, stdin=questions, expected_status=1).stderr


def test_swapped_arguments_are_named(working_directory, reference_vectors):
    (working_directory / "vectors.txt").write_bytes(reference_vectors)
    (working_directory / "pairs.txt").write_text("t0w0 t0w1 9\nt0w0 t1w1 2\n")
    assert (
        b"rankvec eval vectors.txt pairs.txt"
        in run_rankvec("eval", "pairs.txt", "vectors.txt", expected_status=2).stderr
    )
    (working_directory / "prose.txt").write_text("neither a set nor vectors\n")
    for not_vectors in ("missing.txt", "prose.txt"):  # swapping would not help
        assert not_vectors.encode() in run_rankvec("eval", "pairs.txt", not_vectors, expected_status=1).stderr
