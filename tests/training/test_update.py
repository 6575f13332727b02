"""-update and -freeze."""

from contextlib import closing

import numpy as np
import pytest
from support.cli import run_training
from support.corpora import generate_topic_lines, measure_topic_purity, write_lines

import rankvec
from rankvec.formats.checkpoint_file import open_local_checkpoint
from rankvec.settings import CLASSIC_DEFAULTS
from rankvec.training.checkpoint import Checkpoint


def without(lines, word_number):
    return [[word for word in line if not word.endswith(f"w{word_number}")] for line in lines]


OLD, NEW = without(generate_topic_lines(seed=1), 3), without(generate_topic_lines(seed=2), 4)
FLAGS = {"size": 24, "sample": 0, "threads": 1}


def assert_learned_new_words(vectors):
    assert all(vectors.most_similar(f"t{topic}w3")[0][0].startswith(f"t{topic}w") for topic in range(10))
    assert measure_topic_purity(vectors.words, vectors.matrix) > 0.95


def assert_kept(old, new):
    assert all(new[word].tobytes() == old[word].tobytes() for word in old)


def stop_after_first_epoch(epoch):
    raise KeyboardInterrupt


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize(
    "flags",
    [
        {},
        CLASSIC_DEFAULTS,
        {"cbow": False},
        {"hs": True, "negative": 0},
        {"context_weights": "learned"},
        {"window": 0},
    ],
    ids=str,
)
def test_new_words_join_the_old(working_directory, flags, freeze):
    old = rankvec.train(OLD, checkpoint="old", **FLAGS, **flags)
    new = rankvec.train(NEW, update="old", freeze=freeze)
    assert set(new) == set(old) | {f"t{topic}w3" for topic in range(10)}
    assert_learned_new_words(new)
    if freeze:
        assert_kept(old, new)
    else:
        assert not np.array_equal(new["t0w0"], old["t0w0"])


def test_counts_merge_and_old_words_stay_whatever_the_limits(working_directory):
    (working_directory / "one.txt").write_text("a b c\n" * 5 + "a rare\n")
    (working_directory / "two.txt").write_text("c d e\n" * 7 + "b d rare\n")
    run_training("-train", "one.txt", "-checkpoint", "run", "-sample", 0)
    run_training(
        "-train", "two.txt", "-update", "run", "-checkpoint", "run", "-save-vocab", "words", "-max-vocab", 4
    )
    assert (working_directory / "words").read_text() == "</s> 14\nc 12\nd 8\na 6\nb 6\n"
    with closing(Checkpoint(open_local_checkpoint("run"))) as checkpoint:
        assert checkpoint.vocabulary.words == rankvec.load("out").words == ["</s>", "c", "d", "a", "b"]
        assert checkpoint.record.settings.sample == 0


@pytest.mark.parametrize("source", ["old", "old.bin"])
def test_frozen_vectors_survive_a_stop_and_a_second_update(working_directory, source):
    old = rankvec.train(OLD, checkpoint="old", **FLAGS)
    old.save("old.bin", binary=True)
    flags = {"update": source, "freeze": True, "repeatable": True}
    with pytest.raises(KeyboardInterrupt):
        rankvec.train(NEW, checkpoint="run", on_epoch=stop_after_first_epoch, **flags)
    assert_kept(old, rankvec.train([["t0w0", "newer"]] * 9, update="run", freeze=True))
    new = rankvec.train(NEW, resume="run", checkpoint="run")
    assert_kept(old, new)
    assert np.array_equal(new.matrix, rankvec.train(NEW, **flags).matrix)
    assert_kept(new, rankvec.train([["t0w0", "newer"]] * 9, update="run", freeze=True))


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_a_vector_file_of_any_scale_is_a_start(working_directory, scale, freeze):
    trained = rankvec.train(OLD, **FLAGS)
    old = rankvec.Vectors(trained.words[:0:-1], trained.matrix[:0:-1] * np.float32(scale))  # no </s>
    old.save("old.bin", binary=True)
    new = rankvec.train(NEW, update="old.bin", freeze=freeze, sample=0)
    assert_learned_new_words(new)
    assert np.array_equal(new["t0w4"], old["t0w4"])  # not in the new text
    assert np.array_equal(new["t0w0"], old["t0w0"]) == freeze


def test_a_frozen_update_of_a_vector_file_can_be_updated_in_turn(working_directory):
    rankvec.train(OLD, **FLAGS).save("old.bin", binary=True)
    rankvec.train([["t0w0", "newer"]] * 9, update="old.bin", freeze=True, sample=0, checkpoint="run")
    assert_learned_new_words(rankvec.train(NEW, update="run", freeze=True))


def test_the_words_that_an_update_meets_stay_among_those_that_it_does_not(working_directory):
    old = rankvec.train(OLD, **FLAGS, **CLASSIC_DEFAULTS)
    rankvec.Vectors(old.words, old.matrix + np.float32(0.5)).save("old.bin", binary=True)
    new = rankvec.train(
        [[word for word in line if int(word[-1]) % 2] for line in OLD[:300]], update="old.bin", sample=0
    )
    neighbours = [word for topic in range(10) for word, _ in new.most_similar(f"t{topic}w1")]
    assert sum(int(word[-1]) % 2 == 0 for word in neighbours) > 30


