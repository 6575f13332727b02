"""The phases around the epochs give the same bits on any number of threads, and the suite measures them."""

import re
import sys

import numpy as np
import pytest

from bench.studies.phases import run_phases_suite, sum_phase_seconds
from bench.suites import SuiteOptions
from bench.workspace import Workspace
from rankvec.training._tables import fill_uniform
from rankvec.training.blend import estimate_outputs, iterate_aligned_blocks, iterate_blended_blocks


def test_blocks_of_rows_get_the_initial_values_of_the_whole_matrix():
    expected, rows = np.zeros((2, 9, 5), np.float32)
    fill_uniform(expected, 1, seed=2**64 - 1)
    for start in (8, 4, 0):
        fill_uniform(rows[start : start + 4], 1, seed=2**64 - 1, first_row=start)
    assert np.array_equal(rows, expected)


def test_the_blends_do_not_depend_on_the_thread_count(monkeypatch):
    monkeypatch.setattr("rankvec.rows.VALUES_PER_BLOCK", 1)
    generator = np.random.default_rng(0)
    inputs, outputs, file_vectors = generator.normal(size=(3, 3000, 12)).astype(np.float32)
    counts = generator.integers(9, size=3000)

    def compute_blends(thread_count):
        estimates = outputs.copy()
        estimate_outputs(inputs, estimates, counts, thread_count)
        blocks = [
            *iterate_blended_blocks(inputs, outputs, counts, thread_count),
            *iterate_aligned_blocks(inputs, outputs, file_vectors, counts, counts > 3, thread_count),
        ]
        return np.concatenate([estimates, *(rows for _, rows in blocks)])

    assert np.array_equal(compute_blends(1), compute_blends(4))


def test_a_phase_sums_its_intervals_without_the_excluded_ones():
    phase_starts = [(0, "outer"), (2, "inner"), (5, "outer"), (9, "")]
    assert sum_phase_seconds(phase_starts, [(1, 3), (8, 20)]) == {"outer": 4, "inner": 2}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the threads' states from /proc")
def test_the_suite_traces_every_phase(tmp_path, capsys):
    workspace = Workspace(None, tmp_path)
    run_phases_suite(SuiteOptions(workspace, 2, 1, epoch_count=1, train_flags={"-subwords": "1"}, quick=True))
    output = capsys.readouterr().out
    assert set(re.findall(r"^\| ([\w -]+) \| \d", output, re.MULTILINE)) == {
        *("Start-up", "Reading and counting", "Corpus statistics", "Sampler tables", "Initialisation"),
        *("Epochs", "Blending", "Subword fit", "Writing", "Exit", "Total"),
    }
    assert "Projection to 64 cores" in output
