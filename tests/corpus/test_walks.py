"""The walks follow node2vec's formula, are reproducible, and give every node a vector."""

import io
import math
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest
from support.cli import run_rankvec

import rankvec
from rankvec import RankvecError, SettingError, generate_walks

# It has a triangle, a repeated edge, an edge in both directions, a self-loop, a zero weight and a sink.
EDGES = [
    *[("a", "b", 1), ("b", "c", 2), ("c", "a", 0.5), ("a", "c", 1), ("c", "d", 3), ("d", "e", 1)],
    *[
        ("a", "b", 2),
        ("b", "d", 0),
        ("d", "d", 2),
        ("d", "b", 0.25),
        ("e", "a", 4),
        ("e", "f", 1),
        ("b", "e", 0),
    ],
]


def compute_probabilities(directed, weighted, p, q):
    """Maps each (previous node or None, node) to the probability of each successor."""
    weights = defaultdict(Counter)
    for source, target, weight in EDGES:
        for start, end in {(source, target), (source, target) if directed else (target, source)}:
            if weight or not weighted:
                weights[start][end] = weights[start][end] + weight if weighted else 1

    def get_bias(previous, target):
        return (
            1
            if previous is None
            else 1 / p
            if target == previous
            else 1
            if target in weights[previous]
            else 1 / q
        )

    states = [(None, node) for node in weights] + [
        (start, end) for start in weights for end in weights[start]
    ]
    probabilities = {}
    for previous, node in states:
        biased = {
            target: weight * get_bias(previous, target) for target, weight in weights.get(node, {}).items()
        }
        probabilities[previous, node] = {
            target: weight / sum(biased.values()) for target, weight in biased.items()
        }
    return probabilities


# A small p takes the separate draw of the return edge, and the last two exhaust the rejection trials.
@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (0.25, 2), (2, 0.25), (0.2, 0.5), (1, 3), (300, 100), (1, 0.01)]
)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("directed", [False, True])
def test_the_transition_frequencies_match_the_formula(directed, weighted, p, q):
    walks = generate_walks(EDGES, length=6, count=1500, p=p, q=q, directed=directed, weighted=weighted)
    counts = defaultdict(Counter)
    for walk, walk_count in Counter(map(tuple, walks)).items():
        assert len(walk) == 6 or (directed and walk[-1] == "f")
        for previous, node, target in zip((None, *walk), walk, walk[1:], strict=False):
            counts[previous, node][target] += walk_count
    probabilities = compute_probabilities(directed, weighted, p, q)
    assert counts.keys() == {state for state, successors in probabilities.items() if successors}
    for state, observed in counts.items():
        assert observed.keys() <= probabilities[state].keys()
        for target, probability in probabilities[state].items():
            deviation = math.sqrt(observed.total() * probability * (1 - probability))
            assert abs(observed[target] - observed.total() * probability) <= 4.5 * deviation + 1, (
                state,
                target,
            )


def test_a_seed_gives_the_same_walks_for_any_thread_count_and_batch_size(monkeypatch):
    edges = np.random.default_rng(0).integers(300, size=(1000, 2))
    expected = list(generate_walks(edges, length=9, q=2, threads=1))
    monkeypatch.setattr("rankvec.corpus.builders.walks.get_usable_threads", lambda count: count or 1)
    monkeypatch.setattr("rankvec.corpus.builders.walks._MAX_BATCH_TOKENS", 450)
    walks = generate_walks(edges, length=9, q=2, threads=5)
    assert list(walks) == list(walks) == expected != list(generate_walks(edges, length=9, q=2, seed=2))
    assert len(walks) == len(expected)
    assert Counter(walk[0] for walk in expected) == dict.fromkeys(map(str, np.unique(edges)), 10)


@pytest.mark.parametrize("dtype", [np.int8, np.uint64])
def test_an_integer_array_gives_the_walks_of_its_rows(dtype):
    edges = np.random.default_rng(0).integers(-40, 40, size=(200, 2)).astype(dtype)
    assert list(generate_walks(edges, length=5)) == list(generate_walks(edges.tolist(), length=5))


