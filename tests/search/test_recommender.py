"""Training with -context left, `Model.recommend_items`, and the commands that read a model file."""

import os
import sys
import weakref

import numpy as np
import pytest
from support.cli import run_rankvec
from support.sequences import generate_chain_lines

import rankvec
from rankvec.cli import neighbours, recommend
from rankvec.search import recommender

LINES = [*generate_chain_lines(), *[["i3", "gift␣card", "i9"]] * 20]
SETTINGS = {"context": "left", "min_count": 1, "size": 16, "window": 3, "threads": 1}


@pytest.fixture(scope="module")
def model():
    return rankvec.train(LINES, **SETTINGS, iter=10)


@pytest.fixture
def run_command(model, working_directory):
    """Runs a command in this process, with `shop.model` as its first argument, and returns the table."""
    model.save_model("shop.model")

    def run(module, *arguments):
        module.command.main(["shop.model", *arguments, "-output", "table"], standalone_mode=False)
        return [line.split("\t") for line in (working_directory / "table").read_text().splitlines()]

    return run


def list_items(results):
    return [[item for item, _ in pairs] for pairs in results]


@pytest.mark.parametrize(
    "flags", [{}, {"cbow": False, "window": 1}, {"repeatable": True}, {"reverse": 0.2}], ids=str
)
def test_a_left_context_predicts_the_next_item_and_not_the_previous(flags):
    model = rankvec.train(generate_chain_lines(), **SETTINGS | flags, iter=10)
    results = list_items(model.recommend_items([[f"i{index}"] for index in range(59)], top=1))
    assert np.mean([items == [f"i{index + 1}"] for index, items in enumerate(results)]) > 0.9


@pytest.mark.parametrize(
    ("flags", "weights"),
    [
        ({"recency": 2}, np.array([0, 1 / 9, 1 / 4, 1]) / (1 / 9 + 1 / 4 + 1) ** 0.5),
        ({"cbow": False}, np.array([0, 1, 2, 3]) / 9),
        ({"context": "both"}, np.array([0, 1, 1, 1]) / 3),
        ({"context": "both", "window": 0}, np.ones(4) / 4),
    ],
    ids=["recency", "skip-gram", "both", "whole line"],
)
def test_the_scores_follow_their_definition_across_batches_and_blocks(monkeypatch, flags, weights):
    monkeypatch.setattr(recommender, "HISTORIES_PER_BATCH", 7)
    monkeypatch.setattr(recommender, "SCORES_PER_BLOCK", 7 * 70)
    model = rankvec.train(generate_chain_lines(200), **SETTINGS | flags, iter=1, vectors="input")
    histories = np.random.default_rng(0).choice(model.words[1:], (30, 4)).tolist()
    for candidates, include_seen in [(None, False), (None, True), (model.words[1::2], False)]:
        results = model.recommend_items(histories, 5, include_seen=include_seen, candidates=candidates)
        for history, pairs in zip(histories, results, strict=True):
            scores = dict(zip(model.words, model.output_matrix @ (weights @ model[history]), strict=True))
            items = [item for item in candidates or model.words[1:] if include_seen or item not in history]
            expected = sorted((scores[item] for item in items), reverse=True)[:5]
            assert [score for _, score in pairs] == pytest.approx(expected, abs=1e-5)
            assert [scores[item] for item, _ in pairs] == pytest.approx(expected, abs=1e-5)
            assert {item for item, _ in pairs} <= set(items)


def test_the_blend_does_not_change_the_scores(model):
    raw_model = rankvec.train(LINES, **SETTINGS, iter=10, vectors="input")
    assert model.recommend_items(LINES[:3]) == raw_model.recommend_items(LINES[:3])


def test_a_history_without_a_known_item_gets_the_most_popular(model, caplog):
    results = model.recommend_items([[], ["unknown", "</s>", 7], ["i4", "unknown"]], top=2)
    assert list_items(results)[:2] == [model.words[1:3]] * 2
    assert results[0][0][1] == pytest.approx(model.counts[1] / sum(map(len, LINES)))
    assert "2 of the 3 histories" in caplog.text
    assert results[2][0][0] == "i5"
    assert list_items(model.recommend_items([[]], candidates=["gift card", "i3"])) == [["i3", "gift card"]]


def test_a_large_top_returns_every_unseen_item(model):
    (items,) = list_items(model.recommend_items([["i1", "gift card"]], top=10**12))
    assert sorted(items) == sorted(set(model.words) - {"</s>", "i1", "gift␣card"})
    assert model.recommend_items([["i1"]], top=0) == [[]]
    assert model.recommend_items([]) == []


def test_invalid_arguments_are_named(model):
    with pytest.raises(TypeError, match="a history must be a list"):
        model.recommend_items(["i1", "i2"])
    with pytest.raises(rankvec.RankvecError, match="none of the 1 candidates"):
        model.recommend_items([["i1"]], candidates=["unknown"])
    with pytest.raises(rankvec.RankvecError, match="-negative 0"):
        rankvec.train(LINES, size=4, iter=1, hs=True, negative=0).recommend_items([["i1"]])


