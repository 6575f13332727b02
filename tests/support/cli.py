"""Runs the command line as a subprocess."""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig

import pytest

from support.corpora import generate_topic_lines
from support.forked_cli import run_forked_cli

RANKVEC = [sys.executable, "-m", "rankvec"]
CORPUS = "".join(
    " ".join(line) + "\n" for line in generate_topic_lines(4, 10, line_count=300, line_length=8)
).encode()
MPIEXEC = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or shutil.which("mpiexec")
needs_mpi = pytest.mark.skipif(
    not (MPIEXEC and importlib.util.find_spec("mpi4py")), reason="needs the mpi extra"
)
DEFAULT_TRAIN_FLAGS = {"-train": "corpus.txt", "-output": "out", "-size": 8, "-iter": 1, "-threads": 1}


def run_rankvec(*arguments, stdin=b"", expected_status=0, **options):
    """Runs the command line and checks its exit status. A failure must be one line, after any warnings.

    With `options` for subprocess.run, a new interpreter runs it, and otherwise a fork that starts faster.
    """
    arguments = list(map(str, arguments))
    if options:
        result = subprocess.run(
            [*RANKVEC, *arguments], input=stdin, capture_output=True, timeout=120, check=False, **options
        )
    else:
        result = run_forked_cli(arguments, stdin, timeout=120)
    errors = result.stderr.decode(errors="replace")
    assert result.returncode == expected_status, errors
    assert "Traceback" not in errors
    if expected_status:
        assert len([line for line in errors.splitlines() if ": warning: " not in line]) == 1, errors
    return result


def build_train_arguments(*flags):
    """Returns DEFAULT_TRAIN_FLAGS overridden by `flags`, as arguments. A value of None omits its flag."""
    values = DEFAULT_TRAIN_FLAGS | dict(zip(flags[::2], flags[1::2], strict=True))
    return ["train", *(str(part) for pair in values.items() if pair[1] is not None for part in pair)]


def run_training(*flags, **options):
    return run_rankvec(*build_train_arguments(*flags), **options)
