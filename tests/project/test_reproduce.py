import json
import lzma
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.corpora import generate_topic_lines

from rankvec import Vectors
from rankvec.settings import OPTIONS, resolve_config
from rankvec.training.rules.target_weights import compute_target_weights
from reproduce import optrank_runs, zolu_runs
from reproduce.cli import main
from reproduce.document import Plot, Table
from reproduce.records import Record, RecordStore
from reproduce.report import build_report_parts
from reproduce.runs import Run
from reproduce.schedule import DEFAULT_STAGES, STAGES, schedule_runs
from reproduce.scoring import compute_wordrank_vectors

SCRIPT = Path(__file__).parents[2] / "scripts/reproduce"


def write_data_directory(directory):
    (directory / "eval").mkdir(parents=True)
    text = "".join(" ".join(line) + "\n" for line in generate_topic_lines(4, 10, line_count=400))
    text = text.replace("t2w2", "meat")
    (directory / "wiki-1.txt.xz").write_bytes(lzma.compress(text.encode(), preset=0))
    questions = "".join(f"t0w0 t0w1 t{topic}w0 t{topic}w1\n" for topic in range(1, 4))
    (directory / "eval/questions-words.txt").write_text(f": topics\n{questions}")
    pairs = [f"t{topic}w0\tt{topic}w1\t9\nt{topic}w0\tt{topic + 1}w1\t1\n" for topic in range(3)]
    (directory / "eval/pairs.txt").write_text("".join(pairs))


def resolve_settings(run):
    given = {flag[1:].replace("-", "_"): text for flag, text in run.flags.items()}
    kinds = {name: int if OPTIONS[name].value_type is bool else OPTIONS[name].value_type for name in given}
    return resolve_config({name: kinds[name](text) for name, text in given.items()}, {})


def create_record(analogy=0.25, **fields):
    defaults = {"similarity": 0.5, "seconds": 9, "cpu_seconds": 18, "trials": [2, 3], "neighbours": ["pork"]}
    fields = defaults | {"sections": {"family": analogy}} | fields
    return Record(command="", corpus_file="text8", corpus_bytes=10**8, analogy=analogy, **fields)


def get_table_rows(records, title):
    (table,) = (
        part for part in build_report_parts(records) if isinstance(part, Table) and title in part.title
    )
    return {row[0]: row[1:] for row in table.rows}


def test_an_interrupted_reproduction_resumes_and_reports_its_records(tmp_path, monkeypatch, capsys):
    data_directory, work_directory = tmp_path / "the data", tmp_path / "the work"
    write_data_directory(data_directory)
    cbow = zolu_runs.CBOW
    wordrank = Run().override_flags("-objective wordrank -size 8 -iter 1")
    monkeypatch.setitem(STAGES, "zolu", [cbow, cbow.sweep_rates(0.05, 1000), cbow.replace_corpus("double")])
    monkeypatch.setitem(STAGES, "optrank", [cbow, wordrank])
    monkeypatch.setattr("reproduce.report.render_png", lambda plot: plot.title.encode())

    def run_reproduction():
        main(
            [
                str(data_directory),
                "--quick",
                "--threads",
                "1",
                "--work",
                str(work_directory),
                "--only",
                "zolu",
                "optrank",
            ]
        )
        output = capsys.readouterr().out
        assert "Skipping the double corpus" in output
        return [line for line in output.splitlines() if line.startswith("[")]

    assert len(run_reproduction()) == 3
    assert run_reproduction() == []
    records = RecordStore(work_directory, quick=True, thread_count=1)
    assert (
        records.get_record(cbow.fix_rate(1000)).diverged
        and records.get_record(wordrank).similarity is not None
    )
    (record_path,) = (path for path in work_directory.rglob("*.json") if "-alpha 0.05" in path.read_text())
    record_path.unlink()
    (repeated_run,) = run_reproduction()
    assert "-alpha 0.05" in repeated_run

    record = json.loads(record_path.read_text())
    cells = f"{100 * record['analogy']:.1f} | {record['similarity']:.3f} | {record['seconds']:.1f}"
    report = (work_directory / "results.md").read_text()
    assert f"| CBOW, paper's rate | 0.05 | {cells} | 1, 2 *missing* |" in report
    assert "| ZL-CBOW, paper's rate | 0.05 | *missing* |" in report and "source has changed" not in report
    assert record["neighbours"][0].startswith("t2w") and ", ".join(record["neighbours"]) in report
    assert [path.name for path in work_directory.glob("*.png")] == ["zolu-shapes.png"]
    assert not RecordStore(work_directory, quick=False, thread_count=1) and not RecordStore(
        work_directory, quick=True, thread_count=2
    )

    record_path.write_text("{")
    with pytest.raises(SystemExit, match="is not a valid run record"):
        run_reproduction()


