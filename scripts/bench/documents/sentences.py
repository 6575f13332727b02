"""Matches one sentence of each paragraph to the paragraph's other sentences, by cosine."""

import random
import re
from itertools import chain
from pathlib import Path

lazy import numpy as np

import rankvec

MAX_PARAGRAPH_COUNT, MIN_SENTENCE_COUNT, MIN_SENTENCE_LENGTH = 800, 3, 5
DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def score_poolings(model_path: Path, paragraphs: list[str]) -> dict[str, float]:
    """Returns each pooling's mean reciprocal rank of the correct paragraph.

    The pooling was selected on the first paragraphs of the Wikipedia sample, so this uses the last ones.
    """
    generator, queries, targets = random.Random(1), [], []
    for paragraph in reversed(paragraphs):
        sentences = map(_split_as_text8, re.split(r"(?<=[.?!]) +(?=[A-Z])", paragraph))
        sentences = [tokens for tokens in sentences if len(tokens) >= MIN_SENTENCE_LENGTH]
        if len(sentences) >= MIN_SENTENCE_COUNT and len(queries) < MAX_PARAGRAPH_COUNT:
            queries.append(sentences.pop(generator.randrange(len(sentences))))
            targets.append(list(chain.from_iterable(sentences)))
    model, documents = rankvec.load(model_path), queries + targets
    sums = np.array(
        [model[[token for token in tokens if token in model]].sum(axis=0) for tokens in documents]
    )
    poolings = {
        "mean": sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9),
        "`embed`": model.embed_documents(documents),
    }
    scores = {}
    for name, rows in poolings.items():
        cosines = rows[: len(queries)] @ rows[len(queries) :].T
        scores[name] = float(np.mean(1 / (cosines >= cosines.diagonal()[:, None]).sum(axis=1)))
    return scores


def _split_as_text8(text: str) -> list[str]:
    return re.findall(
        "[a-z]+", re.sub("[0-9]", lambda match: f" {DIGIT_NAMES[int(match[0])]} ", text.lower())
    )
