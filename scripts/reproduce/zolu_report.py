"""The Zolu paper's comparisons."""

from collections.abc import Mapping
from statistics import mean

from reproduce import published
from reproduce.cells import (
    ANALOGY,
    CPU_SECONDS,
    MISSING,
    NO_VALUE,
    QUALITY_METRICS,
    SECONDS,
    Metric,
    build_method_table,
    collect_metric_values,
    create_section_metric,
    describe_missing_value,
    format_cell,
    format_corpus_size,
    format_quality_cell,
    format_seeds_cell,
    get_metric_value,
    wrap_single_seed_runs,
)
from reproduce.document import Curve, Panel, Plot, Table, escape_markdown
from reproduce.records import RecordStore
from reproduce.runs import Run
from reproduce.zolu_runs import (
    CBOW,
    HIERARCHICAL_SOFTMAX,
    MAIN_COMPARISON,
    MULTI_SEED_RUNS,
    NEGATIVE_SAMPLING,
    QUERY_WORD,
    TUNED_CBOW,
    VECTOR_SIZES,
    WINDOWS,
    ZL_CBOW,
)

LOSSES = {"negative sampling": NEGATIVE_SAMPLING, "hierarchical softmax": HIERARCHICAL_SOFTMAX}


def build_zolu_parts(records: RecordStore) -> list[Table | Plot]:
    return [
        *_build_comparison_tables(records),
        *(_build_section_table(records, loss) for loss in LOSSES),
        _build_section_gain_table(records),
        _build_factor_table(records, "Window", WINDOWS, {}),
        _build_factor_table(records, "Size", VECTOR_SIZES, published.ZOLU_SIZE_GAINS),
        _build_factor_plot(records),
        _build_run_time_table(records),
        _build_neighbour_table(records),
    ]


def _build_comparison_tables(records: RecordStore) -> list[Table]:
    notes = [
        f"{format_corpus_size(records, 'main')}, size 100, window 5, sample 1e-3, five epochs; "
        "5 negatives, or none with hierarchical softmax. The paper ran word2vec's demo scripts, "
        "which have another corpus, window 8, 25 negatives and 15 epochs. "
        "The paper's rate is word2vec's default.",
        "SG is skip-gram. The Zolu function (ZL) and the learned context weights (LL) are reconstructions.",
    ]
    seeded = {
        name: run.expand_seeds() if name in MULTI_SEED_RUNS else [run]
        for name, run in NEGATIVE_SAMPLING.items()
    }
    return [
        build_method_table(records, "Zolu with negative sampling", seeded, notes),
        build_method_table(
            records, "Zolu with hierarchical softmax", wrap_single_seed_runs(HIERARCHICAL_SOFTMAX), notes
        ),
    ]


def _list_section_metrics(records: RecordStore) -> list[Metric]:
    candidates = (records.get_record(run) for methods in LOSSES.values() for run in methods.values())
    names = dict.fromkeys(name for record in candidates if record for name in record.sections)
    return [create_section_metric(name) for name in names]


def _build_section_table(records: RecordStore, loss: str) -> Table:
    runs = {name: run for name, run in LOSSES[loss].items() if not run.sweep}
    rows = [
        [escape_markdown(metric.title), *(format_cell(records, [run], metric) for run in runs.values())]
        for metric in (*_list_section_metrics(records), ANALOGY)
    ]
    header = ["Section", *(name.removesuffix(", paper's rate") for name in runs)]
    return Table(f"Accuracy by section, {loss}", header, rows, ["At the paper's rate, of the first seed."])


def _remove_duplicate_runs(records: RecordStore, methods: Mapping[str, Run]) -> dict[str, Run]:
    """Removes the methods whose best rate equals the paper's."""
    fixed_rate_runs = [run for run in methods.values() if not run.sweep]
    return {
        name: run
        for name, run in methods.items()
        if not (run.sweep and records.resolve_rate(run) in fixed_rate_runs)
    }


def _get_baselines(records: RecordStore) -> dict[str, Run]:
    return _remove_duplicate_runs(records, {"CBOW": CBOW, "its best rate": TUNED_CBOW})


def _format_gain(records: RecordStore, baseline: Run, flags: str, metric: Metric) -> str:
    """Formats ZL-CBOW's value minus the baseline's."""
    pair = ZL_CBOW.override_flags(flags), baseline.override_flags(flags)
    zolu_value, baseline_value = (get_metric_value(records, run, metric) for run in pair)
    if zolu_value is None or baseline_value is None:
        return describe_missing_value(records, pair[0] if zolu_value is None else pair[1])
    return f"{zolu_value - baseline_value:+.1f}"