@pytest.mark.parametrize(
    "flags",
    [
        {"recency": 1},
        {"reverse": 0.1},
        {"context": "left", "window": 0},
        {"context": "left", "cbow": False, "recency": 1},
        {"context": "left", "objective": "wordrank"},
        {"weight_decay": 0.1, "optimizer": "sgd"},
    ],
    ids=str,
)
def test_an_unused_setting_is_refused(flags):
    with pytest.raises(rankvec.SettingError, match=r"needs|does not use"):
        rankvec.train(LINES, **flags)


def test_the_weight_decay_shrinks_the_vectors():
    norms = [
        np.linalg.norm(rankvec.train(LINES, **SETTINGS, weight_decay=decay).matrix) for decay in (0, 0.3)
    ]
    assert norms[1] < 0.9 * norms[0]


def test_an_update_learns_new_items_with_the_stored_schedule(model, tmp_path):
    model.save_model(tmp_path / "shop.model")
    updated = rankvec.train([["i20", "new", "newer"], *LINES[:3]] * 30, update=tmp_path / "shop.model")
    assert [updated.settings[name] for name in ("context", "iter", "power")] == ["left", 10, 0]
    assert list_items(updated.recommend_items([["i20", "new"], ["i40"]], top=1)) == [["newer"], ["i41"]]


def test_the_holdout_scores_a_left_context_by_the_earlier_items():
    epochs = []
    rankvec.train(generate_chain_lines(), **SETTINGS, iter=10, holdout=0.1, on_epoch=epochs.append)
    assert epochs[-1].mean_reciprocal_rank > 0.9


def test_the_table_has_ids_ranks_items_and_scores(model, run_command, working_directory):
    (working_directory / "lines").write_bytes("\ufeffi2 i3\r\n\r\ngift␣card\r\n".encode())
    (working_directory / "ids").write_text("007\nAnn Lee\na␛0009b\n\n")
    (working_directory / "candidates").write_text("gift card\ni4 i9\n")
    results = model.recommend_items([["i2", "i3"], [], ["gift card"]], candidates=["gift card", "i4", "i9"])
    expected = [
        [label, str(rank), item, f"{score:f}"]
        for label, pairs in zip(["007", "Ann Lee", "a\\tb"], results, strict=True)
        for rank, (item, score) in enumerate(pairs, 1)
    ]
    assert run_command(recommend, "lines", "-ids", "ids", "-candidates", "candidates") == expected
    assert [len(pairs) for pairs in results] == [3, 3, 2]
    assert run_rankvec("recommend", "shop.model", "-top", 1, stdin=b"i7\n").stdout.startswith(b"1\t1\ti8\t")


@pytest.mark.parametrize("ids", ["a\n", "a\nb\nc\n"])
def test_too_few_or_too_many_ids_leave_no_table(run_command, working_directory, ids):
    (working_directory / "lines").write_text("i1\ni2\n")
    (working_directory / "ids").write_text(ids)
    with pytest.raises(rankvec.RankvecError, match="one id for each history"):
        run_command(recommend, "lines", "-ids", "ids")
    assert not (working_directory / "table").exists()


def test_a_vector_file_is_refused(model, run_command, working_directory):
    (working_directory / "shop.model").unlink()
    model.save("shop.model")
    with pytest.raises(rankvec.RankvecError, match="-save-model"):
        run_command(recommend, "corpus.txt")
    with pytest.raises(rankvec.SettingError, match="-save-model"):
        run_command(neighbours, "i1", "-min-count", "2")


def test_neighbours_omits_rare_words(model, run_command):
    frequent_words = {
        word for word, count in zip(model.words[1:], model.counts[1:], strict=True) if count >= 60
    }
    for word in ("gift␣card", "i3"):
        expected = [other for other, _ in model.most_similar(word, 100) if other in frequent_words][:4]
        assert [row[1] for row in run_command(neighbours, word, "-min-count", "60", "-top", "4")] == expected
    assert {row[0] for row in run_command(neighbours, "-min-count", "60")} == frequent_words


def test_the_id_of_the_line_end_is_an_item():
    model = rankvec.train([["␛003C/s>", "a", "b"]] * 20, **SETTINGS, iter=1)
    assert list_items(model.recommend_items([["a", "b"], ["</s>", "a"]])) == [["</s>"], ["b"]]


def test_a_queried_model_is_freed_without_garbage_collection():
    model = rankvec.train(LINES, **SETTINGS, iter=1)
    model.recommend_items([["gift card"]])
    model.embed_documents([["gift card"]])
    reference = weakref.ref(model)
    del model
    assert reference() is None


def test_the_progress_bar_is_hidden_if_the_table_goes_to_a_pipe(run_command, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    run_command(recommend, "corpus.txt", "-top", "1")
    assert "Reading:" in capsys.readouterr().err
    read_descriptor, write_descriptor = os.pipe()
    with open(read_descriptor), open(write_descriptor, "w"):
        arguments = ["shop.model", "corpus.txt", "-top", "1", "-output", f"/dev/fd/{write_descriptor}"]
        recommend.command.main(arguments, standalone_mode=False)
    assert "Reading:" not in capsys.readouterr().err