@pytest.mark.parametrize("binary", [0, 1])
def test_frozen_digits_are_kept_or_their_loss_is_named(working_directory, binary):
    (working_directory / "old.txt").write_text("t0w0 -0.0 0.123456789\n")
    errors = run_training(
        "-update", "old.txt", "-size", None, "-freeze", 1, "-optimizer", "sgd", "-binary", binary
    ).stderr
    is_kept = rankvec.load("out")["t0w0"].tobytes() == rankvec.load("old.txt")["t0w0"].tobytes()
    assert is_kept == binary and (b"rounds the frozen vectors" in errors) != is_kept


def test_frozen_text_vectors_keep_their_lines(working_directory):
    run_training("-train", write_lines(working_directory / "old.txt", OLD))
    before = (working_directory / "out").read_text().splitlines()
    run_training("-train", write_lines(working_directory / "new.txt", NEW), "-update", "out", "-freeze", 1)
    after = (working_directory / "out").read_text().splitlines()
    assert len(after) == len(before) + 10 and set(before[1:]) < set(after)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"update": "run", "size": 9}, "-size 9 conflicts with run, which was trained with -size 8"),
        ({"update": "run", "cbow": False}, "-cbow 0 conflicts with run"),
        ({"update": "run", "freeze": True, "vectors": "input"}, "-vectors input conflicts with run"),
        ({"update": "run", "log": "run"}, "would overwrite the input run"),
        ({"update": "old.txt", "size": 9}, "-size 9 conflicts with old.txt, whose size is 8"),
        ({"update": "old.txt", "checkpoint": "old.txt"}, "would overwrite the input old.txt"),
        (
            {"update": "old.txt", "objective": "wordrank"},
            "-update old.txt needs -objective optrank or logistic",
        ),
        ({"freeze": True}, "-freeze 1 needs -update"),
    ],
    ids=str,
)
def test_clashes_are_refused_by_name(working_directory, flags, message):
    rankvec.train("corpus.txt", size=8, iter=1, checkpoint="run").save("old.txt")
    with pytest.raises(rankvec.SettingError, match=message):
        rankvec.train("corpus.txt", **flags)


def test_a_word_that_could_not_be_written_is_refused_before_training(working_directory):
    (working_directory / "old.bin").write_bytes(b"1 8\na\tb " + np.full(8, 0.3, "<f4").tobytes() + b"\n")
    result = run_training("-update", "old.bin", expected_status=1)
    assert b"cannot write the word" in result.stderr and b"Starting" not in result.stdout


def get_cosine(first, second):
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)


@pytest.fixture(scope="module")
def twenty_topics(tmp_path_factory):
    """A directory with the checkpoint `old` and the vector file `old.bin` of one run."""
    directory = tmp_path_factory.mktemp("twenty_topics")
    lines = generate_topic_lines(20, 50, 10_000)
    rankvec.train(lines, size=48, threads=1, checkpoint=directory / "old").save(directory / "old.bin")
    return directory


@pytest.mark.parametrize("source", ["old", "old.bin"])
def test_a_little_new_text_moves_old_words_a_little(twenty_topics, source):
    old, words = rankvec.load(twenty_topics / "old.bin"), ["t0w0", "t1w40", "t2w30"]
    new = rankvec.train([words] * 3, update=twenty_topics / source)
    assert all(get_cosine(old[word], new[word]) > 0.98 for word in words)


@pytest.mark.parametrize("freeze", [False, True])
@pytest.mark.parametrize("source", ["old", "old.bin"])
def test_a_new_word_in_text_on_few_topics_joins_its_topic(twenty_topics, source, freeze):
    lines = [
        ["NEW" if word == "t0w5" else word for word in line] for line in generate_topic_lines(2, 50, 1000)
    ]
    new = rankvec.train(lines, update=twenty_topics / source, freeze=freeze, threads=1)
    assert all(word.startswith("t0w") for word, _ in new.most_similar("NEW"))


@pytest.mark.parametrize("source", ["old", "old.bin"])
def test_words_that_the_new_text_lacks_have_usable_output_vectors(working_directory, twenty_topics, source):
    corpus = write_lines(working_directory / "new.txt", generate_topic_lines(5, 50, 2000, seed=3))
    flags = ("-train", corpus, "-size", None, "-iter", 5, "-output-context", "outputs")
    run_training(*flags, "-update", twenty_topics / source)
    inputs, outputs = rankvec.load("out"), rankvec.load("outputs")
    for topic in range(20):
        best_rows = np.argsort(-outputs.matrix @ inputs[f"t{topic}w1"])[:10]
        assert sum(outputs.words[row].startswith(f"t{topic}w") for row in best_rows) >= 8
