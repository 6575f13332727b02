"""Scores a model on known and unknown words. fastText's model is read and scored by the same code."""

import random
from pathlib import Path
from statistics import fmean

from bench.corpora import open_corpus
from bench.scores import Scores
from bench.subwords.datasets import SEED, Dataset
lazy from rankvec import UnknownWordError, Vectors, load
lazy from rankvec.evaluation.scores import compute_spearman, evaluate_sets, sum_counts

MISSPELLING_SAMPLE_SIZE = 3000
NEIGHBOUR_COUNT = 10
SYNTACTIC_PREFIXES = ("gram", "syn")  # of the section names in the English and the Korean set
SCORE_FORMATS = {
    "Analogy": ".1%",
    "Semantic": ".1%",
    "Syntactic": ".1%",
    "Known pairs": ".3f",
    "All pairs": ".3f",
    "Withheld pairs": ".3f",
    "Misspellings": ".1%",
}

type Pair = tuple[str, str, float]


def compute_scores(model_path: Path, dataset: Dataset) -> Scores:
    """Returns those of SCORE_FORMATS that apply to `dataset`. Similarities are means over its sets."""
    vectors = load(model_path)
    similarity_sets = dataset.read_similarity_sets()
    evaluation = evaluate_sets(vectors, [dataset.read_analogy_set(), *similarity_sets])
    sections = evaluation.analogy_total.sections
    syntactic = [section for section in sections if section.name.startswith(SYNTACTIC_PREFIXES)]
    semantic = [section for section in sections if section not in syntactic]
    groups = {"Analogy": sections, "Semantic": semantic, "Syntactic": syntactic}
    scores = {name: sum_counts(name, group).accuracy for name, group in groups.items()}
    scores["Known pairs"] = evaluation.mean_similarity
    pair_lists = [[(a.lower(), b.lower(), score) for a, b, score in each.pairs] for each in similarity_sets]
    scores["All pairs"] = compute_mean_spearman(vectors, pair_lists)
    withheld_lists = [
        [pair for pair in pairs if dataset.withheld_words & {*pair[:2]}] for pairs in pair_lists
    ]
    scores["Withheld pairs"] = compute_mean_spearman(vectors, withheld_lists)
    if dataset.misspellings_path:
        with open_corpus(dataset.misspellings_path) as lines:
            corrections = dict(line.decode().rstrip("\r\n").split("\t") for line in lines)
        scores["Misspellings"] = compute_correction_rate(vectors, corrections)
    return scores


def compute_mean_spearman(vectors: Vectors, pair_lists: list[list[Pair]]) -> float | None:
    """A pair with a word that has no vector gets the cosine 0, so every model is scored on the same pairs."""
    correlations = []
    for pairs in filter(None, pair_lists):
        cosines = [
            vectors.get_similarity(a, b) if _has_vector(vectors, a) and _has_vector(vectors, b) else 0
            for a, b, _ in pairs
        ]
        if (correlation := compute_spearman([score for _, _, score in pairs], cosines)) is not None:
            correlations.append(correlation)
    return fmean(correlations) if correlations else None


def compute_correction_rate(vectors: Vectors, corrections: dict[str, str]) -> float | None:
    """Returns the fraction of unknown misspellings whose known correction is among their nearest words."""
    candidates = sorted(word for word in corrections if word not in vectors and corrections[word] in vectors)
    sample = random.Random(SEED).sample(candidates, min(len(candidates), MISSPELLING_SAMPLE_SIZE))
    queries = [word for word in sample if _has_vector(vectors, word)]
    results = zip(queries, vectors.most_similar_batch(queries, NEIGHBOUR_COUNT), strict=True)
    hit_count = sum(corrections[word] in dict(neighbours) for word, neighbours in results)
    return hit_count / len(sample) if sample else None


def _has_vector(vectors: Vectors, word: str) -> bool:
    try:
        vectors[word]
    except UnknownWordError:
        return False
    return True
