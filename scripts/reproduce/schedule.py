"""Orders the runs by priority, so that an interrupted reproduction already has the main results."""

from collections.abc import Iterable

from reproduce import optrank_runs as optrank
from reproduce import zolu_runs as zolu
from reproduce.runs import Run

EXTRAS_STAGE = "extras"  # the stage that runs only when it is named

_COMPARED_RUNS = list(optrank.COMPARED_METHODS.values())
_TUNED_OPTRANK = optrank.COMPARED_METHODS["OptRank, best rate"]
_BEYOND_BUDGET = [
    optrank.WORDRANK.replace_corpus("double"),
    optrank.COMPARED_METHODS["CBOW-a, best rate"].replace_corpus("quadruple"),
    *(_TUNED_OPTRANK.replace_corpus(corpus) for corpus in optrank.CORPUS_NAMES[1:]),
    *_TUNED_OPTRANK.expand_seeds()[1:],
    *optrank.WORDRANK.expand_seeds()[1:],
    optrank.WORDRANK.replace_corpus("quadruple"),
]


def _filter_within_budget(runs: Iterable[Run]) -> list[Run]:
    return [run for run in runs if run not in _BEYOND_BUDGET]


def _expand_seeds(runs: Iterable[Run]) -> list[Run]:
    return _filter_within_budget(seeded for run in runs for seeded in run.expand_seeds())


STAGES = {
    "optrank": _COMPARED_RUNS,
    "zolu": list(zolu.NEGATIVE_SAMPLING.values()),
    "search": _expand_seeds(optrank.SEARCH_RUNS.values()),
    "double": _filter_within_budget(run.replace_corpus("double") for run in _COMPARED_RUNS),
    "ablations": [
        *optrank.COMPONENT_ABLATIONS.values(),
        *(run for runs in optrank.FACTORS.values() for run in runs.values()),
        *zolu.SKIP_GRAM.values(),
    ],
    "zolu-shapes": [
        run.override_flags(flags)
        for flags in (*zolu.WINDOWS.values(), *zolu.VECTOR_SIZES.values())
        for run in zolu.MAIN_COMPARISON.values()
    ],
    "seeds": _expand_seeds([*zolu.MULTI_SEED_RUNS.values(), *_COMPARED_RUNS]),
    "zolu-hs": list(zolu.HIERARCHICAL_SOFTMAX.values()),
    "quadruple": _filter_within_budget(run.replace_corpus("quadruple") for run in _COMPARED_RUNS),
    "as-published": [optrank.AS_PUBLISHED],  # last, as its time depends on the length of its searches
    EXTRAS_STAGE: _BEYOND_BUDGET,
}
DEFAULT_STAGES = [name for name in STAGES if name != EXTRAS_STAGE]


def schedule_runs(stages: Iterable[str]) -> dict[Run, str]:
    """Maps each run to the first stage that needs it. A sweep precedes the runs that depend on it."""
    order: dict[Run, str] = {}
    for stage in stages:
        for run in STAGES[stage]:
            is_in_sweep = any(run.fix_rate(trial.flags["-alpha"]) == trial for trial in run.sweep)
            for required_run in run.sweep if is_in_sweep else (*run.sweep, run):
                order.setdefault(required_run, stage)
    return order
