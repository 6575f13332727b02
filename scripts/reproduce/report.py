"""Writes the tables and plots from the recorded runs."""

from pathlib import Path

from bench.source import compute_source_digest
from rankvec.io.outputs import open_output
from reproduce.cells import DIVERGED, MISSING, NO_VALUE, NOT_RUN
from reproduce.document import Plot, Table
from reproduce.optrank_report import build_ablation_parts, build_comparison_parts
from reproduce.plots import render_png
from reproduce.rates_report import build_sweep_parts
from reproduce.records import RecordStore
from reproduce.schedule import DEFAULT_STAGES, EXTRAS_STAGE, schedule_runs
from reproduce.search_report import build_search_parts
from reproduce.zolu_report import build_zolu_parts

REPORT_NAME = "results.md"


def build_report_parts(records: RecordStore) -> list[Table | Plot]:
    return [
        part
        for build_parts in (
            build_comparison_parts,
            build_search_parts,
            build_ablation_parts,
            build_zolu_parts,
            build_sweep_parts,
        )
        for part in build_parts(records)
    ]


def write_report(records: RecordStore, work_directory: Path) -> Path:
    parts = build_report_parts(records)
    for plot in (part for part in parts if isinstance(part, Plot)):
        if plot.is_empty:
            (work_directory / plot.file_name).unlink(missing_ok=True)
        else:
            _write_file(work_directory / plot.file_name, render_png(plot))
    blocks = [*_format_preface(records), *(part.format_markdown() for part in parts)]
    _write_file(work_directory / REPORT_NAME, ("\n\n".join(blocks) + "\n").encode())
    return work_directory / REPORT_NAME


def _format_preface(records: RecordStore) -> list[str]:
    runs = schedule_runs(DEFAULT_STAGES)
    finished_records = [record for run in runs if (record := records.get_record(run))]
    stale_count = sum(record.source != compute_source_digest() for record in finished_records)
    warning = "**Quick mode: the corpora are tiny, so these figures say nothing about the methods.**"
    return [
        "# Results",
        *([warning] if records.quick else []),
        f"{len(finished_records)} of {len(runs)} runs are finished, with `-threads {records.thread_count}`.",
        *(
            [f"**rankvec's source has changed since {stale_count} of them.** Delete `runs/` to repeat them."]
            if stale_count
            else []
        ),
        "Analogy is the accuracy in percent on the questions whose words are all in the vocabulary. "
        "Similarity is the mean Spearman correlation over the similarity sets. "
        "± is the standard deviation over seeds.",
        f"{MISSING} marks a run that has not finished, {NOT_RUN} one beyond the time budget "
        f"(`--only {EXTRAS_STAGE}` runs those), {DIVERGED} one that rankvec stopped, and {NO_VALUE} "
        "a value that does not exist.",
    ]


def _write_file(path: Path, content: bytes) -> None:
    with open_output(str(path)) as stream:
        stream.write(content)
