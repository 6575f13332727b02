"""Scores a vector file."""

import json
from pathlib import Path

from bench.baskets import compute_hit_rate, compute_popularity_hit_rate, read_split
from bench.process import call_in_subprocess, run_command
lazy from rankvec import load

Scores = dict[str, float | None]


def compute_word_scores(questions_path: Path, vectors_path: Path) -> Scores:
    """Returns the accuracy on `questions_path`, and the mean over the similarity sets in its directory."""
    command = ["rankvec", "eval", str(vectors_path), str(questions_path.parent), "-json", "1"]
    evaluation = json.loads(run_command(command, vectors_path.parent).stdout)
    accuracies = {Path(result["path"]).name: result["accuracy"] for result in evaluation["analogy"]}
    return {"analogy": accuracies.get(questions_path.name), "similarity": evaluation["mean_similarity"]}


def format_word_scores(scores: Scores) -> list[str]:
    """Returns the table cells for analogy and similarity. A missing score gives an empty cell."""
    formats = {"analogy": ".1%", "similarity": ".3f"}
    return ["" if scores[name] is None else format(scores[name], spec) for name, spec in formats.items()]


def compute_basket_scores(baskets_path: Path, vectors_path: Path) -> Scores:
    return call_in_subprocess(_compute_hit_rates, baskets_path, vectors_path)


def _compute_hit_rates(baskets_path: Path, vectors_path: Path) -> Scores:
    split = read_split(baskets_path)
    return {
        "hit_rate": compute_hit_rate(load(vectors_path), split.questions),
        "most_popular": compute_popularity_hit_rate(split),
    }