def test_the_lines_equal_the_token_lists():
    ids = ["a", "New York", "</s>", "x" * 15, "y" * 16, "é" * 40, "sink"]
    walks = generate_walks(pairwise(ids), length=4, directed=True)
    stream, progress = io.BytesIO(), []
    walks.write_lines(stream, lambda *counts: progress.append(counts))
    assert stream.getvalue().decode() == "".join(" ".join(walk) + "\n" for walk in walks)
    assert ["a", "New␣York", "␛003C/s>", "x" * 15] in list(walks) and progress[-1] == (70, 70)


@pytest.mark.parametrize("directed", [False, True])
def test_the_recipe_gives_every_node_a_vector(directed):
    edges = [*EDGES, ("isolated", "isolated", 0), ("loop", "loop", 1), ("zero", "a", 0)]
    walks = generate_walks(edges, count=1, directed=directed, weighted=True)
    model = rankvec.train(walks, cbow=False, objective="logistic", iter=1, min_count=1, size=8)
    assert set(model.words[1:]) == {*"abcdef", "isolated", "loop", "zero"}
    assert np.isfinite(model.matrix).all() and model.matrix[1:].any(axis=1).all()


@pytest.mark.parametrize("weight", [0, 5e-324, 1.7e308])
def test_extreme_weights_do_not_overflow(weight):
    walks = generate_walks(
        [("a", "b", weight), ("a", "b", weight), ("a", "c", weight)], length=2, count=50, weighted=True
    )
    assert {"".join(walk) for walk in walks} == ({"ab", "ac", "ba", "ca"} if weight else {"a", "b", "c"})


def test_integers_whole_floats_and_their_text_are_one_node():
    walks = generate_walks([(1, np.int8(2)), ["1", 3.0], np.array([2.0, 3.0])])
    assert (walks.node_count, walks.edge_count) == (3, 3)


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        ([], {}, "contains no edges"),
        (["ab"], {}, "edge 1, 'ab': expected a tuple"),
        ([(1, 2), (1, 2, 3)], {}, "edge 2.*pass weighted=True"),
        ([(1, 2)], {"weighted": True}, "source, target and weight"),
        *[
            ([(1, 2, weight)], {"weighted": True}, "edge 1.*the weight")
            for weight in (-1, math.nan, None, 10**400)
        ],
        *[([(1, node)], {}, "a node must be") for node in ("", None, 1.5, (0, 1))],
        (7, {}, "not int"),
        ([(1, 2)], {"header": True}, "apply to a file"),
    ],
)
def test_invalid_rows_are_rejected(edges, options, message):
    with pytest.raises(RankvecError, match=message):
        generate_walks(edges, **options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("length", 0),
        ("length", 2.5),
        ("count", 0),
        ("p", 0),
        ("q", math.nan),
        ("seed", -1),
        ("threads", 0),
        ("comments", "# "),
    ],
)
def test_invalid_options_are_rejected_before_the_file_is_opened(name, value):
    with pytest.raises(SettingError, match=f"^-{name} "):
        generate_walks("absent.csv", **{name: value})


def test_the_command_writes_the_walks_of_the_python_call():
    text = "".join(f"{source},{target},{weight}\n" for source, target, weight in EDGES)
    result = run_rankvec(
        "walks", "-", "-weighted", 1, "-directed", 1, "-p", 0.5, "-q", 2, stdin=text.encode()
    )
    expected = generate_walks(EDGES, weighted=True, directed=True, p=0.5, q=2)
    assert [line.split() for line in result.stdout.decode().splitlines()] == list(expected)
    assert result.stderr == b"Read 6 nodes and 10 distinct edges\n"


def test_a_failed_command_keeps_the_output_file(tmp_path):
    (tmp_path / "walks.txt").write_text("earlier")
    result = run_rankvec("walks", "-", "-output", tmp_path / "walks.txt", stdin=b"1 2 3\n", expected_status=1)
    assert b"line 1: more than two fields" in result.stderr
    assert (tmp_path / "walks.txt").read_text() == "earlier"


@pytest.mark.parametrize("edges", [[(0, 1)], [(0, 1), (1, 2), (2, 3)], [(n, n + 10) for n in range(10)]])
def test_skipgram_does_not_diverge_on_the_walks_of_a_tiny_graph(edges):
    model = rankvec.train(rankvec.generate_walks(edges), min_count=1, cbow=False, window=10, iter=1, size=32)
    assert np.abs(model.output_matrix).max() < 10
