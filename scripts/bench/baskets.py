"""The basket hit rate: how often the item hidden from a held-out basket is among the top ten predictions."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

lazy import numpy as np

from bench import BenchError
lazy from rankvec import Vectors

PREDICTION_COUNT = 10
END_OF_LINE = "</s>"


class Question(NamedTuple):
    visible_items: list[str]
    hidden_item: str


@dataclass(frozen=True)
class Split:
    training_baskets: list[list[str]]
    questions: list[Question]


def split_baskets(baskets: Iterable[Sequence[str]], seed: int = 1) -> Split:
    """Shuffles each basket's distinct items, and holds out a tenth of the baskets that have two or more."""
    rng = random.Random(seed)
    shuffled = [list(dict.fromkeys(basket)) for basket in baskets if basket]
    for basket in shuffled:
        rng.shuffle(basket)
    eligible_indices = [index for index, basket in enumerate(shuffled) if len(basket) > 1]
    held_out_indices = set(rng.sample(eligible_indices, len(eligible_indices) // 10))
    if not held_out_indices:
        raise BenchError("the hit rate needs at least ten baskets of two or more items")
    return Split(
        [basket for index, basket in enumerate(shuffled) if index not in held_out_indices],
        [Question(shuffled[index][1:], shuffled[index][0]) for index in sorted(held_out_indices)],
    )


def read_split(path: Path) -> Split:
    """Splits an uncompressed file with one basket per line."""
    return split_baskets(line.split() for line in path.read_text(encoding="utf-8").splitlines())


def write_training_baskets(output_path: Path, input_path: Path) -> None:
    lines = (" ".join(basket) + "\n" for basket in read_split(input_path).training_baskets)
    output_path.write_text("".join(lines), encoding="utf-8")


def compute_hit_rate(
    vectors: Vectors,
    questions: Sequence[Question],
    top: int = PREDICTION_COUNT,
    output_vectors: Vectors | None = None,
) -> float:
    """Ranks items by their cosine with the mean vector of the visible items.

    With `output_vectors`, which must have the same rows, it ranks by their dot product with that mean.
    A question is a miss if `vectors` lacks its hidden item or all of its visible items.
    """
    if output_vectors is None:
        norms = np.linalg.norm(vectors.matrix, axis=1, keepdims=True)
        candidates = vectors.matrix / np.where(norms > 0, norms, 1)
    else:
        candidates = output_vectors.matrix
    item_to_row = {item: row for row, item in enumerate(vectors.words)}
    excluded_rows = [item_to_row.pop(END_OF_LINE)] if END_OF_LINE in item_to_row else []
    hit_count = 0
    for visible_items, hidden_item in questions:
        visible_rows = [item_to_row[item] for item in visible_items if item in item_to_row]
        if visible_rows and hidden_item in item_to_row:
            scores = candidates @ vectors.matrix[visible_rows].mean(axis=0)
            scores[visible_rows + excluded_rows] = -np.inf
            # Ties rank above the hidden item; otherwise identical vectors would always score a hit.
            hit_count += int(np.count_nonzero(scores >= scores[item_to_row[hidden_item]]) <= top)
    return hit_count / len(questions)


def compute_popularity_hit_rate(split: Split, top: int = PREDICTION_COUNT) -> float:
    """The baseline that predicts the most frequent items that are not visible in the basket."""
    counts = Counter(item for basket in split.training_baskets for item in basket)
    ranking = [item for item, _ in counts.most_common()]
    hit_count = sum(
        hidden_item in islice((item for item in ranking if item not in visible_items), top)
        for visible_items, hidden_item in split.questions
    )
    return hit_count / len(split.questions)