def test_the_schedule_fills_every_table_and_plot(tmp_path):
    records = RecordStore(tmp_path, quick=False, thread_count=2)
    for run in schedule_runs(DEFAULT_STAGES):
        resolved_run = records.resolve_rate(run)
        records.add_record(resolved_run, create_record(float(resolved_run.flags.get("-alpha", 0.3))))
    parts = build_report_parts(records)
    assert not any("*missing*" in part.format_markdown() for part in parts)
    assert not any(part.is_empty for part in parts if isinstance(part, Plot))
    published_cell = "41.5 / 0.633"
    assert get_table_rows(records, "Table 2")["WordRank"][:3] == ["30.0 / 0.500", published_cell, "*not run*"]
    assert get_table_rows(records, "Zolu by size")["200"][-3:] == ["+0.0", "-15.0", "+3.86"]


def test_the_report_draws_a_partial_plot_and_escapes_markdown(tmp_path):
    records = RecordStore(tmp_path, quick=False, thread_count=2)
    records.add_record(
        zolu_runs.CBOW, create_record(neighbours=["a|b", "<i>", "*c*"], sections={"[x](y)": 0.5})
    )
    main(["--report", "--work", str(tmp_path)])
    report = (tmp_path / "results.md").read_text()
    assert r"| a\|b, \<i\>, \*c\* |" in report and r"| \[x\](y) | 50.0 |" in report
    assert "source has changed since 1 of them" in report
    assert (tmp_path / "zolu-shapes.png").read_bytes().startswith(b"\x89PNG")


def test_the_best_rate_requires_a_complete_sweep_and_applies_to_other_seeds(tmp_path):
    records = RecordStore(tmp_path, quick=False, thread_count=2)
    tuned_run = optrank_runs.COMPARED_METHODS["CBOW-a, best rate"]
    low, middle, high = tuned_run.sweep
    records.add_record(low, create_record(0.3, similarity=0.9))
    records.add_record(middle, create_record(0.4))
    assert records.resolve_rate(tuned_run) is None
    records.add_record(high, create_record(None, diverged=True))
    records.add_record(middle.override_flags("-seed 2"), create_record(0.42))
    row = get_table_rows(records, "its baselines")["CBOW-a, best rate"]
    assert (row[0], row[1], row[4]) == ("0.05", "41.0 ± 1.4", "2, 1 *missing*")


def test_all_runs_have_valid_and_distinct_settings():
    settings = [resolve_settings(run) for run in schedule_runs(STAGES) if not run.sweep]
    corpora = [run.corpus for run in schedule_runs(STAGES) if not run.sweep]
    assert len(set(zip(settings, corpora, strict=True))) == len(settings)


@pytest.mark.parametrize(
    ("name", "weight"), [("Search alone: weight 1", 1), ("Search, constant weight 8", 8)]
)
def test_the_ablations_weights_ignore_the_rank(name, weight):
    weights = compute_target_weights(resolve_settings(optrank_runs.COMPONENT_ABLATIONS[name]), 200_000)
    np.testing.assert_allclose(weights, weight, atol=1e-3)


def test_wordrank_is_scored_with_columns_and_then_rows_normalised():
    words = Vectors(["a", "b"], np.array([[3, 40], [4, -30]], np.float32))
    contexts = Vectors(["a", "b"], np.array([[5, 0], [0, -2]], np.float32))
    analogy_vectors, similarity_vectors = compute_wordrank_vectors(words, contexts)
    np.testing.assert_allclose(similarity_vectors.matrix, [[0.6, 0.8], [0.8, -0.6]], atol=1e-6)
    np.testing.assert_allclose(analogy_vectors.matrix * 5**0.5, [[2, 1], [1, -2]], atol=1e-6)


def test_a_missing_corpus_is_a_one_line_error(tmp_path):
    write_data_directory(tmp_path / "data")
    (tmp_path / "data/wiki-1.txt.xz").unlink()
    command = [sys.executable, SCRIPT, tmp_path / "data", "--work", tmp_path / "work"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1 and "has no wiki-1.txt" in line
