"""Compares the search of a shared pool with the published independent draws."""

from statistics import mean

from reproduce.cells import QUALITY_METRICS, SECONDS, TRIALS, build_method_table, format_corpus_size
from reproduce.document import Curve, Panel, Plot, Table
from reproduce.optrank_runs import AS_PUBLISHED, OPTRANK, SEARCH_RUNS
from reproduce.records import RecordStore
from reproduce.runs import Run

TITLE = "Pooled search against independent draws"


def build_search_parts(records: RecordStore) -> list[Table | Plot]:
    return [_build_table(records), _build_plot(records)]


def _build_table(records: RecordStore) -> Table:
    slice_size, main_size = format_corpus_size(records, "slice"), format_corpus_size(records, "main")
    methods = {
        f"{slice_size}, S {max_trials}, {draws}": run.expand_seeds()
        for (max_trials, draws), run in SEARCH_RUNS.items()
    }
    methods[f"{main_size}, S {OPTRANK.flags['-max-trials']}, pooled"] = OPTRANK.expand_seeds()
    methods[f"{main_size}, S {AS_PUBLISHED.flags['-max-trials']}, independent"] = [AS_PUBLISHED]
    notes = [
        "All rows have the paper's constants but for S. Independent draws are `-pool 0`.",
        "Mean trials are those of one search, over all epochs.",
        "The last two rows set the OptRank of the other tables against the published one.",
    ]
    return build_method_table(records, TITLE, methods, notes, (TRIALS, *QUALITY_METRICS, SECONDS))


def _build_plot(records: RecordStore) -> Plot:
    curves: dict[int, list[Curve]] = {}
    for (max_trials, draws), run in SEARCH_RUNS.items():
        curves.setdefault(max_trials, []).append(Curve(draws, _compute_trials_by_epoch(records, run)))
    panels = [Panel("Epoch", f"Mean trials, S {max_trials}", pair) for max_trials, pair in curves.items()]
    return Plot("search-trials.png", TITLE, [panels])


def _compute_trials_by_epoch(records: RecordStore, run: Run) -> list[tuple[float, float | None]]:
    trials_by_seed = [
        record.trials
        for seeded in run.expand_seeds()
        if (record := records.get_record(seeded)) and record.trials
    ]
    return [(epoch, mean(trials)) for epoch, trials in enumerate(zip(*trials_by_seed, strict=True), 1)] or [
        (1, None)
    ]
