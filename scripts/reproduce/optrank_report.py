"""The OptRank paper's comparison and ablations."""

from reproduce import published
from reproduce.cells import (
    NO_VALUE,
    QUALITY_METRICS,
    SECONDS,
    TRIALS,
    build_method_table,
    format_cell,
    format_corpus_size,
    format_quality_cell,
    get_corpus_megabytes,
    get_metric_value,
    wrap_single_seed_runs,
)
from reproduce.document import Curve, Panel, Plot, Table
from reproduce.optrank_runs import (
    AS_PUBLISHED,
    COMPARED_METHODS,
    COMPONENT_ABLATIONS,
    CORPUS_NAMES,
    FACTORS,
    POOLED_MAX_TRIALS,
)
from reproduce.records import RecordStore
from reproduce.zolu_runs import SKIP_GRAM

SETTINGS_NOTE = "Size 300, window 8, 15 negatives, sample 1e-3, ε 0.5, five epochs."
POOLED_SEARCH_NOTE = (
    f"OptRank has the pooled search and S {POOLED_MAX_TRIALS}, where the paper draws independently and its "
    'program has S 200. "Pooled search against independent draws" measures the difference.'
)
METRICS_WITH_TRIALS = (*QUALITY_METRICS, TRIALS, SECONDS)


def build_comparison_parts(records: RecordStore) -> list[Table | Plot]:
    return [_build_main_table(records), _build_corpus_table(records), _build_corpus_plot(records)]


def build_ablation_parts(records: RecordStore) -> list[Table | Plot]:
    return [
        _build_component_table(records),
        _build_factor_table(records),
        _build_factor_plot(records),
        _build_skip_gram_table(records),
    ]


def _format_published_cell(name: str, index: int) -> str:
    published_scores = published.TABLE_2.get(name.partition(",")[0])
    if published_scores is None or "best rate" in name:
        return NO_VALUE
    analogy, similarity = published_scores[index]
    return f"{100 * analogy:.1f} / {similarity:.3f}"


def _build_main_table(records: RecordStore) -> Table:
    methods = {name: run.expand_seeds() for name, run in COMPARED_METHODS.items()}
    methods["OptRank, exactly as published"] = [AS_PUBLISHED]
    notes = [
        f"{SETTINGS_NOTE} rankvec's defaults take the same size, window, negatives and sample.",
        f"{POOLED_SEARCH_NOTE} Only the last row has `-pool 0 -max-trials 200`.",
        "CBOW-p is word2vec's method, with negatives shared by a block of examples. "
        "CBOW-a is a reconstruction.",
        "WordRank has window 15 and rankvec's short schedule, to which the paper's rate does not apply, so "
        "it has one row. As its authors do, we score N(N(u) + N(v)) on analogies and N(u) on similarity.",
    ]
    table = build_method_table(
        records, f"OptRank and its baselines at {format_corpus_size(records, 'main')}", methods, notes
    )
    header = [*table.header, f"Paper, {published.TABLE_2_MEGABYTES[0]} MB"]
    return Table(
        table.title, header, [[*row, _format_published_cell(row[0], 0)] for row in table.rows], notes
    )


def _build_corpus_table(records: RecordStore) -> Table:
    header = ["Method"]
    rows = [[name] for name in COMPARED_METHODS]
    ratios = []
    for index, corpus in enumerate(CORPUS_NAMES):
        published_megabytes = published.TABLE_2_MEGABYTES[index]
        header += [f"Here, {format_corpus_size(records, corpus)}", f"Paper, {published_megabytes} MB"]
        ratios.append(f"{get_corpus_megabytes(records, corpus) / published_megabytes:.1%}")
        for row, (name, run) in zip(rows, COMPARED_METHODS.items(), strict=True):
            row += [
                format_quality_cell(records, run.replace_corpus(corpus)),
                _format_published_cell(name, index),
            ]
    notes = [
        "Each cell is analogy % / similarity, of the first seed. Best rates come from the smallest corpus.",
        f"The corpora differ: ours have {', '.join(ratios)} of the bytes of the paper's samples of Wikipedia "
        "2017. Compare the gaps between methods, not the levels.",
        POOLED_SEARCH_NOTE,
    ]
    return Table("OptRank's Table 2", header, rows, notes)


def _build_corpus_plot(records: RecordStore) -> Plot:
    panels = []
    for index, metric in enumerate(QUALITY_METRICS):
        curves = [
            Curve(
                name,
                [
                    (
                        get_corpus_megabytes(records, size),
                        get_metric_value(records, run.replace_corpus(size), metric),
                    )
                    for size in CORPUS_NAMES
                ],
            )
            for name, run in COMPARED_METHODS.items()
        ]
        for name, published_scores in published.TABLE_2.items():
            scores = [pair[index] * metric.scale for pair in published_scores]
            points = list(zip(published.TABLE_2_MEGABYTES, scores, strict=True))
            curves.append(Curve(f"{name}, in the paper", points, is_published=True))
        panels.append(Panel("Corpus, MB", metric.title, curves, log_x=True))
    return Plot("corpus-size.png", "Quality against corpus size", [panels])


def _build_component_table(records: RecordStore) -> Table:
    notes = [
        f"{SETTINGS_NOTE} {POOLED_SEARCH_NOTE}",
        "The weight alone is `-search first`: searches estimate the rank, but the negatives are plain draws.",
        "The constant weights come from a huge `-rank-rho`. A weight of 8 lies within OptRank's range "
        "for 26,000 to 200,000 words, so that row differs from OptRank mainly in ignoring the rank.",
        "In all rows but CBOW-p a context word receives the error divided by the negatives plus one, as "
        'published. Compare the components with "Neither".',
    ]
    return build_method_table(
        records,
        "Search and rank weight",
        wrap_single_seed_runs(COMPONENT_ABLATIONS),
        notes,
        METRICS_WITH_TRIALS,
    )


def _build_factor_table(records: RecordStore) -> Table:
    rows = [
        [factor, str(level), *(format_cell(records, [run], metric) for metric in METRICS_WITH_TRIALS)]
        for factor, runs in FACTORS.items()
        for level, run in runs.items()
    ]
    rows.append(
        [
            "Most trials S",
            "200, independent",
            *(format_cell(records, [AS_PUBLISHED], metric) for metric in METRICS_WITH_TRIALS),
        ]
    )
    notes = [
        f"One factor changes at a time. {SETTINGS_NOTE} S is {POOLED_MAX_TRIALS}, pooled.",
        "Fewer negatives also give each context word a larger share of the error.",
    ]
    header = ["Factor", "Value", *(metric.title for metric in METRICS_WITH_TRIALS)]
    return Table("OptRank's negatives, ε and S", header, rows, notes)


def _build_factor_plot(records: RecordStore) -> Plot:
    rows = [
        [
            Panel(
                factor,
                metric.title,
                [Curve("OptRank", [(x, get_metric_value(records, runs[x], metric)) for x in runs])],
            )
            for factor, runs in FACTORS.items()
        ]
        for metric in QUALITY_METRICS
    ]
    return Plot("optrank-factors.png", "OptRank's negatives, ε and S", rows)


def _build_skip_gram_table(records: RecordStore) -> Table:
    notes = [
        f"Size 100, window 5 and 5 negatives, which cost far less than the paper's setting. "
        f"{POOLED_SEARCH_NOTE}"
    ]
    return build_method_table(
        records, "OptRank with skip-gram", wrap_single_seed_runs(SKIP_GRAM), notes, METRICS_WITH_TRIALS
    )
