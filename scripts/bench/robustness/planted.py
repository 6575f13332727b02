"""Generates corpora in which every id belongs to a known group, and ids of one group occur alike."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankvec import generate_walks

type Ids = NDArray[np.int64]
MAX_LINE_LENGTH = 1000  # the longest line that -window 0 does not split


@dataclass(frozen=True)
class PlantedCorpus:
    """Id i belongs to group i % group_count, so lower ids are the more frequent ones under Zipf counts."""

    structure: str  # a key of STRUCTURES
    vocabulary_size: int
    group_count: int
    token_count: int  # before `pattern` adds repeats
    line_length: int
    zipf: bool = False
    signal: float = 0.5  # the fraction of tokens that follow the structure; the others are noise
    pattern: str = "plain"  # a key of PATTERNS

    @property
    def name(self) -> str:
        return (
            f"{self.structure} ids={self.vocabulary_size} groups={self.group_count} "
            f"tokens={self.token_count} line={self.line_length} {'zipf' if self.zipf else 'flat'} "
            f"signal={self.signal} {self.pattern}"
        )

    @property
    def shape(self) -> tuple[int, int]:
        return max(1, self.token_count // self.line_length), self.line_length

    def generate_lines(self, seed: int = 0) -> list[Ids]:
        random = np.random.default_rng(seed)
        lines = STRUCTURES[self.structure](self, random)
        return [line[:MAX_LINE_LENGTH] for line in PATTERNS[self.pattern](self, lines, random)]

    def get_member_probabilities(self) -> NDArray[np.float64]:
        weights = np.arange(1, self.vocabulary_size // self.group_count + 1) ** (-1.0 if self.zipf else 0.0)
        return weights / weights.sum()

    def draw_ids(self, groups: Ids, random: np.random.Generator) -> Ids:
        """Draws a member of each group, or, for a noise token, of any group."""
        is_signal = random.random(groups.shape) < self.signal
        groups = np.where(is_signal, groups, random.integers(self.group_count, size=groups.shape))
        probabilities = self.get_member_probabilities()
        return random.choice(len(probabilities), groups.shape, p=probabilities) * self.group_count + groups


def generate_topics(corpus: PlantedCorpus, random: np.random.Generator) -> Ids:
    """Each line has one group."""
    groups = random.integers(corpus.group_count, size=(corpus.shape[0], 1))
    return corpus.draw_ids(np.broadcast_to(groups, corpus.shape), random)


def generate_baskets(corpus: PlantedCorpus, random: np.random.Generator) -> Iterator[Ids]:
    """As topics, but no id occurs twice in a line."""
    return (np.array(list(dict.fromkeys(line.tolist()))) for line in generate_topics(corpus, random))


def generate_markov_chains(corpus: PlantedCorpus, random: np.random.Generator) -> Ids:
    """The groups are the hidden states of a Markov chain, as parts of speech are in text."""
    successors = random.integers(corpus.group_count, size=(corpus.group_count, 3))
    groups = random.integers(corpus.group_count, size=corpus.shape)
    for column in range(1, corpus.line_length):
        choices = random.choice(3, len(groups), p=[0.6, 0.3, 0.1])
        groups[:, column] = successors[groups[:, column - 1], choices]
    return corpus.draw_ids(groups, random)


def generate_graph_walks(corpus: PlantedCorpus, random: np.random.Generator) -> Ids:
    """Walks over a graph with a mean degree of 10, whose groups are communities."""
    sources = np.tile(np.arange(corpus.vocabulary_size), 5)
    targets = corpus.draw_ids(sources % corpus.group_count, random)
    line_count, line_length = corpus.shape
    edges = np.column_stack([sources, targets, np.ones_like(sources)])  # a repeated edge weighs more
    walks = generate_walks(edges, length=line_length, count=line_count, weighted=True)
    return np.array(list(itertools.islice(walks, line_count)), np.int64)


def repeat_back_to_back(line: Ids, random: np.random.Generator) -> Ids:
    """a b c becomes, for example, a a a b c c."""
    return np.repeat(line, random.geometric(0.5, len(line)))


def repeat_alternately(line: Ids, random: np.random.Generator) -> Ids:
    """a b c d becomes, for example, a b a b a b c d."""
    pairs = line[: len(line) // 2 * 2].reshape(-1, 2)
    return np.repeat(pairs, random.geometric(0.5, len(pairs)), axis=0).ravel() if len(pairs) else line


def repeat_anywhere(line: Ids, random: np.random.Generator) -> Ids:
    """Ids recur at any distance within the line."""
    return random.permutation(repeat_back_to_back(line, random))


type Pattern = Callable[[PlantedCorpus, Iterator[Ids] | Ids, np.random.Generator], list[Ids]]


def _apply_to_lines(transform: Callable[[Ids, np.random.Generator], Ids]) -> Pattern:
    return lambda corpus, lines, random: [transform(line, random) for line in lines]


def sort_ids(corpus: PlantedCorpus, lines: Iterator[Ids] | Ids, random: np.random.Generator) -> list[Ids]:
    """Sorts each line as an export of a catalogue would, in which most of a group's ids are consecutive."""
    ids = np.arange(corpus.vocabulary_size)
    keys = ids % corpus.group_count + random.normal(0, 0.5, len(ids))
    return [line[np.argsort(keys[line])] for line in lines]


