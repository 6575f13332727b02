"""The `graphs` benchmark suite runs on generated data."""

from bench.graphs.suite import PECANPY_PYTHON_VARIABLE, run_graphs_suite
from bench.suites import SuiteOptions
from bench.workspace import Workspace


def test_the_recipe_classifies_the_nodes_of_a_generated_graph(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv(PECANPY_PYTHON_VARIABLE, raising=False)
    patterns = ["cora, recipe", "large weighted"]
    run_graphs_suite(SuiteOptions(Workspace(None, tmp_path), 1, 1, row_patterns=patterns, quick=True))
    _, _, recipe_row, large_row = (line.split(" | ") for line in capsys.readouterr().out.splitlines())
    assert float(recipe_row[-1].rstrip(" |")) > 0.6  # one class in four is chance
    assert large_row[0] == "| large weighted node2vec"