def _build_section_gain_table(records: RecordStore) -> Table:
    columns = {
        f"Window {window}, over {name}": (baseline, flags)
        for name, baseline in _get_baselines(records).items()
        for window, flags in WINDOWS.items()
    }
    rows = [
        [
            escape_markdown(metric.title),
            *(_format_gain(records, *column, metric) for column in columns.values()),
        ]
        for metric in (*_list_section_metrics(records), ANALOGY)
    ]
    notes = [f"Points of accuracy, of the first seed. The paper reports {published.ZOLU_SECTION_GAINS}."]
    return Table("ZL-CBOW's gain by section", ["Section", *columns], rows, notes)


def _build_factor_table(
    records: RecordStore, factor: str, levels: Mapping[int, str], published_gains: Mapping[int, float]
) -> Table:
    methods, baselines = _remove_duplicate_runs(records, MAIN_COMPARISON), _get_baselines(records)
    rows = [
        [
            str(level),
            *(format_quality_cell(records, run.override_flags(flags)) for run in methods.values()),
            *(_format_gain(records, baseline, flags, ANALOGY) for baseline in baselines.values()),
            *([f"{published_gains[level]:+.2f}"] if published_gains else []),
        ]
        for level, flags in levels.items()
    ]
    header = [
        factor,
        *methods,
        *(f"Gain over {name}" for name in baselines),
        *(["Paper's gain"] if published_gains else []),
    ]
    notes = [
        "Analogy % / similarity; gains are in analogies. The best rate is that of size 100 and window 5."
    ]
    return Table(f"Zolu by {factor.lower()}", header, rows, notes)


def _build_factor_plot(records: RecordStore) -> Plot:
    def build_panel(factor: str, levels: Mapping[int, str], metric: Metric) -> Panel:
        curves = [
            Curve(
                name,
                [
                    (level, get_metric_value(records, run.override_flags(flags), metric))
                    for level, flags in levels.items()
                ],
            )
            for name, run in _remove_duplicate_runs(records, MAIN_COMPARISON).items()
        ]
        return Panel(factor, metric.title, curves)

    rows = [
        [build_panel("Window", WINDOWS, metric), build_panel("Size", VECTOR_SIZES, metric)]
        for metric in QUALITY_METRICS
    ]
    return Plot("zolu-shapes.png", "Zolu by window and size", rows)


def _build_run_time_table(records: RecordStore) -> Table:
    rows = []
    for loss, methods in LOSSES.items():
        for model in "CBOW", "SG":
            sigmoid_run, zolu_run = (methods[f"{prefix}{model}, paper's rate"] for prefix in ("", "ZL-"))
            pair = [
                run.expand_seeds() if run in MULTI_SEED_RUNS.values() else [run]
                for run in (sigmoid_run, zolu_run)
            ]
            row = [f"{model}, {loss}"]
            for metric in SECONDS, CPU_SECONDS:
                sigmoid_times, zolu_times = (collect_metric_values(records, runs, metric) for runs in pair)
                change = (
                    f"{mean(zolu_times) / mean(sigmoid_times) - 1:+.0%}"
                    if sigmoid_times and zolu_times
                    else MISSING
                )
                row += [*(format_cell(records, runs, metric) for runs in pair), change]
            rows.append([*row, " / ".join(format_seeds_cell(records, runs) for runs in pair)])
    header = ["Parameters", "Seconds", "With Zolu", "Change", "CPU seconds", "With Zolu", "Change", "Seeds"]
    notes = [f"Whole processes. The paper reports {published.ZOLU_EXTRA_TIME} more time for ZL-CBOW."]
    return Table("Zolu's run time", header, rows, notes)


def _build_neighbour_table(records: RecordStore) -> Table:
    rows = []
    for name, run in _remove_duplicate_runs(records, NEGATIVE_SAMPLING).items():
        record = records.get_record(run)
        words = ", ".join(map(escape_markdown, record.neighbours)) if record else ""
        rows.append([name, words or describe_missing_value(records, run)])
    notes = [f"Negative sampling, first seed. {NO_VALUE} means that the vocabulary lacks the word."]
    return Table(
        f'The neighbours of "{QUERY_WORD}"', ["Method", "Nearest first"], rows, notes, text_column_count=2
    )
