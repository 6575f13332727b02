"""The corpora of the suite, each with the metric that scores its vectors."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import smart_open

import rankvec
from bench import BenchError
from bench.robustness.metrics import NEIGHBOUR_COUNT, measure_hit_rate, measure_label_purity, measure_purity
from bench.robustness.planted import MAX_LINE_LENGTH, PlantedCorpus
from bench.workspace import Workspace

MAX_QUESTION_COUNT = 4000
RECENT_ITEM_COUNT = 3  # the visible part of a user's history
WALK_LENGTH = 40


@dataclass(frozen=True)
class ScoredCorpus:
    lines: list[list[str]]
    metric: str
    score: Callable[[rankvec.Vectors], float]


def load_planted(corpus: PlantedCorpus, seed: int = 0) -> ScoredCorpus:
    top = min(NEIGHBOUR_COUNT, corpus.vocabulary_size // corpus.group_count - 1)
    return ScoredCorpus(
        [list(map(str, line.tolist())) for line in corpus.generate_lines(seed)],
        "purity",
        partial(measure_purity, get_group=lambda word: int(word) % corpus.group_count, top=top),
    )


def _read_rows(workspace: Workspace, name: str, separator: str | None = "\t") -> Iterator[list[str]]:
    with smart_open.open(workspace.find_data_file(name, f"{name}.xz"), encoding="utf-8") as stream:
        yield from (line.rstrip("\n").split(separator) for line in stream)


def _measure_similarity(set_paths: list[Path], vectors: rankvec.Vectors) -> float:
    if (similarity := rankvec.evaluate(vectors, *set_paths).mean_similarity) is None:
        raise BenchError(f"the vectors have too few of the words in {set_paths[0].parent}")
    return similarity


def load_text(name: str, set_name: str, line_count: int | None, workspace: Workspace) -> ScoredCorpus:
    sets = workspace.find_data_file(set_name, f"{set_name}.xz")
    similarity_sets = sorted(set(sets.iterdir()) - set(sets.glob("questions-*"))) if sets.is_dir() else [sets]
    return ScoredCorpus(
        list(itertools.islice(_read_rows(workspace, name, None), line_count)),
        "similarity",
        partial(_measure_similarity, similarity_sets),
    )


def _hide_last_items(lines: Iterable[list[str]], visible_count: int) -> ScoredCorpus:
    """Takes the last item out of some lines, to be found from the `visible_count` items before it."""
    lines, questions = list(lines), []
    for index in np.random.default_rng(0).permutation(len(lines)):
        if len(lines[index]) > 2 and len(questions) < MAX_QUESTION_COUNT:
            hidden = lines[index].pop()
            questions.append((lines[index][-visible_count:], hidden))
    return ScoredCorpus(lines, "hit rate", partial(measure_hit_rate, questions=questions))


def load_baskets(workspace: Workspace) -> ScoredCorpus:
    random = np.random.default_rng(0)
    baskets = (random.permutation(basket).tolist() for basket in _read_rows(workspace, "baskets.txt", None))
    return _hide_last_items(baskets, MAX_LINE_LENGTH)


def load_events(name: str, user_column: str, workspace: Workspace) -> ScoredCorpus:
    """The file lists each user's events in time order. Repeated items stay."""
    header, *rows = _read_rows(workspace, name)
    user_index, item_index = header.index(user_column), header.index("item")
    histories = defaultdict(list)
    for row in rows:
        if row[user_index]:
            histories[row[user_index]].append(row[item_index].replace(" ", "_"))
    return _hide_last_items(histories.values(), RECENT_ITEM_COUNT)


def load_graph(name: str, workspace: Workspace) -> ScoredCorpus:
    labels = {node: label for node, label in _read_rows(workspace, f"{name}-labels.tsv")}
    lines = list(rankvec.generate_walks(_read_rows(workspace, f"{name}-edges.tsv"), length=WALK_LENGTH))
    return ScoredCorpus(lines, "purity", partial(measure_label_purity, labels=labels))


REAL_CORPORA: dict[str, Callable[[Workspace], ScoredCorpus]] = {
    "wiki-2, 3,000 lines": partial(load_text, "wiki-2.txt", "eval", 3000),
    "wiki-2, 30,000 lines": partial(load_text, "wiki-2.txt", "eval", 30_000),
    "korean": partial(load_text, "korean.txt", "ko-ws353.tsv", None),
    "baskets": load_baskets,
    "beauty-events": partial(load_events, "beauty-events.tsv", "user"),
    "retail-events by customer": partial(load_events, "retail-events.tsv", "customer"),
    "retail-events by invoice": partial(load_events, "retail-events.tsv", "invoice"),
    "cora": partial(load_graph, "cora"),
    "facebook-pages": partial(load_graph, "facebook-pages"),
}
