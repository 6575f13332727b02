from bench.studies.builders import run_builders_suite
from bench.suites import SuiteOptions
from bench.workspace import Workspace


def test_the_quick_suite_measures_each_job(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bench.studies.builders.is_peer_python_configured", lambda: False)
    run_builders_suite(SuiteOptions(Workspace(None, tmp_path), thread_count=1, round_count=1, quick=True))
    rows = [line[2:].split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[0] for row in rows] == ["`tokenize`", "`tokenize_documents`", "`sequences`"]
    assert all(float(row[3]) > 10 for row in rows)
