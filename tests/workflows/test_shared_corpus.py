"""Training many times on a corpus that is read once."""

import numpy as np
import pytest
from support.corpora import generate_topic_lines

import rankvec
from rankvec.corpus.derived import LINE_END, iterate_line_batches, remove_last_tokens
from rankvec.settings import TrainOptions
from rankvec.workflows.shared_corpus import open_shared_corpus

LINES = generate_topic_lines(4, 10, line_count=300, line_length=8)
OPTIONS = {"size": 8, "iter": 2, "threads": 1}


def decode_lines(corpus):
    words = [*corpus.dataset.vocabulary.words, "\n"]
    text = " ".join(words[row] for rows in iterate_line_batches(corpus.dataset) for row in rows.tolist())
    return [line.split() for line in text.splitlines()]


def test_each_run_equals_a_separate_training():
    with open_shared_corpus(iter(LINES), TrainOptions(OPTIONS)) as corpus:
        for overrides in [{}, {"size": 4, "window": 2}, {"subwords": True}]:
            model, expected = corpus.train_model(overrides), rankvec.train(LINES, **OPTIONS | overrides)
            assert (model.words, model.settings) == (expected.words, expected.settings)
            np.testing.assert_array_equal(model.matrix, expected.matrix)
        with pytest.raises(rankvec.SettingError, match="min_count cannot change"):
            corpus.train_model({"min_count": 1})


def test_callback_scores_and_stops_the_run(tmp_path):
    matrices = []

    def on_epoch(epoch, get_model):
        matrices.append(get_model().matrix)
        assert epoch.hit_rate_at_10 > 0
        return epoch.epoch == 2

    with open_shared_corpus(LINES, TrainOptions(OPTIONS | {"holdout": 0.1})) as corpus:
        corpus.train_model({"iter": 9}, on_epoch).save_model(tmp_path / "model")
    model = rankvec.load(tmp_path / "model")
    assert len(matrices) == model.settings["iter"] == 2
    assert not np.array_equal(*matrices)
    np.testing.assert_array_equal(model.matrix, matrices[-1])


def test_derived_corpus_has_the_given_lines():
    lines = [*LINES, ["t0w0"], ["t0w0", "t1w1"] * 600_000, *LINES]
    with open_shared_corpus(lines, TrainOptions(OPTIONS | {"min_count": 1})) as corpus:
        batches = map(remove_last_tokens, iterate_line_batches(corpus.dataset))
        with corpus.open_derived_corpus(batches) as derived:
            assert decode_lines(derived) == [line[:-1] for line in lines]
            assert derived.dataset.occurrences[1:].sum() == sum(map(len, lines)) - len(lines)
        parts = np.array_split(np.concatenate(list(iterate_line_batches(corpus.dataset))), 7)
        with corpus.open_derived_corpus(parts) as copy:
            assert copy.dataset.lines == corpus.dataset.lines
            np.testing.assert_array_equal(copy.dataset.occurrences, corpus.dataset.occurrences)


def test_words_absent_from_a_derived_corpus_warn_once(caplog):
    rows = np.array([1, 2, 3, LINE_END, 4, LINE_END] * 50, np.int32)
    with open_shared_corpus(LINES, TrainOptions(OPTIONS)) as corpus:
        for _ in range(2):
            with corpus.open_derived_corpus([rows]) as derived:
                model = derived.train_model()
            assert model.words == corpus.dataset.vocabulary.words
            assert np.isfinite(model.matrix).all()
    assert caplog.text.count("never in a line with a different word") == 1
