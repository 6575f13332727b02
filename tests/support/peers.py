"""Runs the fasttext program, and gensim in the peer environment, for the tests that compare with them."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from bench.peers import find_peer_python, is_peer_python_configured

# With RANKVEC_PEER_PYTHON set, as in CI, these tests are never skipped: they fail if gensim does not run.
needs_gensim = pytest.mark.skipif(
    not is_peer_python_configured(), reason="needs gensim; `make peers` installs it"
)
# CI sets RANKVEC_REQUIRE_FASTTEXT, for the same effect.
needs_fasttext = pytest.mark.skipif(
    not (shutil.which("fasttext") or os.environ.get("RANKVEC_REQUIRE_FASTTEXT")),
    reason="needs the fasttext program; Debian's package of that name installs it",
)


def run_fasttext(*arguments, stdin=b""):
    """Returns the program's standard output."""
    command = ["fasttext", *map(str, arguments)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, timeout=120, check=True).stdout


@contextmanager
def start_gensim():
    """Yields a function that calls those of gensim_calls.py. One process serves all, as gensim loads slowly.

    The process has its own working directory, so paths must be absolute.
    """
    command = [find_peer_python(), "-I", Path(__file__).with_name("gensim_calls.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def call_gensim(function_name, **arguments):
            print(json.dumps([function_name, arguments], default=str), file=process.stdin, flush=True)
            line = process.stdout.readline()
            assert line, "the peer process exited; see its captured stderr"
            response = json.loads(line)
            assert "error" not in response, response["error"]
            return response["result"]

        try:
            yield call_gensim
        finally:
            process.kill()