STRUCTURES: dict[str, Callable[[PlantedCorpus, np.random.Generator], Iterator[Ids] | Ids]] = {
    "topics": generate_topics,
    "baskets": generate_baskets,
    "markov": generate_markov_chains,
    "walks": generate_graph_walks,
}
PATTERNS: dict[str, Pattern] = {
    "plain": lambda corpus, lines, random: list(lines),
    "back-to-back": _apply_to_lines(repeat_back_to_back),
    "alternating": _apply_to_lines(repeat_alternately),
    "recurring": _apply_to_lines(repeat_anywhere),
    "sorted-ids": sort_ids,
    "sorted-lines": lambda corpus, lines, random: sorted(
        lines, key=lambda line: np.bincount(line % corpus.group_count).argmax()
    ),
    "duplicate-lines": lambda corpus, lines, random: [
        line for line in lines for _ in range(random.geometric(0.4))
    ],
}

# Each of these once made the defaults fail, or stands at a limit of the ranges below.
FIXED_CORPORA = [
    PlantedCorpus("topics", 2000, 20, 80_000, 10, zipf=True, pattern="back-to-back"),
    PlantedCorpus("markov", 20, 5, 200_000, 20, signal=1.0),
    PlantedCorpus("markov", 100, 5, 200_000, 20, signal=1.0),
    PlantedCorpus("baskets", 5000, 10, 750_000, 750, signal=0.13),
    PlantedCorpus("baskets", 5000, 10, 1_000_000, 1000, signal=0.05),
    PlantedCorpus("walks", 5000, 40, 2_000_000, 40, signal=0.4),
    PlantedCorpus("topics", 100_000, 100, 10_000_000, 10, zipf=True, signal=0.4),
]
VOCABULARIES = [(16, 4), (100, 10), (500, 10), (2000, 20), (2000, 200), (10_000, 50)]  # ids and groups
TOKEN_COUNTS = [10_000, 30_000, 100_000, 300_000, 1_000_000]
LINE_LENGTHS = [2, 5, 10, 30, 100, 1000]
SIGNALS = [0.25, 0.5, 0.8]
MIN_MEAN_COUNT = 10  # below it, -min-count drops most ids


def draw_corpora(count: int, seed: int) -> list[PlantedCorpus]:
    """Draws from the cross of all factors, which has too many cells to run whole."""
    cross = itertools.product(
        STRUCTURES, VOCABULARIES, TOKEN_COUNTS, LINE_LENGTHS, (False, True), SIGNALS, PATTERNS
    )
    corpora = [
        PlantedCorpus(structure, ids, groups, tokens, *rest)
        for structure, (ids, groups), tokens, *rest in cross
        if tokens >= MIN_MEAN_COUNT * ids
    ]
    return [corpora[index] for index in np.random.default_rng(seed).permutation(len(corpora))[:count]]
