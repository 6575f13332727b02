"""The `documents` benchmark suite, and the classifier of docs/documents.md in the peer environment."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
from support.peers import needs_gensim

import rankvec
from bench.documents.suite import run_documents_suite
from bench.peers import find_peer_python
from bench.suites import SuiteOptions
from bench.workspace import Workspace

GUIDE = Path(__file__).parents[2] / "docs/documents.md"


def test_the_quick_suite_scores_poolings_and_skips_a_missing_peer(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("bench.documents.suite.is_peer_python_configured", lambda: False)
    options = SuiteOptions(
        Workspace(None, tmp_path), 1, 1, row_patterns=["classify", "sentences"], quick=True
    )
    run_documents_suite(options)
    output, errors = capsys.readouterr()
    scores = re.findall(r"\| (?:mean|`embed`) \| (.*) \|", output)
    assert len(scores) == 2 and min(map(float, scores)) > 0.035  # random ranks among 300 score 0.021
    assert "Skipping classify" in errors


@needs_gensim
def test_the_classifier_of_the_guide_separates_topics(working_directory):
    labels = list(range(4)) * 10
    documents = [[f"t{label}w{index % 10}"] for index, label in enumerate(labels)]
    np.save("documents.npy", rankvec.train("corpus.txt", size=8, threads=1).embed_documents(documents))
    Path("reviews.jsonl").write_text("".join(json.dumps({"label": label}) + "\n" for label in labels))
    (example,) = re.findall(r"```py\n([^`]*sklearn[^`]*)```", GUIDE.read_text("utf-8"))
    assert float(subprocess.check_output([find_peer_python(), "-I", "-c", example], timeout=120)) > 0.9
