"""Converts records to the values of table cells and plots."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, stdev

from reproduce.corpora import get_expected_bytes
from reproduce.document import Table
from reproduce.records import Record, RecordStore
from reproduce.runs import Run
from reproduce.schedule import EXTRAS_STAGE, STAGES

MISSING = "*missing*"
NOT_RUN = "*not run*"
DIVERGED = "*diverged*"
NO_VALUE = "–"


@dataclass(frozen=True)
class Metric:
    title: str
    read_value: Callable[[Record], float | None]
    decimals: int
    scale: int = 1


ANALOGY = Metric("Analogy %", lambda record: record.analogy, 1, 100)
SIMILARITY = Metric("Similarity", lambda record: record.similarity, 3)
SECONDS = Metric("Seconds", lambda record: record.seconds, 1)
CPU_SECONDS = Metric("CPU seconds", lambda record: record.cpu_seconds, 1)
TRIALS = Metric("Mean trials", lambda record: mean(record.trials) if record.trials else None, 2)
QUALITY_METRICS = (ANALOGY, SIMILARITY)


def create_section_metric(name: str) -> Metric:
    return Metric(name, lambda record: record.sections.get(name), 1, 100)


def collect_metric_values(records: RecordStore, runs: Sequence[Run], metric: Metric) -> list[float]:
    candidates = (metric.read_value(record) for run in runs if (record := records.get_record(run)))
    return [value * metric.scale for value in candidates if value is not None]


def get_metric_value(records: RecordStore, run: Run, metric: Metric) -> float | None:
    return next(iter(collect_metric_values(records, [run], metric)), None)


def describe_missing_value(records: RecordStore, run: Run) -> str:
    """Returns the marker that states why `run` has no value."""
    if record := records.get_record(run):
        return DIVERGED if record.diverged else NO_VALUE
    return NOT_RUN if run in STAGES[EXTRAS_STAGE] else MISSING


def format_cell(records: RecordStore, runs: Sequence[Run], metric: Metric) -> str:
    """Formats the mean over the runs that have a value, with the standard deviation if several do."""
    values = collect_metric_values(records, runs, metric)
    if not values:
        return describe_missing_value(records, runs[0])
    deviation = f" ± {stdev(values):.{metric.decimals}f}" if len(values) > 1 else ""
    return f"{mean(values):.{metric.decimals}f}{deviation}"


def format_quality_cell(records: RecordStore, run: Run) -> str:
    cells = [format_cell(records, [run], metric) for metric in QUALITY_METRICS]
    return " / ".join(dict.fromkeys(cells))


def format_rate_cell(records: RecordStore, run: Run) -> str:
    resolved_run = records.resolve_rate(run)
    return MISSING if resolved_run is None else resolved_run.flags.get("-alpha", "default")


def format_seeds_cell(records: RecordStore, runs: Sequence[Run]) -> str:
    states = [describe_missing_value(records, run) for run in runs]
    missing_counts = [
        f"{states.count(state)} {state}" for state in (DIVERGED, MISSING, NOT_RUN) if state in states
    ]
    finished_count = sum(not record.diverged for run in runs if (record := records.get_record(run)))
    return ", ".join([str(finished_count), *missing_counts])


def get_corpus_megabytes(records: RecordStore, corpus: str) -> float:
    record = records.find_corpus_record(corpus)
    return (record.corpus_bytes if record else get_expected_bytes(corpus, records.quick)) / 1e6


def format_corpus_size(records: RecordStore, corpus: str) -> str:
    megabytes = get_corpus_megabytes(records, corpus)
    return f"{megabytes:.3g} MB" if records.quick else f"{megabytes:.0f} MB"


def build_method_table(
    records: RecordStore,
    title: str,
    methods: Mapping[str, Sequence[Run]],
    notes: list[str],
    metrics: Sequence[Metric] = (*QUALITY_METRICS, SECONDS),
) -> Table:
    """The table has one row per method, aggregated over its seeds."""
    has_seeds = any(len(runs) > 1 for runs in methods.values())
    header = ["Method", "Rate", *(metric.title for metric in metrics), *(["Seeds"] if has_seeds else [])]
    rows = [
        [
            name,
            format_rate_cell(records, runs[0]),
            *(format_cell(records, runs, metric) for metric in metrics),
        ]
        + ([format_seeds_cell(records, runs)] if has_seeds else [])
        for name, runs in methods.items()
    ]
    return Table(title, header, rows, notes)


def wrap_single_seed_runs(methods: Mapping[str, Run]) -> dict[str, list[Run]]:
    return {name: [run] for name, run in methods.items()}
