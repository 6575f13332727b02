"""Times and scores rankvec with and without subwords, beside fastText's skip-gram with its defaults.

fastText trains once per corpus, whatever --rounds is. Its model and measurements stay in the work directory,
and later runs reuse them. rankvec's rows alternate for --rounds rounds; each reports its median time, its
highest peak memory, and the scores of its last run.
"""

import json
import shutil
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import median

from bench import MissingDataError
from bench.comparison.cases import BEST_RECIPE_FLAGS, LARGE_FLAGS
from bench.flags import FASTTEXT_NAMES, format_arguments, parse_flags
from bench.markdown import format_table_header, format_table_row
from bench.process import call_in_subprocess, run_command
from bench.scores import Scores
from bench.subwords.datasets import Dataset, prepare_complete_english, prepare_english, prepare_korean
from bench.subwords.metrics import SCORE_FORMATS, compute_scores
from bench.suites import SuiteOptions

FIT_ROW = "fit rankvec"
FIT_WORD_COUNT = 1_000_000
QUICK_FIT_WORD_COUNT = 2000
QUICK_FASTTEXT_FLAGS = {"-bucket": "20000"}
FASTTEXT, PLAIN, SUBWORDS = "fasttext", "rankvec plain", "rankvec subwords"
RATIO_TITLES = ["Time / plain", "Memory / plain", "Speed / fastText"]


@dataclass(frozen=True)
class RowGroup:
    """Rows that train on one dataset. Each is named after the group and one of its `trainers`."""

    prepare_dataset: Callable[[SuiteOptions], Dataset]
    flags: str  # of rankvec
    trainers: tuple[str, ...]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_mb: float
    run_count: int = 1


ROW_GROUPS = {
    "english": RowGroup(prepare_english, "-size 100", (FASTTEXT, PLAIN, SUBWORDS)),
    "korean": RowGroup(prepare_korean, "-size 100", (FASTTEXT, PLAIN, SUBWORDS)),
    "large": RowGroup(prepare_complete_english, LARGE_FLAGS, (PLAIN, SUBWORDS)),
    "best-recipe": RowGroup(prepare_complete_english, BEST_RECIPE_FLAGS, (SUBWORDS,)),
}


def run_subwords_suite(options: SuiteOptions) -> None:
    row_names = [f"{name} {trainer}" for name, group in ROW_GROUPS.items() for trainer in group.trainers]
    selected_names = options.select_rows(dict.fromkeys([*row_names, FIT_ROW]))
    print(
        format_table_header(["Row", "Runs", "Seconds", "Peak MB", *RATIO_TITLES, *SCORE_FORMATS]), flush=True
    )
    for name, group in ROW_GROUPS.items():
        if trainers := [trainer for trainer in group.trainers if f"{name} {trainer}" in selected_names]:
            try:
                dataset = group.prepare_dataset(options)
            except MissingDataError as error:
                print(f"Skipping the {name} rows: {error}", file=sys.stderr)
                continue
            fasttext_measurement = _run_fasttext(name, dataset, FASTTEXT in trainers, options)
            rankvec_trainers = [trainer for trainer in trainers if trainer != FASTTEXT]
            _run_rankvec(name, rankvec_trainers, dataset, fasttext_measurement, options)
    if FIT_ROW in selected_names:
        _run_fit(options)


def _run_fasttext(
    group_name: str, dataset: Dataset, is_selected: bool, options: SuiteOptions
) -> Measurement | None:
    """Returns the stored measurement, if any. Only a selected row is trained, scored and printed."""
    work_directory = options.workspace.work_directory
    flags = {FASTTEXT_NAMES[name]: value for name, value in options.get_run_flags().items()}
    flags |= QUICK_FASTTEXT_FLAGS if options.quick else {}
    stem = f"fasttext-{dataset.corpus_path.stem}{''.join(format_arguments(flags))}"
    model_path, record_path = (work_directory / f"{stem}.{suffix}" for suffix in ("bin", "json"))
    if is_selected and not (record_path.exists() and model_path.exists()):
        if not shutil.which(FASTTEXT):
            print(f"Skipping {group_name} {FASTTEXT}: the program is not installed", file=sys.stderr)
            return None
        record_path.unlink(missing_ok=True)  # it marks the model as complete
        flags |= {"-input": str(dataset.corpus_path), "-output": stem, "-verbose": "0"}
        result = run_command([FASTTEXT, "skipgram", *format_arguments(flags)], work_directory)
        record_path.write_text(json.dumps(asdict(Measurement(result.seconds, result.peak_mb))))
        (work_directory / f"{stem}.vec").unlink()
    if not record_path.exists():
        return None
    measurement = Measurement(**json.loads(record_path.read_text()))
    if is_selected:
        _print_row(
            f"{group_name} {FASTTEXT}", measurement, call_in_subprocess(compute_scores, model_path, dataset)
        )
    return measurement


def _run_rankvec(
    group_name: str,
    trainers: list[str],
    dataset: Dataset,
    fasttext: Measurement | None,
    options: SuiteOptions,
) -> None:
    flags = parse_flags(ROW_GROUPS[group_name].flags) | options.get_run_flags()
    runs: dict[str, list[Measurement]] = {trainer: [] for trainer in trainers}
    for round_number in range(1, options.round_count + 1):
        for trainer in trainers:
            row_flags = flags | {"-subwords": str(int(trainer == SUBWORDS))} | options.train_flags
            with options.workspace.create_temporary_directory() as directory:
                model_path = directory / "vectors.model"
                row_flags |= {"-train": str(dataset.corpus_path), "-save-model": str(model_path)}
                result = run_command(["rankvec", "train", *format_arguments(row_flags)], directory)
                runs[trainer].append(Measurement(result.seconds, result.peak_mb))
                if round_number == options.round_count:
                    scores = call_in_subprocess(compute_scores, model_path, dataset)
                    plain = _summarise_runs(runs[PLAIN]) if trainer == SUBWORDS and PLAIN in runs else None
                    _print_row(
                        f"{group_name} {trainer}", _summarise_runs(runs[trainer]), scores, plain, fasttext
                    )


def _run_fit(options: SuiteOptions) -> None:
    """The time is the fit's alone. The peak memory is the process's, which includes the word vectors."""
    word_count = QUICK_FIT_WORD_COUNT if options.quick else FIT_WORD_COUNT
    command = [sys.executable, "-m", "bench.subwords.fit_job", str(word_count), str(options.thread_count)]
    results = [run_command(command, options.workspace.work_directory) for _ in range(options.round_count)]
    runs = [Measurement(float(result.stdout), result.peak_mb) for result in results]
    _print_row(f"{FIT_ROW}, {word_count:,} words", _summarise_runs(runs), {})


def _summarise_runs(runs: list[Measurement]) -> Measurement:
    return Measurement(median(run.seconds for run in runs), max(run.peak_mb for run in runs), len(runs))


def _print_row(
    name: str,
    measurement: Measurement,
    scores: Scores,
    plain: Measurement | None = None,
    fasttext: Measurement | None = None,
) -> None:
    cells = [name, measurement.run_count, f"{measurement.seconds:.1f}", f"{measurement.peak_mb:.0f}"]
    cells.append(f"{measurement.seconds / plain.seconds:.2f}×" if plain else "")
    cells.append(f"{measurement.peak_mb / plain.peak_mb:.2f}×" if plain else "")
    cells.append(f"{fasttext.seconds / measurement.seconds:.1f}×" if fasttext else "")
    for title, format_spec in SCORE_FORMATS.items():
        cells.append("" if scores.get(title) is None else format(scores[title], format_spec))
    print(format_table_row(cells), flush=True)
