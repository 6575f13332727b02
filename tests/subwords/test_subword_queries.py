"""Queries and evaluation with words whose vectors are composed from n-grams."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
from support.cli import run_rankvec
from support.corpora import generate_topic_lines

import rankvec
from rankvec import RankvecError, SettingError, UnknownWordError, Vectors
from rankvec.evaluation.report import format_report_table
from rankvec.evaluation.scores import compute_spearman
from rankvec.tasks.neighbours import write_neighbours
from rankvec.tasks.query_formatting import ANALOGY, DISTANCE

pytestmark = pytest.mark.usefixtures("working_directory")
STORED = Path(__file__).parents[1] / "stored"
UNKNOWN, OTHER_UNKNOWN, NO_NGRAMS = "t1wx", "t2wy", "ЖЖЖ"


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("subwords") / "model"
    lines = generate_topic_lines(4, 10, line_count=600, line_length=8)
    rankvec.train(lines, size=16, sample=0, threads=1, minn=3, maxn=4).save_model(path)
    return path


@pytest.fixture
def model(model_path):
    return rankvec.load(model_path)


def compose_vector(model, word):
    return model.subwords.compose_vectors([word])[0][0]


def normalize_vector(vector):
    return vector / np.linalg.norm(vector)


def assert_same_neighbours(actual, expected):
    assert [word for word, _ in actual] == [word for word, _ in expected]
    assert [cosine for _, cosine in actual] == pytest.approx([cosine for _, cosine in expected], abs=1e-5)


def test_an_unknown_word_has_a_vector_but_is_not_in_the_vocabulary(model):
    assert UNKNOWN not in model
    vector = compose_vector(model, UNKNOWN)
    np.testing.assert_array_equal(model[UNKNOWN], vector)
    np.testing.assert_array_equal(model[iter(["t0w0", UNKNOWN])], [model["t0w0"], vector])
    cosine = normalize_vector(vector) @ normalize_vector(model["t1w0"])
    assert model.get_similarity(UNKNOWN, "t1w0") == pytest.approx(cosine, abs=1e-6)


def test_the_neighbours_of_an_unknown_word_share_its_topic(model):
    neighbours = model.most_similar(UNKNOWN, 5)
    assert {word[:2] for word, _ in neighbours} == {"t1"}
    assert_same_neighbours(neighbours, model.most_similar_to_vector(model[UNKNOWN], 5))
    known, composed = model.most_similar_batch(["t0w0", UNKNOWN], 5)
    assert_same_neighbours(known, model.most_similar("t0w0", 5))
    assert_same_neighbours(composed, neighbours)


def test_an_analogy_may_have_unknown_words(model):
    a, b, c = map(normalize_vector, model[[UNKNOWN, "t1w0", OTHER_UNKNOWN]])
    expected = [pair for pair in model.most_similar_to_vector(b - a + c, 4) if pair[0] != "t1w0"][:3]
    assert_same_neighbours(model.analogy(UNKNOWN, "t1w0", OTHER_UNKNOWN, 3), expected)


@pytest.mark.parametrize("word", [NO_NGRAMS, "", "\udcff", 987])
def test_a_word_without_a_known_ngram_is_an_error(model, word):
    for query in (
        lambda: model[word],
        lambda: model[[UNKNOWN, word]],
        lambda: model.most_similar(word),
        lambda: model.get_similarity(UNKNOWN, word),
        lambda: model.analogy("t0w0", UNKNOWN, word),
    ):
        with pytest.raises(UnknownWordError) as error:
            query()
        assert error.value.args == (word,)


def test_a_table_must_have_the_size_of_the_matrix(model):
    with pytest.raises(SettingError, match="subwords has vectors of size 16"):
        Vectors(model.words, model.matrix[:, :8], model.subwords)


def test_distance_and_analogy_say_that_a_vector_is_composed(model):
    for tool, words, expected in [
        (DISTANCE, [UNKNOWN], model.most_similar(UNKNOWN, 1)),
        (ANALOGY, ["t1w0", UNKNOWN, "t2w0"], model.analogy("t1w0", UNKNOWN, "t2w0", 1)),
    ]:
        header, _, table = tool.answer_query(model, words).partition("-" * 72)
        assert header.count("composed from character n-grams") == 1
        word, cosine = table.split()[:2]
        assert_same_neighbours([(word, float(cosine))], expected)
    assert "Out of dictionary word!" in DISTANCE.answer_query(model, [UNKNOWN, NO_NGRAMS])


def test_neighbours_skips_only_words_without_a_vector(model, caplog):
    stream = io.BytesIO()
    write_neighbours(stream, model, [UNKNOWN, NO_NGRAMS, "t0w0"], 1, spreadsheet=False)
    assert [line.split()[0] for line in stream.getvalue().decode().splitlines()] == [UNKNOWN, "t0w0"]
    assert caplog.messages == [f"skipped, as not in the vocabulary: {NO_NGRAMS!r}"]


def test_a_plot_shows_an_unknown_word(model):
    pytest.importorskip("matplotlib")
    plot = pytest.importorskip("rankvec.tasks.plot")
    plot.plot_words(model, [UNKNOWN, "t0w0"], "plot.svg", top=2)
    assert f">{UNKNOWN}<" in Path("plot.svg").read_text()
    with pytest.raises(RankvecError, match="not in the vocabulary"):
        plot.plot_words(model, [NO_NGRAMS], "plot.svg")


def test_evaluation_reports_known_and_composed_words_apart(model, model_path):
    known_pairs = [("t0w0", "t0w1", 9), ("t0w0", "t1w1", 2), ("t2w0", "t3w1", 1)]
    composed_pairs = [(UNKNOWN, "t1w1", 8), (UNKNOWN.upper(), "t0w1", 3), (UNKNOWN, OTHER_UNKNOWN, 4)]
    pairs = [*known_pairs, *composed_pairs, (NO_NGRAMS, "t0w0", 5)]
    Path("pairs.tsv").write_text("".join(f"{a}\t{b}\t{score}\n" for a, b, score in pairs))
    ((answer, _),) = model.analogy("t0w0", UNKNOWN, "t0w1", 1)
    Path("questions.txt").write_text(
        f": all\nt0w0 t1w0 t0w1 t3w0\nt0w0 {UNKNOWN} t0w1 {answer}\nt0w0 {UNKNOWN} t0w1 t3w0\n"
        f"t0w0 t1w0 t0w1 {UNKNOWN}\nt0w0 {NO_NGRAMS} t0w1 t1w0\n"
    )
    evaluation = rankvec.evaluate(model, "pairs.tsv", "questions.txt")
    plain = rankvec.evaluate(Vectors(model.words, model.matrix), "pairs.tsv", "questions.txt")
    assert (evaluation.analogy, evaluation.similarity) == (plain.analogy, plain.similarity)
    assert plain.composed is plain.combined is None
    for part, part_pairs, question_count in [
        (evaluation.composed, composed_pairs, 2),
        (evaluation.combined, known_pairs + composed_pairs, 3),
    ]:
        cosines = [model.get_similarity(a.lower(), b) for a, b, _ in part_pairs]
        (result,), counts = part.similarity, part.analogy_total.overall
        assert result.spearman == pytest.approx(compute_spearman(cosines, [pair[2] for pair in part_pairs]))
        assert (result.covered, result.total) == (len(part_pairs), 7)
        assert (counts.correct, counts.covered, counts.total) == (1, question_count, 5)

    assert "composed" not in format_report_table(plain)
    assert "Similarity, composed" in format_report_table(evaluation)
    data = json.loads(run_rankvec("eval", model_path, "pairs.tsv", "-json", 1).stdout)
    assert [part["similarity"][0]["covered"] for part in (data, data["composed"], data["combined"])] == [
        3,
        3,
        6,
    ]


@pytest.mark.parametrize("name", ["format-2-subwords", "format-2-converted"])
def test_a_stored_model_gives_its_vectors_for_known_and_unknown_words(name):
    stored, expected = rankvec.load(STORED / f"{name}.ckpt"), rankvec.load(STORED / f"{name}.bin")
    assert expected.words[: len(stored)] == stored.words
    assert len(expected) > len(stored)
    np.testing.assert_array_equal(stored.matrix, expected.matrix[: len(stored)])
    np.testing.assert_allclose(stored[expected.words], expected.matrix, rtol=1e-5, atol=1e-8)
    assert rankvec.train([stored.words[1:]] * 9, update=STORED / f"{name}.ckpt").subwords is not None
