"""Runs subprocesses: measured commands, and function calls whose memory must stay out of the parent."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from resource import struct_rusage
from typing import Any

from bench import BenchError
from bench.peers import find_peer_python

# The first two would slow down gensim's BLAS; only a row may set the third.
REMOVED_VARIABLES = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "RANKVEC_SIMD"}
PYTHON_MODULES = {
    "rankvec": "rankvec",
    "rankvec-job": "bench.rankvec_jobs",
}
PEER_MODULES = {
    "gensim": "bench.gensim_jobs",
    "documents-peer": "bench.documents.peer_jobs",
    "recommend-peer": "bench.recommend.peer_jobs",
}
MAXRSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
SCRIPTS_DIRECTORY = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class ProcessResult:
    seconds: float
    peak_mb: float
    stdout: str
    cpu_seconds: float


def run_command(
    command: Sequence[str], directory: Path, environment: Mapping[str, str] = {}, stdin_path: str = os.devnull
) -> ProcessResult:
    """Runs `command` in `directory`. It starts with an executable, or a key of either table of modules."""
    program, *arguments = command
    is_peer, module = program in PEER_MODULES, (PYTHON_MODULES | PEER_MODULES).get(program)
    prefix = [find_peer_python() if is_peer else sys.executable, "-m", module] if module else [program]
    with (
        (directory / stdin_path).open("rb") as stdin,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        variables = {**_build_environment(is_peer), **environment}
        start_time = time.perf_counter()
        child = subprocess.Popen(
            [*prefix, *arguments], cwd=directory, env=variables, stdin=stdin, stdout=stdout, stderr=stderr
        )
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except BaseException:
            child.kill()
            child.wait()
            raise
        seconds = time.perf_counter() - start_time
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if child.returncode:
            last_line = stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise BenchError(f"`{' '.join(command)}` exited with status {child.returncode}: {last_line}")
        output = stdout.read().decode(errors="replace")
        return ProcessResult(seconds, get_peak_mb(usage), output, usage.ru_utime + usage.ru_stime)


def get_peak_mb(usage: struct_rusage) -> float:
    return usage.ru_maxrss * MAXRSS_UNIT_BYTES / 1e6


def call_in_subprocess[T](function: Callable[..., T], *arguments: Any) -> T:
    """Calls `function` in a new process, so that its memory does not count towards later measurements."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            raise BenchError(f"the process for {function.__name__} was killed, possibly for memory") from None


def _build_environment(is_peer: bool) -> dict[str, str]:
    """The peer runs another Python version, so it does not inherit PYTHONPATH."""
    variables = {name: value for name, value in os.environ.items() if name not in REMOVED_VARIABLES}
    search_path = [str(SCRIPTS_DIRECTORY), None if is_peer else variables.get("PYTHONPATH")]
    return variables | {"PYTHONPATH": os.pathsep.join(filter(None, search_path))}
