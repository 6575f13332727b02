"""The scores that a search maximizes. Each has one half of its data to select on, and one to report on."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Protocol

import numpy as np

from rankvec.corpus.dataset import Dataset, split_holdout
from rankvec.corpus.derived import LINE_END, iterate_line_batches, remove_last_tokens
from rankvec.corpus.token_cache import TokenCache
from rankvec.errors import RankvecError
from rankvec.evaluation.holdout import HIT_RANK, HoldoutEvaluator, summarize_ranks
from rankvec.evaluation.scores import evaluate_sets
from rankvec.evaluation.sets import AnalogySet, EvaluationSet
from rankvec.model import Model
from rankvec.search.context_scorer import Rows
from rankvec.search.recommender import Candidates
from rankvec.settings import TrainConfig
from rankvec.workflows.shared_corpus import SharedCorpus

logger = logging.getLogger(__name__)
type Scores = dict[str, float]
SELECTION, REPORT = 0, 1  # the indices of the halves
MIN_LINES, MAX_LINES = 2000, 40_000  # that next-item scores, in both halves together
SCORES_PER_BUDGET_SECOND = (
    2_000_000  # the lines times the items; scoring a half then takes 0.3% of the budget
)
MAX_REPEAT_FRACTION = 0.2


class Metric(Protocol):
    corpus: SharedCorpus  # that the trials train on
    objective_name: str  # the key of the score that is maximized
    description: str  # of the reported half
    baseline_name: str

    def score_model(self, model: Model, half: int) -> Scores: ...

    def score_baseline(self, first_model: Model) -> Scores:
        """Scores the reported half. `first_model` is that of the first trial."""
        return self.score_model(first_model, REPORT)


class NextItemMetric(Metric):
    """Hides the last item of every line from the trials, and ranks it for a sample of the lines."""

    objective_name = "ndcg_at_10"
    baseline_name = "most popular"

    def __init__(self, corpus: SharedCorpus, lines: Sequence[Rows], include_seen: bool) -> None:
        self.corpus, self._include_seen = corpus, include_seen
        self._halves = lines[0::2], lines[1::2]
        # An item that only ends lines keeps a score of 0 in a trial, which would outrank most sigmoid scores.
        self._trained_rows = 1 + np.flatnonzero(corpus.dataset.occurrences[1:])
        self.description = f"the last items of {len(self._halves[REPORT])} lines"
        repeat_fraction = np.mean([line[-1] > 0 and line[-1] in line[:-1] for line in lines])
        if repeat_fraction > MAX_REPEAT_FRACTION and not include_seen:
            logger.warning(
                "%.0f%% of the lines end with an item that they already have, which counts as a miss; "
                "-include-seen 1 also ranks such items",
                100 * repeat_fraction,
            )

    def score_model(self, model: Model, half: int) -> Scores:
        lines, recommender = self._halves[half], model.recommender
        histories = (line[:-1][line[:-1] > 0] for line in lines)
        candidates = Candidates(self._trained_rows, recommender.scorer.outputs[self._trained_rows])
        threads = self.corpus.dataset.threads
        rankings = recommender.rank_rows(histories, HIT_RANK, self._include_seen, candidates, threads)
        return _score_rankings(np.concatenate([rows for rows, _ in rankings]), lines)

    def score_baseline(self, first_model: Model) -> Scores:
        lines = self._halves[REPORT]
        counts = self.corpus.dataset.occurrences[self._trained_rows]
        popular_rows = self._trained_rows[np.argsort(-counts, kind="stable")]
        rankings = np.full((len(lines), HIT_RANK), -1)
        for ranking, line in zip(rankings, lines, strict=True):
            seen_rows = set() if self._include_seen else set(line[:-1].tolist())
            rows = [row for row in popular_rows[: HIT_RANK + len(line)].tolist() if row not in seen_rows]
            ranking[: len(rows)] = rows[:HIT_RANK]
        return _score_rankings(rankings, lines)


def _score_rankings(rankings: Rows, lines: Sequence[Rows]) -> Scores:
    _, hit_indices = np.nonzero(rankings == np.array([line[-1] for line in lines])[:, None])
    return {
        "hit_rate_at_10": len(hit_indices) / len(lines),
        "ndcg_at_10": float((1 / np.log2(hit_indices + 2)).sum()) / len(lines),
    }


@contextmanager
def open_next_item_metric(corpus: SharedCorpus, time_budget: float, include_seen: bool) -> Iterator[Metric]:
    dataset = corpus.dataset
    line_count = np.clip(
        time_budget * SCORES_PER_BUDGET_SECOND / len(dataset.occurrences), MIN_LINES, MAX_LINES
    )
    lines = _sample_lines(dataset, int(line_count))
    if len(lines) < 2 or dataset.lines.longest < 3:
        raise RankvecError(
            f"-metric next-item hides each line's last item, so it needs two lines of two or more items, "
            f"one of them with three or more, and {dataset.name} lacks them"
        )
    with corpus.open_derived_corpus(map(remove_last_tokens, iterate_line_batches(dataset))) as derived:
        # The counts determine the negatives and the popular items, so they must not include the hidden items.
        vocabulary = replace(dataset.vocabulary, counts=derived.dataset.occurrences)
        yield NextItemMetric(
            replace(derived, dataset=replace(derived.dataset, vocabulary=vocabulary)), lines, include_seen
        )


def _sample_lines(dataset: Dataset, max_count: int) -> list[Rows]:
    """Returns a uniform sample of the lines of two or more tokens, in random order."""
    random = np.random.default_rng(0)
    sample: list[tuple[float, Rows]] = []  # the lines with the lowest random keys
    max_key = 1.0
    for rows in iterate_line_batches(dataset):
        ends = np.flatnonzero(rows == LINE_END)
        starts, keys = np.concatenate([[0], ends[:-1] + 1]), random.random(len(ends))
        for index in np.flatnonzero((ends - starts > 1) & (keys < max_key)):
            sample.append((keys[index], rows[starts[index] : ends[index]].astype(np.int64)))
        if len(sample) > 2 * max_count:
            sample = sorted(sample, key=lambda entry: entry[0])[:max_count]
            max_key = sample[-1][0]
    return [line for _, line in sorted(sample, key=lambda entry: entry[0])[:max_count]]


class HoldoutMetric(Metric):
    """The scores of `train -holdout`. Alternate held-out lines form the halves."""

    objective_name = "mean_reciprocal_rank"
    baseline_name = "untuned"

    def __init__(self, corpus: SharedCorpus, settings: TrainConfig) -> None:
        self.corpus = corpus
        self._evaluators = HoldoutEvaluator(corpus.dataset, settings).split_targets()
        if not all(map(len, self._evaluators)):
            raise RankvecError(f"-holdout {settings.holdout:g} selects one usable line; increase it")
        self.description = f"{len(self._evaluators[REPORT])} held-out tokens"

    def score_model(self, model: Model, half: int) -> Scores:
        hit_rate, mean_reciprocal_rank = summarize_ranks(
            self._evaluators[half].rank_targets(model.recommender.scorer)
        )
        return {"hit_rate_at_10": hit_rate, "mean_reciprocal_rank": mean_reciprocal_rank}


@contextmanager
def open_holdout_metric(corpus: SharedCorpus, settings: TrainConfig) -> Iterator[Metric]:
    with closing(TokenCache()) as token_cache:
        dataset = split_holdout(corpus.dataset, settings.holdout, token_cache)
        yield HoldoutMetric(replace(corpus, dataset=dataset), settings)


class SetMetric(Metric):
    """The mean of the analogy accuracy and the similarity correlation. Alternate entries form the halves."""

    objective_name = "mean"
    baseline_name = "untuned"
    description = "half of each set's entries"

    def __init__(self, corpus: SharedCorpus, sets: Sequence[EvaluationSet]) -> None:
        self.corpus = corpus
        self._halves = [[_select_half(each, half) for each in sets] for half in (SELECTION, REPORT)]

    def score_model(self, model: Model, half: int) -> Scores:
        evaluation = evaluate_sets(model, self._halves[half])
        evaluation = evaluation.combined or evaluation
        values = {
            "analogy": evaluation.analogy_total.overall.accuracy,
            "similarity": evaluation.mean_similarity,
        }
        scores = {name: value for name, value in values.items() if value is not None}
        if not scores:
            raise RankvecError("too few entries of the -metric set have all their words in the vocabulary")
        return scores | {"mean": sum(scores.values()) / len(scores)}


def _select_half(evaluation_set: EvaluationSet, half: int) -> EvaluationSet:
    if not isinstance(evaluation_set, AnalogySet):
        return replace(evaluation_set, pairs=evaluation_set.pairs[half::2])
    sections = [replace(section, questions=section.questions[half::2]) for section in evaluation_set.sections]
    return replace(evaluation_set, sections=sections)
