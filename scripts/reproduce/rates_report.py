"""The sweeps that choose each method's best learning rate."""

from reproduce.cells import format_corpus_size, format_quality_cell, format_rate_cell
from reproduce.document import Table
from reproduce.optrank_runs import COMPARED_METHODS
from reproduce.records import RecordStore
from reproduce.zolu_runs import HIERARCHICAL_SOFTMAX, NEGATIVE_SAMPLING

SETTINGS = {"size 300": COMPARED_METHODS, "size 100": NEGATIVE_SAMPLING, "size 100, hs": HIERARCHICAL_SOFTMAX}


def build_sweep_parts(records: RecordStore) -> list[Table]:
    tuned_runs = {
        f"{name.partition(',')[0]}, {setting}": run
        for setting, methods in SETTINGS.items()
        for name, run in methods.items()
        if run.sweep
    }
    rates = sorted({trial.flags["-alpha"] for run in tuned_runs.values() for trial in run.sweep}, key=float)
    rows = []
    for name, run in tuned_runs.items():
        rate_cells = {trial.flags["-alpha"]: format_quality_cell(records, trial) for trial in run.sweep}
        best_rate = format_rate_cell(records, run)
        is_at_boundary = best_rate in (min(rate_cells, key=float), max(rate_cells, key=float))
        rows.append(
            [
                name,
                *(rate_cells.get(rate, "") for rate in rates),
                best_rate + (" (edge)" if is_at_boundary else ""),
            ]
        )
    notes = [
        f"Each cell is analogy % / similarity at {format_corpus_size(records, 'main')}, of the first seed. "
        "The best rate answers the most analogies; similarity breaks a tie.",
        "At an edge of the sweep, a rate beyond it may be better still.",
        "Rates are chosen on the questions that are reported, which slightly favours the best-rate rows.",
    ]
    return [Table("Learning rates", ["Method", *rates, "Best"], rows, notes)]
