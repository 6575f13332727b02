"""rankvec and gensim read each other's files and compute the same evaluation scores."""

import json

import numpy as np
import pytest
from support.cli import run_rankvec, run_training
from support.peers import needs_gensim, start_gensim

from rankvec import Vectors, load

pytestmark = needs_gensim
SECTION_NAMES = ["capitals", "family", "gram1-plural"]
WORDS = ["</s>", "café", "#tag", "1984"]
MATRIX = np.array([[0.5, -1, 0], [2.25, 100, -0.125], [1, 2, 3], [-4, 5, 6]], np.float32)


@pytest.fixture(scope="module")
def call_gensim():
    with start_gensim() as call_function:
        yield call_function


def write_evaluation_inputs(directory):
    """Noisy planted analogies, with two cases and unknown words, over several of the solver's blocks."""
    rng = np.random.default_rng(0)
    stems = rng.normal(size=(500, 16))
    derived = stems + rng.normal(size=16) + 0.6 * rng.normal(size=stems.shape)
    case_variants = derived[:200] + 0.3 * rng.normal(size=(200, 16))
    words = [f"{prefix}{n}" for prefix, count in (("a", 500), ("b", 500), ("B", 200)) for n in range(count)]
    matrix = np.vstack([stems, derived, case_variants]) * rng.uniform(0.1, 10, (len(words), 1))
    order = rng.permutation(len(words))
    Vectors([words[row] for row in order], matrix[order].astype(np.float32)).save(directory / "vectors", True)
    (directory / "sets").mkdir()
    with open(directory / "sets/questions.txt", "w") as questions:
        for name in SECTION_NAMES:
            print(":", name, file=questions)
            for i, j in rng.integers(0, 520, (200, 2)):
                print(f"A{i} b{i} a{j} b{j}", file=questions)
    for name in "first", "second":
        with open(directory / f"sets/{name}.tsv", "w") as pairs:
            for i, j in rng.integers(0, 520, (150, 2)):
                print(f"A{i}\tb{j}\t{round(stems[i % 500] @ stems[j % 500] / 3)}", file=pairs)


@pytest.mark.parametrize("limit", [1200, 900])
def test_eval_agrees_with_gensim(call_gensim, tmp_path, limit):
    write_evaluation_inputs(tmp_path)
    result = run_rankvec("eval", tmp_path / "vectors", tmp_path / "sets", "-json", 1, "-limit", limit)
    actual = json.loads(result.stdout)
    (analogy,), similarities = actual["analogy"], actual["similarity"]
    expected = call_gensim(
        "evaluate_vectors",
        path=tmp_path / "vectors",
        questions_path=tmp_path / "sets/questions.txt",
        pair_paths=[tmp_path / "sets/first.tsv", tmp_path / "sets/second.tsv"],
        limit=limit,
    )
    assert 0.2 < expected["accuracy"] < 0.95
    assert analogy["accuracy"] == pytest.approx(expected["accuracy"])
    for key in "correct", "covered":
        assert [section[key] for section in [*analogy["sections"], analogy]] == expected[key]
    assert [section["name"] for section in analogy["sections"]] == SECTION_NAMES
    assert analogy["semantic"]["correct"] == sum(expected["correct"][:2])
    assert (analogy["syntactic"]["correct"], analogy["syntactic"]["total"]) == (expected["correct"][2], 200)
    assert [scores["spearman"] for scores in similarities] == pytest.approx(expected["spearman"])
    unknown_percent = [100 - 100 * scores["covered"] / scores["total"] for scores in similarities]
    assert unknown_percent == pytest.approx(expected["unknown_percent"])
    assert actual["mean_similarity"] == pytest.approx(np.mean(expected["spearman"]))


@pytest.mark.parametrize("binary", [0, 1])
def test_gensim_loads_trained_vectors_and_their_vocabulary(call_gensim, working_directory, binary):
    long_word = "語" * 40
    text = f"a\xa0b\x85c\u2028d\fe\vf\u3000{long_word} #\n" * 5
    run_training("-train", "-", "-binary", binary, "-save-vocab", "vocab", "-sample", 0, stdin=text.encode())
    loaded = call_gensim(
        "load_vectors",
        path=working_directory / "out",
        binary=binary,
        vocabulary_path=working_directory / "vocab",
    )
    assert loaded["words"] == ["</s>", *"abcdef", long_word, "#"]
    assert loaded["counts"] == [5] * 9
    assert np.shape(loaded["matrix"]) == (9, 8) and np.isfinite(loaded["matrix"]).all()


@pytest.mark.parametrize("binary", [False, True])
def test_gensim_and_rankvec_load_each_others_files(call_gensim, tmp_path, binary):
    Vectors(WORDS, MATRIX).save(tmp_path / "rankvec", binary)
    loaded = call_gensim("load_vectors", path=tmp_path / "rankvec", binary=binary)
    assert (loaded["words"], loaded["matrix"]) == (WORDS, MATRIX.tolist())

    expected = MATRIX / 7e5
    call_gensim(
        "save_vectors", path=tmp_path / "gensim", binary=binary, words=WORDS, matrix=expected.tolist()
    )
    vectors = load(tmp_path / "gensim")
    assert vectors.words == WORDS
    assert np.array_equal(vectors.matrix, expected)
